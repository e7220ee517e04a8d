/* The score increases with TP and with TN, so a histogram of the projections bounds it in each
 * bin. Only the bins whose upper bound reaches the best score at a bin edge are sorted. */
#include "oop.h"

#define FOLD_COUNT 5

/* The row weight in one bin, by class (0 is negative) and fold. */
typedef struct {
    double weights[2][FOLD_COUNT];
} histogram_bin;

typedef struct {
    float q;
    uint32_t row;
} projection;

/* The class weights of one fold. The totals include the excluded rows. */
typedef struct {
    double negative, positive, excluded_negative;
} fold_totals;

struct cda_oop_search {
    const cda_binary_problem *problem;
    size_t bin_count;
    fold_totals totals[FOLD_COUNT];
    histogram_bin *histogram;
    double *weight_below[2]; /* for one fold: each class's weight below each bin edge */
    double *edge_scores, *upper_bounds;
    int32_t *bin_indices;
    projection *candidates, *scratch;
};

/* Computes (Fpos + Fneg + AC) / 3 for each pair of TN and FN, with a single division. */
VECTORISED(score_cuts,
           (fold_totals totals, const double *restrict weight_below, const double *restrict fn,
            size_t count, double *restrict scores),
           (totals, weight_below, fn, count, scores))
{
    for (size_t i = 0; i < count; i++) {
        double tn = totals.excluded_negative + weight_below[i], tp = totals.positive - fn[i];
        double errors = totals.negative - tn + fn[i], pos = 2 * tp + errors, neg = 2 * tn + errors;
        double ac = tp * totals.negative + tn * totals.positive + 1e-100;
        scores[i] = 2 * ((tp * neg + tn * pos) * ac + tp * tn * pos * neg) / (3 * pos * neg * ac);
    }
}

VECTORISED(find_range, (const float *restrict q, size_t count, float *low, float *high),
           (q, count, low, high))
{
    /* Floats are compared as order-preserving integers, which compilers vectorise. */
    int32_t minimum = INT32_MAX, maximum = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        int32_t bits;
        memcpy(&bits, q + i, sizeof bits);
        bits ^= bits < 0 ? INT32_MAX : 0;
        minimum = MIN(minimum, bits);
        maximum = MAX(maximum, bits);
    }
    minimum ^= minimum < 0 ? INT32_MAX : 0;
    maximum ^= maximum < 0 ? INT32_MAX : 0;
    memcpy(low, &minimum, sizeof minimum);
    memcpy(high, &maximum, sizeof maximum);
}

VECTORISED(find_bins,
           (const float *restrict q, size_t count, float low, float scale,
            int32_t *restrict bin_indices),
           (q, count, low, scale, bin_indices))
{
    for (size_t i = 0; i < count; i++) bin_indices[i] = (int32_t)((q[i] - low) * scale);
}

static void fill_histogram(cda_oop_search *search)
{
    const cda_binary_problem *problem = search->problem;
    const int32_t *bin_indices = search->bin_indices;
    const double *row_weights = problem->weights;
    histogram_bin *histogram = search->histogram;
    memset(histogram, 0, search->bin_count * sizeof(histogram_bin));
    size_t i = 0;
    for (int label = 0; label < 2; label++) {
        size_t end = label ? problem->row_count : problem->negative_count;
        for (; i < end && i % FOLD_COUNT; i++)
            histogram[bin_indices[i]].weights[label][i % FOLD_COUNT] += row_weights[i];
        for (; i + FOLD_COUNT <= end; i += FOLD_COUNT)
            for (size_t fold = 0; fold < FOLD_COUNT; fold++)
                histogram[bin_indices[i + fold]].weights[label][fold] += row_weights[i + fold];
        for (; i < end; i++)
            histogram[bin_indices[i]].weights[label][i % FOLD_COUNT] += row_weights[i];
    }
    /* Convert the weight that each fold omits to the weight that it includes. */
    for (size_t b = 0; b < search->bin_count; b++)
        for (int label = 0; label < 2; label++) {
            double *weights = histogram[b].weights[label];
            double total = weights[0] + weights[1] + weights[2] + weights[3] + weights[4];
            for (size_t fold = 0; fold < FOLD_COUNT; fold++) weights[fold] = total - weights[fold];
        }
}

/* The bins first..last that can contain a fold's best threshold, and bounds on its score. */
typedef struct {
    size_t first, last;
    double lower_bound, upper_bound;
} bin_range;

