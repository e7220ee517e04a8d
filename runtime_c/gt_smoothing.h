/* geotiny runtime: hysteresis between the predictions of a stream.
 *
 * Each class accumulates its lead over the best other class, as in a CUSUM test, and replaces the
 * held prediction when that evidence exceeds a threshold. A clear change passes at once, whereas an
 * ambiguous window, such as one that straddles a change, does not. */
#ifndef GT_SMOOTHING_H
#define GT_SMOOTHING_H

#include "gt_platform.h"

/* The state is an array of int32_t, with one element of evidence per score. */
enum { GT_HAS_PREDICTION, GT_HELD_PREDICTION, GT_EVIDENCE };

typedef struct {
    gt_size score_count;
    uint8_t is_binary; /* each score sets a bit of the prediction if it exceeds `origin` */
    int32_t origin;    /* below 2^30 in magnitude, as scores are */
    int32_t max_lead, margin, threshold; /* each 0..2^29 */
} gt_smoothing;

/* Returns the smoothed prediction. A negative prediction, a rejection, passes unchanged. */
GT_INLINE int32_t gt_smooth_prediction(const gt_smoothing *smoothing, int32_t *state,
                                       int32_t prediction, const int32_t *scores) {
    const int32_t held = state[GT_HAS_PREDICTION] ? state[GT_HELD_PREDICTION] : prediction;
    int32_t smoothed = held, runner_up = -INT32_C(0x3FFFFFFF);
    gt_size i;
    if (prediction < 0) return prediction;
    for (i = 0; !smoothing->is_binary && i != smoothing->score_count; i++) {
        if ((int32_t)i != prediction && scores[i] > runner_up) runner_up = scores[i];
    }
    for (i = 0; i != smoothing->score_count; i++) {
        int32_t lead, evidence = state[GT_HAS_PREDICTION] > 0 ? state[GT_EVIDENCE + i] : 0;
        if (smoothing->is_binary) {
            lead = held >> i & 1 ? smoothing->origin - scores[i] : scores[i] - smoothing->origin;
        } else {
            lead = scores[i] - ((int32_t)i == prediction ? runner_up : scores[prediction]);
        }
        evidence += gt_clamp(lead, -smoothing->max_lead, smoothing->max_lead) - smoothing->margin;
        if (evidence > smoothing->threshold) {
            smoothed = smoothing->is_binary ? smoothed ^ (int32_t)1 << i : (int32_t)i;
            evidence = 0;
        }
        state[GT_EVIDENCE + i] = evidence < 0 ? 0 : evidence;
    }
    /* -1 marks the evidence as obsolete, after a change of class. */
    state[GT_HAS_PREDICTION] = smoothing->is_binary || smoothed == held ? 1 : -1;
    return state[GT_HELD_PREDICTION] = smoothed;
}

#endif
