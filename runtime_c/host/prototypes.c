/* Host binding: nearest-prototype scores. */
#include "common.h"

/* BEGIN CFFI DECLARATIONS */
/* vector_counts has one element per class. */
void host_score_prototypes(const host_vectors *vectors, const int32_t *vector_counts,
                           const host_batch *batch, int32_t *scores);
/* END CFFI DECLARATIONS */

HOST_DEFINE_VECTORISED(host_score_prototypes,
                       (const host_vectors *vectors, const int32_t *vector_counts,
                        const host_batch *batch, int32_t *scores),
                       (vectors, vector_counts, batch, scores)) {
    uint32_t distances[HOST_LANE_COUNT], minima[HOST_LANE_COUNT];
    FOR_EACH_TILE(first_row, lane_count, batch->row_count) {
        host_load_tile(batch, first_row, lane_count);
        for (size_t class_index = 0, vector = 0; vector != vectors->count; class_index++) {
            int32_t *class_scores = scores + class_index * batch->row_count + first_row;
            FOR_EACH(lane, HOST_LANE_COUNT) minima[lane] = GT_DISTANCE_LIMIT;
            FOR_EACH(i, (size_t)vector_counts[class_index]) {
                host_compute_distances(vectors, vector++, batch, distances);
                FOR_EACH(lane, HOST_LANE_COUNT) {
                    const uint32_t distance = distances[lane];
                    minima[lane] = distance < minima[lane] ? distance : minima[lane];
                }
            }
            FOR_EACH(lane, lane_count) class_scores[lane] = -(int32_t)minima[lane];
        }
    }
}
