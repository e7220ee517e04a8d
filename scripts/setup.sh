# Sourced from the root: installs geotiny, with the extras in $1, into .venv and enters it.
setup() {
    [ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
    PATH="$PWD/.venv/bin:$PATH"
    python -m pip install --quiet --disable-pip-version-check --editable ".$1"
}
