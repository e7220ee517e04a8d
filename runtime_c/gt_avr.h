/* geotiny runtime: AVR implementations of the loops in gt_dot.h and gt_distance.h, and inline
 * multiplications. At -Os, avr-gcc calls a routine for each product.
 *
 * A loop that needs X and Z gives its other operands the classes "a" and "l", which exclude those
 * registers. With a wider class, register allocation fails for some models. */
#ifndef GT_AVR_H
#define GT_AVR_H

#include "gt_table.h"

#if GT_USE_TUNED_KERNELS && defined(__AVR_HAVE_MUL__) && defined(__AVR_HAVE_LPMX__)
#define GT_AVR
#define GT_HAS_TUNED_DOT
#define GT_HAS_TUNED_MARGIN

/* GT_LOAD_NEXT_BYTE reads the flash byte at Z and increments Z. GT_SELECT_PAGE must precede it,
 * for flash larger than 64 KB. */
#if defined(__AVR_HAVE_ELPM__)
#define GT_SELECT_PAGE "out __RAMPZ__, %[page]\n"
#define GT_PAGE_OPERAND(address) [page] "l"((uint8_t)((address) >> 16))
#define GT_LOAD_FLASH "elpm"
#define GT_CARRY_TO_PAGE "in r0, __RAMPZ__\n adc r0, __zero_reg__\n out __RAMPZ__, r0\n"
#else
#define GT_SELECT_PAGE
#define GT_PAGE_OPERAND(address) [page] "n"(0)
#define GT_LOAD_FLASH "lpm"
#define GT_CARRY_TO_PAGE
#endif
#define GT_LOAD_NEXT_BYTE GT_LOAD_FLASH " %[byte], Z+\n"

/* Adds weight * activation to sum. Only long rows carry into its most significant byte. */
#define GT_ACCUMULATE_PRODUCT(weight, offset) \
    "ldd r0, Y + " offset "\n"                \
    "mul r0, %[" #weight "]\n"                \
    "add %A[sum], r0\n"                       \
    "adc %B[sum], r1\n"                       \
    "adc %C[sum], %[zero]\n"                  \
    ".if %[needs_carry]\n"                    \
    "adc %D[sum], %[zero]\n"                  \
    ".endif\n"

/* Returns 1 if the arguments are compile-time constants, as the assembly requires. */
GT_INLINE int gt_supports_tuned_dot(uint8_t bits, int is_unrolled, gt_size byte_count) {
    return __builtin_constant_p(bits) && __builtin_constant_p(is_unrolled) &&
           __builtin_constant_p(byte_count);
}

