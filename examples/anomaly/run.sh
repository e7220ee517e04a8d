#!/bin/sh
# Learns a healthy pump's vibration, and finds two faults in a later log.
set -eu
example=$(dirname "$0")
python "$example/generate.py"
geotiny train healthy.csv --task anomaly --window 128 --flash 4KB --target pico
geotiny evaluate later.csv
geotiny export --target c --name pump
cc -I pump-c "$example/main.c" pump-c/pump.c -o monitor
./monitor <later.csv | tail -n 3
