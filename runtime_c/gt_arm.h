/* geotiny runtime: Cortex-M implementations of gt_dot_unsigned (gt_dot.h).
 *
 * When the unroll factor does not divide the row, the first iteration skips skip_count steps. */
#ifndef GT_ARM_H
#define GT_ARM_H

#include "gt_m0.h"

#if defined(GT_M0)
#define GT_HAS_TUNED_DOT

#define GT_LOOP_ENTRY(step) ".if %c[skip_count] == " #step "\n 2:\n .endif\n"
#define GT_DOT_STEP_U8(step)                     \
    GT_LOOP_ENTRY(step)                          \
    "ldrb %[weight], [%[weights], #" #step "]\n" \
    "ldrh %[input], [%[x], #2 * (" #step ")]\n"  \
    "muls %[weight], %[input], %[weight]\n"      \
    "adds %[sum], %[sum], %[weight]\n"
#define GT_DOT_STEP_U4(step)                        \
    GT_LOOP_ENTRY(step)                             \
    "ldrb %[weight], [%[weights], #" #step "]\n"    \
    "muls %[weight], %[unpack_factor], %[weight]\n" \
    "ands %[weight], %[mask]\n"                     \
    "ldr %[input], [%[x], #4 * (" #step ")]\n"      \
    "muls %[weight], %[input], %[weight]\n"         \
    "lsrs %[weight], %[weight], #16\n"              \
    "adds %[sum], %[sum], %[weight]\n"
#define GT_REPEAT_4(body, first) body(first) body(first + 1) body(first + 2) body(first + 3)
#define GT_REPEAT_8(body, first) GT_REPEAT_4(body, first) GT_REPEAT_4(body, first + 4)

/* x_step is the bytes of x per byte of weights. */
#define GT_DOT_LOOP(step_count, body)                                                       \
    __asm__(".syntax unified\n" GT_M0_LOAD_NIBBLE_CONSTANTS "mov ip, %[weight]\n"           \
            ".if %c[skip_count]\n"                                                          \
            "subs %[weights], #%c[skip_count]\n"                                            \
            "subs %[x], #%c[skip_count] * %c[x_step]\n"                                     \
            "b 2f\n"                                                                        \
            ".endif\n"                                                                      \
            "1:" body "adds %[weights], #" #step_count "\n"                                 \
            "adds %[x], #" #step_count " * %c[x_step]\n"                                    \
            "cmp %[weights], ip\n"                                                          \
            "bne 1b"                                                                        \
            : [sum] "+l"(sum), [weights] "+l"(weights), [x] "+l"(x), [weight] "+l"(weight), \
              [input] "=l"(input), [unpack_factor] "=l"(unpack_factor), [mask] "=l"(mask)   \
            : [bits] "n"(bits), [x_step] "n"(16 / bits),                                    \
              [skip_count] "n"((0u - byte_count) % step_count)                              \
            : "ip", "cc", "memory")

/* Returns 1 if the arguments are compile-time constants, as the assembly requires. */
GT_INLINE int gt_supports_tuned_dot(uint8_t bits, int is_unrolled, gt_size byte_count) {
    return __builtin_constant_p(bits + byte_count + (gt_size)is_unrolled);
}

GT_INLINE uint32_t gt_dot_tuned(uint8_t bits, int is_unrolled, gt_address weights,
                                const int16_t *x, gt_size byte_count, uint32_t sum) {
    gt_address weight = weights + byte_count; /* holds the end address on entry */
    uint32_t input, unpack_factor, mask;
    if (bits == 4 && is_unrolled) {
        GT_DOT_LOOP(8, GT_REPEAT_8(GT_DOT_STEP_U4, 0));
    } else if (bits == 4) {
        GT_DOT_LOOP(1, GT_DOT_STEP_U4(0));
    } else if (is_unrolled) {
        GT_DOT_LOOP(16, GT_REPEAT_8(GT_DOT_STEP_U8, 0) GT_REPEAT_8(GT_DOT_STEP_U8, 8));
    } else {
        GT_DOT_LOOP(2, GT_DOT_STEP_U8(0) GT_DOT_STEP_U8(1));
    }
    return sum;
}

#elif GT_USE_TUNED_KERNELS && GT_HAS_WORD_ACCESS && defined(__thumb2__) && \
    defined(__ARM_FEATURE_UNALIGNED)
/* Unrolled rows are read a word at a time. Masking a word yields weights that are not adjacent, so
 * the activations are first permuted to match. */
#define GT_HAS_INPUT_PERMUTATION

/* Multiplies 8 nibbles and 8 activations, two at a time as in gt_dot_nibbles. `start` is the first
 * multiplication, which may begin a new partial sum. */
