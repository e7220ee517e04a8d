/* The search for the best line in one plane: the paper's Algorithms A4 to A6. */
#ifndef CDA_PLANE_H
#define CDA_PLANE_H

#include "bayes.h"
#include "oop.h"
#include "space.h"

/* Two orthogonal unit lines. The line at angle theta is cdb1 cos(theta) + orth sin(theta). */
typedef struct {
    cda_line cdb1, orth;
} cda_plane;

typedef struct {
    double theta;
    cda_cut cut;
} cda_angle;

/* Scores the angles of any plane on one set of rows. */
typedef struct {
    const cda_space *space;
    cda_oop_search *oop;
    cda_bayes *bayes;
    float *q;     /* scratch, one entry per row */
    float margin; /* a row closer than this to the threshold counts as an error */
} cda_angle_evaluator;

/* See cda_oop_find_cut for min_score. */
cda_angle cda_evaluate_rotation(const cda_angle_evaluator *evaluator, const cda_plane *plane,
                                double theta, double min_score);

/* With CDA_NO_HINT this is the paper's search, which starts far from 0 and so can return a worse
 * line than cdb1. With a hint, it starts at 0 and at the hint, on a grid that is finer near 0.
 * The angle in `evaluated` is not scored again. */
#define CDA_NO_HINT NAN
cda_angle cda_optimise_rotation(const cda_angle_evaluator *evaluator, const cda_plane *plane,
                                int sample_count, cda_angle evaluated, double hint);

/* Tests `best` against random lines of the plane, and searches further if any scores higher. */
cda_angle cda_refine_rotation(const cda_angle_evaluator *evaluator, const cda_plane *plane,
                              cda_angle best, uint64_t *random_state, double *p_value);

/* Rotates cdb1 by theta, which invalidates orth. */
void cda_rotate_cdb1(const cda_space *space, cda_plane *plane, double theta);

#endif
