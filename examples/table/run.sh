#!/bin/sh
set -eu
data="$(dirname "$0")/wine.csv"
geotiny train "$data"
geotiny export --target esp32
geotiny simulate "$data"
