/* Host binding: window segmentation and feature extraction, buffered and incremental. */
#include "common.h"
#include "gt_incremental_window.h"
#include "gt_window_convolutions.h"
#include "gt_window_spectrum.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    int length, stride;
    host_records axes, trigger; /* column, saturation_exponent, offset */
    int32_t level;
} host_window;

/* The records have the fields of the device's structs. */
typedef struct {
    host_records basic, convolutions, spectrum, cosines;
    uint8_t frame_bits;
    unsigned frame_count, hop_length;
    unsigned type_mask;
    uint8_t mean_shift;
    int32_t mean_factor;
} host_window_features;

typedef struct {
    host_records records;
    uint16_t filter_shifts;
    int slot_count;
} host_incremental_features;

/* Pushes row-major raw values, resetting the state before each row where `restart` is set. Returns
 * the number of completed windows, and writes each one's last row index and row of feature values.
 * `state` holds the buffered row count, one scratch element per axis, and the window buffer. */
size_t host_push_samples(const host_window *stage, const host_window_features *tables,
                         int16_t *state, int is_float, size_t row_count, size_t column_count,
                         const void *raw, const uint8_t *restart, int32_t *end_indices,
                         int32_t *values);

/* The same for an incremental window. `state` holds the row count, the oldest slot and the levels. */
size_t host_push_incrementally(const host_window *stage, const host_incremental_features *tables,
                               int16_t *state, int32_t *accumulators, int is_float,
                               size_t row_count, size_t column_count, const void *raw,
                               const uint8_t *restart, int32_t *end_indices, int32_t *values);
/* END CFFI DECLARATIONS */

#define MAX_FRAME_LENGTH 512

#define AXES(address, records) \
    {HOST_TABLE(address, (records).count, 3), HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2)}

#define DECLARE_WINDOW(stage)                                                                 \
    const gt_address axes_address = GT_ADDRESS_OF(stage->axes.fields);                        \
    const gt_address trigger_address = GT_ADDRESS_OF(stage->trigger.fields);                  \
    const gt_window window = {stage->length, stage->stride, AXES(axes_address, stage->axes), \
                              AXES(trigger_address, stage->trigger), stage->level}

size_t host_push_samples(const host_window *stage, const host_window_features *tables,
                         int16_t *state, int is_float, size_t row_count, size_t column_count,
                         const void *raw, const uint8_t *restart, int32_t *end_indices,
                         int32_t *values) {
    DECLARE_WINDOW(stage);
    const gt_address basic_address = GT_ADDRESS_OF(tables->basic.fields);
    const gt_address convolutions_address = GT_ADDRESS_OF(tables->convolutions.fields);
    const gt_window_features basic = {
        HOST_TABLE(basic_address, tables->basic.count, 5), tables->type_mask,
        HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2), HOST_FIELD(3), HOST_FIELD(4),
        tables->mean_shift, tables->mean_factor};
    const gt_convolutions convolutions = {
        HOST_TABLE(convolutions_address, tables->convolutions.count, 8),
        HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2), HOST_FIELD(3),
        HOST_FIELD(4), HOST_FIELD(5), HOST_FIELD(6), HOST_FIELD(7)};
    const gt_address spectrum_address = GT_ADDRESS_OF(tables->spectrum.fields);
    const gt_address cosines_address = GT_ADDRESS_OF(tables->cosines.fields);
    const gt_window_spectrum spectrum = {
        HOST_TABLE(spectrum_address, tables->spectrum.count, 3),
        HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2), tables->frame_count, tables->hop_length,
        {.frame_bits = tables->frame_bits,
         .cosines = HOST_TABLE(cosines_address, tables->cosines.count, 1),
         .cosine = HOST_FIELD(0)}};
    uint32_t pairs[MAX_FRAME_LENGTH / 2];
    int16_t *const means = state + 1, *const samples = means + stage->axes.count;
    gt_raw raw_row = {(uint8_t)is_float, (const float *)raw, (const int32_t *)raw};
    size_t window_count = 0;
    FOR_EACH(row, row_count) {
        if (restart[row]) *state = 0;
        if (gt_push_sample(&window, &raw_row, samples, state)) {
            gt_extract_features(&window, &basic, samples, means, values);
            values += basic.table.count;
            gt_extract_convolutions(&window, &convolutions, samples, values);
            values += convolutions.table.count;
            gt_extract_spectrum(&window, &spectrum, samples, pairs, values);
            values += spectrum.table.count;
            end_indices[window_count++] = (int32_t)row;
        }
        gt_advance_columns(&raw_row, (ptrdiff_t)column_count);
    }
    return window_count;
}

size_t host_push_incrementally(const host_window *stage, const host_incremental_features *tables,
                               int16_t *state, int32_t *accumulators, int is_float,
                               size_t row_count, size_t column_count, const void *raw,
                               const uint8_t *restart, int32_t *end_indices, int32_t *values) {
    DECLARE_WINDOW(stage);
    const size_t width = tables->records.count;
    const gt_address address = GT_ADDRESS_OF(tables->records.fields);
    const gt_incremental_features features = {
        HOST_TABLE(address, width, 6), (1u << GT_INCREMENTAL_TYPE_COUNT) - 1,
        HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2), HOST_FIELD(3), HOST_FIELD(4), HOST_FIELD(5),
        tables->filter_shifts, tables->slot_count};
    gt_raw raw_row = {(uint8_t)is_float, (const float *)raw, (const int32_t *)raw};
    size_t window_count = 0;
    FOR_EACH(row, row_count) {
        const int32_t *completed;
        if (restart[row]) *state = 0;
        completed = gt_push_incrementally(&window, &features, &raw_row, state + 2, accumulators,
                                          state, state + 1);
        if (completed) {
            memcpy(values + window_count * width, completed, width * sizeof *values);
            end_indices[window_count++] = (int32_t)row;
        }
        gt_advance_columns(&raw_row, (ptrdiff_t)column_count);
    }
    return window_count;
}
