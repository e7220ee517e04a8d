/* geotiny runtime: a detector's learner, which keeps centroids of normal rows in RAM.
 *
 * The state is 16-bit words: a header, then the centroids. A centroid is a weight, a level and the
 * coordinates. Its level is the mean score of the rows near it, so that each operating mode has its
 * own threshold. Each row is scored before it is learned, so levels are not biased by fitting. */
#ifndef GT_ANOMALY_LEARNER_H
#define GT_ANOMALY_LEARNER_H

#include "gt_learner.h"
#include "gt_log.h"

#define GT_MAX_SENSITIVITY 4096
#define GT_MAX_CENTROID_WEIGHT 32u
#define GT_INITIAL_DEVIATION 256  /* of the scores around their level */
#define GT_MIN_DEVIATION 32
#define GT_NO_NORMAL_EXCESS 16384 /* the score above the threshold while nothing is normal */

enum { GT_IS_FACTORY_FORGOTTEN, GT_SENSITIVITY, GT_UPDATE_COUNT, GT_SCORE_DEVIATION, GT_CENTROIDS };
enum { GT_CENTROID_WEIGHT, GT_CENTROID_LEVEL, GT_CENTROID_COORDINATES };

typedef struct {
    gt_address weights; /* one Q4 byte for each coordinate */
    gt_size width;
    uint8_t centroid_count; /* 2..32 */
    int32_t threshold;      /* of the factory score */
    int16_t initial_level;  /* of the first centroid; 0..32767 */
    int16_t margin;         /* from a level plus the deviation to the learned threshold */
} gt_anomaly_learner;

typedef struct {
    const uint16_t *centroid;
    uint32_t distance; /* squared, saturated and at least 256, where the logarithm is linear */
    gt_size top_index; /* the first largest term */
} gt_nearest_centroid;

/* Finds the first nearest of `count` centroids. If x is in a centroid, that one is skipped. The
 * distance is 0 if there is no other. */
static inline void gt_find_nearest_centroid(const uint16_t *centroid, uint8_t count, gt_size width,
                                            gt_address weights, const uint16_t *x,
                                            gt_nearest_centroid *nearest) {
    nearest->centroid = centroid;
    nearest->distance = 0; /* none yet */
    nearest->top_index = 0;
    for (; count; count--, centroid += GT_CENTROID_COORDINATES + width) {
        const uint16_t *const coordinates = centroid + GT_CENTROID_COORDINATES;
        uint32_t distance = 256, largest_term = 0;
        gt_size i, top_index = 0;
        if (coordinates == x) continue;
        for (i = 0; i != width; i++) {
            const uint16_t magnitude =
                (uint16_t)(x[i] > coordinates[i] ? x[i] - coordinates[i] : coordinates[i] - x[i]);
            uint32_t term = (uint32_t)magnitude * gt_read_8(weights + i) >> 4;
            term = term >> 16 ? UINT32_C(0xFFFFFFFF) : (uint32_t)(uint16_t)term * (uint16_t)term;
            if (term > largest_term) largest_term = term, top_index = i;
            distance += term;
            if (distance < term) distance = UINT32_C(0xFFFFFFFF);
        }
        if (!nearest->distance || distance < nearest->distance) {
            nearest->centroid = centroid;
            nearest->distance = distance;
            nearest->top_index = top_index;
        }
    }
}

/* Returns a score that rises by 512 when the distance doubles, minus the centroid's level. */
GT_INLINE int32_t gt_compute_excess(const gt_nearest_centroid *nearest) {
    return 2 * (int32_t)gt_compute_log_u32(nearest->distance) - nearest->centroid[GT_CENTROID_LEVEL];
}

GT_INLINE uint8_t gt_count_centroids(const gt_anomaly_learner *learner, const uint16_t *state) {
    const uint16_t update_count = state[GT_UPDATE_COUNT];
    return (uint8_t)(update_count < learner->centroid_count ? update_count : learner->centroid_count);
}

/* Returns the anomaly score: the lower of the factory's and the learned one, plus the sensitivity.
 * Writes the index of the top coordinate if the learned score is lower, and otherwise the width. */
