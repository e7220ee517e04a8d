/* geotiny runtime: dot products of a weight row and an activation vector x.
 *
 * 4- and 8-bit weights are stored unsigned and require activations in 0..255. With at most 32,767
 * columns their sums are below 2^31. x must be aligned to 4 bytes. */
#ifndef GT_DOT_H
#define GT_DOT_H

#include "gt_arm.h"
#include "gt_avr.h"
#include "gt_platform.h"
#include "gt_xtensa.h"

#if GT_USE_TUNED_KERNELS && GT_HAS_WORD_ACCESS
/* One multiplication gives two 4-bit products: the upper halfword of (low + high * 2^16) *
 * (x[0] + x[1] * 2^16) is high * x[0] + low * x[1]. Eight of these add up without a carry out of
 * either halfword. */
#define GT_NIBBLE_SUM_SHIFT 16
GT_INLINE uint32_t gt_dot_nibbles(uint32_t packed, const int16_t *x) {
    uint32_t unpack_factor = 0x1001;
#if !defined(__thumb2__) /* which adds a shifted operand in one instruction */
    GT_OPTIMISATION_BARRIER(unpack_factor);
#endif
    return (packed * unpack_factor & 0xF000Fu) * *(const gt_aliased_uint32 *)(const void *)x;
}
#else
#define GT_NIBBLE_SUM_SHIFT 0
/* Returns high * x[0] + low * x[1], where high and low are the nibbles of the byte `packed`. */
GT_INLINE uint32_t gt_dot_nibbles(uint32_t packed, const int16_t *x) {
    return (unsigned)(packed >> 4) * (unsigned)x[0] + (unsigned)(packed & 15) * (unsigned)x[1];
}
#endif

/* Returns sum plus gt_dot_nibbles of byte `index`. */
GT_INLINE uint32_t gt_accumulate_u4(uint32_t sum, gt_address weights, const int16_t *x,
                                    gt_size index) {
    sum += gt_dot_nibbles(gt_read_8(weights + index), x + 2 * index);
    GT_OPTIMISATION_BARRIER(sum);
    return sum;
}

/* Returns sum plus the product of the 8-bit weight in byte `index`. */
GT_INLINE uint32_t gt_accumulate_u8(uint32_t sum, gt_address weights, const int16_t *x,
                                    gt_size index) {
    sum += (uint32_t)((unsigned)gt_read_8(weights + index) * (uint16_t)x[index]);
    GT_OPTIMISATION_BARRIER(sum);
    return sum;
}

#define GT_UNROLL_2(accumulate, index) \
    sum = accumulate(accumulate(sum, weights, x, index), weights, x, index + 1)
#define GT_UNROLL_8(accumulate, index)                                  \
    GT_UNROLL_2(accumulate, index), GT_UNROLL_2(accumulate, index + 2), \
        GT_UNROLL_2(accumulate, index + 4), GT_UNROLL_2(accumulate, index + 6)

/* Returns the dot product of 16 activations and 8 bytes of 4-bit weights. */
GT_INLINE uint32_t gt_dot_16_nibbles(gt_address weights, const int16_t *x) {
    uint32_t sum = gt_dot_nibbles(gt_read_8(weights), x);
    sum = gt_accumulate_u4(sum, weights, x, 1);
    GT_UNROLL_2(gt_accumulate_u4, 2), GT_UNROLL_2(gt_accumulate_u4, 4);
    GT_UNROLL_2(gt_accumulate_u4, 6);
    return sum >> GT_NIBBLE_SUM_SHIFT;
}

/* Returns sum plus the dot product of x and byte_count bytes of unsigned weights, modulo 2^32.
 * Requires bits = 4 or 8, and byte_count >= 1. is_unrolled trades up to 150 bytes for speed. */
GT_INLINE uint32_t gt_dot_unsigned(uint8_t bits, int is_unrolled, gt_address weights,
                                   const int16_t *x, gt_size byte_count, uint32_t sum) {
    const gt_size step = bits == 4 ? 8 : 16;
    const gt_size remainder = GT_USE_TUNED_KERNELS && is_unrolled ? byte_count % step : byte_count;
    const gt_address unrolled_end = weights + (byte_count - remainder), end = weights + byte_count;
#if defined(GT_HAS_TUNED_DOT)
    if (gt_supports_tuned_dot(bits, is_unrolled, byte_count)) {
        return gt_dot_tuned(bits, is_unrolled, weights, x, byte_count, sum);
    }
#endif
#if defined(GT_HAS_INPUT_PERMUTATION)
    if (bits == 4 && remainder != byte_count) {
        sum = gt_dot_permuted_nibbles(weights, unrolled_end, x, sum);
        x += 2 * (byte_count - remainder);
        weights = unrolled_end;
    } else
#endif
    if (remainder != byte_count) {
        do {
            if (bits == 4) {
                sum += gt_dot_16_nibbles(weights, x);
            } else {
                GT_UNROLL_8(gt_accumulate_u8, 0), GT_UNROLL_8(gt_accumulate_u8, 8);
            }
            x += 16;
            GT_OPTIMISATION_BARRIER(x);
        } while ((weights += step) != unrolled_end);
    }
    if (remainder) {
        do {
            if (bits == 4) {
                sum += gt_dot_nibbles(gt_read_8(weights), x) >> GT_NIBBLE_SUM_SHIFT;
                GT_OPTIMISATION_BARRIER(sum);
            } else {
                sum = gt_accumulate_u8(sum, weights, x, 0);
            }
            x += 8 / bits;
        } while (++weights != end);
    }
    return sum;
}

/* Returns floor(weight * activation / 2^shift). Requires activation in 0..32768. */
GT_INLINE int32_t gt_multiply_s16(int16_t weight, int32_t activation, uint8_t shift) {
#if defined(GT_AVR)
    return gt_shift_right(gt_avr_multiply_16(weight, (uint16_t)activation), shift);
#else
    return gt_shift_right(weight * activation, shift);
#endif
}

/* Returns the sum of gt_multiply_s16 over `count` signed 16-bit weights. Requires a shift that
 * keeps the sum below 2^30 in magnitude, and count >= 1. */
GT_INLINE int32_t gt_dot_s16(gt_address weights, const int16_t *x, gt_size count, uint8_t shift) {
    int32_t sum = 0;
    gt_size i;
#if defined(GT_AVR)
    if (__builtin_constant_p(count) && shift == 8) return gt_avr_dot_s16(weights, x, count);
#endif
    for (i = 0; i != count; i++) {
        sum += gt_multiply_s16((int16_t)gt_read_16(weights + 2 * (size_t)i), x[i], shift);
    }
    return sum;
}

#endif
