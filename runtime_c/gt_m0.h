/* geotiny runtime: Cortex-M0 implementations of the most common loops.
 *
 * Compiled C is about 20% larger, because Thumb-1 has only eight low registers. Each routine
 * leaves one of them free for a frame pointer. */
#ifndef GT_M0_H
#define GT_M0_H

#include "gt_table.h"

#if GT_USE_TUNED_KERNELS && GT_HAS_WORD_ACCESS && defined(__thumb__) && !defined(__thumb2__) && \
    (__GNUC__ >= 7 || defined(__clang__))
#define GT_M0

/* Assembler macros, each expanding to the shortest sequence for its constant arguments.
 * gt_load_constant loads an integer, gt_load_field loads an encoded field of the record at
 * `address`, and gt_apply_field adds or subtracts one. GCC estimates code size from the number of
 * lines, directives included, so each added line can force longer branches around the assembly. */
#define GT_M0_DEFINE_MACROS                                                                  \
    ".syntax unified\n"                                                                      \
    ".ifndef .Lgt_macros\n .set .Lgt_macros, 1\n"                                            \
    ".macro gt_load_constant target, value\n"                                                \
    "  .if \\value < 0\n gt_load_constant \\target, (0-\\value)\n negs \\target, \\target\n" \
    "  .elseif \\value < 256\n movs \\target, #\\value\n"                                    \
    "  .else\n gt_load_constant \\target, (\\value>>8)\n lsls \\target, \\target, #8\n"      \
    "    gt_apply_field adds, \\target, (\\value&255)\n"                                     \
    "  .endif\n"                                                                             \
    ".endm\n"                                                                                \
    ".macro gt_load_field target, scratch, address, code\n"                                  \
    "  .set .Lgt_offset, (\\code >> 8) & 255\n .set .Lgt_size, \\code & 7\n"                 \
    "  .if \\code < 0x40000000\n gt_load_constant \\target, \\code\n"                        \
    "  .elseif (\\code & 23) == 20\n ldr \\target, [\\address, #.Lgt_offset]\n"              \
    "  .elseif \\code & 16\n ldrh \\target, [\\address, #.Lgt_offset]\n"                     \
    "    .if \\code & 8\n sxth \\target, \\target\n .endif\n"                                \
    "  .else\n ldrb \\target, [\\address, #.Lgt_offset + .Lgt_size - 1]\n"                   \
    "    .if \\code & 8\n sxtb \\target, \\target\n .endif\n"                                \
    "    .rept .Lgt_size - 1\n .set .Lgt_size, .Lgt_size - 1\n"                              \
    "      ldrb \\scratch, [\\address, #.Lgt_offset + .Lgt_size - 1]\n"                      \
    "      lsls \\target, \\target, #8\n orrs \\target, \\scratch\n"                         \
    "    .endr\n"                                                                            \
    "  .endif\n"                                                                             \
    ".endm\n"                                                                                \
    ".macro gt_apply_field operation, target, code, value, scratch, address\n"               \
    "  .if \\code >> 8\n gt_load_field \\value, \\scratch, \\address, \\code\n"              \
    "    \\operation \\target, \\target, \\value\n"                                          \
    "  .elseif \\code\n \\operation \\target, #\\code\n .endif\n"                            \
    ".endm\n"                                                                                \
    ".endif\n"

/* Loads the constants of gt_dot_nibbles: 0x1001 and 0xF000F. */
#define GT_M0_LOAD_NIBBLE_CONSTANTS                  \
    ".if %c[bits] == 4\n"                   \
    "movs %[unpack_factor], #1\n"                    \
    "lsls %[unpack_factor], %[unpack_factor], #12\n" \
    "adds %[unpack_factor], #1\n"                    \
    "movs %[mask], #15\n"                            \
    "lsls %[mask], %[mask], #16\n"                   \
    "adds %[mask], #15\n"                            \
    ".endif\n"

/* Implements gt_quantise_numeric_features for floats. column_step through zero_point are results
 * of gt_encode_field. */
