#!/bin/sh
# Installs geotiny, and runs the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
. scripts/setup.sh
setup "[test]"
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest --quiet --numprocesses auto --dist worksteal "$@"
