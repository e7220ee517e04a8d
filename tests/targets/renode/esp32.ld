/* The ROM's vector base, flash on the instruction and data buses, and data RAM. */
ENTRY(_start)
SECTIONS {
    .vectors 0x40000000 : { KEEP(*(.vectors)) }
    .text 0x400D0000 : { *(.literal .literal.*) *(.text .text.*) }
    .rodata 0x3F400000 : { *(.rodata*) }
    .data 0x3FFB0000 : { *(.data*) *(.bss*) }
    stack_top = ALIGN(16) + 8192;
    harness_output = 0; /* xtensa_start.S reads it only if the program returns */
}
