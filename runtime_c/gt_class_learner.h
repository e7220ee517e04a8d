/* geotiny runtime: a classifier's learner, which keeps labelled prototypes in RAM.
 *
 * The state is one byte for each class, then the slots. A class's byte counts its slots, and has
 * GT_IS_FORGOTTEN set if the factory prototypes of the class are disabled. A slot is a weight, which
 * is 0 if the slot is free, a class index and the coordinates. */
#ifndef GT_CLASS_LEARNER_H
#define GT_CLASS_LEARNER_H

#include "gt_learner.h"

#define GT_IS_FORGOTTEN 0x80u
#define GT_MAX_SLOT_WEIGHT 8u /* with more, an update of 8-bit coordinates would round to 0 */
#define GT_NO_DISTANCE UINT32_C(0x3FFFFFFF) /* to a class without prototypes */

enum { GT_SLOT_WEIGHT, GT_SLOT_CLASS, GT_SLOT_COORDINATES };

typedef struct {
    uint8_t width;               /* 1..32 coordinates */
    uint8_t slot_count;          /* above class_count, and at most 127 */
    uint8_t class_count;         /* the factory classes, then the extra ones */
    uint8_t factory_class_count;
    /* Q6 factors on the distance to a class's slots, with and without factory prototypes. */
    uint8_t known_class_gain, new_class_gain;
} gt_class_learner;

/* Returns the squared distance from x to the midpoint of two slots, below 2^21. */
static inline uint32_t gt_compute_slot_distance(const uint8_t *x, const uint8_t *first,
                                                const uint8_t *second, uint8_t width) {
    uint32_t distance = 0;
    gt_size i = width;
    first += GT_SLOT_COORDINATES - 1, second += GT_SLOT_COORDINATES - 1;
    do {
        const int difference = x[i - 1] - ((first[i] + second[i]) >> 1);
        distance += (unsigned)difference * (unsigned)difference;
    } while (--i);
    return distance;
}

/* Returns the distance from x to the nearest slot of a class, or GT_NO_DISTANCE, and writes the two
 * nearest slots. Either is NULL if the class has too few. If x is in a slot, that one is skipped. */
static inline uint32_t gt_find_nearest_slots(const uint8_t *slot, uint8_t slot_count, uint8_t width,
                                             uint8_t class_index, const uint8_t *x,
                                             const uint8_t **nearest) {
    uint32_t first_distance = GT_NO_DISTANCE, second_distance = GT_NO_DISTANCE;
    nearest[0] = nearest[1] = NULL;
    do {
        if (slot[GT_SLOT_CLASS] == class_index && slot[GT_SLOT_WEIGHT] &&
            slot + GT_SLOT_COORDINATES != x) {
            const uint32_t distance = gt_compute_slot_distance(x, slot, slot, width);
            if (distance < first_distance) {
                second_distance = first_distance, nearest[1] = nearest[0];
                first_distance = distance, nearest[0] = slot;
            } else if (distance < second_distance) {
                second_distance = distance, nearest[1] = slot;
            }
        }
        slot += GT_SLOT_COORDINATES + width;
    } while (--slot_count);
    return first_distance;
}

/* Writes one score a class: minus the distance to its nearest factory prototype, slot, or midpoint
 * of its two nearest slots. Returns the first best class, or -1 if no class has a prototype. */
GT_INLINE int gt_score_learned_classes(const gt_class_learner *learner, const uint8_t *state,
                                       const int32_t *factory_scores, const uint8_t *x,
                                       int32_t *scores) {
    int32_t best_score = -(int32_t)GT_NO_DISTANCE;
    int best_index = -1;
    uint8_t index;
    for (index = 0; index != learner->class_count; index++) {
        const int is_known = index < learner->factory_class_count && state[index] < GT_IS_FORGOTTEN;
        int32_t score = is_known ? factory_scores[index] : -(int32_t)GT_NO_DISTANCE;
        const uint8_t *nearest[2];
        uint32_t distance = gt_find_nearest_slots(state + learner->class_count, learner->slot_count,
                                                  learner->width, index, x, nearest);
        if (nearest[1]) {
            const uint32_t other = gt_compute_slot_distance(x, nearest[0], nearest[1], learner->width);
            if (other < distance) distance = other;
        }
        if (nearest[0]) {
            const uint8_t gain = is_known ? learner->known_class_gain : learner->new_class_gain;
            const int32_t learned_score = -(int32_t)(distance * gain >> 6);
            if (learned_score > score) score = learned_score;
        }
        scores[index] = score;
        if (score > best_score) best_score = score, best_index = index;
    }
    return best_index;
}

