/* geotiny runtime: sums of squares on a logarithmic scale. */
#ifndef GT_LOG_H
#define GT_LOG_H

#include "gt_platform.h"

/* The value sum * 4^shift. */
typedef struct {
    uint32_t sum;
    uint8_t shift;
} gt_square_sum;

/* Returns a piecewise-linear logarithm: value up to 256, then 128 codes per octave. */
GT_INLINE int gt_compute_log_u32(uint32_t value) {
    int codes = 0;
    for (; value > 255; value >>= 1) codes += 128;
    return codes + (int)value;
}

/* Adds the square of the 15 leading bits of magnitude. Requires at most three calls, from a sum
 * below 2^30. */
GT_INLINE void gt_add_square(gt_square_sum *total, uint32_t magnitude) {
    for (magnitude >>= total->shift; magnitude >> 15; magnitude >>= 1) {
        total->sum >>= 2;
        total->shift++;
    }
    total->sum += (uint32_t)(uint16_t)magnitude * (uint16_t)magnitude;
}

GT_INLINE int gt_compute_log_of_sum(const gt_square_sum *total) {
    return gt_compute_log_u32(total->sum) + 256 * total->shift;
}

#endif
