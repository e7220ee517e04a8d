/* geotiny runtime: outlier rejection with axis-aligned bounding boxes. */
#ifndef GT_REJECTION_H
#define GT_REJECTION_H

#include "gt_table.h"

/* Returns element `index` of the row at `row`. Requires 8- or 16-bit elements in 0..32767. */
GT_INLINE int gt_read_bound(const gt_matrix *bounds, gt_address row, gt_size index) {
    return bounds->bits == 8 ? gt_read_8(row + index) : (int)gt_read_16(row + 2 * (size_t)index);
}

/* Returns 1 if the activations x are inside any box. Each box is two rows of `bounds`: inclusive
 * lower bounds, then inclusive upper bounds. Requires bounds->column_count >= 1. */
GT_INLINE int gt_is_inlier(const gt_matrix *bounds, const int16_t *x) {
    gt_size row, i;
    for (row = 0; row != bounds->rows.count; row += 2) {
        const gt_address lower = gt_get_record_address(&bounds->rows, row);
        const gt_address upper = gt_get_record_address(&bounds->rows, row + 1);
        i = 0;
        while (x[i] >= gt_read_bound(bounds, lower, i) && x[i] <= gt_read_bound(bounds, upper, i)) {
            if (++i == bounds->column_count) return 1;
        }
    }
    return 0;
}

#endif