#define GT_LOOP_ENTRY(step) ".if %[skip_count] == " #step "\n 3:\n .endif\n"
#define GT_DOT_STEP_U8(step) \
    GT_LOOP_ENTRY(step) GT_LOAD_NEXT_BYTE GT_ACCUMULATE_PRODUCT(byte, "2 * " #step)
#define GT_DOT_STEP_U4(step)                                \
    GT_LOOP_ENTRY(step) GT_LOAD_NEXT_BYTE                   \
    "mov %[low_nibble], %[byte]\n andi %[low_nibble], 15\n" \
    "swap %[byte]\n andi %[byte], 15\n"                     \
    GT_ACCUMULATE_PRODUCT(byte, "4 * " #step)               \
    GT_ACCUMULATE_PRODUCT(low_nibble, "4 * " #step " + 2")

/* When step_count does not divide the row, the first iteration skips skip_count steps. x_step is
 * the bytes of x per byte of weights. Y may be the frame pointer, so it is saved and restored, and
 * the constraints exclude it from the loop's operands. */
#define GT_DOT_LOOP(step_count, body)                                                      \
    __asm__(GT_SELECT_PAGE "push r28\n push r29\n movw r28, r26\n"                         \
            "ldi r26, lo8(%[iteration_count])\n ldi r27, hi8(%[iteration_count])\n"        \
            ".if %[skip_count]\n sbiw r28, %[skip_count] * %[x_step]\n rjmp 3f\n .endif\n" \
            "1:" body "adiw r28, " #step_count " * %[x_step]\n sbiw r26, 1\n brne 1b\n"    \
            "pop r29\n pop r28\n clr __zero_reg__"                                         \
            : [sum] "+&a"(sum), [byte] "=&a"(byte), [low_nibble] "=&a"(low_nibble),        \
              "+&z"(near_address), "+&x"(x)                                                \
            : [zero] "l"((uint8_t)0), GT_PAGE_OPERAND(weights), [x_step] "n"(16 / bits),   \
              [iteration_count] "n"((byte_count + step_count - 1) / step_count),           \
              [skip_count] "n"((0u - byte_count) % step_count),                            \
              [needs_carry] "n"(byte_count > (bits == 4 ? 2048 : 256))                     \
            : "cc", "memory")

GT_INLINE uint32_t gt_dot_tuned(uint8_t bits, int is_unrolled, gt_address weights,
                                const int16_t *x, gt_size byte_count, uint32_t initial_sum) {
    uint16_t near_address = (uint16_t)weights;
    uint32_t sum = 0;
    uint8_t byte, low_nibble;
    if (bits == 4) {
        GT_DOT_LOOP(2, GT_DOT_STEP_U4(0) GT_DOT_STEP_U4(1));
    } else if (!is_unrolled) {
        GT_DOT_LOOP(4, GT_DOT_STEP_U8(0) GT_DOT_STEP_U8(1) GT_DOT_STEP_U8(2) GT_DOT_STEP_U8(3));
    } else {
        GT_DOT_LOOP(8, GT_DOT_STEP_U8(0) GT_DOT_STEP_U8(1) GT_DOT_STEP_U8(2) GT_DOT_STEP_U8(3)
                       GT_DOT_STEP_U8(4) GT_DOT_STEP_U8(5) GT_DOT_STEP_U8(6) GT_DOT_STEP_U8(7));
    }
    return initial_sum + sum;
}

#define GT_ADD_PARTIAL_PRODUCT \
    "add %A[sum], r0\n adc %B[sum], r1\n adc %C[sum], %[zero]\n adc %D[sum], %[zero]\n"

/* Implements gt_dot_s16 for a shift of 8, which drops one byte of the lowest partial product. */
GT_INLINE int32_t gt_avr_dot_s16(gt_address weights, const int16_t *x, gt_size count) {
    uint16_t near_address = (uint16_t)weights;
    int32_t sum = 0;
    __asm__(GT_SELECT_PAGE
            "ldi r24, lo8(%[count])\n ldi r25, hi8(%[count])\n"
            "1:" GT_LOAD_FLASH " r20, Z+\n" GT_LOAD_FLASH " r21, Z+\n ld r22, X+\n ld r23, X+\n"
            "muls r21, r23\n sbci %D[sum], 0\n"
            "add %B[sum], r0\n adc %C[sum], r1\n adc %D[sum], %[zero]\n"
            "mulsu r21, r22\n sbci %C[sum], 0\n sbci %D[sum], 0\n" GT_ADD_PARTIAL_PRODUCT
            "mul r20, r22\n mov r22, r1\n"
            "mul r20, r23\n add r0, r22\n adc r1, %[zero]\n" GT_ADD_PARTIAL_PRODUCT
            "sbiw r24, 1\n brne 1b\n clr __zero_reg__"
            : [sum] "+&a"(sum), "+&z"(near_address), "+&x"(x)
            : [zero] "l"((uint8_t)0), GT_PAGE_OPERAND(weights), [count] "n"(count)
            : "r20", "r21", "r22", "r23", "r24", "r25", "cc", "memory");
    return sum;
}

/* Returns the 32-bit product of a signed and an unsigned 16-bit factor. */
GT_INLINE int32_t gt_avr_multiply_16(int16_t signed_factor, uint16_t unsigned_factor) {
    int32_t product;
    __asm__("mul %A[left], %A[right]\n movw %A[product], r0\n"
            "mulsu %B[left], %B[right]\n movw %C[product], r0\n"
            "mul %A[left], %B[right]\n add %B[product], r0\n adc %C[product], r1\n"
            "clr r1\n adc %D[product], r1\n"
            "mulsu %B[left], %A[right]\n sbci %D[product], 0\n"
            "add %B[product], r0\n adc %C[product], r1\n clr r1\n adc %D[product], r1"
            : [product] "=&d"(product)
            : [left] "a"(signed_factor), [right] "a"(unsigned_factor)
            : "cc");
    return product;
}

/* Returns value * gain, modulo 2^32. */
GT_INLINE int32_t gt_avr_multiply_8(int32_t value, uint8_t gain) {
    __asm__("mul %D[value], %[gain]\n mov %D[value], r0\n"
            "mul %C[value], %[gain]\n mov %C[value], r0\n add %D[value], r1\n"
            "mul %B[value], %[gain]\n mov %B[value], r0\n add %C[value], r1\n"
            "clr r1\n adc %D[value], r1\n"
            "mul %A[value], %[gain]\n mov %A[value], r0\n add %B[value], r1\n"
            "clr r1\n adc %C[value], r1\n adc %D[value], r1"
            : [value] "+&r"(value)
            : [gain] "r"(gain)
            : "cc");
    return value;
}

/* Subtracts the next activation's distance term from margin, and exits if margin is negative. */
#define GT_SUBTRACT_TERM(coordinate) \
    "ld r0, X\n adiw r26, 2\n"       \
    "sub r0, %[" #coordinate "]\n"   \
    "brcc 4f\n neg r0\n 4:\n"        \
    ".if %[is_squared]\n"            \
    "mul r0, r0\n"                   \
    ".endif\n"                       \
    "sub %A[margin], r0\n"           \
    "sbc %B[margin], r1\n"           \
    "sbci %C[margin], 0\n"           \
    "sbci %D[margin], 0\n"           \
    "brmi 2f\n"

GT_INLINE int gt_supports_tuned_margin(uint8_t bits, int is_squared, gt_size byte_count) {
    return gt_supports_tuned_dot(bits, is_squared, byte_count) && bits != 16;
}

GT_INLINE int32_t gt_compute_margin_tuned(uint8_t bits, int is_squared, gt_address vector,
                                          const int16_t *x, gt_size byte_count, int32_t margin) {
    uint16_t near_address = (uint16_t)vector;
    uint8_t byte, high_nibble;
    __asm__(GT_SELECT_PAGE
            "ldi r24, lo8(%[byte_count])\n"
            ".if %[needs_carry]\n ldi r25, hi8(%[byte_count])\n .endif\n"
            "1:" GT_LOAD_NEXT_BYTE
            ".if %[bits] == 4\n"
            "mov %[high_nibble], %[byte]\n andi %[high_nibble], 0xF0\n"
            GT_SUBTRACT_TERM(high_nibble)
            "swap %[byte]\n andi %[byte], 0xF0\n"
            ".endif\n" GT_SUBTRACT_TERM(byte)
            "subi r24, 1\n"
            ".if %[needs_carry]\n sbci r25, 0\n .endif\n"
            "brne 1b\n"
            "2: clr __zero_reg__"
            : [margin] "+&a"(margin), [byte] "=&a"(byte), [high_nibble] "=&a"(high_nibble),
              "+&z"(near_address), "+&x"(x)
            : GT_PAGE_OPERAND(vector), [bits] "n"(bits), [is_squared] "n"(is_squared),
              [byte_count] "n"(byte_count), [needs_carry] "n"(byte_count > 255)
            : "r24", "r25", "cc", "memory");
    return margin;
}

/* As GT_SUBTRACT_TERM, with Y as the pointer and an unsigned 24-bit margin. */
#define GT_SUBTRACT_SQUARE(coordinate, offset)                      \
    "ldd r0, Y + " #offset "\n sub r0, %[" #coordinate "]\n"        \
    "brcc 5f\n neg r0\n 5: mul r0, r0\n"                            \
    "sub %A[margin], r0\n sbc %B[margin], r1\n sbci %C[margin], 0\n" \
    "brcs 3f\n"

/* Returns 1 if every distance is below 2^24, and a row's byte count below 256. */
GT_INLINE int gt_supports_tuned_search(const gt_matrix *points) {
    return gt_is_constant_block(&points->rows) && points->column_count < 256;
}

/* Implements gt_find_nearest_vector for GT_GAUSSIAN. */
GT_INLINE int32_t gt_find_nearest_vector_tuned(const gt_matrix *points, const int16_t *x) {
    const gt_address address = points->rows.blocks[0];
    uint16_t near_address = (uint16_t)address, reverse_index;
    __uint24 max_distance = 0xFFFFFF, margin;
    uint8_t byte, high_nibble, unread_count;
    __asm__(GT_SELECT_PAGE
            "push r28\n push r29\n"
            "ldi r24, lo8(%[row_count])\n ldi r25, hi8(%[row_count])\n" /* the remaining rows */
            "1: movw r28, r26\n movw %A[margin], %A[max]\n mov %C[margin], %C[max]\n"
            "ldi %[unread_count], %[byte_count] - 1\n"
            "2:" GT_LOAD_NEXT_BYTE
            ".if %[bits] == 4\n"
            "mov %[high_nibble], %[byte]\n andi %[high_nibble], 0xF0\n"
            GT_SUBTRACT_SQUARE(high_nibble, 0)
            "swap %[byte]\n andi %[byte], 0xF0\n"
            ".endif\n" GT_SUBTRACT_SQUARE(byte, 16 / %[bits] - 2)
            "adiw r28, 16 / %[bits]\n subi %[unread_count], 1\n brcc 2b\n"
            /* The carry subtracts 1 more. It remains set after a distance of 0, the least. */
            "sbc %A[max], %A[margin]\n sbc %B[max], %B[margin]\n sbc %C[max], %C[margin]\n"
            "movw %A[reverse_index], r24\n brcs 4f\n"
            "clr %[unread_count]\n"
            "3: clr __zero_reg__\n add r30, %[unread_count]\n adc r31, __zero_reg__\n"
            GT_CARRY_TO_PAGE
            "sbiw r24, 1\n brne 1b\n"
            "4: clr __zero_reg__\n pop r29\n pop r28"
            : [reverse_index] "=&l"(reverse_index), [max] "+&l"(max_distance),
              [margin] "=&a"(margin), [byte] "=&a"(byte), [high_nibble] "=&a"(high_nibble),
              [unread_count] "=&a"(unread_count), "+&z"(near_address)
            : "x"(x), GT_PAGE_OPERAND(address), [bits] "n"(points->bits),
              [byte_count] "n"(points->rows.stride), [row_count] "n"(points->rows.count)
            : "r24", "r25", "cc", "memory");
    return reverse_index;
}
#endif

#endif
