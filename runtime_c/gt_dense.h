/* geotiny runtime: dense layers, the projection and the CRO map. */
#ifndef GT_DENSE_H
#define GT_DENSE_H

#include "gt_dot.h"
#include "gt_m0.h"
#include "gt_table.h"

/* An output is (dot product * gain >> shift) + bias. With 16-bit weights each product is shifted
 * instead, and gain is unused. Model validation keeps every intermediate below 2^30. */
typedef struct {
    gt_matrix weights; /* the zero point is 8 for 4 bits, 128 for 8 bits and 0 for 16 bits */
    uint8_t is_unrolled;
    gt_field gain;
    uint8_t shift;
    gt_field bias;
} gt_dense;

/* Call once before gt_compute_dense_output. May permute x, which is then valid only for `layer`. */
GT_INLINE void gt_prepare_dense_input(const gt_dense *layer, int16_t *x) {
#if defined(GT_HAS_INPUT_PERMUTATION)
    gt_permute_input(layer->weights.bits, layer->is_unrolled, x, layer->weights.column_count);
#else
    (void)layer, (void)x;
#endif
}

/* Returns floor(sum * gain / 2^shift) + bias. Requires |sum * gain| and |bias| below 2^30. */
GT_INLINE int32_t gt_rescale_sum(int32_t sum, int32_t gain, uint8_t shift, int32_t bias) {
    return gt_shift_right(sum * gain, shift) + bias;
}

/* Returns -input_sum * 2^(bits - 1), modulo 2^32, which cancels the weights' zero point. */
GT_INLINE uint32_t gt_compute_initial_sum(uint8_t bits, int32_t input_sum) {
#if defined(__AVR__)
    if (bits == 8) { /* a byte move and one shift, instead of seven shifts */
        uint32_t doubled = (uint32_t)input_sum << 8;
        GT_OPTIMISATION_BARRIER(doubled);
        return 0u - (doubled >> 1);
    }
#endif
    return 0u - ((uint32_t)input_sum << (bits - 1));
}

/* Returns the output of the record at `row`. input_sum is the sum of x, which cancels the
 * weights' zero point. */
GT_INLINE int32_t gt_compute_dense_output(const gt_dense *layer, gt_address row, const int16_t *x,
                                          int32_t input_sum) {
    const uint8_t bits = layer->weights.bits;
    const gt_size byte_count = (gt_size)gt_get_row_size(&layer->weights);
    const gt_address fields = row + byte_count;
    int32_t sum;
    if (bits == 16) {
        sum = gt_dot_s16(row, x, layer->weights.column_count, layer->shift);
        return sum + gt_read_field(&layer->bias, fields);
    }
    sum = (int32_t)gt_dot_unsigned(bits, layer->is_unrolled, row, x, byte_count,
                                   gt_compute_initial_sum(bits, input_sum));
#if defined(GT_AVR)
    if (layer->gain.byte_count == 1 ||
        (layer->gain.constant_value > 1 && layer->gain.constant_value < 256)) {
        sum = gt_avr_multiply_8(sum, (uint8_t)gt_read_field(&layer->gain, fields));
        return gt_rescale_sum(sum, 1, layer->shift, gt_read_field(&layer->bias, fields));
    }
#endif
    return gt_rescale_sum(sum, gt_read_field(&layer->gain, fields), layer->shift,
                          gt_read_field(&layer->bias, fields));
}

/* Returns 1 if the optimiser might prove that the bias alone determines every clamped output.
 * Optimisation barriers otherwise leave it no tighter bound on a dot product than 2^29. */
GT_INLINE int gt_may_have_constant_output(const gt_dense *layer) {
    if (layer->bias.byte_count) return 0;
    return !GT_USE_TUNED_KERNELS ||
           layer->bias.constant_value + (INT32_C(0x20000000) >> layer->shift) <= 0;
}

/* Writes the layer's outputs, clamped to 0..activation_max. Requires activation_max = 255 or
 * 32767, and input_sum equal to the sum of x. May permute x. */
GT_INLINE void gt_project(const gt_dense *layer, int16_t activation_max, int16_t *x,
                          int32_t input_sum, int16_t *outputs) {
    const gt_table *const rows = &layer->weights.rows;
    gt_address row = gt_get_first_record(rows);
    gt_size i;
#if defined(GT_M0)
    if (gt_is_constant_block(rows) && layer->weights.bits != 16 && !layer->is_unrolled &&
        activation_max == 255) {
        gt_m0_project(&layer->weights, gt_encode_field(&layer->gain), layer->shift,
                      gt_encode_field(&layer->bias), x,
                      -(input_sum << (layer->weights.bits - 1)), outputs);
        return;
    }
#endif
    gt_prepare_dense_input(layer, x);
    for (i = 0; i != rows->count; row = gt_get_next_record(rows, row, ++i)) {
        *outputs++ = gt_saturate_activation(gt_compute_dense_output(layer, row, x, input_sum), 0,
                                            activation_max);
        /* This volatile read prevents the loop from becoming a call to memset. */
        if (gt_may_have_constant_output(layer)) (void)*(volatile int16_t *)(outputs - 1);
    }
}

/* Returns the sum of `count` activations. Requires count <= 65535. */
GT_INLINE int32_t gt_sum_activations(const int16_t *x, gt_size count) {
    int32_t sum = 0;
    while (count--) sum += *x++;
    return sum;
}

/* Replaces the top_k largest activations with 1 and the others with 0. Ties favour the lowest
 * index. Requires activations in 0..32767 and top_k in 1..count. */
GT_INLINE void gt_mark_top_k(int16_t *x, gt_size count, gt_size top_k) {
    int16_t threshold = 0, bit;
    gt_size i, candidate_count, selected_count = 0;
    /* Binary search for the highest threshold with at least top_k activations >= threshold. */
    for (bit = 0x4000; bit; bit = (int16_t)(bit >> 1)) {
        for (candidate_count = i = 0; i != count; i++) candidate_count += x[i] >= (threshold | bit);
        if (candidate_count >= top_k) {
            threshold = (int16_t)(threshold | bit);
        } else {
            selected_count = candidate_count;
        }
    }
    for (i = 0; i != count; i++) {
        const int is_selected_tie = x[i] == threshold && selected_count < top_k;
        selected_count += (gt_size)is_selected_tie;
        x[i] = (int16_t)(is_selected_tie || x[i] > threshold);
    }
}

#endif
