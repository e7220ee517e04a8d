/* The Gaussian approximation of the two classes' projections onto a line. */
#ifndef CDA_MOMENTS_H
#define CDA_MOMENTS_H

#include "common.h"

typedef struct {
    double distance; /* the positive class's mean minus the negative class's */
    double variance; /* the mean of the two class variances */
} cda_moments;

cda_moments cda_compute_moments(const cda_binary_problem *problem, const float *q);

#endif
