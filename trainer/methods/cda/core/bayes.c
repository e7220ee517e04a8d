#include "bayes.h"

#define LENGTH_SCALE 60 /* of the kernel, in grid steps */
#define NOISE_VARIANCE 1e-4f
#define MAX_Z 4.0f /* ei_table spans -MAX_Z to MAX_Z */

void cda_bayes_init(cda_bayes *bayes)
{
    for (int distance = 0; distance < CDA_GRID_SIZE; distance++) {
        double r = sqrt(5.0) * distance / LENGTH_SCALE;
        bayes->kernel[CDA_GRID_SIZE + distance] = bayes->kernel[CDA_GRID_SIZE - distance] =
            (float)((1 + r + r * r / 3) * exp(-r));
    }
    for (int step = 0; step < CDA_EI_STEPS + 2; step++) {
        double z = MAX_Z * (2.0 * step / CDA_EI_STEPS - 1);
        double density = exp(-z * z / 2) / sqrt(4 * HALF_PI);
        bayes->ei_table[step] = (float)(z * erfc(-z / sqrt(2.0)) / 2 + density);
    }
}

void cda_bayes_reset(cda_bayes *bayes)
{
    bayes->sample_count = 0;
    for (int g = 0; g < CDA_GRID_SIZE; g++) bayes->variance[g] = 1;
}

VECTORISED(add_scaled, (const float *restrict x, float factor, float *restrict sum),
           (x, factor, sum))
{
    for (int g = 0; g < CDA_GRID_SIZE; g++) sum[g] += factor * x[g];
}

/* Appends one row to the Cholesky factor, and applies it to the whole grid. */
void cda_bayes_tell(cda_bayes *bayes, int grid_index, double score)
{
    int n = bayes->sample_count++;
    float *row = bayes->basis[n];
    bayes->grid_indices[n] = grid_index;
    bayes->scores[n] = score;
    bayes->pivots[n] = sqrtf(MAX(bayes->variance[grid_index], 0) + NOISE_VARIANCE);
    memcpy(row, bayes->kernel + CDA_GRID_SIZE - grid_index, sizeof bayes->basis[n]);
    for (int k = 0; k < n; k++) add_scaled(bayes->basis[k], -bayes->basis[k][grid_index], row);
    float inverse = 1 / bayes->pivots[n];
    for (int g = 0; g < CDA_GRID_SIZE; g++) {
        row[g] *= inverse;
        bayes->variance[g] -= row[g] * row[g];
    }
}

/* mean_gain is the posterior mean minus the best score, in prior standard deviations. */
VECTORISED(compute_expected_improvement,
           (const float *restrict ei_table, const float *restrict variance,
            const float *restrict mean_gain, float *restrict improvement),
           (ei_table, variance, mean_gain, improvement))
{
    for (int g = 0; g < CDA_GRID_SIZE; g++) {
        float deviation = sqrtf(fabsf(variance[g]) + 1e-6f);
        float position = (mean_gain[g] / deviation / MAX_Z + 1) * (CDA_EI_STEPS / 2);
        int step = (int)position;
        step = MIN(MAX(step, 0), CDA_EI_STEPS);
        /* The table is extrapolated linearly at both ends. */
        float slope = ei_table[step + 1] - ei_table[step];
        improvement[g] = deviation * (ei_table[step] + (position - (float)step) * slope);
    }
}

int cda_bayes_ask(const cda_bayes *bayes)
{
    int n = bayes->sample_count;
    double mean = 0, sum_of_squares = 0, best_score = bayes->scores[0];
    for (int k = 0; k < n; k++)
        mean += bayes->scores[k] / n, best_score = MAX(best_score, bayes->scores[k]);
    for (int k = 0; k < n; k++)
        sum_of_squares += (bayes->scores[k] - mean) * (bayes->scores[k] - mean);
    double deviation = sqrt(sum_of_squares / n) + 1e-12;

    float mean_gain[CDA_GRID_SIZE] = {0}, improvement[CDA_GRID_SIZE];
    for (int k = 0; k < n; k++) {
        float residual =
            (float)((bayes->scores[k] - mean) / deviation) - mean_gain[bayes->grid_indices[k]];
        add_scaled(bayes->basis[k], residual / bayes->pivots[k], mean_gain);
    }
    for (int g = 0; g < CDA_GRID_SIZE; g++)
        mean_gain[g] -= (float)((best_score - mean) / deviation);
    compute_expected_improvement(bayes->ei_table, bayes->variance, mean_gain, improvement);
    for (int k = 0; k < n; k++) improvement[bayes->grid_indices[k]] = -HUGE_VALF;

    int best_index = 0;
    float max_improvement = improvement[0];
    for (int g = 1; g < CDA_GRID_SIZE; g++)
        if (improvement[g] > max_improvement) max_improvement = improvement[g], best_index = g;
    return best_index;
}
