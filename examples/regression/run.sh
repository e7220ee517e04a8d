#!/bin/sh
set -eu
example="$(dirname "$0")"
python "$example/generate.py"
geotiny train calibration.csv --label pressure_kpa --flash 1KB --target pico
geotiny export --target c --name pressure -o pressure
cc -Ipressure "$example/main.c" pressure/pressure.c -o calibrate
./calibrate
