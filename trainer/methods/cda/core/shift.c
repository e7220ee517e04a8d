#include "shift.h"

#define MAX_DISTANCE 4.0f      /* from the margin, in units of rms_distance, where weights vanish */
#define VIOLATION_SLOPE 0.125f /* scales the distance of a row that violates the margin */
#define MIN_ALPHA 1e-12f       /* avoids denormal numbers, which are slow */

void cda_shift_to_oop(const cda_binary_problem *problem, const float *q, float oop, float *alpha)
{
    float min_distance = HUGE_VALF, max_distance = 0, max_alpha = 0;
    for (size_t i = 0; i < problem->row_count; i++) {
        min_distance = MIN(min_distance, fabsf(q[i] - oop));
        max_distance = MAX(max_distance, fabsf(q[i] - oop));
    }
    for (size_t i = 0; i < problem->row_count; i++) {
        alpha[i] *= (min_distance + (max_distance - fabsf(q[i] - oop))) / max_distance + MIN_ALPHA;
        max_alpha = MAX(max_alpha, alpha[i]);
    }
    for (size_t i = 0; i < problem->row_count; i++) alpha[i] = alpha[i] / max_alpha + MIN_ALPHA;
}

/* alpha = alpha^(3/4) * proximity^16. fabsf replaces branches, so that the loop vectorises. */
VECTORISED(shift_class_weights,
           (const float *restrict q, size_t count, float margin_position, float distance_scale,
            float *restrict alpha),
           (q, count, margin_position, distance_scale, alpha))
{
    for (size_t i = 0; i < count; i++) {
        float signed_distance = (q[i] - margin_position) * distance_scale;
        float distance = (fabsf(signed_distance) * (1 + VIOLATION_SLOPE) +
                          signed_distance * (1 - VIOLATION_SLOPE)) /
                         2;
        float proximity =
            0.1f + (fabsf(0.9f - distance) + (0.9f - distance)) / 2; /* at least 0.1 */
        for (int k = 0; k < 4; k++) proximity *= proximity;
        alpha[i] = sqrtf(alpha[i] * sqrtf(alpha[i])) * proximity + MIN_ALPHA;
    }
}

void cda_shift_to_margin(const cda_binary_problem *problem, const float *q, cda_boundary boundary,
                         float *alpha)
{
    size_t negative_count = problem->negative_count;
    float distance_scale = 1 / (MAX_DISTANCE * boundary.rms_distance);
    shift_class_weights(q, negative_count, boundary.oop - boundary.margin, -distance_scale, alpha);
    shift_class_weights(q + negative_count, problem->row_count - negative_count,
                        boundary.oop + boundary.margin, distance_scale, alpha + negative_count);
}
