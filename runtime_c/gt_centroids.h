/* geotiny runtime: the anomaly score, from the distances to the two nearest centroids. */
#ifndef GT_CENTROIDS_H
#define GT_CENTROIDS_H

#include "gt_log.h"
#include "gt_table.h"

#define GT_CENTROID_ORIGIN 16384 /* the activation that a coordinate of 0 represents */

/* A centroid's coordinate is its signed element of `points`, times step << step_shift. Its squared
 * distance is (radius << radius_shift)^2 plus the squares of the weighted differences. Model
 * validation keeps coordinates in -16384..16383, and shifted steps and radii below 2^15. */
typedef struct {
    gt_matrix points; /* the zero point is 8 for 4 bits, 128 for 8 bits and 0 for 16 bits */
    gt_field step, radius;
    uint8_t step_shift, radius_shift;
    gt_matrix weights; /* Q4, one row per centroid; without rows, every weight is 1 */
} gt_centroids;

/* Returns element `index` of the row at `row`, as it is stored. */
GT_INLINE int gt_read_element(const gt_matrix *matrix, gt_address row, gt_size index) {
    if (matrix->bits == 4) return gt_read_8(row + index / 2) >> (index & 1 ? 0 : 4) & 15;
    return matrix->bits == 8 ? gt_read_8(row + index) : (int16_t)gt_read_16(row + 2 * (size_t)index);
}

/* Returns the weighted difference between x[index] and that coordinate of a centroid, as a magnitude
 * saturated to 65535. Requires x in 0..32767. */
GT_INLINE uint16_t gt_compute_centroid_difference(const gt_centroids *stage, gt_address row,
                                                  gt_address weight_row, int step,
                                                  const int16_t *x, gt_size index) {
    const int zero_point = stage->points.bits == 4 ? 8 : stage->points.bits == 8 ? 128 : 0;
    const int coordinate = (gt_read_element(&stage->points, row, index) - zero_point) * step;
    const int difference = x[index] - GT_CENTROID_ORIGIN - coordinate;
    const uint16_t magnitude = (uint16_t)(difference < 0 ? -difference : difference);
    uint32_t weighted;
    if (!stage->weights.rows.count) return magnitude;
    weighted = (uint32_t)magnitude * (uint8_t)gt_read_element(&stage->weights, weight_row, index) >> 4;
    return (uint16_t)(weighted >> 16 ? 0xFFFFu : weighted);
}

/* Returns the squared distance from x to one centroid, or `limit` if that is smaller. */
GT_INLINE uint32_t gt_compute_centroid_distance(const gt_centroids *stage, gt_size centroid,
                                                const int16_t *x, uint32_t limit) {
    const gt_address row = gt_get_record_address(&stage->points.rows, centroid);
    const gt_address weight_row = gt_get_record_address(&stage->weights.rows, centroid);
    const gt_address fields = row + gt_get_row_size(&stage->points);
    const int step = (int)gt_read_field(&stage->step, fields) << stage->step_shift;
    uint16_t magnitude = (uint16_t)(gt_read_field(&stage->radius, fields) << stage->radius_shift);
    uint32_t margin = limit;
    gt_size index = 0;
    for (;;) {
        const uint32_t term = (uint32_t)magnitude * magnitude;
        if (term >= margin) return limit;
        margin -= term;
        if (index == stage->points.column_count) return limit - margin;
        magnitude = gt_compute_centroid_difference(stage, row, weight_row, step, x, index++);
    }
}

/* Returns the sum of the logarithms of the two smallest squared distances, which rises by 512 when
 * both distances double. Squared distances saturate at 2^32 - 1. Writes the index of the first
 * nearest centroid. Requires at least two centroids. */
GT_INLINE int32_t gt_score_centroids(const gt_centroids *stage, const int16_t *x,
                                     gt_size *nearest_index) {
    uint32_t nearest = UINT32_C(0xFFFFFFFF), second_nearest = nearest;
    gt_size centroid;
    *nearest_index = 0;
    for (centroid = 0; centroid != stage->points.rows.count; centroid++) {
        second_nearest = gt_compute_centroid_distance(stage, centroid, x, second_nearest);
        if (second_nearest < nearest) {
            const uint32_t distance = second_nearest;
            second_nearest = nearest;
            nearest = distance;
            *nearest_index = centroid;
        }
    }
    return gt_compute_log_u32(nearest) + gt_compute_log_u32(second_nearest);
}

/* Returns the index of the first largest term of the distance from x to one centroid. */
GT_INLINE gt_size gt_find_largest_term(const gt_centroids *stage, gt_size centroid,
                                       const int16_t *x) {
    const gt_address row = gt_get_record_address(&stage->points.rows, centroid);
    const gt_address weight_row = gt_get_record_address(&stage->weights.rows, centroid);
    const gt_address fields = row + gt_get_row_size(&stage->points);
    const int step = (int)gt_read_field(&stage->step, fields) << stage->step_shift;
    uint16_t largest = 0;
    gt_size index, largest_index = 0;
    for (index = 0; index != stage->points.column_count; index++) {
        const uint16_t magnitude =
            gt_compute_centroid_difference(stage, row, weight_row, step, x, index);
        if (magnitude > largest) largest = magnitude, largest_index = index;
    }
    return largest_index;
}

#endif
