/* geotiny runtime: feature extraction from a window, without division.
 *
 * Samples are below 2^14 in magnitude, deviations from the mean below 2^15, and a window has at
 * most 2^12 rows, so a sum of either is below 2^27. Amplitudes are sums of absolute values, not of
 * squares, and are output on a logarithmic scale. No feature exceeds 2^24 in magnitude. */
#ifndef GT_WINDOW_FEATURES_H
#define GT_WINDOW_FEATURES_H

#include "gt_log.h"
#include "gt_window.h"

typedef enum {     /* first_parameter  second_parameter */
    GT_MEAN,       /* start_index      sample_count     */
    GT_SPREAD,     /* start_index      sample_count     */
    GT_PEAK,       /* is_negative      (unused)         */
    GT_OCTAVE,     /* (unused)         half_period      */
    GT_TONE,       /* frequency        segment_length   */
    GT_CORRELATION /* other_axis       lag              */
} gt_feature_type;

typedef struct {
    gt_table table;     /* one record per feature */
    unsigned type_mask; /* bit t is set if type t occurs; the other types' code is eliminated */
    gt_field type, axis, first_parameter, second_parameter;
    gt_field axis_count; /* 1..3. With several axes, the magnitude is their Euclidean norm. */
    uint8_t mean_shift; /* mean = (sum >> mean_shift) * mean_factor >> 15 */
    int32_t mean_factor;
} gt_window_features;

/* One axis of a window buffer. */
typedef struct {
    const int16_t *samples;
    gt_size stride; /* elements between consecutive samples */
    int mean;
} gt_signal;

/* Returns |value|. Requires value > INT32_MIN. */
GT_INLINE int32_t gt_abs_s32(int32_t value) { return value < 0 ? -value : value; }

/* Returns a piecewise-linear logarithm: value up to 128, then 64 codes per octave. Requires
 * value >= 0. */
GT_INLINE int gt_compute_log_code(int32_t value) {
    int codes = 0;
    for (; value > 128; value >>= 1) codes += 64;
    return codes + (int)value;
}

/* Returns the sum of sample_count samples that are `stride` elements apart. */
GT_INLINE int32_t gt_sum_samples(const int16_t *x, gt_size stride, gt_size sample_count) {
    int32_t sum = 0;
    for (; sample_count; sample_count--, x += stride) sum += *x;
    return sum;
}

/* Returns the sum of |sample - mean| over sample_count samples from start_index. */
GT_INLINE int32_t gt_sum_abs_deviations(const gt_signal *signal, gt_size start_index,
                                        gt_size sample_count) {
    const int16_t *x = signal->samples + (size_t)start_index * signal->stride;
    int32_t sum = 0;
    for (; sample_count; sample_count--, x += signal->stride) {
        const int deviation = *x - signal->mean;
        sum += deviation < 0 ? -deviation : deviation;
    }
    return sum;
}

/* Returns, in Q4, the maximum deviation above the mean or, if is_negative, below it. */
GT_INLINE int32_t gt_find_peak_deviation(const gt_signal *signal, gt_size sample_count,
                                         gt_size is_negative) {
    const int16_t *x = signal->samples;
    int peak = 0;
    for (; sample_count; sample_count--, x += signal->stride) {
        const int deviation = is_negative ? signal->mean - *x : *x - signal->mean;
        if (deviation > peak) peak = deviation;
    }
    return (int32_t)peak * 16;
}

/* Returns the sum of the absolute responses of a sliding Haar wavelet, which measures the octave
 * around a period of 2 * half_period samples. Requires 2 * half_period < sample_count and
 * half_period * sample_count <= 2^16, so that the result is below 2^31. */
GT_INLINE int32_t gt_compute_octave_magnitude(const gt_signal *signal, gt_size sample_count,
                                              gt_size half_period) {
    const int16_t *oldest = signal->samples;
    const int16_t *middle = oldest + (size_t)half_period * signal->stride, *newest = middle;
    int32_t response = 0, sum = 0;
    gt_size i;
    for (i = 0; i != half_period; i++, oldest += signal->stride, newest += signal->stride) {
        response += *newest - *oldest;
    }
    for (oldest = signal->samples, sample_count -= 2 * half_period; sample_count; sample_count--) {
        response += *newest - *middle;
        response -= *middle - *oldest;
        sum += gt_abs_s32(response);
        oldest += signal->stride, middle += signal->stride, newest += signal->stride;
    }
    return sum;
}

/* Returns a triangle wave in -64..64 with a period of 256 phase units. */
GT_INLINE int gt_compute_triangle_wave(gt_size phase) {
    const int centred_phase = (int)(phase & 255) - 128;
    return (centred_phase < 0 ? -centred_phase : centred_phase) - 64;
}

/* Returns the magnitude at frequency / 256 cycles per sample, summed over complete segments as in
 * Welch's method. Requires segment_length in 1..256, so that a segment's sums are below 2^29. */
