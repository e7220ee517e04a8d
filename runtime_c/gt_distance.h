/* geotiny runtime: distances to support vectors, and nearest-prototype classification. */
#ifndef GT_DISTANCE_H
#define GT_DISTANCE_H

#include "gt_avr.h"
#include "gt_m0.h"
#include "gt_table.h"

#define GT_DISTANCE_LIMIT INT32_C(0x40000000) /* exceeds the distance to any prototype */

/* GT_GAUSSIAN uses the squared L2 distance, and GT_LAPLACIAN the L1 distance. */
typedef enum { GT_GAUSSIAN, GT_LAPLACIAN } gt_metric;

/* Coordinates are activations, except that a 4-bit coordinate c represents 16 * c. 4- and 8-bit
 * coordinates require x in 0..255, and 16-bit coordinates x in 0..32767. */
typedef struct {
    gt_matrix points;
    gt_metric metric;
} gt_vectors;

/* Prototypes, sorted by class. */
typedef struct {
    gt_vectors vectors;
    gt_table classes;
    gt_field vector_count; /* per class; at least 1 */
} gt_prototypes;

/* Returns one coordinate's term of the distance, below 2^30. Requires both values in 0..32767. */
GT_INLINE int32_t gt_compute_distance_term(gt_metric metric, unsigned activation,
                                           unsigned coordinate) {
    const int difference = (int)activation - (int)coordinate;
    if (metric == GT_LAPLACIAN) return difference < 0 ? -difference : difference;
    return (int32_t)difference * difference;
}

/* Returns max_distance minus the distance from x to the vector at `address`. Requires
 * max_distance >= -1. Exits early once the result is negative; only the sign of a negative result
 * is valid. */
GT_INLINE int32_t gt_compute_distance_margin(const gt_vectors *vectors, gt_address address,
                                             const int16_t *x, int32_t max_distance) {
    const uint8_t bits = vectors->points.bits;
    const gt_size byte_count = (gt_size)gt_get_row_size(&vectors->points);
    const gt_address end = address + byte_count;
    int32_t margin = max_distance;
#if defined(GT_HAS_TUNED_MARGIN)
    if (gt_supports_tuned_margin(bits, vectors->metric == GT_GAUSSIAN, byte_count)) {
        return gt_compute_margin_tuned(bits, vectors->metric == GT_GAUSSIAN, address, x, byte_count,
                                       margin);
    }
#endif
    do {
        if (bits == 4) {
            const unsigned packed = gt_read_8(address++);
            margin -= gt_compute_distance_term(vectors->metric, (uint16_t)*x++, packed & 0xF0);
            margin -= gt_compute_distance_term(vectors->metric, (uint16_t)*x++, packed << 4 & 0xF0);
        } else {
            const unsigned coordinate = bits == 8 ? gt_read_8(address) : gt_read_16(address);
            margin -= gt_compute_distance_term(vectors->metric, (uint16_t)*x++, coordinate);
            address += bits / 8u;
        }
    } while (margin >= 0 && address != end);
    return margin;
}

/* Returns the vector count minus the index of the vector nearest to x. Ties favour the lowest
 * index. Requires at least one vector, and distances below GT_DISTANCE_LIMIT. */
GT_INLINE int32_t gt_find_nearest_vector(const gt_vectors *vectors, const int16_t *x) {
    const gt_table *const rows = &vectors->points.rows;
    gt_address address = gt_get_first_record(rows);
    int32_t max_distance = GT_DISTANCE_LIMIT;
    gt_size remaining_count = rows->count, reverse_index = remaining_count;
#if defined(GT_M0) || defined(GT_AVR)
    if (gt_supports_tuned_search(&vectors->points) && vectors->metric == GT_GAUSSIAN) {
        return gt_find_nearest_vector_tuned(&vectors->points, x);
    }
#endif
    do {
        const int32_t margin = gt_compute_distance_margin(vectors, address, x, max_distance);
        if (margin >= 0) {
            max_distance -= margin + 1;
            reverse_index = remaining_count;
        }
        address = gt_get_next_record(rows, address, rows->count - --remaining_count);
    } while (remaining_count);
    return (int32_t)reverse_index;
}

/* Returns the class index of the prototype nearest to x. */
GT_INLINE int gt_find_nearest_class(const gt_prototypes *stage, const int16_t *x) {
    int32_t reverse_index = gt_find_nearest_vector(&stage->vectors, x);
    gt_size class_index = stage->classes.count;
    do {
        reverse_index -= gt_read_field(&stage->vector_count,
                                       gt_get_record_address(&stage->classes, --class_index));
        GT_OPTIMISATION_BARRIER(reverse_index); /* prevents a call to a division routine */
    } while (reverse_index > 0);
    return (int)class_index;
}

/* Returns the same class index as gt_find_nearest_class, and writes one score per class: the
 * negated distance to its nearest prototype. */
GT_INLINE int gt_score_prototypes(const gt_prototypes *stage, const int16_t *x, int32_t *scores) {
    gt_size class_index, best_index = 0, i = 0;
    for (class_index = 0; class_index != stage->classes.count; class_index++) {
        const gt_address record = gt_get_record_address(&stage->classes, class_index);
        const gt_size end = i + (gt_size)gt_read_field(&stage->vector_count, record);
        int32_t distance = GT_DISTANCE_LIMIT;
        do {
            const gt_address vector = gt_get_record_address(&stage->vectors.points.rows, i);
            const int32_t margin = gt_compute_distance_margin(&stage->vectors, vector, x, distance);
            if (margin >= 0) distance -= margin;
        } while (++i != end);
        scores[class_index] = -distance;
        if (scores[class_index] > scores[best_index]) best_index = class_index;
    }
    return (int)best_index;
}

#endif