GT_INLINE int32_t gt_quantise_floats_tuned(const gt_table *features, int is_in_order,
                                           int32_t column_step, int32_t saturation_exponent,
                                           int32_t offset, int32_t gain, int32_t knee,
                                           int32_t zero_point, int16_t activation_max,
                                           const float *raw, int16_t *x) {
    gt_address address = features->blocks[0];
    /* Adding zero_point can overflow only after subtracting an offset of about -2^30. */
    const int has_large_offset = offset >= 1 << 30 ? (offset & 7) == 4 : offset < -(1 << 29);
    int32_t bits, value, temp, scratch;
    __asm__ __volatile__(
        GT_M0_DEFINE_MACROS
        "   gt_load_constant %[temp], %c[output_size]\n"
        "   adds %[temp], %[temp], %[x]\n"
        "   mov lr, %[temp]\n" /* the end of x */
        "   movs %[temp], #0\n"
        "   mov ip, %[temp]\n" /* the sum of the activations */
        /* The implicit bit of the mantissa. The compander overwrites it, and so loops to 9. */
        "9: movs %[scratch], #1\n"
        "   lsls %[scratch], %[scratch], #31\n"
        "1: .if %c[is_in_order]\n"
        "   ldmia %[raw]!, {%[bits]}\n"
        "   .else\n"
        "   gt_load_field %[temp], %[value], %[address], %c[column_step]\n"
        "   lsls %[temp], %[temp], #2\n"
        "   adds %[raw], %[raw], %[temp]\n"
        "   ldr %[bits], [%[raw]]\n"
        "   .endif\n"
        /* gt_convert_float_bits */
        "   gt_load_field %[temp], %[value], %[address], %c[saturation_exponent]\n"
        "   lsls %[value], %[bits], #1\n"
        "   lsrs %[value], %[value], #24\n"
        "   subs %[temp], %[temp], %[value]\n"
        "   bgt 2f\n"
        /* Overflow or NaN. The top eight bits of 2 * bits - 1 are all set only for NaN. */
        "   lsls %[value], %[bits], #1\n"
        "   subs %[value], #1\n"
        "   asrs %[value], %[value], #24\n"
        "   adds %[value], #1\n"
        "   beq 4f\n"
        "   ands %[bits], %[scratch]\n"
        "   movs %[temp], #0\n"
        "2: lsls %[value], %[bits], #8\n"
        "   orrs %[value], %[scratch]\n"
        "   lsrs %[value], %[temp]\n" /* 0 for a shift of 32..255 */
        "   adds %[value], #1\n"
        "   lsrs %[value], %[value], #1\n"
        "   cmp %[bits], #0\n"
        "   bpl 3f\n"
        "   negs %[value], %[value]\n"
        "3: gt_apply_field subs, %[value], %c[offset], %[temp], %[bits], %[address]\n"
        /* gt_apply_gain */
        "   .if %c[gain] != 256\n"
        "   asrs %[temp], %[value], #22\n"
        "   asrs %[bits], %[value], #31\n"
        "   cmp %[temp], %[bits]\n"
        "   beq 3f\n"
        "   movs %[value], #1\n"
        "   orrs %[value], %[bits]\n"
        "   lsls %[value], %[value], #22\n"
        "3: gt_load_field %[temp], %[bits], %[address], %c[gain]\n"
        "   muls %[value], %[temp], %[value]\n"
        "   adds %[value], #128\n"
        "   asrs %[value], %[value], #8\n"
        "   .endif\n"
        /* gt_compand, accumulating the octave codes onto zero_point */
        "4: .if %c[knee]\n"
        "   gt_load_field %[bits], %[temp], %[address], %c[zero_point]\n"
        "   gt_load_field %[scratch], %[temp], %[address], %c[knee]\n"
        "5: movs %[temp], %[value]\n"
        "   bpl 6f\n"
        "   negs %[temp], %[temp]\n"
        "6: subs %[temp], %[temp], %[scratch]\n"
        "   cmp %[temp], %[scratch]\n"
        "   ble 7f\n"
        "   asrs %[temp], %[value], #31\n"
        "   subs %[value], %[value], %[temp]\n"
        "   subs %[bits], %[bits], %[temp]\n"
        "   eors %[temp], %[scratch]\n"
        "   adds %[bits], %[bits], %[temp]\n"
        "   asrs %[value], %[value], #1\n"
        "   b 5b\n"
        /* gt_saturate_activation. The sum cannot overflow after companding. */
        "7: adds %[value], %[value], %[bits]\n"
        "   .else\n"
        "   gt_apply_field adds, %[value], %c[zero_point], %[bits], %[temp], %[address]\n"
        "   .endif\n"
        "   lsrs %[temp], %[value], #%c[activation_bits]\n"
        "   beq 8f\n"
        "   .if %c[may_overflow]\n"
        "   bvs 7f\n" /* an overflow has already inverted the sign */
        "   .endif\n"
        "   mvns %[value], %[value]\n"
        "7: asrs %[value], %[value], #31\n"
        "   lsrs %[value], %[value], #32 - %c[activation_bits]\n"
        "8: strh %[value], [%[x]]\n"
        "   add ip, %[value]\n"
        "   gt_apply_field adds, %[address], %c[stride]\n"
        "   adds %[x], #2\n"
        "   cmp %[x], lr\n"
        "   bne %c[loop_label]b\n"
        "   mov %[temp], ip"
        : [raw] "+l"(raw), [address] "+l"(address), [x] "+l"(x), [bits] "=l"(bits),
          [value] "=l"(value), [temp] "=l"(temp), [scratch] "=l"(scratch)
        : [output_size] "n"(2 * features->count), [stride] "n"(features->stride),
          [is_in_order] "n"(is_in_order), [column_step] "n"(column_step),
          [saturation_exponent] "n"(saturation_exponent), [offset] "n"(offset), [gain] "n"(gain),
          [knee] "n"(knee), [zero_point] "n"(zero_point),
          [may_overflow] "n"(!knee && zero_point && has_large_offset),
          [loop_label] "n"(knee ? 9 : 1),
          [activation_bits] "n"(activation_max > 255 ? 15 : 8)
        : "ip", "lr", "cc", "memory");
    return temp;
}