#define GT_ACCUMULATE_8_NIBBLES(start)                                          \
    "ldr %[word], [%[weights]], #4\n"                                           \
    "ldm %[x]!, {r2, r3, r4, r5}\n"                                             \
    "and ip, %[word], #0xF000F\n" start                                         \
    "and ip, %[mask], %[word], lsr #8\n mla %[partial], ip, r3, %[partial]\n"   \
    "and ip, %[mask], %[word], lsr #4\n mla %[partial], ip, r4, %[partial]\n"   \
    "and ip, %[mask], %[word], lsr #12\n mla %[partial], ip, r5, %[partial]\n"

/* Returns sum plus the dot product of permuted activations and the 4-bit weights before `end`.
 * Requires a positive multiple of 8 bytes. */
GT_INLINE uint32_t gt_dot_permuted_nibbles(gt_address weights, gt_address end, const int16_t *x,
                                           uint32_t sum) {
    uint32_t word, partial;
    __asm__("1:" GT_ACCUMULATE_8_NIBBLES("mul %[partial], ip, r2\n")
                 GT_ACCUMULATE_8_NIBBLES("mla %[partial], ip, r2, %[partial]\n")
            "add %[sum], %[sum], %[partial], lsr #16\n"
            "cmp %[weights], %[end]\n"
            "bne 1b"
            : [sum] "+&r"(sum), [weights] "+&r"(weights), [x] "+&r"(x), [word] "=&r"(word),
              [partial] "=&r"(partial)
            : [end] "r"(end), [mask] "r"(0xF000F)
            : "r2", "r3", "r4", "r5", "ip", "cc", "memory");
    return sum;
}

GT_INLINE void gt_swap_activations(int16_t *x, gt_size first, gt_size second) {
    const int16_t activation = x[first];
    x[first] = x[second];
    x[second] = activation;
}

/* Permutes the activations that an unrolled loop will read by words. */
GT_INLINE void gt_permute_input(uint8_t bits, int is_unrolled, int16_t *x, gt_size count) {
    const int16_t *const end = x + (bits == 4 ? (count + 1) & ~15u : count & ~3u);
    if (!is_unrolled) return;
    for (; bits == 4 && x != end; x += 8) {
        gt_swap_activations(x, 0, 5);
        gt_swap_activations(x, 2, 7);
    }
#if defined(__ARM_FEATURE_DSP)
    for (; bits == 8 && __builtin_constant_p(count) && x != end; x += 4) {
        gt_swap_activations(x, 1, 2);
    }
#endif
}

#if defined(__ARM_FEATURE_DSP)
/* SMLAD multiplies two pairs of halfwords. UXTB16 unpacks four weights into the even and the odd
 * bytes, so each group of four activations has the order 0, 2, 1, 3. */
#define GT_HAS_TUNED_DOT

GT_INLINE int gt_supports_tuned_dot(uint8_t bits, int is_unrolled, gt_size byte_count) {
    return bits == 8 && is_unrolled && __builtin_constant_p(byte_count);
}

/* Assembles to 24 bytes, which the entry branch in gt_dot_tuned relies on. */
#define GT_ACCUMULATE_4_PRODUCTS                        \
    "ldr %[weight], [%[weights]], #4\n"                 \
    "ldrd %[input], %[next_input], [%[x]], #8\n"        \
    "uxtb16 %[even_weights], %[weight]\n"               \
    "uxtb16 %[weight], %[weight], ror #8\n"             \
    "smlad %[sum], %[even_weights], %[input], %[sum]\n" \
    "smlad %[sum], %[weight], %[next_input], %[sum]\n"

GT_INLINE uint32_t gt_dot_tuned(uint8_t bits, int is_unrolled, gt_address weights,
                                const int16_t *x, gt_size byte_count, uint32_t sum) {
    const gt_address end = weights + (byte_count & ~3u);
    uint32_t weight, even_weights, input, next_input;
    gt_size i;
    (void)bits, (void)is_unrolled;
    __asm__("   .if %c[skip_count]\n"
            "   b 1f + 24 * %c[skip_count]\n"
            "   .endif\n"
            "1:" GT_ACCUMULATE_4_PRODUCTS GT_ACCUMULATE_4_PRODUCTS
                 GT_ACCUMULATE_4_PRODUCTS GT_ACCUMULATE_4_PRODUCTS
            "   cmp %[weights], %[end]\n"
            "   bne.w 1b"
            : [sum] "+&r"(sum), [weights] "+&r"(weights), [x] "+&r"(x), [weight] "=&r"(weight),
              [even_weights] "=&r"(even_weights), [input] "=&r"(input),
              [next_input] "=&r"(next_input)
            : [end] "r"(end), [skip_count] "i"((0u - byte_count / 4) % 4)
            : "cc", "memory");
    for (i = 0; i != byte_count % 4; i++) sum += (uint32_t)(weights[i] * x[i]);
    return sum;
}
#endif
#endif

#endif
