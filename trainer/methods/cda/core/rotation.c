/* The rotation loop: the paper's Algorithm A1.
 *
 * Most rows are far from the boundary and have negligible weight. The margin variant therefore
 * runs several rotations on only the rows near the boundary. The resulting line is CDB2 for one
 * rotation on all rows, which corrects any errors introduced on the other rows. */
#include "moments.h"
#include "plane.h"
#include "shift.h"

#define SCORE_WINDOW 10
#define TYPICAL_ANGLE 0.1     /* radians */
#define MIN_ALPHA_RATIO 0.03  /* see cda_compute_cdb */
#define NEAR_DISTANCE 0.5f    /* from the margin, in units of rms_distance */
#define NEAR_ROTATION_COUNT 8 /* between two passes over all rows */
#define FULL_PASS_SAMPLES 6   /* angles evaluated in such a pass */
#define FULL_MARGIN_SCORE 0.9 /* the score of CDB0 above which the full margin applies */
#define MIN_NEAR_ROWS 10      /* per class */

/* A set of rows, and the state of the rotations on it. */
typedef struct {
    cda_space space;
    cda_angle_evaluator evaluator;
    cda_plane plane;
    float *alpha;
    cda_angle current; /* the last rotation; theta is 0 once applied to plane.cdb1 */
} row_set;

typedef struct {
    const cda_options *options;
    row_set all, near;
    int32_t *near_row_indices, *near_to_all; /* indices into the data and into `all` */
    double *near_weights;
    cda_plane best_plane;
    cda_bayes bayes;
    float rms_distance;
    int rotation_count;
    double scores[SCORE_WINDOW];
    uint64_t random_state;
} fit_state;

static void copy_line(const cda_space *space, const cda_line *source, cda_line *destination)
{
    memcpy(destination->w, source->w, space->rows->column_count * sizeof(double));
    memcpy(destination->q, source->q, space->problem.row_count * sizeof(float));
}

static void apply_rotation(row_set *set)
{
    cda_rotate_cdb1(&set->space, &set->plane, set->current.theta);
    set->current.theta = 0;
}

/* Finds the best angle in the plane of CDB1 and a reweighted CDB2. Returns 0 if they span none. */
static int search_shifted_plane(fit_state *fit, row_set *set)
{
    const cda_binary_problem *problem = &set->space.problem;
    cda_boundary boundary = {(float)set->current.cut.oop, set->evaluator.margin, fit->rms_distance};
    if (fit->options->is_paper_variant)
        cda_shift_to_oop(problem, set->plane.cdb1.q, boundary.oop, set->alpha);
    else
        cda_shift_to_margin(problem, set->plane.cdb1.q, boundary, set->alpha);
    cda_compute_cdb(&set->space, set->alpha, fit->options->is_paper_variant ? 0 : MIN_ALPHA_RATIO,
                    &set->plane.orth);
    if (isnan(cda_orthonormalise(&set->space, &set->plane.cdb1, &set->plane.orth))) return 0;
    /* If the classes overlap too much to select near rows, a local search stalls. */
    int is_global_search =
        fit->options->is_paper_variant || (set == &fit->all && fit->rotation_count > 0);
    int sample_count = MIN(++fit->rotation_count + 3, 10);
    set->current = cda_optimise_rotation(&set->evaluator, &set->plane, sample_count, set->current,
                                         is_global_search ? CDA_NO_HINT : TYPICAL_ANGLE);
    fit->scores[fit->rotation_count % SCORE_WINDOW] = set->current.cut.score;
    return 1;
}

