#!/bin/sh
# Installs geotiny, and runs the main job on the wine example. The results go to build/demo.
set -eu
cd "$(dirname "$0")/.."
. scripts/setup.sh
setup ""
example="$PWD/examples/table"
mkdir -p build/demo
cd build/demo
sh "$example/run.sh"
echo "The model and the PlatformIO project are in $PWD."
