/* geotiny runtime: a classifier's operating point. */
#ifndef GT_OPERATING_POINT_H
#define GT_OPERATING_POINT_H

#include "gt_decision.h"

#define GT_SCORE_LIMIT INT32_C(0x3FFFFFFF)

/* Adds offset to the normal class's score, and returns the index of the first maximum.
 * The scores and the offset are within +-GT_SCORE_LIMIT, and the new score saturates there. */
GT_INLINE int gt_apply_operating_point(gt_size normal_class, int32_t offset, int32_t *scores,
                                       gt_size class_count) {
    scores[normal_class] = gt_clamp(scores[normal_class] + offset, -GT_SCORE_LIMIT, GT_SCORE_LIMIT);
    return (int)gt_find_argmax(scores, class_count);
}

#endif
