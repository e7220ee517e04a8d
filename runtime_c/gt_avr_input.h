/* geotiny runtime: the AVR implementation of gt_quantise_numeric_features (gt_input.h) for floats.
 *
 * r18..r21 hold the negated value, offset - round(x * 2^exponent), which saves negating the offset.
 * r22..r25 are temporaries, r16 and r17 count features, X reads the floats, Z reads the table and Y
 * writes the activations. */
#ifndef GT_AVR_INPUT_H
#define GT_AVR_INPUT_H

#include "gt_avr.h"
#include "gt_table.h"

#if defined(GT_AVR)

#if defined(__AVR_HAVE_ELPM__)
#define GT_AVR_ADVANCE                                                        \
    "in r25, __RAMPZ__\n subi r30, lo8(-.Lgt_step)\n sbci r31, hi8(-.Lgt_step)\n" \
    "sbci r25, hlo8(-.Lgt_step)\n out __RAMPZ__, r25\n"
#else
#define GT_AVR_ADVANCE \
    ".if .Lgt_step > 0\n adiw r30, .Lgt_step\n .else\n sbiw r30, -.Lgt_step\n .endif\n"
#endif

/* Assembler macros. gt_seek moves Z to a byte of the record; .Lgt_position tracks it during
 * assembly. gt_load_field loads the low `width` bytes of an encoded field into the registers from
 * `target` on. Both may overwrite r25. gt_negate_if_t negates the value if the T flag is set. */
#define GT_AVR_DEFINE_MACROS                                                              \
    ".ifndef .Lgt_macros\n .set .Lgt_macros, 1\n"                                         \
    ".macro gt_seek position\n"                                                           \
    "  .set .Lgt_step, \\position - .Lgt_position\n .set .Lgt_position, \\position\n"     \
    "  .if .Lgt_step\n" GT_AVR_ADVANCE ".endif\n"                                         \
    ".endm\n"                                                                             \
    ".macro gt_load_field target, width, code\n"                                          \
    "  .if \\code >= 0x40000000\n gt_seek ((\\code>>8)&255)\n .endif\n"                   \
    "  .set .Lgt_byte, 0\n"                                                               \
    "  .rept \\width\n .set .Lgt_target, \\target + .Lgt_byte\n"                          \
    "    .if \\code < 0x40000000\n ldi .Lgt_target, (\\code >> (8 * .Lgt_byte)) & 255\n"  \
    "    .elseif .Lgt_byte < (\\code & 7)\n" GT_LOAD_FLASH " .Lgt_target, Z+\n"           \
    "      .set .Lgt_position, .Lgt_position + 1\n"                                       \
    "    .elseif .Lgt_byte > (\\code & 7)\n mov .Lgt_target, .Lgt_target - 1\n"           \
    "    .else\n ldi .Lgt_target, 0\n"                                                    \
    "      .if \\code & 8\n sbrc .Lgt_target - 1, 7\n ldi .Lgt_target, 255\n .endif\n"    \
    "    .endif\n .set .Lgt_byte, .Lgt_byte + 1\n"                                        \
    "  .endr\n"                                                                           \
    ".endm\n"                                                                             \
    ".macro gt_negate_if_t\n"                                                             \
    "  brtc .+14\n com r21\n com r20\n com r19\n neg r18\n"                               \
    "  sbci r19, -1\n sbci r20, -1\n sbci r21, -1\n"                                      \
    ".endm\n"                                                                             \
    ".endif\n"

