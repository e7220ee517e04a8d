#include "plane.h"

#define INITIAL_POINT_COUNT 4
#define NULL_LINE_COUNT 100

VECTORISED(combine_projections,
           (const cda_plane *plane, double theta, float shift, size_t first, size_t end, float *q),
           (plane, theta, shift, first, end, q))
{
    const float *a = plane->cdb1.q, *b = plane->orth.q;
    float cosine = (float)cos(theta), sine = (float)sin(theta);
    for (size_t i = first; i < end; i++) q[i] = a[i] * cosine + b[i] * sine + shift;
}

void cda_rotate_cdb1(const cda_space *space, cda_plane *plane, double theta)
{
    double cosine = cos(theta), sine = sin(theta);
    for (size_t j = 0; j < space->rows->column_count; j++)
        plane->cdb1.w[j] = plane->cdb1.w[j] * cosine + plane->orth.w[j] * sine;
    combine_projections(plane, theta, 0, 0, space->problem.row_count, plane->cdb1.q);
}

cda_angle cda_evaluate_rotation(const cda_angle_evaluator *evaluator, const cda_plane *plane,
                                double theta, double min_score)
{
    const cda_binary_problem *problem = &evaluator->space->problem;
    combine_projections(plane, theta, evaluator->margin, 0, problem->negative_count, evaluator->q);
    combine_projections(plane, theta, -evaluator->margin, problem->negative_count,
                        problem->row_count, evaluator->q);
    return (cda_angle){theta, cda_oop_find_cut(evaluator->oop, evaluator->q, min_score)};
}

static double get_grid_angle(int grid_index, int is_uniform)
{
    double position = 2.0 * grid_index / CDA_GRID_SIZE - 1;
    return HALF_PI * position * (is_uniform ? 1 : fabs(position));
}

static int get_nonuniform_grid_index(double theta)
{
    double position = copysign(sqrt(fabs(theta) / HALF_PI), theta);
    return MIN((int)((position + 1) * CDA_GRID_SIZE / 2 + 0.5), CDA_GRID_SIZE - 1);
}

cda_angle cda_optimise_rotation(const cda_angle_evaluator *evaluator, const cda_plane *plane,
                                int sample_count, cda_angle evaluated, double hint)
{
    int has_hint = !isnan(hint);
    const int uniform_points[INITIAL_POINT_COUNT] = {45, 135, 225, 315};
    const int hinted_points[INITIAL_POINT_COUNT] = {
        CDA_GRID_SIZE / 2, has_hint ? get_nonuniform_grid_index(hint) : 0, 270, 120};
    const int *initial_points = has_hint ? hinted_points : uniform_points;
    cda_angle best = {0, {0, -2}};
    cda_bayes_reset(evaluator->bayes);
    for (int sample = 0; sample < sample_count; sample++) {
        int grid_index =
            sample < INITIAL_POINT_COUNT ? initial_points[sample] : cda_bayes_ask(evaluator->bayes);
        double theta = get_grid_angle(grid_index, !has_hint);
        cda_angle candidate = theta == evaluated.theta
                                  ? evaluated
                                  : cda_evaluate_rotation(evaluator, plane, theta, best.cut.score);
        cda_bayes_tell(evaluator->bayes, grid_index, candidate.cut.score);
        if (candidate.cut.score > best.cut.score + CDA_SCORE_TOLERANCE) best = candidate;
    }
    return best;
}

static double compute_p_value(const cda_angle *null_lines, cda_angle best)
{
    int better_count = 0;
    for (int k = 0; k < NULL_LINE_COUNT; k++)
        better_count += null_lines[k].cut.score > best.cut.score + CDA_SCORE_TOLERANCE;
    return (double)better_count / NULL_LINE_COUNT;
}

cda_angle cda_refine_rotation(const cda_angle_evaluator *evaluator, const cda_plane *plane,
                              cda_angle best, uint64_t *random_state, double *p_value)
{
    cda_angle null_lines[NULL_LINE_COUNT];
    for (int k = 0; k < NULL_LINE_COUNT; k++) {
        double theta = HALF_PI * (2 * draw_uniform(random_state) - 1);
        null_lines[k] = cda_evaluate_rotation(evaluator, plane, theta, best.cut.score);
    }
    *p_value = compute_p_value(null_lines, best);
    for (int sample_count = 10; *p_value > 0 && sample_count <= CDA_MAX_SAMPLES;
         sample_count += 10) {
        cda_angle candidate =
            cda_optimise_rotation(evaluator, plane, sample_count, best, CDA_NO_HINT);
        if (candidate.cut.score > best.cut.score) best = candidate;
        *p_value = compute_p_value(null_lines, best);
    }
    for (int k = 0; *p_value > 0 && k < NULL_LINE_COUNT; k++)
        if (null_lines[k].cut.score > best.cut.score) best = null_lines[k];
    return best;
}
