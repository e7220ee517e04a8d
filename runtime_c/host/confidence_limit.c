/* Host binding: the confidence limit. */
#include "common.h"
#include "gt_confidence_limit.h"

/* BEGIN CFFI DECLARATIONS */
/* `ranges` holds column, saturation_exponent, offset and gain. raw and scores are row-major. */
void host_limit_confidence(host_records ranges, int32_t max_margin, int is_multilabel, int is_float,
                           const void *raw, size_t row_count, size_t column_count,
                           const int32_t *predictions, unsigned score_count, int32_t *scores);
/* END CFFI DECLARATIONS */

void host_limit_confidence(host_records ranges, int32_t max_margin, int is_multilabel, int is_float,
                           const void *raw, size_t row_count, size_t column_count,
                           const int32_t *predictions, unsigned score_count, int32_t *scores) {
    const gt_address address = GT_ADDRESS_OF(ranges.fields);
    const gt_confidence_limit stage = {
        {HOST_TABLE(address, ranges.count, 4), HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2)},
        HOST_FIELD(3), max_margin, (uint8_t)is_multilabel, (gt_size)score_count};
    gt_raw raw_row = {(uint8_t)is_float, (const float *)raw, (const int32_t *)raw};
    FOR_EACH(row, row_count) {
        gt_limit_confidence(&stage, &raw_row, predictions[row], scores + row * score_count);
        gt_advance_columns(&raw_row, (ptrdiff_t)column_count);
    }
}
