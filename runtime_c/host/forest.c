/* Host binding: decision trees. */
#include "common.h"
#include "gt_forest.h"

/* BEGIN CFFI DECLARATIONS */
/* `splits` holds split and low_bits. raw is row-major. */
typedef struct {
    host_records nodes, splits;
    uint8_t selector_bits;
    int is_float;
    const void *raw;
    size_t row_count, column_count;
} host_forest;

/* Writes the leaf of the first tree for each row. */
void host_find_leaves(const host_forest *source, int32_t *leaves);

/* `leaves` holds output and value. heads is row-major, and holds the biases. */
void host_add_trees(const host_forest *source, host_records trees, host_records leaves,
                    size_t head_count, int32_t *heads);
/* END CFFI DECLARATIONS */

/* Declares `forest`, and `raw` at the first row. */
#define DECLARE_FOREST(source)                                                                   \
    const gt_address nodes = GT_ADDRESS_OF(source->nodes.fields);                                \
    const gt_address splits = GT_ADDRESS_OF(source->splits.fields);                              \
    const gt_forest forest = {HOST_TABLE(nodes, source->nodes.count, 1),   HOST_FIELD(0),        \
                              HOST_TABLE(splits, source->splits.count, 2), HOST_FIELD(0),        \
                              HOST_FIELD(1), source->selector_bits, 1};                          \
    gt_raw raw = {(uint8_t)source->is_float, (const float *)source->raw, (const int32_t *)source->raw}

void host_find_leaves(const host_forest *source, int32_t *leaves) {
    DECLARE_FOREST(source);
    FOR_EACH(row, source->row_count) {
        leaves[row] = (int32_t)gt_find_leaf(&forest, 0, &raw);
        gt_advance_columns(&raw, (ptrdiff_t)source->column_count);
    }
}

void host_add_trees(const host_forest *source, host_records trees, host_records leaves,
                    size_t head_count, int32_t *heads) {
    DECLARE_FOREST(source);
    const gt_address tree_address = GT_ADDRESS_OF(trees.fields);
    const gt_address leaf_address = GT_ADDRESS_OF(leaves.fields);
    const gt_tree_sum sum = {HOST_TABLE(tree_address, trees.count, 1), HOST_FIELD(0),
                             HOST_TABLE(leaf_address, leaves.count, 2), HOST_FIELD(0),
                             HOST_FIELD(1)};
    FOR_EACH(row, source->row_count) {
        gt_add_trees(&forest, &sum, &raw, heads + row * head_count);
        gt_advance_columns(&raw, (ptrdiff_t)source->column_count);
    }
}
