/* Host binding: the operating point. */
#include "common.h"
#include "gt_operating_point.h"

/* BEGIN CFFI DECLARATIONS */
/* scores is row-major. */
void host_apply_operating_point(unsigned normal_class, int32_t offset, int32_t *scores,
                                size_t row_count, unsigned class_count, int32_t *predictions);
/* END CFFI DECLARATIONS */

void host_apply_operating_point(unsigned normal_class, int32_t offset, int32_t *scores,
                                size_t row_count, unsigned class_count, int32_t *predictions) {
    FOR_EACH(row, row_count) {
        int32_t *const row_scores = scores + row * class_count;
        predictions[row] = gt_apply_operating_point(normal_class, offset, row_scores, class_count);
    }
}