GT_INLINE int32_t gt_score_learned_normal(const gt_anomaly_learner *learner, const uint16_t *state,
                                          int32_t score, const uint16_t *x, gt_size *top_index) {
    const uint8_t count = gt_count_centroids(learner, state);
    *top_index = learner->width;
    if (state[GT_IS_FACTORY_FORGOTTEN]) score = learner->threshold + GT_NO_NORMAL_EXCESS;
    if (count) {
        gt_nearest_centroid nearest;
        int32_t learned_score = learner->threshold - learner->margin - state[GT_SCORE_DEVIATION];
        gt_find_nearest_centroid(state + GT_CENTROIDS, count, learner->width, learner->weights, x, &nearest);
        learned_score += gt_compute_excess(&nearest);
        if (learned_score < score) score = learned_score, *top_index = nearest.top_index;
    }
    return score + (int32_t)(state[GT_SENSITIVITY] ^ 0x8000u) - INT32_C(0x8000);
}

/* Moves a centroid's level and coordinates to the weighted mean of themselves and the arguments. */
static inline void gt_merge_into_centroid(uint16_t *centroid, gt_size width, uint16_t weight,
                                          uint16_t level, const uint16_t *x) {
    const uint32_t total = (uint32_t)centroid[GT_CENTROID_WEIGHT] + weight;
    const int32_t fraction = gt_compute_fraction(weight, total);
    *centroid = (uint16_t)(total < GT_MAX_CENTROID_WEIGHT ? total : GT_MAX_CENTROID_WEIGHT);
    for (;; level = *x++) {
        centroid++;
        *centroid = (uint16_t)(*centroid + gt_multiply_by_fraction((int32_t)level - *centroid, fraction));
        if (!width--) return;
    }
}

/* Stores x as a centroid. Without a free one, the closer of two pairs merges: x and its nearest
 * centroid, or the lightest centroid and its nearest. */
GT_INLINE void gt_learn_normal(const gt_anomaly_learner *learner, uint16_t *state, const uint16_t *x) {
    const gt_size width = learner->width;
    const size_t stride = GT_CENTROID_COORDINATES + (size_t)width;
    const uint8_t count = gt_count_centroids(learner, state);
    uint16_t *const centroids = state + GT_CENTROIDS, *target = centroids + count * stride;
    int32_t level = learner->initial_level, deviation = GT_INITIAL_DEVIATION;
    gt_nearest_centroid own, sibling;
    if (state[GT_UPDATE_COUNT] < GT_MAX_CENTROID_WEIGHT) state[GT_UPDATE_COUNT]++;
    gt_find_nearest_centroid(centroids, count, width, learner->weights, x, &own);
    if (count) {
        int32_t excess;
        /* The clamp limits the effect of the first row of a mode, and of a glitch. */
        deviation = state[GT_SCORE_DEVIATION];
        excess = gt_clamp(gt_compute_excess(&own), -3 * deviation, 3 * deviation);
        level = own.centroid[GT_CENTROID_LEVEL] + excess;
        deviation += gt_multiply_by_fraction((excess < 0 ? -excess : excess) - deviation,
                                             gt_compute_fraction(1, state[GT_UPDATE_COUNT]));
    }
    state[GT_SCORE_DEVIATION] = (uint16_t)(deviation < GT_MIN_DEVIATION ? GT_MIN_DEVIATION : deviation);
    if (count == learner->centroid_count) {
        uint16_t *centroid = target;
        for (target = centroids; centroid != centroids;) {
            centroid -= stride;
            if (centroid[GT_CENTROID_WEIGHT] <= target[GT_CENTROID_WEIGHT]) target = centroid;
        }
        gt_find_nearest_centroid(centroids, count, width, learner->weights,
                                 target + GT_CENTROID_COORDINATES, &sibling);
        if (own.distance >> 5 <= (sibling.distance >> 5) * target[GT_CENTROID_WEIGHT]) {
            gt_merge_into_centroid(centroids + (own.centroid - centroids), width, 1, (uint16_t)level, x);
            return;
        }
        gt_merge_into_centroid(centroids + (sibling.centroid - centroids), width, target[GT_CENTROID_WEIGHT],
                               target[GT_CENTROID_LEVEL], target + GT_CENTROID_COORDINATES);
    }
    target[GT_CENTROID_WEIGHT] = 1;
    target[GT_CENTROID_LEVEL] = (uint16_t)level;
    gt_copy_bytes(target + GT_CENTROID_COORDINATES, x, 2 * (size_t)width);
}

/* Discards the learned centroids, and enables the factory's. */
GT_INLINE void gt_reset_normal(uint16_t *state) {
    state[GT_IS_FACTORY_FORGOTTEN] = state[GT_UPDATE_COUNT] = 0;
}

GT_INLINE void gt_disable_factory_normal(uint16_t *state) { state[GT_IS_FACTORY_FORGOTTEN] = 1; }

#endif
