"""The random models that `benchmarks.size_model` measures, one module a cost group.

A module defines `generate_model(seed)`. It may define `ENTRY_SUFFIX`, to measure a variant of the
task's budgeted C function; `BATCH_SIZE`, the number of models in one translation unit; and
`FLASH_RESERVE_BYTES`, by core, which is added to each measurement.
"""
