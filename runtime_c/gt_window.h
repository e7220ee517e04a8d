/* geotiny runtime: segmentation of a sample stream into windows.
 *
 * A window buffer is row-major: `length` rows, each with one int16_t sample per axis. */
#ifndef GT_WINDOW_H
#define GT_WINDOW_H

#include "gt_input.h"

#define GT_SAMPLE_LIMIT 16383 /* the difference of two samples then fits in int16_t */

/* An axis's sample is round(raw value * 2^exponent) - offset, clamped to +-GT_SAMPLE_LIMIT. */
typedef struct {
    gt_table table; /* one record per axis */
    gt_field column, saturation_exponent, offset;
} gt_axes;

typedef struct {
    int length, stride; /* in rows, 1..4096 */
    gt_axes axes;
    gt_axes trigger_axes; /* an empty table disables the trigger */
    int32_t trigger_level;
} gt_window;

/* Returns the sample of one axis, or missing_value if the raw value is missing. Requires
 * |offset| < 2^30, so that the subtraction cannot overflow. */
GT_INLINE int16_t gt_quantise_sample(const gt_axes *axes, gt_size axis, const gt_raw *raw,
                                     int16_t missing_value) {
    const gt_address record = gt_get_record_address(&axes->table, axis);
    const gt_size column = (gt_size)gt_read_field(&axes->column, record);
    const int32_t value = gt_convert_to_fixed(
        raw, column, (int)gt_read_field(&axes->saturation_exponent, record), GT_MISSING);
    if (value == GT_MISSING) return missing_value;
    return (int16_t)gt_clamp(value - gt_read_field(&axes->offset, record), -GT_SAMPLE_LIMIT,
                             GT_SAMPLE_LIMIT);
}

/* Returns 1 if the L1 norm of the trigger axes' samples is at least trigger_level. */
GT_INLINE int gt_is_triggered(const gt_window *window, const gt_raw *raw) {
    int32_t norm = 0;
    gt_size axis;
    for (axis = 0; axis != window->trigger_axes.table.count; axis++) {
        const int sample = gt_quantise_sample(&window->trigger_axes, axis, raw, 0);
        norm += sample < 0 ? -sample : sample;
    }
    return norm >= window->trigger_level;
}

/* Writes row `row` of the window buffer. A missing value repeats the previous row's sample, or is
 * 0 in row 0. Requires row in 0..length - 1. */
GT_INLINE void gt_store_sample(const gt_window *window, const gt_raw *raw, int16_t *samples,
                               int row) {
    const gt_size axis_count = window->axes.table.count;
    gt_size axis;
    samples += (size_t)row * axis_count;
    for (axis = 0; axis != axis_count; axis++, samples++) {
        *samples = gt_quantise_sample(&window->axes, axis, raw, row ? *(samples - axis_count) : 0);
    }
}

/* Appends one row to the window buffer, and returns 1 if the window is complete. *row_count is the
 * number of buffered rows or, if negative, of rows to skip. Initialise it to 0. */
GT_INLINE int gt_push_sample(const gt_window *window, const gt_raw *raw, int16_t *samples,
                             int16_t *row_count) {
    int row = *row_count;
    if (row == window->length) {
        row -= window->stride;
        if (window->stride < window->length) {
            /* volatile prevents a call to memmove. */
            const volatile int16_t *source =
                samples + (size_t)window->stride * window->axes.table.count;
            int16_t *destination = samples;
            int16_t *const end = samples + (size_t)row * window->axes.table.count;
            do *destination++ = *source++; while (destination != end);
        }
    }
    if (window->stride > window->length && row < 0) {
        row++;
    } else if (!window->trigger_axes.table.count || row || gt_is_triggered(window, raw)) {
        gt_store_sample(window, raw, samples, row++);
    }
    *row_count = (int16_t)row;
    return row == window->length;
}

#endif
