#include "space.h"

#define LANE_COUNT 32           /* independent float sums, to hide the latency of addition */
#define BLOCK_LENGTH 1024       /* products per int32_t or float partial sum */
#define PARALLEL_TOLERANCE 1e-8 /* the fraction of a squared norm that is rounding error */
#define PREFETCH_DISTANCE 8     /* in rows; the rows of a class are not contiguous */

static void prefetch_row(const void *row, size_t byte_count)
{
#ifdef __GNUC__
    for (size_t index = 0; index < MIN(byte_count, 1024); index += 64)
        __builtin_prefetch((const char *)row + index);
#else
    (void)row, (void)byte_count;
#endif
}

/* Both passes process four rows at a time, to share each load of w or of the sum. */
#define DEFINE_CODE_PASSES(type)                                                                   \
    VECTORISED(project_##type,                                                                     \
               (const type *codes, size_t column_count, const int32_t *indices, size_t count,      \
                const int16_t *restrict w, float scale, float *q),                                 \
               (codes, column_count, indices, count, w, scale, q))                                 \
    {                                                                                              \
        for (size_t i = 0; i < count; i += 4) {                                                    \
            const type *x[4];                                                                      \
            int64_t sum[4] = {0};                                                                  \
            for (size_t k = 0; k < 4; k++) {                                                       \
                x[k] = codes + column_count * (size_t)indices[MIN(i + k, count - 1)];              \
                prefetch_row(codes +                                                               \
                                 column_count *                                                    \
                                     (size_t)indices[MIN(i + k + PREFETCH_DISTANCE, count - 1)],   \
                             column_count * sizeof(type));                                         \
            }                                                                                      \
            for (size_t first = 0; first < column_count; first += BLOCK_LENGTH) {                  \
                int32_t a = 0, b = 0, c = 0, d = 0;                                                \
                for (size_t j = first, end = MIN(first + BLOCK_LENGTH, column_count); j < end;     \
                     j++) {                                                                        \
                    a += (int16_t)x[0][j] * w[j], b += (int16_t)x[1][j] * w[j];                    \
                    c += (int16_t)x[2][j] * w[j], d += (int16_t)x[3][j] * w[j];                    \
                }                                                                                  \
                sum[0] += a, sum[1] += b, sum[2] += c, sum[3] += d;                                \
            }                                                                                      \
            for (size_t k = 0; k < MIN(4, count - i); k++) q[i + k] = scale * (float)sum[k];       \
        }                                                                                          \
    }                                                                                              \
    VECTORISED(add_##type,                                                                         \
               (const type *codes, size_t column_count, const int32_t *indices, size_t count,      \
                const float *alpha, float *restrict sum),                                          \
               (codes, column_count, indices, count, alpha, sum))                                  \
    {                                                                                              \
        for (size_t i = 0; i < count; i += 4) {                                                    \
            const type *x[4];                                                                      \
            float factor[4];                                                                       \
            for (size_t k = 0; k < 4; k++) {                                                       \
                x[k] = codes + column_count * (size_t)indices[MIN(i + k, count - 1)];              \
                factor[k] = i + k < count ? alpha[i + k] : 0;                                      \
                prefetch_row(codes +                                                               \
                                 column_count *                                                    \
                                     (size_t)indices[MIN(i + k + PREFETCH_DISTANCE, count - 1)],   \
                             column_count * sizeof(type));                                         \
            }                                                                                      \
            for (size_t j = 0; j < column_count; j++)                                              \
                sum[j] += (factor[0] * (float)x[0][j] + factor[1] * (float)x[1][j]) +              \
                          (factor[2] * (float)x[2][j] + factor[3] * (float)x[3][j]);               \
        }                                                                                          \
    }

DEFINE_CODE_PASSES(uint8_t)
DEFINE_CODE_PASSES(int16_t)

VECTORISED(compute_dot_product,
           (const float *restrict x, const float *restrict w, size_t column_count, float *q),
           (x, w, column_count, q))
{
    float lane[LANE_COUNT] = {0}, sum = 0;
    size_t j = 0;
    for (; j + LANE_COUNT <= column_count; j += LANE_COUNT)
        for (size_t k = 0; k < LANE_COUNT; k++) lane[k] += x[j + k] * w[j + k];
    for (; j < column_count; j++) sum += x[j] * w[j];
    for (size_t k = 0; k < LANE_COUNT; k++) sum += lane[k];
    *q = sum;
}

static void add_rows(const cda_rows *rows, const int32_t *indices, size_t count, const float *alpha,
                     float *sum)
{
    switch (rows->layout) {
    case CDA_UINT8:
        add_uint8_t(rows->values, rows->column_count, indices, count, alpha, sum);
        break;
    case CDA_INT16:
        add_int16_t(rows->values, rows->column_count, indices, count, alpha, sum);
        break;
    case CDA_SPARSE:
        for (size_t i = 0; i < count; i++)
            for (int64_t index = rows->row_starts[indices[i]];
                 index < rows->row_starts[indices[i] + 1]; index++)
                sum[rows->columns[index]] += alpha[i] * ((const float *)rows->values)[index];
        break;
    case CDA_KERNEL:
        for (size_t i = 0; i < count; i++) sum[indices[i]] += alpha[i];
        break;
    }
}

