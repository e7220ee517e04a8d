/* geotiny runtime: decision trees. They compare the encodings of raw values, so that no input is
 * decoded, and only the inputs on a path are read. */
#ifndef GT_FOREST_H
#define GT_FOREST_H

#include "gt_input.h"

#define GT_SIGN_BIT UINT32_C(0x80000000)

/* A value is beyond a threshold if it has the same sign and a greater magnitude. */
typedef enum { GT_BEYOND, GT_BEYOND_OR_MISSING, GT_EQUAL } gt_split_rule;

/* The nodes are in preorder. A word below the number of splits is that split. If a row passes it,
 * the next node follows after one more word; otherwise that word is the distance to it. Any other
 * word is a leaf: the number of splits plus its index.
 *
 * A split is its threshold's binary32 encoding, whose selector_bits low bits are replaced by
 * 4 * column + rule. Those of the threshold are in low_bits, which is usually constant 0. */
typedef struct {
    gt_table nodes;
    gt_field word;
    gt_table splits;
    gt_field split, low_bits;
    uint8_t selector_bits, has_equality;
} gt_forest;

/* Each tree adds the value of one leaf to that leaf's output. */
typedef struct {
    gt_table trees;
    gt_field word_count;
    gt_table leaves;
    gt_field output, value;
} gt_tree_sum;

/* As gt_test_split, for the encoding of a float. */
GT_INLINE int gt_test_float(uint32_t bits, unsigned rule, uint32_t threshold) {
    if (rule == GT_EQUAL) return bits == threshold || !((bits | threshold) << 1);
    /* Training sends missing values where most rows go, so only the other side tests for NaN. */
    if (threshold & GT_SIGN_BIT ? bits > threshold : (int32_t)bits > (int32_t)threshold) {
        return rule || bits << 1 <= UINT32_C(0xFF000000);
    }
    return rule && bits << 1 > UINT32_C(0xFF000000);
}

/* As gt_test_split, for an integer reading. */
GT_INLINE int gt_test_reading(int32_t reading, unsigned rule, uint32_t threshold) {
    const int shift = GT_SATURATION_EXPONENT(-1) - (int)(threshold << 1 >> 24);
    int32_t magnitude = shift > 0 ? 0 : INT32_MAX;
    if (reading == GT_MISSING) return rule == GT_BEYOND_OR_MISSING;
    if (shift > 0 && shift < 32) magnitude = (int32_t)((threshold << 8 | GT_SIGN_BIT) >> shift);
    if (threshold & GT_SIGN_BIT) reading = -reading;
    return rule == GT_EQUAL ? reading == magnitude : reading > magnitude;
}

/* Returns 1 if the column passes the rule. threshold is a binary32 encoding, and not NaN's; with
 * GT_EQUAL, it must be an integer's of at most 2^24 in magnitude. */
GT_INLINE int gt_test_split(const gt_raw *raw, gt_size column, unsigned rule, uint32_t threshold) {
    if (!raw->is_float) return gt_test_reading(raw->readings[column], rule, threshold);
    return gt_test_float(gt_get_float_bits(raw->floats[column]), rule, threshold);
}

GT_INLINE gt_size gt_read_word(const gt_forest *forest, gt_size index) {
    return (gt_size)gt_read_field(&forest->word, gt_get_record_address(&forest->nodes, index));
}

/* Returns the index of the leaf that the row reaches from the node at word `index`. */
GT_INLINE gt_size gt_find_leaf(const gt_forest *forest, gt_size index, const gt_raw *raw) {
    const uint8_t bits = forest->selector_bits;
    gt_size word;
    while ((word = gt_read_word(forest, index)) < forest->splits.count) {
        const gt_address record = gt_get_record_address(&forest->splits, word);
        const uint32_t split = (uint32_t)gt_read_field(&forest->split, record);
        const uint32_t low_bits = (uint32_t)gt_read_field(&forest->low_bits, record);
        const gt_size column = (gt_size)((split & ((UINT32_C(1) << bits) - 1)) >> 2);
        const unsigned rule = (unsigned)split & (forest->has_equality ? 3 : 1);
        const int passes = gt_test_split(raw, column, rule, split >> bits << bits | low_bits);
        index += passes ? 2 : gt_read_word(forest, index + 1);
    }
    return word - forest->splits.count;
}

/* Writes the `field` of each record to values. */
GT_INLINE void gt_load_values(const gt_table *table, const gt_field *field, int32_t *values) {
    volatile int32_t *const volatile_values = values; /* prevents a call to memset */
    gt_size i = table->count;
    if (i == 1) values[--i] = gt_read_field(field, gt_get_record_address(table, 0));
    while (i--) volatile_values[i] = gt_read_field(field, gt_get_record_address(table, i));
}

/* Adds every tree's leaf to heads. */
GT_INLINE void gt_add_trees(const gt_forest *forest, const gt_tree_sum *sum, const gt_raw *raw,
                            int32_t *heads) {
    gt_size tree, root = 0;
    for (tree = 0; tree != sum->trees.count; tree++) {
        const gt_size leaf_index = gt_find_leaf(forest, root, raw);
        const gt_address leaf = gt_get_record_address(&sum->leaves, leaf_index);
        heads[gt_read_field(&sum->output, leaf)] += gt_read_field(&sum->value, leaf);
        root += (gt_size)gt_read_field(&sum->word_count, gt_get_record_address(&sum->trees, tree));
    }
}

/* Writes class_count scores: `score` for class_index, and 0 for the others. */
GT_INLINE void gt_write_one_score(gt_size class_index, int32_t score, gt_size class_count,
                                  int32_t *scores) {
    volatile int32_t *const volatile_scores = scores; /* prevents a call to memset */
    while (class_count--) volatile_scores[class_count] = 0;
    volatile_scores[class_index] = score;
}

/* Returns class_index, and makes its score the maximum if `prediction` is another class. */
GT_INLINE int gt_override_prediction(int class_index, int prediction, int32_t *scores) {
    scores[class_index] = scores[prediction] + (class_index != prediction);
    return class_index;
}

#endif