/* Implements gt_project for 4- or 8-bit weights and activation_max = 255. gain and bias are results
 * of gt_encode_field. Each dot product starts from initial_sum. */
GT_INLINE void gt_m0_project(const gt_matrix *weights, int32_t gain, uint8_t shift, int32_t bias,
                             const int16_t *x, int32_t initial_sum, int16_t *outputs) {
    gt_address address = weights->rows.blocks[0] + gt_get_row_size(weights);
    /* Between rows these hold the output pointer and the remaining row count. The registers are
     * explicit because push and pop require an ascending list. */
    register int16_t *input __asm__("r2") = outputs;
    register int32_t weight __asm__("r3");
    int32_t index = initial_sum, unpack_factor, mask;
    __asm__ __volatile__(
        GT_M0_DEFINE_MACROS
        GT_M0_LOAD_NIBBLE_CONSTANTS
        "   mov ip, %[index]\n"
        "   gt_load_constant %[weight], %c[row_count]\n"
        "1: push {%[input], %[weight]}\n"
        "   mov lr, ip\n"
        "   gt_load_constant %[index], (0-%c[byte_count])\n" /* ends at 0 without a cmp */
        "2: ldrb %[weight], [%[address], %[index]]\n"
        "   .if %c[bits] == 4\n"
        "   muls %[weight], %[unpack_factor], %[weight]\n" /* gt_dot_nibbles */
        "   ands %[weight], %[mask]\n"
        "   ldmia %[x]!, {%[input]}\n"
        "   muls %[weight], %[input], %[weight]\n"
        "   lsrs %[weight], %[weight], #16\n"
        "   .else\n"
        "   ldrh %[input], [%[x]]\n"
        "   adds %[x], #2\n"
        "   muls %[weight], %[input], %[weight]\n"
        "   .endif\n"
        "   add lr, %[weight]\n"
        "   adds %[index], #1\n"
        "   bne 2b\n"
        "   gt_apply_field subs, %[x], (%c[byte_count]*16/%c[bits]), %[input]\n"
        /* gt_rescale_sum and gt_saturate_activation */
        "   mov %[index], lr\n"
        "   gt_load_field %[input], %[weight], %[address], %c[gain]\n"
        "   muls %[index], %[input], %[index]\n"
        "   .if %c[shift]\n"
        "   asrs %[index], %[index], #%c[shift]\n"
        "   .endif\n"
        "   gt_apply_field adds, %[index], %c[bias], %[input], %[weight], %[address]\n"
        "   asrs %[input], %[index], #8\n"
        "   beq 3f\n"
        "   negs %[input], %[input]\n"
        "   lsrs %[index], %[input], #24\n"
        "3: gt_apply_field adds, %[address], %c[stride], %[input]\n"
        "   pop {%[input], %[weight]}\n"
        "   strh %[index], [%[input]]\n"
        "   adds %[input], #2\n"
        "   subs %[weight], #1\n"
        "   bne 1b"
        : [address] "+l"(address), [x] "+l"(x), [input] "+l"(input), [index] "+l"(index),
          [weight] "=l"(weight), [unpack_factor] "=l"(unpack_factor), [mask] "=l"(mask)
        : [bits] "n"(weights->bits),
          [row_count] "n"(weights->rows.count), [byte_count] "n"(gt_get_row_size(weights)),
          [stride] "n"(weights->rows.stride), [gain] "n"(gain), [shift] "n"(shift), [bias] "n"(bias)
        : "ip", "lr", "cc", "memory");
}

