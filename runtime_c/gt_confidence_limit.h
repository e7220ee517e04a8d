/* geotiny runtime: a bound on the scores of an input that is far from the training data. */
#ifndef GT_CONFIDENCE_LIMIT_H
#define GT_CONFIDENCE_LIMIT_H

#include "gt_window.h"

/* Distances from the centre of an input's training range, in Q15 half ranges. */
#define GT_ONSET_DISTANCE INT32_C(49152) /* 1.5; nearer inputs keep their scores */
#define GT_HALVING_SHIFT 13              /* the limit halves for each further 0.25 */

typedef struct {
    gt_axes axes;
    gt_field gain;      /* 1..32767; converts a sample's magnitude to a distance */
    int32_t max_margin; /* the limit at GT_ONSET_DISTANCE; 1..2^30 - 1 */
    uint8_t is_multilabel;
    gt_size score_count;
} gt_confidence_limit;

/* Returns the maximum distance over the axes, below 2^29. A missing value has distance 0. */
GT_INLINE int32_t gt_compute_range_distance(const gt_confidence_limit *stage, const gt_raw *raw) {
    int32_t max_distance = 0;
    gt_size axis;
    for (axis = 0; axis != stage->axes.table.count; axis++) {
        const int sample = gt_quantise_sample(&stage->axes, axis, raw, 0);
        const int32_t distance =
            (sample < 0 ? -sample : sample) *
            gt_read_field(&stage->gain, gt_get_record_address(&stage->axes.table, axis));
        if (distance > max_distance) max_distance = distance;
    }
    return max_distance;
}

/* Clamps each score to within the limit of scores[prediction] or, for multilabel, of 0. The limit
 * is at least 1, so the prediction is unchanged. Requires scores of at most 2^30 in magnitude. */
GT_INLINE void gt_limit_confidence(const gt_confidence_limit *stage, const gt_raw *raw,
                                   int32_t prediction, int32_t *scores) {
    const int32_t origin = stage->is_multilabel ? 0 : scores[prediction];
    const int32_t excess = gt_compute_range_distance(stage, raw) - GT_ONSET_DISTANCE;
    int32_t limit = stage->max_margin, halving_count;
    gt_size i;
    if (excess < 0) return;
    for (halving_count = excess >> GT_HALVING_SHIFT; halving_count && limit > 1; halving_count--) {
        limit >>= 1;
    }
    for (i = 0; i != stage->score_count; i++) {
        scores[i] = origin + gt_clamp(scores[i] - origin, -limit, limit);
    }
}

#endif
