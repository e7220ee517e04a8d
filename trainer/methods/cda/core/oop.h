/* The search for the optimal operating point (OOP) over five folds, without a full sort. */
#ifndef CDA_OOP_H
#define CDA_OOP_H

#include "arena.h"
#include "common.h"

#define CDA_SCORE_TOLERANCE 1e-9 /* smaller score differences are rounding error */

typedef struct cda_oop_search cda_oop_search;

/* Allocates the working memory of a search. */
cda_oop_search *cda_oop_create(cda_arena *arena, size_t max_row_count);

/* excluded_weights holds the total weight of further negatives and positives, which count as
 * correct at every threshold. */
void cda_oop_set_problem(cda_oop_search *search, const cda_binary_problem *problem,
                         const double excluded_weights[2]);

/* Returns the mean best threshold and mean score of five folds; fold i % 5 omits row i. The result
 * is exact unless the score is provably below min_score: it is then an estimate below min_score. */
cda_cut cda_oop_find_cut(cda_oop_search *search, const float *q, double min_score);

#endif
