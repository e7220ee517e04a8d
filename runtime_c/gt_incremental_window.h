/* geotiny runtime: window features that are updated by each sample, without a window buffer.
 *
 * Each axis passes through a cascade of one-pole low-pass filters. Its level 0 is the sample, level
 * k is the output of filter k, and band k is level k minus level k + 1. A level lies between its
 * previous value and its input, so it has the range of a sample, and a band is below 2^15.
 *
 * Each window in progress has a slot with its own levels and accumulators, so its features depend
 * on its own rows only. */
#ifndef GT_INCREMENTAL_WINDOW_H
#define GT_INCREMENTAL_WINDOW_H

#include "gt_window_features.h"

#define GT_BAND_COUNT 3
#define GT_LEVEL_COUNT (GT_BAND_COUNT + 1)

/* The bits of a type_mask. */
typedef enum {
    GT_INCREMENTAL_MEAN,           /* the sum of the samples, divided by 4 */
    GT_INCREMENTAL_BAND_SPREAD,    /* the logarithm of the sum of a band's magnitudes */
    GT_INCREMENTAL_BAND_PEAK,      /* the logarithm of their maximum */
    GT_INCREMENTAL_BAND_AGREEMENT, /* the number of rows in which two bands have one sign */
    GT_INCREMENTAL_TYPE_COUNT
} gt_incremental_type;

/* A feature accumulates sample_count rows from start_index. */
typedef struct {
    gt_table table; /* one record per feature */
    unsigned type_mask;
    gt_field type, start_index, sample_count;
    gt_field level, paired_level; /* GT_LEVEL_COUNT * axis + band */
    gt_field axis_count;          /* 1..3. With several axes, a magnitude is their Euclidean norm. */
    uint16_t filter_shifts;       /* four bits per filter, from the lowest; each is in 1..8 */
    int slot_count;               /* length / stride, rounded up */
} gt_incremental_features;

/* Returns floor(sqrt(value)). */
GT_INLINE uint16_t gt_compute_square_root(uint32_t value) {
    uint16_t root = 0, bit;
    for (bit = 0x8000; bit; bit >>= 1) {
        const uint16_t candidate = root | bit;
        if ((uint32_t)candidate * candidate <= value) root = candidate;
    }
    return root;
}

/* Returns the Euclidean norm of one band of axis_count adjacent axes. */
GT_INLINE int32_t gt_compute_band_norm(const int16_t *level, gt_size axis_count) {
    uint32_t squared_norm = 0;
    if (axis_count == 1) return gt_abs_s32(level[0] - level[1]);
    for (; axis_count; axis_count--, level += GT_LEVEL_COUNT) {
        const int band = level[0] - level[1];
        squared_norm += (uint32_t)((int32_t)band * band);
    }
    return gt_compute_square_root(squared_norm);
}

/* In row 0, every level starts at the sample, and a missing value is 0. */
GT_INLINE void gt_update_levels(const gt_window *window, const gt_incremental_features *features,
                                const gt_raw *raw, int16_t *levels, int row) {
    gt_size axis, band;
    for (axis = 0; axis != window->axes.table.count; axis++) {
        int level = gt_quantise_sample(&window->axes, axis, raw, row ? *levels : 0);
        unsigned shifts = features->filter_shifts;
        *levels++ = (int16_t)level;
        for (band = 0; band != GT_BAND_COUNT; band++, levels++, shifts >>= 4) {
            if (row) level = *levels + ((((level - *levels) >> ((shifts & 15) - 1)) + 1) >> 1);
            *levels = (int16_t)level;
        }
    }
}

/* Returns 1 if type is expected_type, without a comparison if type_mask decides that. */
GT_INLINE int gt_has_incremental_type(const gt_incremental_features *features, int32_t type,
                                      gt_incremental_type expected_type) {
    const unsigned bit = 1u << expected_type;
    return (features->type_mask & bit) &&
           (features->type_mask == bit || type == (int32_t)expected_type);
}

/* Adds row `row` to one slot. After the window's last row, `values` holds its features. */
GT_INLINE void gt_accumulate_row(const gt_window *window, const gt_incremental_features *features,
                                 const gt_raw *raw, int16_t *levels, int32_t *values, int row) {
    const unsigned logarithmic_types =
        1u << GT_INCREMENTAL_BAND_SPREAD | 1u << GT_INCREMENTAL_BAND_PEAK;
    gt_size i;
    gt_update_levels(window, features, raw, levels, row);
    for (i = 0; i != features->table.count; i++) {
        const gt_address record = gt_get_record_address(&features->table, i);
        const int32_t type = gt_read_field(&features->type, record);
        const int16_t *const level = levels + gt_read_field(&features->level, record);
        const int is_inside = (gt_size)(row - gt_read_field(&features->start_index, record)) <
                              (gt_size)gt_read_field(&features->sample_count, record);
        const int is_last = row == window->length - 1;
        int32_t value = row ? values[i] : 0;
        if (gt_has_incremental_type(features, type, GT_INCREMENTAL_BAND_AGREEMENT)) {
            const int16_t *const paired = levels + gt_read_field(&features->paired_level, record);
            if (is_inside) value += ((level[0] - level[1]) ^ (paired[0] - paired[1])) >= 0;
        } else if (gt_has_incremental_type(features, type, GT_INCREMENTAL_MEAN)) {
            if (is_inside) value += *level;
            if (is_last) value >>= 2;
        } else if (features->type_mask & logarithmic_types) {
            if (is_inside) {
                const int32_t norm = gt_compute_band_norm(
                    level, (gt_size)gt_read_field(&features->axis_count, record));
                if (!gt_has_incremental_type(features, type, GT_INCREMENTAL_BAND_PEAK)) {
                    value += norm;
                } else if (value < 16 * norm) {
                    value = 16 * norm;
                }
            }
            if (is_last) value = gt_compute_log_code(value + window->length);
        }
        values[i] = value;
    }
}

/* Adds one row to every window in progress. Returns the features of the window that it completes,
 * which stay valid until the next call, or NULL. `levels` and `values` hold all the slots.
 * *row_count is the number of rows in the oldest window or, if negative, of rows to skip.
 * Initialise it and *oldest_slot to 0. */
GT_INLINE const int32_t *gt_push_incrementally(const gt_window *window,
                                               const gt_incremental_features *features,
                                               const gt_raw *raw, int16_t *levels, int32_t *values,
                                               int16_t *row_count, int16_t *oldest_slot) {
    const size_t level_count = (size_t)GT_LEVEL_COUNT * window->axes.table.count;
    int slot = features->slot_count > 1 ? *oldest_slot : 0, row = *row_count;
    if (window->trigger_axes.table.count && !row && !gt_is_triggered(window, raw)) return NULL;
    for (; row >= 0; row -= window->stride) {
        gt_accumulate_row(window, features, raw, levels + (size_t)slot * level_count,
                          values + (size_t)slot * features->table.count, row);
        if (features->slot_count == 1) break;
        if (++slot == features->slot_count) slot = 0;
    }
    if (++*row_count != window->length) return NULL;
    *row_count = (int16_t)(window->length - window->stride);
    if (features->slot_count == 1) return values;
    slot = *oldest_slot;
    *oldest_slot = (int16_t)(slot + 1 == features->slot_count ? 0 : slot + 1);
    return values + (size_t)slot * features->table.count;
}

#endif
