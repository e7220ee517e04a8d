# Builds SRC with the options of MicroPython's fragment, as a shared library and a Python file.
$(MOD).mpy: $(SRC)
	cc -I. -I$(MPY_DIR) -I$(PYTHON_INCLUDE) -std=c99 -Os -Wall -Werror -fpic -fno-common -shared \
		$(filter %.c,$^) -o $(MOD).so
	cat $(filter %.py,$^) > $@
