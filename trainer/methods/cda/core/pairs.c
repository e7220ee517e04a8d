/* Many one-vs-one heads in one call. With small classes, a call costs more than its fit. */
#include "arena.h"
#include "common.h"

int cda_fit_pairs(const cda_rows *rows, const cda_pairs *pairs, const cda_options *options,
                  double *directions, double *oops, double *p_values, int32_t *rotation_counts)
{
    int status = 0;
    for (size_t pair = 0; pair < pairs->pair_count && !status; pair++) {
        const int64_t *negative = pairs->class_starts + pairs->negative_classes[pair];
        const int64_t *positive = pairs->class_starts + pairs->positive_classes[pair];
        size_t negative_count = (size_t)(negative[1] - negative[0]);
        size_t row_count = negative_count + (size_t)(positive[1] - positive[0]);
        cda_arena arena = {NULL, 0};
        int32_t *row_indices = NEW(&arena, int32_t, row_count);
        double *weights = NEW(&arena, double, row_count), max_weight = 0;
        if (!arena.failed) {
            for (size_t i = 0; i < row_count; i++) {
                size_t index = i < negative_count ? (size_t)*negative + i
                                                  : (size_t)*positive + i - negative_count;
                row_indices[i] = pairs->row_indices[index];
                weights[i] = pairs->weights[index];
                max_weight = MAX(max_weight, weights[i]);
            }
            for (size_t i = 0; i < row_count; i++) weights[i] /= max_weight;
            cda_binary_problem problem = {row_count, negative_count, row_indices, weights,
                                          pairs->prior_odds[pair]};
            cda_options pair_options = *options;
            cda_result result = {{0, -1}, 0, 0};
            pair_options.margin = pairs->margins[pair];
            status = cda_fit(rows, &problem, &pair_options, directions + pair * rows->column_count,
                             &result);
            oops[pair] = result.cut.score < 0 ? NAN : result.cut.oop;
            p_values[pair] = result.p_value;
            rotation_counts[pair] = result.rotation_count;
        }
        status |= cda_arena_free(&arena);
    }
    return status;
}
