/* geotiny runtime: quantisation of raw values to activations, with integer operations only. */
#ifndef GT_INPUT_H
#define GT_INPUT_H

#include "gt_avr_input.h"
#include "gt_m0.h"
#include "gt_table.h"

#define GT_MISSING INT32_MIN               /* the integer reading that represents NaN */
#define GT_FIXED_LIMIT INT32_C(0x40000000) /* the magnitude at which conversions saturate */
#define GT_UNIT_GAIN 256                   /* 1.0 in Q8 */

/* A raw value is scaled by 2^exponent, with exponent in -98..100. Tables store the saturation
 * exponent instead: the lowest biased IEEE 754 exponent at which the scaled value saturates.
 * Infinities therefore saturate, and subnormal numbers convert to 0. */
#define GT_SATURATION_EXPONENT(exponent) (157 - (exponent))

/* One row of raw values: `floats` if is_float, otherwise `readings`. */
typedef struct {
    uint8_t is_float;
    const float *floats;
    const int32_t *readings;
} gt_raw;

/* A numeric feature is converted to fixed point, reduced by offset, multiplied by the Q8 gain,
 * companded unless knee is constant 0, and added to zero_point. NaN gives zero_point.
 * An indicator feature is active_level if its column rounds to category_code, and otherwise 0. */
typedef struct {
    int16_t activation_max; /* 255 or 32767 */
    gt_table numeric_features;
    uint8_t is_in_order;  /* numeric feature i reads column i; column_step is unused */
    gt_field column_step; /* from the previous feature's column, or from column 0 */
    gt_field saturation_exponent, offset, gain, knee, zero_point;
    gt_table indicator_features; /* one-hot; their activations follow the numeric ones */
    gt_field column, category_code, active_level;
} gt_input_quantiser;

/* Returns magnitude / 2^(shift + 1), rounded half up. Requires magnitude < 2^32 - 1. */
GT_INLINE uint32_t gt_shift_right_rounded(uint32_t magnitude, unsigned shift) {
    if (shift > 31) return 0;
#if defined(__AVR__)
    /* AVR has no barrel shifter, so multiples of 8 bits use byte moves. */
    if (shift & 16) {
        uint16_t upper_half = (uint16_t)(magnitude >> 16);
        if (shift & 8) upper_half >>= 8;
        return ((uint32_t)(upper_half >> (shift & 7)) + 1) >> 1;
    }
    if (shift & 8) magnitude >>= 8;
    shift &= 7;
#endif
    return ((magnitude >> shift) + 1) >> 1;
}

/* Returns magnitude if sign_mask is 0, and -magnitude if it is -1. */
GT_INLINE int32_t gt_apply_sign(int32_t magnitude, int32_t sign_mask) {
#if defined(__AVR__)
    return sign_mask ? -magnitude : magnitude;
#else
    return (magnitude ^ sign_mask) - sign_mask;
#endif
}

/* Returns the binary32 value encoded by `bits`, scaled, rounded half away from zero and saturated
 * to +-GT_FIXED_LIMIT. Returns missing_value for NaN. */
GT_INLINE int32_t gt_convert_float_bits(uint32_t bits, int saturation_exponent,
                                        int32_t missing_value) {
    uint32_t mantissa = bits << 8;
    int shift;
#if defined(__AVR__)
    shift = saturation_exponent - (uint8_t)((uint16_t)(bits >> 16) >> 7);
#else
    shift = saturation_exponent - (int)(bits << 1 >> 24);
#endif
    if (shift <= 0) {
        if ((bits & INT32_MAX) > UINT32_C(0x7F800000)) return missing_value;
        mantissa = 0;
        shift = 0;
    }
    mantissa = gt_shift_right_rounded(mantissa | UINT32_C(0x80000000), (unsigned)shift);
    return gt_apply_sign((int32_t)mantissa, (int32_t)bits >> 31);
}

/* As gt_convert_float_bits, for an integer reading. Returns missing_value for GT_MISSING. */
GT_INLINE int32_t gt_convert_reading(int32_t reading, int saturation_exponent,
                                     int32_t missing_value) {
    const int exponent = GT_SATURATION_EXPONENT(0) - saturation_exponent;
    uint32_t magnitude = reading < 0 ? 0u - (uint32_t)reading : (uint32_t)reading;
    if (reading == GT_MISSING) return missing_value;
    if (reading == 0) return 0;
    if (exponent < 0) {
        magnitude = gt_shift_right_rounded(magnitude, (unsigned)(-exponent - 1));
    } else if (exponent > 30 || magnitude > (uint32_t)GT_FIXED_LIMIT >> exponent) {
        magnitude = (uint32_t)GT_FIXED_LIMIT;
    } else {
        magnitude <<= exponent;
    }
    return gt_apply_sign((int32_t)magnitude, reading >> 31);
}

/* Returns one column of `raw`, converted by gt_convert_float_bits or gt_convert_reading. */
GT_INLINE int32_t gt_convert_to_fixed(const gt_raw *raw, gt_size column, int saturation_exponent,
                                      int32_t missing_value) {
    if (!raw->is_float) {
        return gt_convert_reading(raw->readings[column], saturation_exponent, missing_value);
    }
    return gt_convert_float_bits(gt_get_float_bits(raw->floats[column]), saturation_exponent,
                                 missing_value);
}

