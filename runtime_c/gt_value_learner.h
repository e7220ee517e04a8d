/* geotiny runtime: a regression's learner, which corrects each target's offset and gain.
 *
 * It regresses the error, the reference minus the factory value, on the factory value. The state of
 * a target is running moments, which weight the last GT_MAX_REFERENCE_COUNT references most. */
#ifndef GT_VALUE_LEARNER_H
#define GT_VALUE_LEARNER_H

#include "gt_input.h"
#include "gt_learner.h"

#define GT_MAX_REFERENCE_COUNT 64
#define GT_MAX_MOMENT (INT32_C(32767) * 32767)

/* GT_SLOPE is the gain minus 1, in Q13. */
enum { GT_REFERENCE_COUNT, GT_MEAN_VALUE, GT_MEAN_ERROR, GT_VARIANCE, GT_COVARIANCE, GT_SLOPE, GT_MOMENT_COUNT };

typedef struct {
    gt_table targets;
    gt_field saturation_exponent; /* converts a reference to fixed point */
    gt_field shift;               /* scales deviations to 15 bits */
    gt_field ridge;               /* 1..2^29; shrinks the slope while the references are close together */
} gt_value_learner;

/* Returns value clamped to +-(2^bits - 1). Requires bits <= 30. */
static inline int32_t gt_saturate_to_bits(int32_t value, uint8_t bits) {
    const int32_t limit = (INT32_C(1) << bits) - 1;
    return gt_clamp(value, -limit, limit);
}

/* Returns the corrected fixed-point value, below 2^24 in magnitude. Requires the same of `value`. */
GT_INLINE int32_t gt_correct_value(const int32_t *moments, int32_t value) {
    const int32_t deviation = value - gt_saturate_to_bits(moments[GT_MEAN_VALUE], 25);
    value += gt_saturate_to_bits(moments[GT_MEAN_ERROR], 25);
    value += gt_multiply_by_fraction(4 * deviation, gt_saturate_to_bits(moments[GT_SLOPE], 15));
    return gt_saturate_to_bits(value, 24);
}

/* Moves a mean by a Q15 fraction of the way to a sample, and returns the sample minus the earlier
 * mean. Requires |sample| <= 32767^2. */
static inline int32_t gt_update_mean(int32_t *mean, int32_t sample, int32_t fraction) {
    const int32_t earlier = gt_clamp(*mean, -GT_MAX_MOMENT, GT_MAX_MOMENT);
    *mean = earlier + gt_multiply_by_fraction(sample - earlier, fraction);
    return sample - earlier;
}

/* Learns the true value of target `index`. A reference of NaN is ignored. */
GT_INLINE void gt_learn_value(const gt_value_learner *learner, gt_size index, int32_t *moments,
                              int32_t value, uint32_t reference_bits) {
    const gt_address record = gt_get_record_address(&learner->targets, index);
    const uint8_t shift = (uint8_t)gt_read_field(&learner->shift, record);
    int32_t error = gt_convert_float_bits(
        reference_bits, (int)gt_read_field(&learner->saturation_exponent, record), GT_MISSING);
    int32_t fraction, deviation, remainder, variance, covariance;
    uint8_t count = (uint8_t)moments[GT_REFERENCE_COUNT];
    if (error == GT_MISSING) return;
    if (count < GT_MAX_REFERENCE_COUNT) count++;
    moments[GT_REFERENCE_COUNT] = count;
    fraction = gt_compute_fraction(1, count);
    /* Welford's update: each product is of a deviation from the earlier mean and one from the new. */
    error = gt_update_mean(moments + GT_MEAN_ERROR, gt_saturate_to_bits(error, 24) - value, fraction);
    deviation = gt_update_mean(moments + GT_MEAN_VALUE, value, fraction);
    remainder = gt_saturate_to_bits((value - moments[GT_MEAN_VALUE]) >> shift, 15);
    gt_update_mean(moments + GT_VARIANCE, gt_saturate_to_bits(deviation >> shift, 15) * remainder, fraction);
    gt_update_mean(moments + GT_COVARIANCE, gt_saturate_to_bits(error >> shift, 15) * remainder, fraction);
    variance = moments[GT_VARIANCE] + gt_multiply_by_fraction(gt_read_field(&learner->ridge, record), fraction);
    covariance = moments[GT_COVARIANCE];
    fraction = gt_compute_fraction((uint32_t)(covariance < 0 ? -covariance : covariance) >> 2,
                                   variance > 1 ? (uint32_t)variance : 1);
    moments[GT_SLOPE] = covariance < 0 ? -fraction : fraction;
}

#endif
