/* Host binding: dense layers and the projection. */
#include "common.h"
#include "gt_dense.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    const int16_t *weights; /* signed, one row per output */
    size_t output_count;
    int is_16_bit;
    const int32_t *gain;
    uint8_t shift;
    const int32_t *bias;
} host_layer;

void host_compute_dense(const host_layer *layer, const host_batch *batch, int32_t *heads);
/* Clamps `count` heads to 0..activation_max. */
void host_saturate(const int32_t *heads, size_t count, int16_t activation_max, int16_t *x);
/* Applies gt_mark_top_k to each row of the row-major x. */
void host_mark_top_k(int16_t *x, size_t row_count, unsigned column_count, unsigned top_k);
/* END CFFI DECLARATIONS */

GT_INLINE int32_t apply_weight(int is_16_bit, int16_t weight, int32_t activation, uint8_t shift) {
    return is_16_bit ? gt_multiply_s16(weight, activation, shift) : weight * activation;
}

GT_INLINE void compute_heads(const host_layer *layer, int is_16_bit, const host_batch *batch,
                             int32_t *heads) {
    const size_t column_count = batch->column_count;
    const uint8_t shift = layer->shift;
    /* A long contiguous row vectorises without a tile, and one output cannot amortise the copy. */
    const int is_row_wise =
        batch->column_step == 1 && column_count >= (layer->output_count == 1 ? 16u : 48u);
    FOR_EACH_TILE(first_row, lane_count, batch->row_count) {
        if (!is_row_wise) host_load_tile(batch, first_row, lane_count);
        FOR_EACH(output, layer->output_count) {
            const int16_t *weights = layer->weights + output * column_count;
            const int32_t gain = layer->gain[output], bias = layer->bias[output];
            int32_t sums[HOST_LANE_COUNT] = {0};
            int32_t *destination = heads + output * batch->row_count + first_row;
            if (is_row_wise) {
                FOR_EACH(lane, lane_count) {
                    const int16_t *x = batch->x + (first_row + lane) * batch->row_step;
                    int32_t sum = 0;
                    FOR_EACH(i, column_count) {
                        sum += apply_weight(is_16_bit, weights[i], x[i], shift);
                    }
                    sums[lane] = sum;
                }
            } else {
                FOR_EACH(i, column_count) {
                    const int32_t *x = batch->tile + i * HOST_LANE_COUNT;
                    FOR_EACH(lane, HOST_LANE_COUNT) {
                        sums[lane] += apply_weight(is_16_bit, weights[i], x[lane], shift);
                    }
                }
            }
            FOR_EACH(lane, lane_count) {
                destination[lane] = gt_rescale_sum(sums[lane], gain, is_16_bit ? 0 : shift, bias);
            }
        }
    }
}

HOST_DEFINE_VECTORISED(host_compute_dense,
                       (const host_layer *layer, const host_batch *batch, int32_t *heads),
                       (layer, batch, heads)) {
    if (layer->is_16_bit) {
        compute_heads(layer, 1, batch, heads);
    } else {
        compute_heads(layer, 0, batch, heads);
    }
}

HOST_DEFINE_VECTORISED(host_saturate,
                       (const int32_t *heads, size_t count, int16_t activation_max, int16_t *x),
                       (heads, count, activation_max, x)) {
    FOR_EACH(i, count) x[i] = gt_saturate_activation(heads[i], 0, activation_max);
}

HOST_DEFINE_VECTORISED(host_mark_top_k,
                       (int16_t *x, size_t row_count, unsigned column_count, unsigned top_k),
                       (x, row_count, column_count, top_k)) {
    FOR_EACH(row, row_count) gt_mark_top_k(x + row * column_count, column_count, top_k);
}
