/* Host binding: kernel expansions. */
#include "common.h"
#include "gt_kernel.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    const int16_t *coefficients; /* one row per vector, one column per head */
    size_t output_count;
    uint8_t shift;
    const int32_t *bias;
} host_expansion;

/* Writes the expansion's heads or, if expansion is NULL, one Q15 kernel value per vector. */
void host_compute_kernel(const host_vectors *vectors, const host_exp_scale *scale,
                         const host_expansion *expansion, const host_batch *batch,
                         int32_t *results);
/* END CFFI DECLARATIONS */

HOST_DEFINE_VECTORISED(host_compute_kernel,
                       (const host_vectors *vectors, const host_exp_scale *scale,
                        const host_expansion *expansion, const host_batch *batch, int32_t *results),
                       (vectors, scale, expansion, batch, results)) {
    const gt_exp_scale device_scale = {scale->factor, scale->shift, scale->cutoff};
    const size_t head_count = expansion ? expansion->output_count : 0, row_count = batch->row_count;
    const uint8_t shift = expansion ? expansion->shift : 0;
    uint32_t values[HOST_LANE_COUNT];
    FOR_EACH(head, head_count) {
        FOR_EACH(row, row_count) results[head * row_count + row] = expansion->bias[head];
    }
    FOR_EACH_TILE(first_row, lane_count, row_count) {
        host_load_tile(batch, first_row, lane_count);
        FOR_EACH(vector, vectors->count) {
            host_compute_distances(vectors, vector, batch, values);
            FOR_EACH(lane, HOST_LANE_COUNT) values[lane] = gt_exp_q15(&device_scale, values[lane]);
            if (!expansion) {
                memcpy(results + vector * row_count + first_row, values,
                       lane_count * sizeof *values);
            }
            FOR_EACH(head, head_count) {
                const int16_t coefficient = expansion->coefficients[vector * head_count + head];
                int32_t *sums = results + head * row_count + first_row;
                if (!coefficient) continue;
                FOR_EACH(lane, lane_count) {
                    sums[lane] += gt_multiply_s16(coefficient, (int32_t)values[lane], shift);
                }
            }
        }
    }
}