static void add_centroid(const cda_space *space, const float *alpha, double min_alpha_ratio,
                         size_t first, size_t end, double sign, double *w)
{
    const cda_rows *rows = space->rows;
    const double *weights = space->problem.weights;
    double alpha_sum = 0, weight_sum = 0;
    for (size_t i = first; i < end; i++) alpha_sum += alpha[i];
    float min_alpha = (float)(min_alpha_ratio * alpha_sum / (double)(end - first));
    for (size_t i = first; i < end; i++)
        weight_sum += weights[i] * alpha[i] * (alpha[i] >= min_alpha);
    for (size_t i = first; i < end;) {
        int32_t indices[BLOCK_LENGTH];
        float factor[BLOCK_LENGTH];
        size_t count = 0;
        for (; i < end && count < BLOCK_LENGTH; i++) {
            indices[count] = space->problem.row_indices[i];
            factor[count] = (float)(weights[i] * alpha[i] / weight_sum);
            count += alpha[i] >= min_alpha;
        }
        memset(space->float_buffer, 0, rows->column_count * sizeof(float));
        add_rows(rows, indices, count, factor, space->float_buffer);
        for (size_t j = 0; j < rows->column_count; j++)
            w[j] += sign * rows->step[j] * space->float_buffer[j];
    }
}

void cda_compute_cdb(const cda_space *space, const float *alpha, double min_alpha_ratio,
                     cda_line *line)
{
    memset(line->w, 0, space->rows->column_count * sizeof(double));
    add_centroid(space, alpha, min_alpha_ratio, 0, space->problem.negative_count, -1, line->w);
    add_centroid(space, alpha, min_alpha_ratio, space->problem.negative_count,
                 space->problem.row_count, 1, line->w);
}

/* Quantises the weights to int16_t, at the smallest scale at which no partial sum overflows. */
static float round_weights(const cda_space *space, double max_code)
{
    size_t column_count = space->rows->column_count;
    double scale = 1e-36, max_weight_sum = INT32_MAX / max_code - BLOCK_LENGTH;
    for (size_t first = 0; first < column_count; first += BLOCK_LENGTH) {
        double sum = 0, max_weight = 0;
        for (size_t j = first; j < MIN(first + BLOCK_LENGTH, column_count); j++) {
            sum += fabsf(space->float_buffer[j]);
            max_weight = MAX(max_weight, fabsf(space->float_buffer[j]));
        }
        scale = MAX(scale, MAX(sum / max_weight_sum, max_weight / INT16_MAX));
    }
    for (size_t j = 0; j < column_count; j++)
        space->int16_buffer[j] =
            (int16_t)(space->float_buffer[j] / scale + copysign(0.5, space->float_buffer[j]));
    return (float)scale;
}

static void project_rows(const cda_space *space, cda_line *line)
{
    const cda_rows *rows = space->rows;
    const int32_t *indices = space->problem.row_indices;
    size_t column_count = rows->column_count, count = space->problem.row_count;
    float *w = space->float_buffer;
    for (size_t j = 0; j < column_count; j++) w[j] = (float)(line->w[j] * rows->step[j]);
    switch (rows->layout) {
    case CDA_UINT8:
        project_uint8_t(rows->values, column_count, indices, count, space->int16_buffer,
                        round_weights(space, UINT8_MAX), line->q);
        break;
    case CDA_INT16:
        project_int16_t(rows->values, column_count, indices, count, space->int16_buffer,
                        round_weights(space, CDA_MAX_CODE), line->q);
        break;
    case CDA_SPARSE:
        for (size_t i = 0; i < count; i++) {
            float q = 0;
            for (int64_t index = rows->row_starts[indices[i]];
                 index < rows->row_starts[indices[i] + 1]; index++)
                q += w[rows->columns[index]] * ((const float *)rows->values)[index];
            line->q[i] = q;
        }
        break;
    case CDA_KERNEL:
        for (size_t i = 0; i < count; i++)
            compute_dot_product((const float *)rows->values + column_count * (size_t)indices[i], w,
                                column_count, line->q + i);
        break;
    }
}

/* In a kernel's space this is beta_a' K beta_b, where b->q already holds K beta_b. */
static double compute_inner_product(const cda_space *space, const cda_line *a, const cda_line *b)
{
    double sum = 0;
    if (space->rows->layout == CDA_KERNEL)
        for (size_t i = 0; i < space->problem.row_count; i++)
            sum += a->w[space->problem.row_indices[i]] * b->q[i];
    else
        for (size_t j = 0; j < space->rows->column_count; j++) sum += a->w[j] * b->w[j];
    return sum;
}

double cda_orthonormalise(const cda_space *space, const cda_line *basis, cda_line *line)
{
    size_t column_count = space->rows->column_count;
    double parallel = basis ? compute_inner_product(space, line, basis) : 0;
    if (basis)
        for (size_t j = 0; j < column_count; j++) line->w[j] -= parallel * basis->w[j];
    project_rows(space, line);
    /* The second term is 0, except on a subset of a kernel's rows, where it corrects for the rest.
     */
    double squared_norm = compute_inner_product(space, line, line) +
                          (basis ? parallel * compute_inner_product(space, basis, line) : 0);
    if (!(squared_norm > PARALLEL_TOLERANCE * parallel * parallel && squared_norm > 1e-60))
        return NAN;
    double factor = 1 / sqrt(squared_norm);
    for (size_t j = 0; j < column_count; j++) line->w[j] *= factor;
    for (size_t i = 0; i < space->problem.row_count; i++) line->q[i] *= (float)factor;
    return parallel != 0 ? atan(sqrt(squared_norm) / parallel) : HALF_PI;
}