static bin_range compute_fold_bounds(cda_oop_search *search, size_t fold)
{
    size_t bin_count = search->bin_count;
    double *tn = search->weight_below[0], *fn = search->weight_below[1];
    for (size_t b = 0; b < bin_count; b++) {
        tn[b + 1] = tn[b] + search->histogram[b].weights[0][fold];
        fn[b + 1] = fn[b] + search->histogram[b].weights[1][fold];
    }
    score_cuts(search->totals[fold], tn, fn, bin_count, search->edge_scores);
    score_cuts(search->totals[fold], tn + 1, fn, bin_count, search->upper_bounds);
    bin_range range = {0, bin_count - 1, 0, 0};
    for (size_t b = 0; b < bin_count; b++) {
        /* An edge is a valid threshold only if it has rows on both sides. */
        double weight_below = tn[b] + fn[b];
        if (weight_below > 0 && weight_below < tn[bin_count] + fn[bin_count])
            range.lower_bound = MAX(range.lower_bound, search->edge_scores[b]);
        range.upper_bound = MAX(range.upper_bound, search->upper_bounds[b]);
    }
    while (search->upper_bounds[range.first] < range.lower_bound - CDA_SCORE_TOLERANCE)
        range.first++;
    while (search->upper_bounds[range.last] < range.lower_bound - CDA_SCORE_TOLERANCE) range.last--;
    /* A threshold at either end of the range needs the adjacent row outside it. */
    while (range.first > 0 && tn[range.first] + fn[range.first] > 0) {
        range.first--;
        if (tn[range.first] < tn[range.first + 1] || fn[range.first] < fn[range.first + 1]) break;
    }
    while (range.last + 1 < bin_count) {
        range.last++;
        if (tn[range.last] < tn[range.last + 1] || fn[range.last] < fn[range.last + 1]) break;
    }
    return range;
}

static uint32_t compute_sort_key(float q)
{
    uint32_t bits;
    memcpy(&bits, &q, sizeof bits);
    return bits ^ (bits >> 31 ? 0xFFFFFFFFu : 0x80000000u);
}

/* Uses insertion sort for short arrays, and otherwise a linear-time radix sort. */
static void sort_projections(projection *candidates, projection *scratch, size_t count)
{
    if (count < 64) {
        for (size_t i = 1, j; i < count; i++) {
            projection inserted = candidates[i];
            for (j = i; j > 0 && candidates[j - 1].q > inserted.q; j--)
                candidates[j] = candidates[j - 1];
            candidates[j] = inserted;
        }
        return;
    }
    for (int shift = 0; shift < 32; shift += 8) {
        uint32_t offsets[257] = {0};
        for (size_t i = 0; i < count; i++)
            offsets[(compute_sort_key(candidates[i].q) >> shift & 255) + 1]++;
        for (size_t digit = 1; digit < 256; digit++) offsets[digit] += offsets[digit - 1];
        for (size_t i = 0; i < count; i++)
            scratch[offsets[compute_sort_key(candidates[i].q) >> shift & 255]++] = candidates[i];
        projection *sorted = scratch;
        scratch = candidates;
        candidates = sorted;
    }
}

/* Returns a fold's best threshold among the sorted candidates; of tied ones, the median. */
static cda_cut scan_fold(cda_oop_search *search, size_t fold, size_t first_bin, size_t count)
{
    const cda_binary_problem *problem = search->problem;
    double weight_below[2] = {0, 0}, best_score = -1;
    for (size_t b = 0; b < first_bin; b++)
        for (int label = 0; label < 2; label++)
            weight_below[label] += search->histogram[b].weights[label][fold];
    projection *ties = search->scratch; /* the q below and the index above each tie */
    size_t tie_count = 0;
    const projection *previous = NULL;
    for (size_t i = 0; i < count; i++) {
        const projection *next = search->candidates + i;
        if (next->row % FOLD_COUNT == fold) continue;
        if (previous && previous->q < next->q) {
            double score;
            score_cuts(search->totals[fold], weight_below, weight_below + 1, 1, &score);
            if (score > best_score + CDA_SCORE_TOLERANCE) best_score = score, tie_count = 0;
            if (score >= best_score - CDA_SCORE_TOLERANCE)
                ties[tie_count++] = (projection){previous->q, (uint32_t)i};
        }
        weight_below[next->row >= problem->negative_count] += problem->weights[next->row];
        previous = next;
    }
    if (!tie_count) return (cda_cut){0, -1};
    projection median = ties[tie_count / 2];
    return (cda_cut){((double)median.q + search->candidates[median.row].q) / 2, best_score};
}