GT_INLINE int32_t gt_compute_band_magnitude(const gt_signal *signal, gt_size sample_count,
                                            gt_size frequency, gt_size segment_length) {
    const int16_t *x = signal->samples;
    int32_t sum = 0;
    for (; sample_count >= segment_length; sample_count -= segment_length) {
        int32_t real = 0, imaginary = 0;
        gt_size i, phase = 0;
        for (i = 0; i != segment_length; i++, x += signal->stride, phase += frequency) {
            const int deviation = *x - signal->mean;
            real += (int32_t)deviation * gt_compute_triangle_wave(phase);
            imaginary += (int32_t)deviation * gt_compute_triangle_wave(phase + 64);
        }
        real = gt_abs_s32(real), imaginary = gt_abs_s32(imaginary);
        /* 3 * max + min approximates three times the complex magnitude. */
        sum += (real + imaginary + 2 * (real > imaginary ? real : imaginary)) >> 5;
    }
    return sum;
}

/* Returns the sum of |signal[i] - mean| over the indices i >= lag where that deviation has the
 * sign of the deviation of other[i - lag]. Adds the remaining terms to *negative_sum. Requires
 * lag <= sample_count, and equal strides. */
GT_INLINE int32_t gt_compute_sign_correlation(const gt_signal *signal, const gt_signal *other,
                                              gt_size sample_count, gt_size lag,
                                              int32_t *negative_sum) {
    const int16_t *x = signal->samples + (size_t)lag * signal->stride, *y = other->samples;
    int32_t positive_sum = 0;
    sample_count -= lag;
    for (; sample_count; sample_count--, x += signal->stride, y += signal->stride) {
        const int deviation = *y < other->mean ? signal->mean - *x : *x - signal->mean;
        if (deviation < 0) {
            *negative_sum -= deviation;
        } else {
            positive_sum += deviation;
        }
    }
    return positive_sum;
}

/* Returns 1 if type is expected_type. Requires that the caller has excluded all lower types: the
 * highest type in type_mask matches without a comparison. */
GT_INLINE int gt_is_feature_type(const gt_window_features *features, int32_t type,
                                 gt_feature_type expected_type) {
    const unsigned bit = 1u << expected_type;
    return (features->type_mask & bit) &&
           (features->type_mask < 2 * bit || type == (int32_t)expected_type);
}

/* Writes one value per feature, from a complete window buffer. `means` is a scratch buffer with
 * one element per axis. */
GT_INLINE void gt_extract_features(const gt_window *window, const gt_window_features *features,
                                   const int16_t *samples, int16_t *means, int32_t *values) {
    const gt_size axis_count = window->axes.table.count, length = (gt_size)window->length;
    const unsigned centred_types = ~(1u << GT_MEAN | 1u << GT_OCTAVE);
    gt_size i;
    for (i = 0; i != axis_count; i++) {
        const int32_t sum = features->type_mask & centred_types
                                ? gt_sum_samples(samples + i, axis_count, length)
                                : 0;
        means[i] = (int16_t)((sum >> features->mean_shift) * features->mean_factor >> 15);
    }
    for (i = 0; i != features->table.count; i++) {
        const gt_address record = gt_get_record_address(&features->table, i);
        const int32_t type = gt_read_field(&features->type, record);
        const gt_size axis = (gt_size)gt_read_field(&features->axis, record);
        const gt_size first = (gt_size)gt_read_field(&features->first_parameter, record);
        const gt_size second = (gt_size)gt_read_field(&features->second_parameter, record);
        const gt_size vector_size = (gt_size)gt_read_field(&features->axis_count, record);
        gt_signal signal = {samples + axis, axis_count, means[axis]};
        int32_t magnitude = 0, negative_sum = 0;
        gt_square_sum squared_norm = {(uint32_t)length * length, 0};
        gt_size component = 0;
        if (gt_is_feature_type(features, type, GT_MEAN)) {
            const int16_t *const start = signal.samples + (size_t)first * axis_count;
            values[i] = gt_sum_samples(start, axis_count, second) >> 2;
            continue;
        }
        for (;;) {
            if (gt_is_feature_type(features, type, GT_SPREAD)) {
                magnitude = gt_sum_abs_deviations(&signal, first, second);
            } else if (gt_is_feature_type(features, type, GT_PEAK)) {
                magnitude = gt_find_peak_deviation(&signal, length, first);
            } else if (gt_is_feature_type(features, type, GT_OCTAVE)) {
                magnitude = gt_compute_octave_magnitude(&signal, length, second);
            } else if (gt_is_feature_type(features, type, GT_TONE)) {
                magnitude = gt_compute_band_magnitude(&signal, length, first, second);
            } else if (gt_is_feature_type(features, type, GT_CORRELATION)) {
                const gt_signal other = {samples + first, axis_count, means[first]};
                magnitude =
                    gt_compute_sign_correlation(&signal, &other, length, second, &negative_sum);
            }
            if (vector_size == 1) break;
            gt_add_square(&squared_norm, (uint32_t)magnitude);
            if (++component == vector_size) break;
            signal.samples++;
            signal.mean = means[axis + component];
        }
        /* A noise floor of 1 LSB per row keeps rounding error from dominating a constant axis. */
        if (vector_size == 1) {
            values[i] = gt_compute_log_code(magnitude + (int32_t)length) -
                        gt_compute_log_code(negative_sum + (int32_t)length);
        } else {
            values[i] = gt_compute_log_of_sum(&squared_norm);
        }
    }
}

#endif
