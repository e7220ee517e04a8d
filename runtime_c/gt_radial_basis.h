/* geotiny runtime: linear heads plus Gaussians that each have their own centre and width. */
#ifndef GT_RADIAL_BASIS_H
#define GT_RADIAL_BASIS_H

#include "gt_dense.h"
#include "gt_exp.h"

#define GT_CENTRE_STEP 128 /* activations per unit of a centre's 8-bit coordinate */

typedef struct {
    gt_matrix centres;      /* unsigned 8-bit */
    gt_field inverse_width; /* 1..65535; follows the centre in its record */
    uint8_t width_shift;
    gt_matrix coefficients; /* signed 16-bit; one row per centre, one column per head */
    uint8_t shift;
} gt_radial_basis;

/* Returns 2^-(sum of u^2 / 2^27) in Q15, where u = |x - centre| * inverse_width >> width_shift.
 * Returns 0 once the sum reaches 2^31. Requires activations in 0..32767. */
GT_INLINE uint32_t gt_evaluate_gaussian(const gt_radial_basis *stage, gt_address centre,
                                        const int16_t *x) {
    GT_DESCRIPTOR gt_exp_scale scale = {1, 0, UINT32_C(0x80000000)};
    const gt_address end = centre + stage->centres.column_count;
    const uint16_t inverse_width = (uint16_t)gt_read_field(&stage->inverse_width, end);
    uint32_t exponent = 0;
    do {
        const int difference = *x++ - gt_read_8(centre) * GT_CENTRE_STEP;
        const uint32_t product = (uint32_t)(difference < 0 ? -difference : difference) * inverse_width;
        const uint32_t u = (uint32_t)gt_shift_right((int32_t)product, stage->width_shift);
        if (u >> 16) return 0;
        exponent += u * u;
        if ((exponent | u * u) >> 31) return 0;
    } while (++centre != end);
    return gt_exp_q15(&scale, exponent);
}

/* Adds floor(coefficient * Gaussian / 2^shift) for each centre to each head. Requires a shift that
 * keeps every head below 2^30 in magnitude. */
GT_INLINE void gt_add_gaussians(const gt_radial_basis *stage, const int16_t *x, int32_t *heads) {
    const gt_table *const rows = &stage->centres.rows;
    gt_address centre = gt_get_first_record(rows);
    gt_size i, head;
    for (i = 0; i != rows->count; centre = gt_get_next_record(rows, centre, ++i)) {
        const int32_t gaussian = (int32_t)gt_evaluate_gaussian(stage, centre, x);
        gt_address address = gt_get_record_address(&stage->coefficients.rows, i);
        if (!gaussian) continue;
        for (head = 0; head != stage->coefficients.column_count; head++, address += 2) {
            heads[head] += gt_shift_right((int16_t)gt_read_16(address) * gaussian, stage->shift);
        }
    }
}

/* Writes each head: the output of the 16-bit layer `linear`, plus the Gaussians. */
GT_INLINE void gt_compute_radial_basis_heads(const gt_radial_basis *stage, const gt_dense *linear,
                                             const int16_t *x, int32_t *heads) {
    gt_size head;
    for (head = 0; head != stage->coefficients.column_count; head++) {
        const gt_address row = gt_get_record_address(&linear->weights.rows, head);
        heads[head] = gt_compute_dense_output(linear, row, x, 0);
    }
    gt_add_gaussians(stage, x, heads);
}

#endif
