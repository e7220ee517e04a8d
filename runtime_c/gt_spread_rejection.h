/* geotiny runtime: a window's logarithmic features as 8-bit levels, for gt_is_inlier. */
#ifndef GT_SPREAD_REJECTION_H
#define GT_SPREAD_REJECTION_H

#include "gt_input.h"
#include "gt_rejection.h"

/* Writes one level per record of `columns`: that feature / 16, in 0..255, or 0 if missing. */
GT_INLINE void gt_compute_levels(const gt_table *columns, const gt_field *column,
                                 const gt_raw *raw, int16_t *levels) {
    gt_size i;
    for (i = 0; i != columns->count; i++) {
        const gt_size index = (gt_size)gt_read_field(column, gt_get_record_address(columns, i));
        const int32_t feature = gt_convert_to_fixed(raw, index, GT_SATURATION_EXPONENT(0), 0);
        levels[i] = (int16_t)((uint16_t)gt_clamp(feature, 0, 4095) >> 4);
    }
}

#endif
