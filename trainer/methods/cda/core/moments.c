#include "moments.h"

cda_moments cda_compute_moments(const cda_binary_problem *problem, const float *q)
{
    cda_moments moments = {0, 0};
    for (int is_positive = 0; is_positive < 2; is_positive++) {
        const float *values = is_positive ? q + problem->negative_count : q;
        size_t count =
            is_positive ? problem->row_count - problem->negative_count : problem->negative_count;
        double sum = 0, sum_of_squares = 0;
        for (size_t i = 0; i < count; i++) sum += values[i];
        double mean = sum / (double)count;
        for (size_t i = 0; i < count; i++)
            sum_of_squares += (values[i] - mean) * (values[i] - mean);
        moments.distance += is_positive ? mean : -mean;
        moments.variance += sum_of_squares / (double)count / 2;
    }
    return moments;
}

double cda_compute_prior_shift(const cda_binary_problem *problem, const float *projections)
{
    cda_moments moments = cda_compute_moments(problem, projections);
    return moments.distance > 0 ? -moments.variance * log(problem->prior_odds) / moments.distance
                                : 0;
}