/* Subtracts input^2 from margin, and exits if margin is negative. */
#define GT_M0_SUBTRACT_SQUARE                  \
    "   muls %[input], %[input], %[input]\n"   \
    "   subs %[margin], %[margin], %[input]\n" \
    "   bmi 3f\n"

/* Subtracts the distance terms of the byte at address + index from margin, and advances x. The
 * byte minus its low nibble is the first 4-bit coordinate. */
#define GT_M0_SUBTRACT_TERMS                                              \
    "   ldrb %[coordinate], [%[address], %[index]]\n"                     \
    "   ldrh %[input], [%[x]]\n"                                          \
    "   subs %[input], %[input], %[coordinate]\n"                         \
    "   .if %c[bits] == 4\n"                                              \
    "   lsls %[coordinate], %[coordinate], #28\n"                         \
    "   lsrs %[coordinate], %[coordinate], #28\n"                         \
    "   adds %[input], %[input], %[coordinate]\n" GT_M0_SUBTRACT_SQUARE   \
    "   ldrh %[input], [%[x], #2]\n"                                      \
    "   lsls %[coordinate], %[coordinate], #4\n"                          \
    "   subs %[input], %[input], %[coordinate]\n"                         \
    "   .endif\n" GT_M0_SUBTRACT_SQUARE "   adds %[x], #16 / %c[bits]\n"

#define GT_HAS_TUNED_MARGIN

GT_INLINE int gt_supports_tuned_margin(uint8_t bits, int is_squared, gt_size byte_count) {
    return __builtin_constant_p(bits + byte_count) && is_squared && bits != 16 && byte_count > 1;
}

/* Implements gt_compute_distance_margin. The index ends at 0, which needs no cmp. */
GT_INLINE int32_t gt_compute_margin_tuned(uint8_t bits, int is_squared, gt_address vector,
                                          const int16_t *x, gt_size byte_count, int32_t margin) {
    gt_address end = vector + byte_count;
    int32_t index = -(int32_t)byte_count, coordinate, input;
    (void)is_squared;
    __asm__(".syntax unified\n"
            "2:" GT_M0_SUBTRACT_TERMS
            "   adds %[index], #1\n"
            "   bne 2b\n"
            "3:"
            : [margin] "+l"(margin), [x] "+l"(x), [index] "+l"(index), [address] "+l"(end),
              [coordinate] "=l"(coordinate), [input] "=l"(input)
            : [bits] "n"(bits)
            : "cc", "memory");
    return margin;
}

/* Returns 1 if a row's byte count fits in an immediate operand. */
GT_INLINE int gt_supports_tuned_search(const gt_matrix *points) {
    return gt_is_constant_block(&points->rows) && points->rows.stride < 256;
}

/* Implements gt_find_nearest_vector for GT_GAUSSIAN. */
GT_INLINE int32_t gt_find_nearest_vector_tuned(const gt_matrix *points, const int16_t *x) {
    gt_address address = points->rows.blocks[0];
    int32_t remaining_count, margin, index, coordinate, input;
    __asm__(GT_M0_DEFINE_MACROS
            "   gt_load_constant %[remaining_count], %c[row_count]\n"
            "   movs %[margin], #1\n"
            "   lsls %[margin], %[margin], #30\n"
            "   mov lr, %[margin]\n" /* max_distance */
            "1: mov %[margin], lr\n"
            "   movs %[index], #0\n"
            "2:" GT_M0_SUBTRACT_TERMS
            "   adds %[index], #1\n"
            "   cmp %[index], #%c[byte_count]\n"
            "   bne 2b\n"
            "   mvns %[margin], %[margin]\n"
            "   add lr, %[margin]\n"
            "   mov ip, %[remaining_count]\n"
            "3: lsls %[index], %[index], #8 / %c[bits]\n"
            "   subs %[x], %[x], %[index]\n"
            "   adds %[address], #%c[byte_count]\n"
            "   subs %[remaining_count], #1\n"
            "   bne 1b\n"
            "   mov %[remaining_count], ip"
            : [address] "+l"(address), [x] "+l"(x), [remaining_count] "=l"(remaining_count),
              [margin] "=l"(margin), [index] "=l"(index), [coordinate] "=l"(coordinate),
              [input] "=l"(input)
            : [row_count] "n"(points->rows.count), [bits] "n"(points->bits),
              [byte_count] "n"(points->rows.stride)
            : "ip", "lr", "cc", "memory");
    return remaining_count;
}
#endif

#endif
