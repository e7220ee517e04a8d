/* Host binding: the anomaly score. */
#include "common.h"
#include "gt_centroids.h"

/* BEGIN CFFI DECLARATIONS */
/* All arrays are row-major. A record of `centroids` is column_count coordinates, then the radius.
 * `weights` has weight_row_count rows: 0 or centroid_count. */
void host_score_centroids(const int16_t *centroids, unsigned centroid_count, const int16_t *weights,
                          unsigned weight_row_count, unsigned column_count, const int16_t *x,
                          size_t row_count, int32_t *scores, int32_t *top_indices);
/* END CFFI DECLARATIONS */

void host_score_centroids(const int16_t *centroids, unsigned centroid_count, const int16_t *weights,
                          unsigned weight_row_count, unsigned column_count, const int16_t *x,
                          size_t row_count, int32_t *scores, int32_t *top_indices) {
    const gt_address address = GT_ADDRESS_OF(centroids), weight_address = GT_ADDRESS_OF(weights);
    const gt_centroids stage = {
        {{&address, GT_ONE_BLOCK, centroid_count, sizeof(int16_t) * (column_count + 1)},
         16, column_count},
        GT_CONSTANT(1), GT_SIGNED(2, 0, 1), 0, 0,
        HOST_MATRIX(weight_address, weight_row_count, column_count)};
    FOR_EACH(row, row_count) {
        gt_size nearest;
        scores[row] = gt_score_centroids(&stage, x + row * column_count, &nearest);
        top_indices[row] = (int32_t)gt_find_largest_term(&stage, nearest, x + row * column_count);
    }
}
