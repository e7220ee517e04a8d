/* geotiny runtime: gt_dot_unsigned (gt_dot.h) on the MAC16 unit of the ESP32 and the ESP32-S3. */
#ifndef GT_XTENSA_H
#define GT_XTENSA_H

#include "gt_platform.h"

/* Recent compilers predefine the core's options. Earlier ones have them in a header. */
#if defined(__XTENSA__) && !defined(__XCHAL_HAVE_MAC16) && defined(__has_include)
#if __has_include(<xtensa/config/core-isa.h>)
#include <xtensa/config/core-isa.h>
#endif
#endif

#if GT_USE_TUNED_KERNELS && GT_HAS_WORD_ACCESS && !defined(GT_REQUIRES_WORD_READS) && \
    ((defined(__XCHAL_HAVE_MAC16) && __XCHAL_HAVE_MAC16) ||                           \
     (defined(XCHAL_HAVE_MAC16) && XCHAL_HAVE_MAC16))
#define GT_HAS_TUNED_DOT

#if defined(__clang__)
#define GT_MAC16_CLOBBERS "memory" /* clang never allocates the accumulator */
#else
#define GT_MAC16_CLOBBERS "memory", "acc"
#endif

/* Returns 1 if the arguments are compile-time constants, as the assembly requires. */
GT_INLINE int gt_supports_tuned_dot(uint8_t bits, int is_unrolled, gt_size byte_count) {
    return __builtin_constant_p(bits + byte_count + (gt_size)is_unrolled) && byte_count > 1;
}

/* Loads the two weights of a step into `first` and `second`. */
#define GT_LOAD_WEIGHTS(step)                         \
    ".if %[bits] == 4\n"                              \
    "l8ui %[second], %[weights], " #step "\n"         \
    "srli %[first], %[second], 4\n"                   \
    "extui %[second], %[second], 0, 4\n"              \
    ".else\n"                                         \
    "l8ui %[first], %[weights], 2 * " #step "\n"      \
    "l8ui %[second], %[weights], 2 * " #step " + 1\n" \
    ".endif\n"

/* Each of m0..m3 holds two activations, and an ldinc multiplication also loads the next two. The
 * last iteration therefore reads, but does not use, up to 8 bytes after x. An iteration never
 * reads a register after reloading it, because QEMU 7.2 would return the earlier value. */
#define GT_DOT_LOOP(step_count, end, preload, body)                                        \
    __asm__("wsr %[sum], acclo\n" preload "1:\n" body                                      \
            "addi %[weights], %[weights], " #step_count " * %[bits] / 4\n"                 \
            "bne %[weights], %[end_address], 1b\n"                                         \
            "rsr %[sum], acclo"                                                            \
            : [sum] "+&r"(sum), [weights] "+&r"(weights), [input] "+&r"(input),            \
              [first] "=&r"(first), [second] "=&r"(second)                                 \
            : [end_address] "r"(end), [bits] "n"(bits)                                     \
            : GT_MAC16_CLOBBERS)

GT_INLINE uint32_t gt_dot_tuned(uint8_t bits, int is_unrolled, gt_address weights,
                                const int16_t *x, gt_size byte_count, uint32_t sum) {
    const gt_size paired_bytes = bits == 4 ? byte_count : byte_count & ~1u;
    const gt_size unrolled_bytes = is_unrolled ? byte_count - byte_count % bits : 0;
    const gt_address unrolled_end = weights + unrolled_bytes, paired_end = weights + paired_bytes;
    uintptr_t input = (uintptr_t)x - 4; /* ldinc increments the address before it loads */
    uint32_t first, second;
    if (unrolled_bytes) {
        GT_DOT_LOOP(4, unrolled_end, "ldinc m0, %[input]\n ldinc m1, %[input]\n",
                    GT_LOAD_WEIGHTS(0) "mula.da.ll.ldinc m2, %[input], m0, %[first]\n"
                                       "mula.da.hl.ldinc m3, %[input], m0, %[second]\n"
                    GT_LOAD_WEIGHTS(1) "mula.da.ll.ldinc m0, %[input], m1, %[first]\n"
                                       "mula.da.hl.ldinc m1, %[input], m1, %[second]\n"
                    GT_LOAD_WEIGHTS(2) "mula.ad.ll %[first], m2\n mula.ad.lh %[second], m2\n"
                    GT_LOAD_WEIGHTS(3) "mula.ad.ll %[first], m3\n mula.ad.lh %[second], m3\n");
        input -= 8;
    }
    if (unrolled_bytes != paired_bytes) {
        GT_DOT_LOOP(1, paired_end, "ldinc m0, %[input]\n",
                    GT_LOAD_WEIGHTS(0) "mula.da.ll m0, %[first]\n"
                                       "mula.da.hl.ldinc m0, %[input], m0, %[second]\n");
    }
    if (paired_bytes == byte_count) return sum;
    if (unrolled_bytes == paired_bytes) input += 4; /* now the address of the last activation */
    return sum + *weights * (uint32_t)*(const uint16_t *)input;
}
#endif

#endif
