/* Host binding: Gaussians with individual widths. */
#include "common.h"
#include "gt_radial_basis.h"

/* BEGIN CFFI DECLARATIONS */
/* Writes the Q15 Gaussian of each row and centre. A record is a centre's column_count bytes, then
 * its inverse width in two. x and gaussians are row-major. */
void host_evaluate_gaussians(const uint8_t *records, size_t centre_count, unsigned column_count,
                             uint8_t width_shift, const int16_t *x, size_t row_count,
                             int32_t *gaussians);
/* END CFFI DECLARATIONS */

void host_evaluate_gaussians(const uint8_t *records, size_t centre_count, unsigned column_count,
                             uint8_t width_shift, const int16_t *x, size_t row_count,
                             int32_t *gaussians) {
    const gt_matrix matrix = {{NULL, GT_ONE_BLOCK, 0, 0}, 8, column_count};
    const gt_radial_basis stage = {matrix, GT_UNSIGNED(2, 0, 0), width_shift, matrix, 0};
    FOR_EACH(row, row_count) {
        FOR_EACH(centre, centre_count) {
            const gt_address record = records + centre * (column_count + 2);
            *gaussians++ = (int32_t)gt_evaluate_gaussian(&stage, record, x + row * column_count);
        }
    }
}
