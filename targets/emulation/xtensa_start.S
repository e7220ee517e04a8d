/* Starts the harness on QEMU's Xtensa simulator, and writes its output by semihosting.
 * The ESP8266's assembler lacks register windows, so those instructions are encoded as bytes. */
.macro window_store t, s, offset
    .byte \t << 4, (16 + \offset / 4) << 4 | \s, 0x49
.endm
.macro window_load t, s, offset
    .byte \t << 4, (16 + \offset / 4) << 4 | \s, 0x09
.endm

/* Spills or refills the registers of a caller that used call4 or call8. */
.macro window_handler transfer, size, callee, return_opcode
    .balign 64
    .irp register, 0, 1, 2, 3
    \transfer \register, \callee, (4 * \register - 16)
    .endr
    .if \size == 8
    .if \return_opcode == 0x34
    window_load 0, 1, -12
    .set frame, 0
    .else
    window_load 7, 1, -12
    .set frame, 7
    .endif
    .irp register, 4, 5, 6, 7
    \transfer \register, frame, (4 * \register - 48)
    .endr
    .endif
    .byte 0, \return_opcode, 0
.endm

#if WINDOWED
.section .vectors, "ax"
    window_handler window_store, 4, 5, 0x34
    window_handler window_load, 4, 5, 0x35
    window_handler window_store, 8, 9, 0x34
    window_handler window_load, 8, 9, 0x35

/* Any other exception is a crash. */
.irp vector, 0x300, 0x340, 0x3C0
    .org \vector
    movi a2, 1 /* exit */
    movi a3, 1
    .byte 0x00, 0x51, 0x00 /* simcall */
.endr
#endif

.text
.literal_position
.balign 4
.globl _start
_start:
    movi a1, stack_top - 64
#if WINDOWED
    movi a2, 1
    .byte 0x20, 0x49, 0x13 /* wsr.windowstart a2 */
    movi a2, 0x40000       /* enable window overflow exceptions */
    wsr.ps a2
    rsync
    movi a4, harness_run
    .byte 0xd0, 0x04, 0x00 /* callx4 a4 */
    mov a5, a6
#else
    movi a4, harness_run
    callx0 a4
    mov a5, a2
#endif
    mov a12, a5
    movi a2, 5 /* open */
    movi a3, results_path
    movi a4, 1
    movi a5, 0
    .byte 0x00, 0x51, 0x00 /* simcall */
    mov a3, a2
    movi a2, 4 /* write */
    movi a4, harness_output
    mov a5, a12
    .byte 0x00, 0x51, 0x00
    movi a2, 1 /* exit */
    movi a3, 0
    .byte 0x00, 0x51, 0x00

.section .rodata
results_path: .asciz "results"
