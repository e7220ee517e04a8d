/* Bayesian optimisation over a grid: a Matern-5/2 Gaussian process and expected improvement. */
#ifndef CDA_BAYES_H
#define CDA_BAYES_H

#include "common.h"

#define CDA_GRID_SIZE 360
#define CDA_MAX_SAMPLES 30
#define CDA_EI_STEPS 256

typedef struct {
    float kernel[2 * CDA_GRID_SIZE];  /* indexed by CDA_GRID_SIZE + a difference of grid indices */
    float ei_table[CDA_EI_STEPS + 2]; /* expected improvement / standard deviation, by z-score */
    int sample_count;
    int grid_indices[CDA_MAX_SAMPLES];
    double scores[CDA_MAX_SAMPLES];
    float basis[CDA_MAX_SAMPLES][CDA_GRID_SIZE]; /* inverse Cholesky factor times kernel columns */
    float pivots[CDA_MAX_SAMPLES];
    float variance[CDA_GRID_SIZE];
} cda_bayes;

void cda_bayes_init(cda_bayes *bayes);
void cda_bayes_reset(cda_bayes *bayes);
void cda_bayes_tell(cda_bayes *bayes, int grid_index, double score);

/* Returns the unsampled grid index of maximum expected improvement. Requires sample_count >= 1. */
int cda_bayes_ask(const cda_bayes *bayes);

#endif
