/* Fits generated problems in every layout, and prints each result in hexadecimal floating point. */
#include <stdio.h>

#include "common.h"

enum { NOISY, EXTREME, CONSTANT, DISTRIBUTION_COUNT };

static uint64_t random_state;

static double draw_value(int distribution, int is_positive)
{
    if (distribution == CONSTANT) return 1;
    if (distribution == EXTREME) return is_positive || draw_uniform(&random_state) < 0.01;
    return 0.85 * draw_uniform(&random_state) + 0.15 * is_positive;
}

static void fit_generated(cda_layout layout, int distribution, size_t row_count,
                          size_t negative_count, size_t feature_count)
{
    size_t column_count = layout == CDA_KERNEL ? row_count : feature_count,
           cell_count = row_count * column_count;
    size_t value_size = layout == CDA_UINT8 ? 1 : layout == CDA_INT16 ? 2 : 4;
    void *values = malloc(cell_count * value_size);
    double *x = malloc(row_count * feature_count * sizeof *x),
           *weight = malloc(row_count * sizeof *weight);
    double *step = malloc(column_count * sizeof *step),
           *direction = calloc(column_count, sizeof *direction);
    int32_t *row = malloc(row_count * sizeof *row), *columns = malloc(cell_count * sizeof *columns);
    int64_t *row_starts = malloc((row_count + 1) * sizeof *row_starts);

    for (size_t index = 0; index < row_count * feature_count; index++)
        x[index] = draw_value(distribution, index / feature_count >= negative_count);
    for (size_t i = 0; i < row_count; i++) row[i] = (int32_t)i, weight[i] = i % 3 ? 1 : 0.25;
    for (size_t i = 0; i <= row_count; i++) row_starts[i] = (int64_t)(i * column_count);
    for (size_t j = 0; j < column_count; j++) step[j] = 1;
    for (size_t index = 0; index < cell_count; index++) {
        columns[index] = (int32_t)(index % column_count);
        if (layout == CDA_UINT8) ((uint8_t *)values)[index] = (uint8_t)(255 * x[index]);
        if (layout == CDA_INT16)
            ((int16_t *)values)[index] = (int16_t)(CDA_MAX_CODE * (2 * x[index] - 1));
        if (layout == CDA_SPARSE) ((float *)values)[index] = (float)x[index];
        if (layout == CDA_KERNEL) {
            const double *a = x + index / column_count * feature_count,
                         *b = x + index % column_count * feature_count;
            double squared = 0;
            for (size_t j = 0; j < MIN(feature_count, 40); j++)
                squared += (a[j] - b[j]) * (a[j] - b[j]);
            ((float *)values)[index] = (float)exp(-squared / 8);
        }
    }

    cda_rows rows = {layout, column_count, step, values, row_starts, columns};
    cda_binary_problem problem = {row_count, negative_count, row, weight, 2};
    for (int is_paper_variant = 0; is_paper_variant < 2; is_paper_variant++) {
        cda_options options = {20, 1e-3, is_paper_variant ? 0 : 0.05, is_paper_variant, 7};
        cda_result result;
        if (cda_fit(&rows, &problem, &options, direction, &result)) abort();
        printf("%d %a %a %a\n", result.rotation_count, result.cut.score, result.cut.oop,
               direction[0]);
    }
    free(values), free(x), free(weight), free(step), free(direction);
    free(row), free(columns), free(row_starts);
}

int main(void)
{
    static const size_t sizes[][3] = {{2, 1, 1}, {7, 1, 3}, {31, 15, 2100}, {403, 170, 37}};
    for (int layout = CDA_UINT8; layout <= CDA_KERNEL; layout++)
        for (int distribution = 0; distribution < DISTRIBUTION_COUNT; distribution++)
            for (size_t k = 0; k < sizeof sizes / sizeof *sizes; k++)
                fit_generated((cda_layout)layout, distribution, sizes[k][0], sizes[k][1],
                              sizes[k][2]);
    fit_generated(CDA_INT16, NOISY, 9000, 3000, 50);
    return 0;
}
