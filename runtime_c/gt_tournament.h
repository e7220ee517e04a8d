/* geotiny runtime: one-against-one classification with hinge decoding.
 *
 * There is one head per pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ... A positive
 * head favours the higher class index. The class that loses a pair has the head's magnitude
 * subtracted from its score, which starts at 0. */
#ifndef GT_TOURNAMENT_H
#define GT_TOURNAMENT_H

#include "gt_decision.h"

/* A class index. There are at most 255 classes, and 8-bit arithmetic is quicker on AVR. */
typedef uint_fast8_t gt_class;

/* Subtracts the magnitude of head `index` from the score of the class that loses the pair, and
 * returns that class. Requires low_class < high_class. */
GT_INLINE gt_class gt_score_pair(const gt_heads *heads, gt_size index, gt_class low_class,
                                 gt_class high_class, int32_t *scores) {
    int32_t head = gt_get_head(heads, index);
    gt_class loser = high_class;
    if (head > 0) {
        head = -head;
        loser = low_class;
    }
    scores[loser] += head;
    return loser;
}

/* Writes class_count scores, from every head. Returns the lowest index of their maximum. */
GT_INLINE gt_size gt_score_tournament(gt_class class_count, const gt_heads *heads,
                                      int32_t *scores) {
    gt_class low_class, high_class;
    gt_size index = 0;
    for (low_class = 0; low_class != class_count; low_class++) {
        ((volatile int32_t *)scores)[low_class] = 0; /* volatile prevents a call to memset */
    }
    for (low_class = 0; low_class != class_count; low_class++) {
        for (high_class = (gt_class)(low_class + 1); high_class != class_count; high_class++) {
            gt_score_pair(heads, index++, low_class, high_class, scores);
        }
    }
    return gt_find_argmax(scores, class_count);
}

/* Returns the same class index as gt_score_tournament, by best-first search.
 *
 * Scores only fall, so a partial score is an upper bound. The leader, the class with the highest
 * bound, is paired with the classes after it in cyclic order, and wins once it has no pair left.
 * No head is computed twice. Requires class_count in 2..255. `bounds` and `pair_counts` are
 * scratch memory of class_count elements. */
GT_INLINE gt_size gt_find_tournament_winner(gt_class class_count, const gt_heads *heads,
                                            int32_t *bounds, uint8_t *pair_counts) {
    gt_class leader = class_count;
    do {
        ((volatile int32_t *)bounds)[--leader] = 0;
        ((volatile uint8_t *)pair_counts)[leader] = 0;
    } while (leader);
    for (;;) {
        /* The opponent precedes the leader by `distance` in cyclic order. */
        const gt_class distance = (gt_class)(class_count - ++pair_counts[leader]);
        gt_class opponent = (gt_class)(leader - distance);
        gt_class low_class = opponent, high_class = leader;
        gt_size index;
        if (!distance) return leader;
        if (distance > leader) {
            low_class = leader;
            high_class = opponent = (gt_class)(opponent + class_count);
        }
        if (pair_counts[opponent] >= distance) continue; /* the opponent has scored this pair */
        index = low_class * (2u * class_count - 3 - low_class) / 2 + high_class - 1;
        if (gt_score_pair(heads, index, low_class, high_class, bounds) == leader) {
            leader = (gt_class)gt_find_argmax(bounds, class_count);
        }
    }
}

#endif
