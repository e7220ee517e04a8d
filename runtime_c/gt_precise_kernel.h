/* geotiny runtime: kernel expansions in 64-bit arithmetic, for large coefficients that cancel. */
#ifndef GT_PRECISE_KERNEL_H
#define GT_PRECISE_KERNEL_H

#include "gt_distance.h"

#define GT_Q26_ONE UINT32_C(0x4000000)

typedef struct {
    gt_vectors vectors;     /* 16-bit, companded like the activations */
    uint8_t distance_shift; /* 0..30 */
    gt_table factors;       /* 32 records; the kernel value of each bit of the shifted distance */
    gt_field factor;        /* Q26, 0..2^26 */
    gt_table coefficients;  /* one record per head: the biases, then those of each vector */
    gt_field coefficient;   /* -2^26..2^26 */
    gt_size head_count;
    uint8_t shift;        /* 0..30 */
    int32_t output_bound; /* 1..2^30 - 1 */
} gt_precise_kernel;

/* Returns a * b. Requires both below 2^28. Some toolchains lack a 64-bit multiplication routine. */
GT_INLINE uint64_t gt_multiply_wide(uint32_t a, uint32_t b) {
    const uint32_t a_low = a & 0x3FFF, a_high = a >> 14, b_low = b & 0x3FFF, b_high = b >> 14;
    const uint64_t upper = ((uint64_t)(a_high * b_high) << 14) + (a_high * b_low + a_low * b_high);
    return (upper << 14) + a_low * b_low;
}

/* Inverts gt_compand for a knee of 2048 and a zero point of 16384. Requires code in 0..32767. The
 * result is below 2^19 in magnitude. */
GT_INLINE int32_t gt_expand_code(int code) {
    int32_t magnitude = code < 16384 ? 16384 - code : code - 16384;
    if (magnitude >= 4096) magnitude = (4097 + 2 * (magnitude & 2047)) << ((magnitude >> 11) - 2);
    return code < 16384 ? -magnitude : magnitude;
}

/* Returns the Q26 kernel value of x and the vector at `address`. */
GT_INLINE uint32_t gt_evaluate_precise_kernel(const gt_precise_kernel *stage, gt_address address,
                                              const int16_t *x) {
    const int is_laplacian = stage->vectors.metric == GT_LAPLACIAN;
    uint64_t distance = 0;
    uint32_t value = GT_Q26_ONE, bits;
    gt_size i;
    for (i = 0; i != stage->vectors.points.column_count; i++, address += 2) {
        const int32_t difference = gt_expand_code(x[i]) - gt_expand_code((int)gt_read_16(address));
        const uint32_t magnitude = (uint32_t)(difference < 0 ? -difference : difference);
        distance += is_laplacian ? magnitude : gt_multiply_wide(magnitude, magnitude);
    }
    distance >>= stage->distance_shift;
    if (distance >> 32) return 0;
    for (i = 0, bits = (uint32_t)distance; bits; i++, bits >>= 1) {
        if (bits & 1) {
            const gt_address record = gt_get_record_address(&stage->factors, i);
            const uint32_t factor = (uint32_t)gt_read_field(&stage->factor, record);
            value = (uint32_t)((gt_multiply_wide(value, factor) + GT_Q26_ONE / 2) >> 26);
        }
    }
    return value;
}

/* Writes head_count heads. `sums` is scratch memory of as many elements; volatile prevents a call
 * to memset. Requires at most 32767 coefficients, so that each sum is below 2^51 in magnitude. */
GT_INLINE void gt_compute_precise_heads(const gt_precise_kernel *stage, const int16_t *x,
                                        volatile int64_t *sums, int32_t *heads) {
    const gt_table *const rows = &stage->vectors.points.rows;
    const int32_t bound = stage->output_bound;
    gt_size row, head, index = 0;
    for (row = 0; row <= rows->count; row++) {
        const uint32_t value =
            row ? gt_evaluate_precise_kernel(stage, gt_get_record_address(rows, row - 1), x)
                : GT_Q26_ONE;
        for (head = 0; head != stage->head_count; head++) {
            const gt_address record = gt_get_record_address(&stage->coefficients, index++);
            const int32_t coefficient = gt_read_field(&stage->coefficient, record);
            const int64_t product = (int64_t)gt_multiply_wide(
                (uint32_t)(coefficient < 0 ? -coefficient : coefficient), value);
            sums[head] = (row ? sums[head] : 0) + ((coefficient < 0 ? -product : product) >> 16);
        }
    }
    for (head = 0; head != stage->head_count; head++) {
        const int64_t sum = sums[head] >> stage->shift;
        heads[head] = sum < -bound ? -bound : sum > bound ? bound : (int32_t)sum;
    }
}

#endif
