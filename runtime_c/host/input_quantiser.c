/* Host binding: the input quantiser. */
#include "common.h"
#include "gt_input.h"

/* BEGIN CFFI DECLARATIONS */
#define HOST_CHUNK_SIZE 512 /* raw values that are processed in parallel */

typedef enum { HOST_FLOAT, HOST_DOUBLE, HOST_READING } host_type;

/* source through fill have one element per feature, repeated rows_per_chunk times. ceiling is the
 * saturation_exponent of gt_input_quantiser, and fill is its zero_point. */
typedef struct {
    int16_t activation_max;
    int has_gain, has_knee, is_in_order;
    size_t numeric_count, indicator_count, rows_per_chunk;
    const int32_t *source; /* index of the raw value, from the start of the chunk's first row */
    const int32_t *ceiling, *offset, *gain, *knee, *fill;
    const int32_t *column, *value, *level; /* one element per indicator feature */
} host_inputs;

/* raw and x are row-major. */
void host_quantise_inputs(const host_inputs *stage, host_type type, const void *raw,
                          size_t row_count, size_t column_count, int16_t *x);
/* END CFFI DECLARATIONS */

/* Returns raw[index] as an integer reading or as a binary32 encoding. */
GT_INLINE int32_t read_bits(host_type type, const void *raw, size_t index) {
    int32_t bits;
    if (type == HOST_DOUBLE) {
        const float value = (float)((const double *)raw)[index];
        memcpy(&bits, &value, sizeof bits);
    } else {
        memcpy(&bits, (const int32_t *)raw + index, sizeof bits);
    }
    return bits;
}

GT_INLINE int32_t convert_bits(host_type type, int32_t bits, int saturation_exponent,
                               int32_t missing_value) {
    if (type == HOST_READING) return gt_convert_reading(bits, saturation_exponent, missing_value);
    return gt_convert_float_bits((uint32_t)bits, saturation_exponent, missing_value);
}

/* Steps all values until none changes, because gt_compand's own loop does not vectorise. */
GT_INLINE void compand_values(int32_t *values, const int32_t *knee, size_t count) {
    int32_t octave_codes[HOST_CHUNK_SIZE] = {0};
    for (int has_changed = 1; has_changed;) {
        has_changed = 0;
        FOR_EACH(i, count) {
            int32_t value = values[i], codes = octave_codes[i];
            has_changed |= gt_compand_step(&value, &codes, knee[i]);
            values[i] = value, octave_codes[i] = codes;
        }
    }
    FOR_EACH(i, count) values[i] += octave_codes[i];
}

/* Quantises `count` features from first_feature on, of the rows that start at raw[raw_offset]. */
GT_INLINE void quantise_chunk(const host_inputs *stage, host_type type, const void *raw,
                              size_t raw_offset, size_t first_feature, size_t count, int16_t *x) {
    const int32_t *saturation_exponent = stage->ceiling + first_feature;
    const int32_t *offset = stage->offset + first_feature, *gain = stage->gain + first_feature;
    const int32_t *zero_point = stage->fill + first_feature;
    const int32_t *source = stage->source + first_feature;
    const int16_t activation_max = stage->activation_max;
    int32_t values[HOST_CHUNK_SIZE];
    if (stage->is_in_order) {
        FOR_EACH(i, count) values[i] = read_bits(type, raw, raw_offset + first_feature + i);
    } else {
        FOR_EACH(i, count) values[i] = read_bits(type, raw, raw_offset + (size_t)source[i]);
    }
    FOR_EACH(i, count) {
        values[i] = convert_bits(type, values[i], saturation_exponent[i], offset[i]) - offset[i];
    }
    if (stage->has_gain) FOR_EACH(i, count) values[i] = gt_apply_gain(values[i], gain[i]);
    if (stage->has_knee) compand_values(values, stage->knee + first_feature, count);
    FOR_EACH(i, count) x[i] = gt_saturate_activation(values[i], zero_point[i], activation_max);
}

GT_INLINE void quantise_rows(const host_inputs *stage, host_type type, const void *raw,
                             size_t row_count, size_t column_count, int16_t *x) {
    const size_t width = stage->numeric_count + stage->indicator_count;
    for (size_t row = 0; row < row_count; row += stage->rows_per_chunk) {
        const size_t feature_count = host_min_size(stage->rows_per_chunk, row_count - row) * width;
        for (size_t first = 0; first < feature_count; first += HOST_CHUNK_SIZE) {
            const size_t count = host_min_size(feature_count - first, HOST_CHUNK_SIZE);
            quantise_chunk(stage, type, raw, row * column_count, first, count,
                           x + row * width + first);
        }
    }
    FOR_EACH(row, row_count) FOR_EACH(i, stage->indicator_count) {
        const int32_t bits = read_bits(type, raw, row * column_count + (size_t)stage->column[i]);
        const int32_t code = convert_bits(type, bits, GT_SATURATION_EXPONENT(0), GT_MISSING);
        const int is_active = code == stage->value[i];
        x[row * width + stage->numeric_count + i] = (int16_t)(is_active * stage->level[i]);
    }
}

HOST_DEFINE_VECTORISED(host_quantise_inputs,
                       (const host_inputs *stage, host_type type, const void *raw,
                        size_t row_count, size_t column_count, int16_t *x),
                       (stage, type, raw, row_count, column_count, x)) {
    /* A constant type specialises each inlined copy. */
    if (type == HOST_FLOAT) quantise_rows(stage, HOST_FLOAT, raw, row_count, column_count, x);
    if (type == HOST_DOUBLE) quantise_rows(stage, HOST_DOUBLE, raw, row_count, column_count, x);
    if (type == HOST_READING) quantise_rows(stage, HOST_READING, raw, row_count, column_count, x);
}