/* column_step through zero_point are results of gt_encode_field. */
GT_INLINE int32_t gt_quantise_floats_tuned(const gt_table *features, int is_in_order,
                                           int32_t column_step, int32_t saturation_exponent,
                                           int32_t offset, int32_t gain, int32_t knee,
                                           int32_t zero_point, int16_t activation_max,
                                           const float *raw, int16_t *x) {
    const gt_address address = features->blocks[0];
    uint16_t near_address = (uint16_t)address;
    __uint24 sum; /* of at most 32,767 8-bit activations */
    int32_t wide_sum = 0;
    gt_size i;
    __asm__ __volatile__(
        GT_AVR_DEFINE_MACROS GT_SELECT_PAGE
        "   push r28\n push r29\n movw r28, %[x]\n"
        "   .if %[is_8_bit]\n clr %A[sum]\n clr %B[sum]\n clr %C[sum]\n .endif\n"
        "   gt_load_field 16, %[count_bytes], %[count]\n"
        "   .set .Lgt_position, 0\n"
        "1: .if %[is_in_order] == 0\n"
        "   gt_load_field 22, 2, %[column_step]\n"
        "   lsl r22\n rol r23\n lsl r22\n rol r23\n add r26, r22\n adc r27, r23\n"
        "   .endif\n"
        /* The fields are read in the order in which they are stored, to save seeks. */
        "   .if %[is_offset_first]\n gt_load_field 18, 4, %[offset]\n .endif\n"
        "   .if %[saturation_exponent] > 255\n"
        "   gt_load_field 0, 1, %[saturation_exponent]\n .endif\n"
        "   .if %[is_offset_first] == 0\n gt_load_field 18, 4, %[offset]\n .endif\n"
        /* gt_convert_float_bits. r22 becomes the exponent, and r23..r25 the mantissa. */
        "   ld r23, X+\n ld r24, X+\n ld r25, X+\n ld r22, X+\n"
        "   .if %[is_in_order] == 0\n sbiw r26, 4\n .endif\n"
        "   bst r22, 7\n lsl r25\n rol r22\n"
        "   .if %[saturation_exponent] < 256\n subi r22, %[saturation_exponent]\n"
        "   .else\n sub r22, r0\n .endif\n"
        "   brcc 2f\n"
        "   ror r25\n"       /* the borrow becomes the implicit bit */
        "   subi r22, 225\n" /* the magnitude is 2^(r22 - 1) times the significand */
        "   brcs 7f\n"
        "   cpi r22, 16\n brsh 8f\n"
        "   ldi r23, 1\n sbrc r22, 1\n ldi r23, 4\n"
        "   sbrc r22, 0\n lsl r23\n sbrc r22, 2\n swap r23\n"
        "   mul r25, r23\n" /* a shift left by r22 % 8 */
        "   sbrc r22, 3\n rjmp 4f\n"
        "   mov r22, r1\n ldi r23, 0\n"
        "5: lsl r0\n clr r1\n ldi r24, 0\n ldi r25, 0\n"
        /* r22..r25 hold the magnitude, and the carry rounds it. */
        "6: brts 9f\n"
        "   sbc r18, r22\n sbc r19, r23\n sbc r20, r24\n sbc r21, r25\n"
        "   rjmp 7f\n"
        /* Overflow or NaN. NaN gives the value 0, and overflow the magnitude 2^30. */
        "2: .if %[saturation_exponent] < 256\n subi r22, lo8(-%[saturation_exponent])\n"
        "   .else\n add r22, r0\n .endif\n"
        "   cpi r23, 1\n cpc r24, r1\n cpc r25, r1\n sbci r22, 255\n"
        "   ldi r23, 0\n ldi r24, 0\n ldi r25, 128\n ldi r22, 31\n"
        "   brcs 8f\n"
        "   clr r18\n clr r19\n movw r20, r18\n"
        "   rjmp 7f\n"
        /* A magnitude of 2^15 or more is shifted one bit at a time. */
        "8: subi r22, 32\n mov r0, r22\n clr r22\n"
        "3: lsr r25\n ror r24\n ror r23\n ror r22\n inc r0\n brne 3b\n"
        "   rjmp 6b\n"
        /* A magnitude of 2^7 or more needs the second byte of the mantissa. */
        "4: mov r25, r23\n movw r22, r0\n mul r24, r25\n or r22, r1\n"
        "   rjmp 5b\n"
        "9: adc r18, r22\n adc r19, r23\n adc r20, r24\n adc r21, r25\n"
        /* gt_apply_gain. The negated value rounds half down. */
        "7: .if %[gain] != 256\n"
        "   movw r24, r20\n adiw r24, 32\n adiw r24, 32\n cpi r24, 128\n cpc r25, r1\n brlo 2f\n"
        "   lsl r21\n sbc r21, r21\n clr r18\n clr r19\n"
        "   mov r20, r21\n andi r20, 128\n ori r20, 64\n"
        "2: gt_load_field 22, 1, %[gain]\n"
        "   tst r22\n breq 2f\n" /* a gain of 256 */
        "   mul r18, r22\n ldi r18, 128\n cp r18, r0\n ldi r18, 0\n adc r18, r1\n"
        "   mov r23, r19\n mulsu r20, r22\n mov r19, r0\n mov r20, r1\n"
        "   mul r23, r22\n add r18, r0\n adc r19, r1\n clr r1\n adc r20, r1\n adc r21, r1\n"
        "2:\n .endif\n"
        /* gt_compand, on the magnitude. r24 counts the octaves. */
        "   .if %[knee]\n"
        "   gt_load_field 22, 2, %[knee]\n"
        "   lsl r22\n rol r23\n ldi r24, 0\n bst r21, 7\n gt_negate_if_t\n"
        "   rjmp 3f\n"
        "2: lsr r21\n ror r20\n ror r19\n ror r18\n inc r24\n"
        "3: cp r22, r18\n cpc r23, r19\n cpc r1, r20\n cpc r1, r21\n brlo 2b\n"
        "   tst r24\n breq 2f\n"
        "   lsr r23\n ror r22\n"
        "   mul r22, r24\n add r18, r0\n adc r19, r1\n adc r20, r21\n"
        "   mul r23, r24\n add r19, r0\n adc r20, r1\n clr r1\n"
        "2: gt_negate_if_t\n"
        "   .endif\n"
        /* gt_saturate_activation. The Z flag remains set if the upper bytes of the sum are 0. */
        "   gt_load_field 22, (2-%[is_8_bit]), %[zero_point]\n"
        "   sub r22, r18\n"
        "   .if %[is_8_bit]\n"
        "   sez\n cpc r1, r19\n cpc r1, r20\n cpc r1, r21\n breq 2f\n"
        "   ldi r22, 255\n brge 2f\n ldi r22, 0\n"
        "2: st Y+, r22\n st Y+, r1\n add %A[sum], r22\n adc %B[sum], r1\n adc %C[sum], r1\n"
        "   .else\n"
        "   sbc r23, r19\n sez\n cpc r1, r20\n cpc r1, r21\n brne 3f\n sbrs r23, 7\n rjmp 2f\n"
        "3: ldi r22, 255\n ldi r23, 127\n brge 2f\n ldi r22, 0\n ldi r23, 0\n"
        "2: st Y+, r22\n st Y+, r23\n"
        "   .endif\n"
        "   gt_seek %[stride]\n"
        "   subi r16, 1\n .if %[count] > 255\n sbci r17, 0\n .endif\n"
        "   breq 2f\n rjmp 1b\n"
        "2: pop r29\n pop r28"
        : [sum] "=l"(sum), "+x"(raw), "+z"(near_address)
        : [x] "l"(x), GT_PAGE_OPERAND(address), [count] "n"(features->count),
          [stride] "n"(features->stride), [is_in_order] "n"(is_in_order),
          [column_step] "n"(column_step), [saturation_exponent] "n"(saturation_exponent),
          [offset] "n"(offset), [gain] "n"(gain), [knee] "n"(knee), [zero_point] "n"(zero_point),
          [is_offset_first] "n"((uint16_t)offset < (uint16_t)saturation_exponent),
          [count_bytes] "n"(features->count > 255 ? 2 : 1), [is_8_bit] "n"(activation_max == 255)
        : "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "cc", "memory");
    if (activation_max == 255) return (int32_t)sum;
    for (i = 0; i != features->count; i++) wide_sum += x[i]; /* removed unless it is used */
    return wide_sum;
}
#endif

#endif
