/* geotiny runtime: how often a dilated convolution of a window exceeds a threshold. */
#ifndef GT_WINDOW_CONVOLUTIONS_H
#define GT_WINDOW_CONVOLUTIONS_H

#include "gt_window.h"

#define GT_TAP_COUNT 4

/* With x the axis and y the paired axis, the response at row t is
 *
 *     x[t] - x[t + lag_1] + y[t + lag_2] - y[t + lag_3].
 *
 * Rows wrap around the window's end. A feature is the number of responses above its threshold,
 * among sample_count rows from start_index. Requires start_index and the lags in 0..length - 1. */
typedef struct {
    gt_table table; /* one record per feature */
    gt_field axis, start_index, sample_count, paired_axis, lag_1, lag_2, lag_3, threshold;
} gt_convolutions;

GT_INLINE int32_t gt_count_responses(const gt_window *window, const gt_convolutions *convolutions,
                                     gt_address record, const int16_t *samples) {
    const gt_size axis_count = window->axes.table.count, length = (gt_size)window->length;
    const int16_t *const x = samples + gt_read_field(&convolutions->axis, record);
    const int16_t *const y = samples + gt_read_field(&convolutions->paired_axis, record);
    const int32_t threshold = gt_read_field(&convolutions->threshold, record);
    gt_size remaining_count = (gt_size)gt_read_field(&convolutions->sample_count, record);
    gt_size run_length = (gt_size)gt_read_field(&convolutions->start_index, record);
    gt_size rows[GT_TAP_COUNT], count = 0, tap;
    rows[0] = 0;
    rows[1] = (gt_size)gt_read_field(&convolutions->lag_1, record);
    rows[2] = (gt_size)gt_read_field(&convolutions->lag_2, record);
    rows[3] = (gt_size)gt_read_field(&convolutions->lag_3, record);
    /* Each iteration is one run of rows in which no tap wraps. */
    for (; remaining_count; remaining_count -= run_length) {
        const gt_size step = run_length;
        const int16_t *x_0, *x_1, *y_2, *y_3;
        size_t index;
        run_length = remaining_count;
        for (tap = 0; tap != GT_TAP_COUNT; tap++) {
            gt_size row = rows[tap] + step;
            if (row >= length) row -= length;
            if (run_length > length - row) run_length = length - row;
            rows[tap] = row;
        }
        x_0 = x + (size_t)rows[0] * axis_count, x_1 = x + (size_t)rows[1] * axis_count;
        y_2 = y + (size_t)rows[2] * axis_count, y_3 = y + (size_t)rows[3] * axis_count;
        for (index = (size_t)run_length * axis_count; index;) {
            index -= axis_count;
            count += (int32_t)(x_0[index] - x_1[index]) + (y_2[index] - y_3[index]) > threshold;
        }
    }
    return (int32_t)count;
}

/* Writes one value per feature, from a complete window buffer. */
GT_INLINE void gt_extract_convolutions(const gt_window *window, const gt_convolutions *convolutions,
                                       const int16_t *samples, int32_t *values) {
    gt_size i;
    for (i = 0; i != convolutions->table.count; i++) {
        const gt_address record = gt_get_record_address(&convolutions->table, i);
        values[i] = gt_count_responses(window, convolutions, record, samples);
    }
}

#endif
