/* Host binding: outlier rejection. */
#include "common.h"
#include "gt_rejection.h"

/* BEGIN CFFI DECLARATIONS */
/* bounds (bound_count rows, as for gt_is_inlier) and x are row-major. */
void host_find_outliers(const int16_t *bounds, unsigned bound_count, unsigned column_count,
                        const int16_t *x, size_t row_count, int32_t *is_outlier);
/* END CFFI DECLARATIONS */

void host_find_outliers(const int16_t *bounds, unsigned bound_count, unsigned column_count,
                        const int16_t *x, size_t row_count, int32_t *is_outlier) {
    const gt_address address = GT_ADDRESS_OF(bounds);
    const gt_matrix matrix = HOST_MATRIX(address, bound_count, column_count);
    FOR_EACH(row, row_count) is_outlier[row] = !gt_is_inlier(&matrix, x + row * column_count);
}