/* Selects the near rows. Returns 0 if there are too many to save time, or too few to fit. */
static int select_near_rows(fit_state *fit)
{
    const row_set *all = &fit->all;
    const cda_binary_problem *problem = &all->space.problem;
    row_set *near = &fit->near;
    float oop = (float)all->current.cut.oop;
    float max_distance = all->evaluator.margin + NEAR_DISTANCE * fit->rms_distance;
    double excluded_weights[2] = {0, 0};
    size_t count = 0, negative_count = 0;
    for (size_t i = 0; i < problem->row_count; i++) {
        int is_positive = i >= problem->negative_count;
        float q = all->plane.cdb1.q[i];
        if ((is_positive ? q - oop : oop - q) > max_distance) {
            excluded_weights[is_positive] += problem->weights[i];
            continue;
        }
        fit->near_to_all[count] = (int32_t)i;
        fit->near_row_indices[count] = problem->row_indices[i];
        fit->near_weights[count] = problem->weights[i];
        near->plane.cdb1.q[count] = q;
        near->alpha[count++] = all->alpha[i];
        negative_count += !is_positive;
    }
    if (3 * count > problem->row_count ||
        MIN(negative_count, count - negative_count) < MIN_NEAR_ROWS)
        return 0;
    near->space.problem = (cda_binary_problem){count, negative_count, fit->near_row_indices,
                                               fit->near_weights, problem->prior_odds};
    memcpy(near->plane.cdb1.w, all->plane.cdb1.w, all->space.rows->column_count * sizeof(double));
    cda_oop_set_problem(near->evaluator.oop, &near->space.problem, excluded_weights);
    near->current = cda_evaluate_rotation(&near->evaluator, &near->plane, 0, 0);
    return 1;
}

static int is_finished(const fit_state *fit, const row_set *set)
{
    if (set->current.cut.score > 1 - CDA_SCORE_TOLERANCE) return 1; /* the score is maximal */
    if (fit->rotation_count >= fit->options->max_rotations) return 1;
    if (fit->rotation_count < SCORE_WINDOW) return 0;
    double mean = 0, sum_of_squares = 0;
    for (int k = 0; k < SCORE_WINDOW; k++) mean += fit->scores[k] / SCORE_WINDOW;
    for (int k = 0; k < SCORE_WINDOW; k++)
        sum_of_squares += (fit->scores[k] - mean) * (fit->scores[k] - mean);
    return sqrt(sum_of_squares / (SCORE_WINDOW - 1)) < fit->options->tolerance * mean;
}

/* Like search_shifted_plane on all rows, with CDB2 found by rotations on the near rows. */
static int search_through_near_rows(fit_state *fit)
{
    row_set *all = &fit->all, *near = &fit->near;
    int initial_count = fit->rotation_count;
    while (fit->rotation_count < initial_count + NEAR_ROTATION_COUNT &&
           search_shifted_plane(fit, near)) {
        apply_rotation(near);
        if (is_finished(fit, near)) break;
    }
    if (fit->rotation_count == initial_count) return 0;
    for (size_t i = 0; i < near->space.problem.row_count; i++)
        all->alpha[fit->near_to_all[i]] = near->alpha[i];
    memcpy(all->plane.orth.w, near->plane.cdb1.w, all->space.rows->column_count * sizeof(double));
    double near_angle = cda_orthonormalise(&all->space, &all->plane.cdb1, &all->plane.orth);
    if (!isnan(near_angle)) {
        all->current = cda_optimise_rotation(&all->evaluator, &all->plane, FULL_PASS_SAMPLES,
                                             all->current, near_angle);
        fit->scores[fit->rotation_count % SCORE_WINDOW] = all->current.cut.score;
    }
    return 1;
}

static int search_next_plane(fit_state *fit)
{
    row_set *all = &fit->all;
    size_t count = all->space.problem.row_count;
    double sum_of_squares = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = all->plane.cdb1.q[i] - all->current.cut.oop;
        sum_of_squares += distance * distance;
    }
    fit->rms_distance = (float)sqrt(sum_of_squares / (double)count);
    int can_use_near_rows = !fit->options->is_paper_variant && fit->rotation_count > 0;
    return (can_use_near_rows && select_near_rows(fit) && search_through_near_rows(fit)) ||
           search_shifted_plane(fit, all);
}

/* Sets cdb1 to CDB0 or, if the centroids are equal, to the CDB of random sample weights. */
static int initialise_cdb1(fit_state *fit)
{
    row_set *all = &fit->all;
    const cda_binary_problem *problem = &all->space.problem;
    for (int attempt = 0; attempt < 2; attempt++) {
        for (size_t i = 0; i < problem->row_count; i++)
            all->alpha[i] = attempt ? (float)(0.5 + draw_uniform(&fit->random_state)) : 1;
        cda_compute_cdb(&all->space, all->alpha, 0, &all->plane.cdb1);
        if (!isnan(cda_orthonormalise(&all->space, NULL, &all->plane.cdb1))) return 1;
    }
    return 0;
}

