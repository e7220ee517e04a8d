/* Updates that shift the sample weights alpha towards the OOP. Only their ratios matter. */
#ifndef CDA_SHIFT_H
#define CDA_SHIFT_H

#include "common.h"

/* The decision boundary on a line. */
typedef struct {
    float oop, margin;
    float rms_distance; /* the root mean square distance of all rows from the OOP */
} cda_boundary;

/* The paper's Algorithm A2. */
void cda_shift_to_oop(const cda_binary_problem *problem, const float *q, float oop, float *alpha);

/* Concentrates each class's weight at its margin, and decays the earlier updates. */
void cda_shift_to_margin(const cda_binary_problem *problem, const float *q, cda_boundary boundary,
                         float *alpha);

#endif
