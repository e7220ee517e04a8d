/* Host binding: votes, predictions and probabilities. */
#include "common.h"
#include "gt_decision.h"

/* BEGIN CFFI DECLARATIONS */
typedef struct {
    const int32_t *positive, *negative; /* class indices, one per head */
    size_t head_count;
    int32_t low, high; /* the range of one vote */
} host_ecoc;

/* Adds each head's two votes to the scores. */
void host_add_votes(const host_ecoc *ecoc, const int32_t *heads, size_t row_count, int32_t *scores);
/* Writes, for each row, the result that gt_decide returns for these scores. */
void host_decide(const int32_t *scores, size_t row_count, size_t class_count, int is_multilabel,
                 int32_t *predictions);
/* scores and the Q15 probabilities are row-major. */
void host_compute_probabilities(const host_exp_scale *scale, int is_multilabel,
                                const int32_t *scores, size_t row_count, unsigned class_count,
                                uint16_t *probabilities);
/* END CFFI DECLARATIONS */

HOST_DEFINE_VECTORISED(host_add_votes,
                       (const host_ecoc *ecoc, const int32_t *heads, size_t row_count,
                        int32_t *scores),
                       (ecoc, heads, row_count, scores)) {
    const int32_t vote_min = ecoc->low, vote_max = ecoc->high;
    FOR_EACH(head, ecoc->head_count) {
        const int32_t *values = heads + head * row_count;
        int32_t *positive = scores + (size_t)ecoc->positive[head] * row_count;
        int32_t *negative = scores + (size_t)ecoc->negative[head] * row_count;
        FOR_EACH(row, row_count) positive[row] += gt_clamp(values[row], vote_min, vote_max);
        FOR_EACH(row, row_count) negative[row] += gt_clamp(-values[row], vote_min, vote_max);
    }
}

HOST_DEFINE_VECTORISED(host_decide,
                       (const int32_t *scores, size_t row_count, size_t class_count,
                        int is_multilabel, int32_t *predictions),
                       (scores, row_count, class_count, is_multilabel, predictions)) {
    FOR_EACH_TILE(first_row, lane_count, row_count) {
        int32_t max_scores[HOST_LANE_COUNT], results[HOST_LANE_COUNT] = {0};
        FOR_EACH(lane, HOST_LANE_COUNT) max_scores[lane] = INT32_MIN;
        FOR_EACH(class_index, class_count) {
            const int32_t *score = scores + class_index * row_count + first_row;
            const int32_t index = (int32_t)class_index;
            if (is_multilabel) {
                FOR_EACH(lane, lane_count) results[lane] |= (score[lane] > 0) << index;
            } else {
                FOR_EACH(lane, lane_count) {
                    const int32_t best_index = results[lane], max_score = max_scores[lane];
                    results[lane] = score[lane] > max_score ? index : best_index;
                    max_scores[lane] = score[lane] > max_score ? score[lane] : max_score;
                }
            }
        }
        memcpy(predictions + first_row, results, lane_count * sizeof *results);
    }
}

void host_compute_probabilities(const host_exp_scale *scale, int is_multilabel,
                                const int32_t *scores, size_t row_count, unsigned class_count,
                                uint16_t *probabilities) {
    const gt_exp_scale device_scale = {scale->factor, scale->shift, scale->cutoff};
    for (; row_count--; scores += class_count, probabilities += class_count) {
        if (is_multilabel) {
            gt_compute_sigmoids(&device_scale, scores, class_count, probabilities);
        } else {
            gt_compute_softmax(&device_scale, scores, class_count, probabilities);
        }
    }
}
