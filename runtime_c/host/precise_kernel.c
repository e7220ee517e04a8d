/* Host binding: the 64-bit kernel expansion. */
#include "common.h"
#include "gt_precise_kernel.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    const int16_t *points;
    unsigned vector_count, width, head_count;
    int is_laplacian;
    const int32_t *factors, *coefficients;
    uint8_t distance_shift, shift;
    int32_t output_bound;
} host_precise_kernel;

/* x and heads are row-major. `sums` is scratch memory of head_count elements. */
void host_compute_precise_kernel(const host_precise_kernel *kernel, const int16_t *x,
                                 size_t row_count, int64_t *sums, int32_t *heads);
/* END CFFI DECLARATIONS */

void host_compute_precise_kernel(const host_precise_kernel *kernel, const int16_t *x,
                                 size_t row_count, int64_t *sums, int32_t *heads) {
    const gt_address points = GT_ADDRESS_OF(kernel->points);
    const gt_address factors = GT_ADDRESS_OF(kernel->factors);
    const gt_address coefficients = GT_ADDRESS_OF(kernel->coefficients);
    const gt_precise_kernel stage = {
        {HOST_MATRIX(points, kernel->vector_count, kernel->width),
         kernel->is_laplacian ? GT_LAPLACIAN : GT_GAUSSIAN},
        kernel->distance_shift,
        HOST_TABLE(factors, 32, 1), HOST_FIELD(0),
        HOST_TABLE(coefficients, (1 + kernel->vector_count) * kernel->head_count, 1), HOST_FIELD(0),
        kernel->head_count, kernel->shift, kernel->output_bound};
    FOR_EACH(row, row_count) {
        gt_compute_precise_heads(&stage, x + row * kernel->width, sums,
                                 heads + row * kernel->head_count);
    }
}
