#!/bin/sh
set -eu
here=$(dirname "$0")
geotiny train "$here/../table/wine.csv" --method cda -o wine.geotiny
geotiny train "$here/iris.csv" --method lusi -o iris.geotiny
geotiny export --target c -m wine.geotiny --name wine -o models
geotiny export --target c -m iris.geotiny --name iris -o models
cc -Imodels "$here/main.c" models/wine.c models/iris.c -o both
./both