/* Advances the active pointer of `raw` by column_count values. */
GT_INLINE void gt_advance_columns(gt_raw *raw, ptrdiff_t column_count) {
    if (raw->is_float) {
        raw->floats += column_count;
    } else {
        raw->readings += column_count;
    }
}

/* Returns value, clamped to +-2^22, times the Q8 gain, rounded half up. Requires gain in 1..256. */
GT_INLINE int32_t gt_apply_gain(int32_t value, int32_t gain) {
    const int32_t limit = INT32_C(0x400000);
    if ((uint32_t)value + (uint32_t)limit >= 2 * (uint32_t)limit) value = (value >> 31 | 1) * limit;
    return (value * gain + GT_UNIT_GAIN / 2) >> 8;
}

/* One iteration of gt_compand. If |*value| > 2 * knee, halves *value toward zero, adds knee with
 * the sign of *value to *octave_codes, and returns 1. Otherwise returns 0. */
GT_INLINE int gt_compand_step(int32_t *value, int32_t *octave_codes, int32_t knee) {
    const int32_t sign_mask = *value >> 31;
    const int exceeds_linear_range = (uint32_t)*value + 2 * (uint32_t)knee > 4 * (uint32_t)knee;
    if (exceeds_linear_range) {
        *octave_codes += gt_apply_sign(knee, sign_mask);
        *value = (*value - sign_mask) >> 1;
    }
    return exceeds_linear_range;
}

/* Compresses heavy tails: linear up to +-2 * knee, then logarithmic with knee codes per octave.
 * The result is at most |value| in magnitude. Requires knee >= 1. */
GT_INLINE int32_t gt_compand(int32_t value, int32_t knee) {
    int32_t octave_codes = 0;
    while (gt_compand_step(&value, &octave_codes, knee)) continue;
    return octave_codes + value;
}

/* Returns the activation of column 0 of `raw`, for the numeric feature at `record`. Requires
 * |offset| < 2^30, so that the subtraction cannot overflow. */
GT_INLINE int16_t gt_quantise_feature(const gt_input_quantiser *stage, gt_address record,
                                      const gt_raw *raw) {
    const int32_t offset = gt_read_field(&stage->offset, record);
    const int saturation_exponent = (int)gt_read_field(&stage->saturation_exponent, record);
    int32_t value = gt_convert_to_fixed(raw, 0, saturation_exponent, offset) - offset;
    if (!gt_has_constant_value(&stage->gain, GT_UNIT_GAIN)) {
        value = gt_apply_gain(value, gt_read_field(&stage->gain, record));
    }
    if (!gt_has_constant_value(&stage->knee, 0)) {
        value = gt_compand(value, gt_read_field(&stage->knee, record));
    }
    return gt_saturate_activation(value, gt_read_field(&stage->zero_point, record),
                                  stage->activation_max);
}

/* Writes the activations of the numeric features to x, and returns their sum. */
GT_INLINE int32_t gt_quantise_numeric_features(const gt_input_quantiser *stage, const gt_raw *raw,
                                               int16_t *x) {
    gt_raw cursor = *raw;
    const gt_table *const features = &stage->numeric_features;
    gt_address record;
    int32_t sum = 0;
    gt_size i;
#if defined(GT_M0) || defined(GT_AVR)
    if (gt_is_constant_block(features) && cursor.is_float) {
        return gt_quantise_floats_tuned(
            features, stage->is_in_order, gt_encode_field(&stage->column_step),
            gt_encode_field(&stage->saturation_exponent), gt_encode_field(&stage->offset),
            gt_encode_field(&stage->gain), gt_encode_field(&stage->knee),
            gt_encode_field(&stage->zero_point), stage->activation_max, cursor.floats, x);
    }
#endif
    record = gt_get_first_record(features);
    for (i = 0; i != features->count; record = gt_get_next_record(features, record, ++i)) {
        if (!stage->is_in_order) {
            gt_advance_columns(&cursor, (ptrdiff_t)gt_read_field(&stage->column_step, record));
        }
        sum += *x++ = gt_quantise_feature(stage, record, &cursor);
        if (stage->is_in_order) gt_advance_columns(&cursor, 1);
    }
    return sum;
}

/* Writes one activation in 0..activation_max per feature to x, and returns their sum. */
GT_INLINE int32_t gt_quantise_inputs(const gt_input_quantiser *stage, const gt_raw *raw,
                                     int16_t *x) {
    const gt_table *const indicators = &stage->indicator_features;
    int32_t sum = gt_quantise_numeric_features(stage, raw, x);
    gt_address record = gt_get_first_record(indicators);
    gt_size i;
    x += stage->numeric_features.count;
    for (i = 0; i != indicators->count; record = gt_get_next_record(indicators, record, ++i)) {
        const gt_size column = (gt_size)gt_read_field(&stage->column, record);
        const int32_t code =
            gt_convert_to_fixed(raw, column, GT_SATURATION_EXPONENT(0), GT_MISSING);
        const int is_active = code == gt_read_field(&stage->category_code, record);
        sum += *x++ = (int16_t)(is_active ? gt_read_field(&stage->active_level, record) : 0);
    }
    return sum;
}

#endif
