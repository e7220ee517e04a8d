/* One flat memory for the 32-bit cores: the program, the stack, then the rows and the results. */
ENTRY(_start)
SECTIONS {
    . = origin;
    .text : { KEEP(*(.vectors)) *(.literal .literal.*) *(.text .text.*) *(.irom.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    /* Start a new page: a write to a code page invalidates the emulator's translations. */
    . = ALIGN(0x1000);
    .data : { *(.data .data.* .sdata .sdata.*) }
    .bss : { *(.bss .bss.* .sbss .sbss.* COMMON) }
    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame) }
    stack_top = origin + 0x1200000;
    harness_input = origin + 0x1200000;
    harness_output = origin + 0x1A00000;
    harness_clock = origin + 0x2200000;
}