/* Moves a slot to the weighted mean of itself and x. Requires weight >= 1. */
static inline void gt_merge_into_slot(uint8_t *slot, const uint8_t *x, uint8_t weight, uint8_t width) {
    const unsigned total = (unsigned)slot[GT_SLOT_WEIGHT] + weight;
    unsigned remainder = (unsigned)weight << 6;
    int fraction = 0;
    for (; remainder >= total; remainder -= total) {
        fraction++;
        GT_OPTIMISATION_BARRIER(remainder); /* prevents a call to a division routine */
    }
    slot[GT_SLOT_WEIGHT] = (uint8_t)(total < GT_MAX_SLOT_WEIGHT ? total : GT_MAX_SLOT_WEIGHT);
    slot += GT_SLOT_COORDINATES;
    while (width--) slot[width] = (uint8_t)(slot[width] + (((x[width] - slot[width]) * fraction + 32) >> 6));
}

/* Stores x in a free slot. Without one, the closer of two pairs merges: x and its nearest slot, or
 * the lightest slot of the largest class and its nearest. Requires class_index < class_count. */
GT_INLINE void gt_learn_class(const gt_class_learner *learner, uint8_t *state, const uint8_t *x,
                              uint8_t class_index) {
    const uint8_t width = learner->width, slot_count = learner->slot_count;
    uint8_t *const slots = state + learner->class_count, *slot = slots, *target = slots;
    int best_rank = -256;
    uint8_t remaining_count = slot_count;
    do {
        int rank = 0x7FFF;
        if (slot[GT_SLOT_WEIGHT] && slot[GT_SLOT_CLASS] < learner->class_count) {
            /* A row that is taught again with another class corrects the earlier label. */
            if (slot[GT_SLOT_CLASS] != class_index &&
                gt_compute_slot_distance(x, slot, slot, width) <= width) {
                slot[GT_SLOT_WEIGHT] = 0;
                state[slot[GT_SLOT_CLASS]]--;
            } else {
                rank = (state[slot[GT_SLOT_CLASS]] & 0x7F) * 16 - slot[GT_SLOT_WEIGHT];
            }
        }
        if (rank > best_rank) best_rank = rank, target = slot;
        slot += GT_SLOT_COORDINATES + width;
    } while (--remaining_count);
    if (best_rank != 0x7FFF) {
        const uint8_t *own[2], *siblings[2], *const coordinates = target + GT_SLOT_COORDINATES;
        const uint32_t own_cost = gt_find_nearest_slots(slots, slot_count, width, class_index, x, own);
        const uint32_t sibling_distance = gt_find_nearest_slots(
            slots, slot_count, width, target[GT_SLOT_CLASS], coordinates, siblings);
        if (own[0] && own_cost <= sibling_distance * target[GT_SLOT_WEIGHT]) {
            gt_merge_into_slot(slots + (own[0] - slots), x, 1, width);
            return;
        }
        if (siblings[0]) {
            gt_merge_into_slot(slots + (siblings[0] - slots), coordinates, target[GT_SLOT_WEIGHT], width);
        }
        state[target[GT_SLOT_CLASS]]--;
    }
    state[class_index]++;
    target[GT_SLOT_WEIGHT] = 1;
    target[GT_SLOT_CLASS] = class_index;
    gt_copy_bytes(target + GT_SLOT_COORDINATES, x, width);
}

/* Frees the slots of a class, and enables its factory prototypes. Requires a valid class_index. */
GT_INLINE void gt_reset_class(const gt_class_learner *learner, uint8_t *state, uint8_t class_index) {
    uint8_t *slot = state + learner->class_count, remaining_count = learner->slot_count;
    do {
        if (slot[GT_SLOT_CLASS] == class_index) slot[GT_SLOT_WEIGHT] = 0;
        slot += GT_SLOT_COORDINATES + learner->width;
    } while (--remaining_count);
    state[class_index] = 0;
}

/* Requires a class without slots. */
GT_INLINE void gt_disable_factory_class(uint8_t *state, uint8_t class_index) {
    state[class_index] = GT_IS_FORGOTTEN;
}

#endif
