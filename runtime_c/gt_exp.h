/* geotiny runtime: the fixed-point exponential. */
#ifndef GT_EXP_H
#define GT_EXP_H

#include "gt_platform.h"

#define GT_Q15_ONE UINT32_C(32768)

/* Maps a distance to the Q27 base-2 exponent (distance >> shift) * factor, which must be below
 * 2^31 for every distance below cutoff. */
typedef struct {
    uint32_t factor;
    uint8_t shift;
    uint32_t cutoff;
} gt_exp_scale;

#if defined(__AVR__) && GT_USE_TUNED_KERNELS
/* Returns floor(left * right / 2^16). */
GT_INLINE uint16_t gt_multiply_q16(uint16_t left, uint16_t right) {
    GT_OPTIMISATION_BARRIER(right); /* keeps the multiplication at 16 by 16 bits */
    return (uint16_t)((uint32_t)left * right >> 16);
}

/* Equals the portable form below, with byte moves instead of long 32-bit shifts. */
GT_INLINE uint32_t gt_exp2_q15(uint32_t exponent) {
    uint16_t upper_half = (uint16_t)(exponent >> 16), fraction, slope;
    uint8_t octave_count;
    uint32_t power;
    GT_OPTIMISATION_BARRIER(upper_half);
    octave_count = (uint8_t)((uint8_t)(upper_half >> 8) >> 3);
    fraction = (uint16_t)(upper_half * 32u | (uint8_t)((uint8_t)(exponent >> 8) >> 3));
    GT_OPTIMISATION_BARRIER(fraction);
    slope = 3491u - gt_multiply_q16(fraction, 448u);
    slope = 15695u - gt_multiply_q16(fraction, slope);
    slope = 45420u - gt_multiply_q16(fraction, slope);
    GT_OPTIMISATION_BARRIER(slope);
    power = UINT32_C(0x10000) - (((uint32_t)fraction * slope + 0xFFFEu) >> 16);
    if (octave_count & 8) power >>= 8;
    return ((power >> (octave_count & 7)) + 1) >> 1;
}
#else
/* Returns 2^-exponent in Q15, for a Q27 exponent below 2^31. The fractional part uses a Q16 quartic
 * polynomial whose factors are below 2^16. */
GT_INLINE uint32_t gt_exp2_q15(uint32_t exponent) {
    const uint32_t fraction = (uint16_t)(exponent >> 11);
    uint32_t slope = 3491u - (fraction * 448u >> 16);
    slope = 15695u - (fraction * slope >> 16);
    slope = 45420u - (fraction * slope >> 16);
    return (((UINT32_C(0x80000000) - (fraction * slope >> 1)) >> 15 >> (exponent >> 27)) + 1) >> 1;
}
#endif

/* Returns 2^-exponent in Q15 (0..32768), with an error below 2 LSB, or 0 if distance >= cutoff. */
GT_INLINE uint32_t gt_exp_q15(const gt_exp_scale *scale, uint32_t distance) {
    if (distance >= scale->cutoff) return 0;
    return gt_exp2_q15((distance >> scale->shift) * scale->factor);
}

#endif
