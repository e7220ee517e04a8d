#!/bin/sh
# Learns three words from directories of WAV files, and spots them in a stream of samples in C.
set -eu
example=$(dirname "$0")
python "$example/generate.py"
geotiny train clips --flash 6KB --ram 2KB --target pico
geotiny predict later.wav
geotiny export --target c --name words
cc -I words-c "$example/main.c" words-c/words.c -o listen
./listen < later.raw
