/* Host binding: the sentinel mask. */
#include "common.h"
#include "gt_sentinel_mask.h"

/* BEGIN CFFI DECLARATIONS */
/* `sentinels` holds column, bits and reading. raw and masked are row-major, and do not overlap. */
void host_mask_sentinels(host_records sentinels, int is_float, const void *raw, size_t row_count,
                         unsigned column_count, void *masked);
/* END CFFI DECLARATIONS */

void host_mask_sentinels(host_records sentinels, int is_float, const void *raw, size_t row_count,
                         unsigned column_count, void *masked) {
    const gt_address address = GT_ADDRESS_OF(sentinels.fields);
    const gt_sentinel_mask stage = {column_count, HOST_TABLE(address, sentinels.count, 3),
                                    HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2)};
    gt_raw raw_row = {(uint8_t)is_float, (const float *)raw, (const int32_t *)raw};
    FOR_EACH(row, row_count) {
        const size_t start = row * column_count;
        gt_mask_sentinels(&stage, &raw_row, (float *)masked + start, (int32_t *)masked + start);
        gt_advance_columns(&raw_row, (ptrdiff_t)column_count);
    }
}
