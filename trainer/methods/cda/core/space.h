/* Directions in the feature space or a kernel's space, and the passes over the rows. */
#ifndef CDA_SPACE_H
#define CDA_SPACE_H

#include "common.h"

/* A direction, and the projection of each row onto it. */
typedef struct {
    double *w;
    float *q;
} cda_line;

typedef struct {
    const cda_rows *rows;
    cda_binary_problem problem;
    float *float_buffer; /* scratch, one entry per column, as is int16_buffer */
    int16_t *int16_buffer;
} cda_space;

/* Sets line->w to the difference of the class centroids, weighted by weights * alpha. Rows whose
 * alpha is below min_alpha_ratio times the mean of their class are skipped. */
void cda_compute_cdb(const cda_space *space, const float *alpha, double min_alpha_ratio,
                     cda_line *line);

/* Makes line->w a unit vector, orthogonal to basis unless that is NULL, and sets line->q.
 * Returns its original angle to basis, or NaN if its orthogonal component is negligible. */
double cda_orthonormalise(const cda_space *space, const cda_line *basis, cda_line *line);

#endif
