/* geotiny runtime: Gaussian and Laplacian kernel expansions. */
#ifndef GT_KERNEL_H
#define GT_KERNEL_H

#include "gt_distance.h"
#include "gt_dot.h"
#include "gt_exp.h"

typedef struct {
    gt_vectors vectors;
    gt_exp_scale scale;
    gt_matrix coefficients; /* signed 16-bit; one row per vector, one column per head */
    uint8_t shift;
    gt_table biases; /* one record per head */
    gt_field bias;
} gt_kernel;

/* Writes each head: its bias plus the sum of gt_multiply_s16 over the vectors. Requires a
 * shift that keeps every head below 2^30 in magnitude. */
GT_INLINE void gt_compute_kernel_heads(const gt_kernel *kernel, const int16_t *x, int32_t *heads) {
    const gt_table *const rows = &kernel->vectors.points.rows;
    const gt_size head_count = kernel->coefficients.column_count;
    const int32_t max_distance = (int32_t)kernel->scale.cutoff - 1;
    gt_address vector = gt_get_first_record(rows);
    gt_size i, head;
    for (head = 0; head != head_count; head++) {
        /* volatile prevents a call to memset or memcpy. */
        ((volatile int32_t *)heads)[head] =
            gt_read_field(&kernel->bias, gt_get_record_address(&kernel->biases, head));
    }
    for (i = 0; i != rows->count; vector = gt_get_next_record(rows, vector, ++i)) {
        const int32_t margin =
            gt_compute_distance_margin(&kernel->vectors, vector, x, max_distance);
        if (margin >= 0) {
            const uint16_t kernel_value =
                (uint16_t)gt_exp_q15(&kernel->scale, (uint32_t)(max_distance - margin));
            gt_address address = gt_get_record_address(&kernel->coefficients.rows, i);
            for (head = 0; head != head_count; head++, address += 2) {
                heads[head] +=
                    gt_multiply_s16((int16_t)gt_read_16(address), kernel_value, kernel->shift);
            }
        }
    }
}

#endif
