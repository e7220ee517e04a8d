#!/bin/sh
# Learns three signs from directories of PNG files, and classifies a frame of bytes in C.
set -eu
example=$(dirname "$0")
python "$example/generate.py"
geotiny train signs --flash 2KB --target pico
geotiny evaluate later
geotiny export --target c --name signs
cc -I signs-c "$example/main.c" signs-c/signs.c -o camera
./camera