static int has_both_classes(const cda_oop_search *search, size_t fold)
{
    return search->totals[fold].negative > 0 && search->totals[fold].positive > 0;
}

cda_cut cda_oop_find_cut(cda_oop_search *search, const float *q, double min_score)
{
    size_t row_count = search->problem->row_count, fold_count = 0;
    float low, high;
    find_range(q, row_count, &low, &high);
    if (!(high - low > 1e-30f)) return (cda_cut){low, -1};
    float scale = ((float)search->bin_count - 0.5f) / (high - low);
    find_bins(q, row_count, low, scale, search->bin_indices);
    fill_histogram(search);

    bin_range range = {search->bin_count, 0, 0, 0};
    for (size_t fold = 0; fold < FOLD_COUNT; fold++) {
        if (!has_both_classes(search, fold)) continue;
        bin_range fold_range = compute_fold_bounds(search, fold);
        range = (bin_range){MIN(range.first, fold_range.first), MAX(range.last, fold_range.last),
                            range.lower_bound + fold_range.lower_bound,
                            range.upper_bound + fold_range.upper_bound};
        fold_count++;
    }
    if (range.upper_bound / (double)fold_count < min_score - CDA_SCORE_TOLERANCE)
        return (cda_cut){low + (double)(range.first + range.last + 1) / 2 / scale,
                         range.lower_bound / (double)fold_count};

    size_t count = 0;
    for (size_t i = 0; i < row_count; i++)
        if ((size_t)search->bin_indices[i] - range.first <= range.last - range.first)
            search->candidates[count++] = (projection){q[i], (uint32_t)i};
    sort_projections(search->candidates, search->scratch, count);

    cda_cut sum = {0, 0};
    fold_count = 0;
    for (size_t fold = 0; fold < FOLD_COUNT; fold++) {
        if (!has_both_classes(search, fold)) continue;
        cda_cut cut = scan_fold(search, fold, range.first, count);
        if (cut.score < 0) continue;
        sum = (cda_cut){sum.oop + cut.oop, sum.score + cut.score};
        fold_count++;
    }
    if (!fold_count) return (cda_cut){low, -1};
    return (cda_cut){sum.oop / (double)fold_count, sum.score / (double)fold_count};
}

static size_t compute_bin_count(size_t row_count)
{
    return 4 + (size_t)sqrt((double)row_count);
}

cda_oop_search *cda_oop_create(cda_arena *arena, size_t max_row_count)
{
    cda_oop_search *search = NEW(arena, cda_oop_search, 1);
    if (!search) return NULL;
    size_t edge_count = compute_bin_count(max_row_count) + 1;
    search->histogram = NEW(arena, histogram_bin, edge_count);
    search->weight_below[0] = NEW(arena, double, edge_count);
    search->weight_below[1] = NEW(arena, double, edge_count);
    search->edge_scores = NEW(arena, double, edge_count);
    search->upper_bounds = NEW(arena, double, edge_count);
    search->bin_indices = NEW(arena, int32_t, max_row_count);
    search->candidates = NEW(arena, projection, max_row_count);
    search->scratch = NEW(arena, projection, max_row_count);
    return search;
}

void cda_oop_set_problem(cda_oop_search *search, const cda_binary_problem *problem,
                         const double excluded_weights[2])
{
    search->problem = problem;
    search->bin_count = compute_bin_count(problem->row_count);
    /* With every row in bin 0, that bin holds the totals. */
    memset(search->bin_indices, 0, problem->row_count * sizeof(int32_t));
    fill_histogram(search);
    for (size_t fold = 0; fold < FOLD_COUNT; fold++) {
        const histogram_bin *totals = search->histogram;
        search->totals[fold] = (fold_totals){totals->weights[0][fold] + 0.8 * excluded_weights[0],
                                             totals->weights[1][fold] + 0.8 * excluded_weights[1],
                                             0.8 * excluded_weights[0]};
    }
}

int cda_find_oop(const cda_binary_problem *problem, const float *projections, cda_cut *cut)
{
    cda_arena arena = {NULL, 0};
    cda_oop_search *search = cda_oop_create(&arena, problem->row_count);
    if (!arena.failed) {
        cda_oop_set_problem(search, problem, (double[]){0, 0});
        *cut = cda_oop_find_cut(search, projections, 0);
    }
    return cda_arena_free(&arena);
}