/* The margin shrinks with the class overlap along CDB0, which limits any line's separation. */
static float compute_margin(const fit_state *fit)
{
    const row_set *set = &fit->all;
    double distance = fabs(cda_compute_moments(&set->space.problem, set->plane.cdb1.q).distance);
    double score = cda_oop_find_cut(set->evaluator.oop, set->plane.cdb1.q, 0).score;
    double separation = MIN(MAX(score - 0.5, 0) / (FULL_MARGIN_SCORE - 0.5), 1);
    return (float)(fit->options->margin * distance * separation * separation);
}

static void run_rotations(fit_state *fit, double *direction, cda_result *result)
{
    row_set *all = &fit->all;
    *result = (cda_result){{0, -1}, 0, 0};
    if (!initialise_cdb1(fit)) return;
    all->evaluator.margin = fit->near.evaluator.margin = compute_margin(fit);
    cda_angle best = all->current = cda_evaluate_rotation(&all->evaluator, &all->plane, 0, 0);
    copy_line(&all->space, &all->plane.cdb1, &fit->best_plane.cdb1);
    int has_plane = 0;
    /* For a few separable rows, these tables would be most of the work. */
    if (!is_finished(fit, all)) cda_bayes_init(&fit->bayes);
    while (all->current.cut.score >= 0 && !is_finished(fit, all) && search_next_plane(fit)) {
        if (all->current.cut.score > best.cut.score) {
            best = all->current;
            has_plane = 1;
            copy_line(&all->space, &all->plane.cdb1, &fit->best_plane.cdb1);
            copy_line(&all->space, &all->plane.orth, &fit->best_plane.orth);
        }
        apply_rotation(all);
    }
    if (has_plane)
        best = cda_refine_rotation(&all->evaluator, &fit->best_plane, best, &fit->random_state,
                                   &result->p_value);
    cda_rotate_cdb1(&all->space, &fit->best_plane, best.theta);
    memcpy(direction, fit->best_plane.cdb1.w, all->space.rows->column_count * sizeof(double));
    result->cut = best.cut;
    result->cut.oop += cda_compute_prior_shift(&all->space.problem, fit->best_plane.cdb1.q);
    result->rotation_count = fit->rotation_count;
}

static cda_plane allocate_plane(cda_arena *arena, size_t column_count, size_t count)
{
    return (cda_plane){{NEW(arena, double, column_count), NEW(arena, float, count)},
                       {NEW(arena, double, column_count), NEW(arena, float, count)}};
}

static void init_row_set(fit_state *fit, cda_arena *arena, row_set *set, const cda_rows *rows,
                         const cda_binary_problem *problem)
{
    size_t column_count = rows->column_count, count = problem->row_count;
    set->space = (cda_space){rows, *problem, NEW(arena, float, column_count),
                             NEW(arena, int16_t, column_count)};
    set->evaluator = (cda_angle_evaluator){&set->space, cda_oop_create(arena, count), &fit->bayes,
                                           NEW(arena, float, count), 0};
    set->plane = allocate_plane(arena, column_count, count);
    set->alpha = NEW(arena, float, count);
}

int cda_fit(const cda_rows *rows, const cda_binary_problem *problem, const cda_options *options,
            double *direction, cda_result *result)
{
    cda_arena arena = {NULL, 0};
    fit_state *fit = NEW(&arena, fit_state, 1);
    if (!fit) return -1;
    fit->options = options;
    fit->random_state = options->seed;
    init_row_set(fit, &arena, &fit->all, rows, problem);
    init_row_set(fit, &arena, &fit->near, rows, problem);
    fit->near_row_indices = NEW(&arena, int32_t, problem->row_count);
    fit->near_to_all = NEW(&arena, int32_t, problem->row_count);
    fit->near_weights = NEW(&arena, double, problem->row_count);
    fit->best_plane = allocate_plane(&arena, rows->column_count, problem->row_count);
    if (!arena.failed) {
        cda_oop_set_problem(fit->all.evaluator.oop, problem, (double[]){0, 0});
        run_rotations(fit, direction, result);
    }
    return cda_arena_free(&arena);
}
