/* The interface of the C core. cffi parses this file, so it holds only declarations. */

/* The maximum magnitude of an int16_t code, so that sums of products fit int32_t. */
#define CDA_MAX_CODE 2047

typedef enum {
    CDA_UINT8,  /* dense codes */
    CDA_INT16,  /* dense codes */
    CDA_SPARSE, /* CSR, with float values */
    CDA_KERNEL  /* a float kernel matrix; a direction is then beta, with one entry per row */
} cda_layout;

/* The training rows. Feature j is step[j] * value, plus an offset that no CDB depends on. */
typedef struct {
    cda_layout layout;
    size_t column_count;
    const double *step;
    const void *values;
    const int64_t *row_starts; /* CSR only */
    const int32_t *columns;    /* CSR only */
} cda_rows;

/* The rows of one binary problem, negatives first. Both classes must be non-empty. */
typedef struct {
    size_t row_count, negative_count;
    const int32_t *row_indices;
    const double *weights; /* positive */
    double prior_odds;     /* of the positive class, as implied by the weights */
} cda_binary_problem;

/* Binary problems of two non-empty classes each. The rows are sorted by class. */
typedef struct {
    const int32_t *row_indices;
    const double *weights;       /* positive */
    const int64_t *class_starts; /* indices into both arrays; the last is their length */
    size_t pair_count;           /* the length of the following arrays */
    const int64_t *negative_classes, *positive_classes;
    const double *prior_odds, *margins;
} cda_pairs;

typedef struct {
    int max_rotations; /* 0 returns CDB0 */
    double tolerance;
    double margin; /* as a fraction of the distance between the centroids */
    int is_paper_variant;
    uint64_t seed;
} cda_options;

/* A threshold and its score. A negative score means that all projections are equal. */
typedef struct {
    double oop, score;
} cda_cut;

typedef struct {
    cda_cut cut;
    double p_value;
    int rotation_count;
} cda_result;

/* These return 0, or -1 if allocation fails. They are reentrant, so threads may share rows. */
int cda_fit(const cda_rows *rows, const cda_binary_problem *problem, const cda_options *options,
            double *direction, cda_result *result);
/* cda_fit for each pair, with that pair's margin. The OOP of a constant head is NaN. */
int cda_fit_pairs(const cda_rows *rows, const cda_pairs *pairs, const cda_options *options,
                  double *directions, double *oops, double *p_values, int32_t *rotation_counts);
int cda_find_oop(const cda_binary_problem *problem, const float *projections, cda_cut *cut);

/* Returns the offset that prior_odds adds to the threshold between two Gaussians. The result of
 * cda_fit already includes it. */
double cda_compute_prior_shift(const cda_binary_problem *problem, const float *projections);
