/* geotiny runtime: class scores, the prediction and probabilities, from heads.
 *
 * Heads and scores are below 2^30 in magnitude, so their differences fit in int32_t. */
#ifndef GT_DECISION_H
#define GT_DECISION_H

#include "gt_dense.h"
#include "gt_exp.h"

typedef enum {
    GT_THRESHOLD, /* two classes; the scores are 0 and the single head */
    GT_ARGMAX,    /* one head per class */
    GT_PAIRS,     /* each head votes for one class and against another */
    GT_LABELS     /* multilabel; one head per label, at most 31 */
} gt_decision_rule;

typedef struct {
    gt_decision_rule rule;
    gt_size class_count, head_count;
    gt_table ecoc; /* one record per head; only GT_PAIRS uses this and the following members */
    gt_field positive_class, negative_class;
    int32_t vote_min, vote_max;
} gt_decision;

/* Precomputed values if layer is NULL. Otherwise a dense layer, evaluated on demand to save RAM. */
typedef struct {
    const int32_t *values;
    const gt_dense *layer;
    const int16_t *x;
    int32_t input_sum;
} gt_heads;

/* Returns head `index`. Requires an index below the head count. */
GT_INLINE int32_t gt_get_head(const gt_heads *heads, gt_size index) {
    if (!heads->layer) return heads->values[index];
    return gt_compute_dense_output(heads->layer,
                                   gt_get_record_address(&heads->layer->weights.rows, index),
                                   heads->x, heads->input_sum);
}

/* Writes class_count scores. */
GT_INLINE void gt_compute_scores(const gt_decision *decision, const gt_heads *heads,
                                 int32_t *scores) {
    volatile int32_t *const volatile_scores = scores; /* prevents calls to memset and memcpy */
    gt_size i;
    if (decision->rule == GT_THRESHOLD) {
        scores[0] = 0;
        scores[1] = gt_get_head(heads, 0);
    } else if (decision->rule == GT_PAIRS) {
        for (i = 0; i != decision->class_count; i++) volatile_scores[i] = 0;
        for (i = 0; i != decision->head_count; i++) {
            const int32_t head = gt_get_head(heads, i);
            const int32_t vote_min = decision->vote_min, vote_max = decision->vote_max;
            const gt_address pair = gt_get_record_address(&decision->ecoc, i);
            scores[gt_read_field(&decision->positive_class, pair)] +=
                gt_clamp(head, vote_min, vote_max);
            scores[gt_read_field(&decision->negative_class, pair)] +=
                gt_clamp(-head, vote_min, vote_max);
        }
    } else {
        for (i = 0; i != decision->head_count; i++) volatile_scores[i] = gt_get_head(heads, i);
    }
}

/* Returns the lowest index of the maximum score. Requires count >= 1. */
GT_INLINE gt_size gt_find_argmax(const int32_t *scores, gt_size count) {
    int32_t max_score = scores[0];
    gt_size i, best_index = 0;
    for (i = 1; i != count; i++) {
        if (scores[i] > max_score) max_score = scores[best_index = i];
    }
    return best_index;
}

/* Writes class_count scores. Returns the class index or, for GT_LABELS, a mask in which bit i is
 * set if scores[i] > 0. */
GT_INLINE int32_t gt_decide(const gt_decision *decision, const gt_heads *heads, int32_t *scores) {
    int32_t label_mask = 0;
    gt_size i;
    gt_compute_scores(decision, heads, scores);
    if (decision->rule != GT_LABELS) return (int32_t)gt_find_argmax(scores, decision->class_count);
    for (i = decision->class_count; i--;) label_mask = 2 * label_mask + (scores[i] > 0);
    return label_mask;
}

/* Returns numerator / denominator in Q15, rounded down. Requires numerator <= denominator and
 * denominator in 1..2^31 - 1. Uses long division, because some cores have no divider. */
GT_INLINE uint16_t gt_divide_q15(uint32_t numerator, uint32_t denominator) {
    unsigned quotient = 0, bit;
    for (bit = 0x8000u; bit; bit >>= 1, numerator <<= 1) {
        if (numerator >= denominator) {
            numerator -= denominator;
            quotient |= bit;
        }
    }
    return (uint16_t)quotient;
}

/* Writes the softmax of the scores in Q15 (0..32768). Requires count in 1..255. */
GT_INLINE void gt_compute_softmax(const gt_exp_scale *scale, const int32_t *scores, gt_size count,
                                  uint16_t *probabilities) {
    const int32_t max_score = scores[gt_find_argmax(scores, count)];
    uint32_t sum = 0;
    gt_size i;
    for (i = 0; i != count; i++) {
        sum += probabilities[i] = (uint16_t)gt_exp_q15(scale, (uint32_t)(max_score - scores[i]));
    }
    for (i = 0; i != count; i++) probabilities[i] = gt_divide_q15(probabilities[i], sum);
}

/* Writes the logistic function of each score in Q15 (0..32768). */
GT_INLINE void gt_compute_sigmoids(const gt_exp_scale *scale, const int32_t *scores, gt_size count,
                                   uint16_t *probabilities) {
    gt_size i;
    for (i = 0; i != count; i++) {
        const uint32_t odds = gt_exp_q15(scale, (uint32_t)(scores[i] < 0 ? -scores[i] : scores[i]));
        probabilities[i] = gt_divide_q15(scores[i] > 0 ? GT_Q15_ONE : odds, GT_Q15_ONE + odds);
    }
}

#endif
