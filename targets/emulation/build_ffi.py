"""Builds the instruction counter. As a Python callback it would be a hundred times slower."""

from cffi import FFI

COUNTER_DECLARATION = "typedef struct { const uint8_t *halfwords; uint32_t instructions; } counter;"
HOOK_DECLARATION = "void count_block(void *engine, uint64_t address, uint32_t size, counter *state)"

ffi = FFI()
ffi.cdef(f"{COUNTER_DECLARATION} {HOOK_DECLARATION};")
ffi.set_source(
    "geotiny.targets.emulation._counter",
    f"""
    {COUNTER_DECLARATION}
    /* halfwords[i] is the length, in halfwords, of an instruction that starts at halfword i. */
    static {HOOK_DECLARATION} {{
        for (uint64_t i = address / 2; i < (address + size) / 2; i += state->halfwords[i]) {{
            state->instructions++;
        }}
    }}
    """,
)
