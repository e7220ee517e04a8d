/* geotiny runtime: replacement of fill values, such as -9999, by missing values. */
#ifndef GT_SENTINEL_MASK_H
#define GT_SENTINEL_MASK_H

#include "gt_input.h"

typedef struct {
    gt_size column_count;
    gt_table sentinels; /* one record per column that has a sentinel */
    gt_field column;
    gt_field bits;    /* the sentinel's binary32 encoding */
    gt_field reading; /* the sentinel as an integer reading, or GT_MISSING if it is not one */
} gt_sentinel_mask;

/* Copies the row `raw` to `floats` or `readings`, whichever matches its type, and replaces each
 * sentinel by NaN or GT_MISSING. volatile prevents a call to memcpy. */
GT_INLINE void gt_mask_sentinels(const gt_sentinel_mask *stage, const gt_raw *raw,
                                 volatile float *floats, volatile int32_t *readings) {
    const union {
        uint32_t bits;
        float value;
    } missing = {UINT32_C(0x7FC00000)};
    gt_size i;
    for (i = 0; i != stage->column_count; i++) {
        if (raw->is_float) {
            floats[i] = raw->floats[i];
        } else {
            readings[i] = raw->readings[i];
        }
    }
    for (i = 0; i != stage->sentinels.count; i++) {
        const gt_address record = gt_get_record_address(&stage->sentinels, i);
        const gt_size column = (gt_size)gt_read_field(&stage->column, record);
        if (raw->is_float) {
            const uint32_t bits = (uint32_t)gt_read_field(&stage->bits, record);
            if (gt_get_float_bits(raw->floats[column]) == bits) floats[column] = missing.value;
        } else if (raw->readings[column] == gt_read_field(&stage->reading, record)) {
            readings[column] = GT_MISSING;
        }
    }
}

#endif
