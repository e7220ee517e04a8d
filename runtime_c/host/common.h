/* Shared by the host binding, which runs the device runtime over batches of rows.
 *
 * Each stage is one .c file in this directory, compiled separately. build_ffi.py exposes to Python
 * the declarations between each file's two marker comments. They must be plain C without #include,
 * and may use the types in this header's marked section. rejection.c is the minimal example: it
 * calls the device kernel once per row.
 *
 * The stages that dominate training reorder their loops for vectorisation, but round, clamp and
 * decode with the device's routines. Outputs are column-major unless stated otherwise. */
#ifndef HOST_COMMON_H
#define HOST_COMMON_H

#define GT_PLAIN
#include <string.h>

#include "gt_distance.h"
#include "gt_table.h"

/* BEGIN CFFI DECLARATIONS */
#define HOST_LANE_COUNT 64 /* rows per tile, which are processed in parallel */

/* Activations in row-major or column-major order. */
typedef struct {
    const int16_t *x;
    size_t row_count, column_count, row_step, column_step;
    int32_t *tile; /* zero-initialised scratch buffer of column_count * HOST_LANE_COUNT elements */
} host_batch;

typedef struct {
    const int16_t *points; /* row-major, in activation units */
    size_t count;
    int is_laplacian, is_16_bit;
} host_vectors;

/* As gt_exp_scale. */
typedef struct {
    uint32_t factor;
    uint8_t shift;
    uint32_t cutoff;
} host_exp_scale;

/* A row-major int32 array with one row per record and one column per field. */
typedef struct {
    const int32_t *fields;
    unsigned count;
} host_records;
/* END CFFI DECLARATIONS */

/* Initialisers of the device's descriptors, for row-major host arrays. For example:
 *
 *     const gt_address address = GT_ADDRESS_OF(records.fields);
 *     const gt_axes axes = {HOST_TABLE(address, records.count, 3),
 *                           HOST_FIELD(0), HOST_FIELD(1), HOST_FIELD(2)};
 *
 * `address` must be a gt_address variable that outlives the descriptor. */

/* A gt_table of records with field_count int32 fields each. Requires field_count <= 64. */
#define HOST_TABLE(address, record_count, field_count) \
    {&(address), GT_ONE_BLOCK, (gt_size)(record_count), sizeof(int32_t) * (field_count)}
/* The gt_field of column `index` of a HOST_TABLE. */
#define HOST_FIELD(index) GT_SIGNED(4, 4 * (index), 1)
/* A gt_matrix of int16 elements. */
#define HOST_MATRIX(address, row_count, column_count)                                    \
    {{&(address), GT_ONE_BLOCK, (gt_size)(row_count), sizeof(int16_t) * (column_count)}, \
     16, (gt_size)(column_count)}

/* Defines a void function with a baseline and an AVX2 version, selected at run time. */
#if defined(__GNUC__) && defined(__x86_64__)
#define HOST_DEFINE_VECTORISED(name, parameters, arguments)                             \
    GT_INLINE void name##_body parameters;                                              \
    __attribute__((target("avx2"))) static void name##_avx2 parameters {                \
        name##_body arguments;                                                          \
    }                                                                                   \
    void name parameters {                                                              \
        __builtin_cpu_supports("avx2") ? name##_avx2 arguments : name##_body arguments; \
    }                                                                                   \
    GT_INLINE void name##_body parameters
#else
#define HOST_DEFINE_VECTORISED(name, parameters, arguments) void name parameters
#endif

#define FOR_EACH(index, count) for (size_t index = 0; index != (count); index++)
#define FOR_EACH_TILE(first_row, lane_count, row_count)                                 \
    for (size_t first_row = 0, lane_count;                                              \
         (lane_count = host_min_size((row_count) - first_row, HOST_LANE_COUNT)) != 0;   \
         first_row += lane_count)

GT_INLINE size_t host_min_size(size_t a, size_t b) { return a < b ? a : b; }

/* Copies lane_count rows to batch->tile. The other lanes keep valid activations from before. */
GT_INLINE void host_load_tile(const host_batch *batch, size_t first_row, size_t lane_count) {
    const size_t step = batch->row_step;
    FOR_EACH(column, batch->column_count) {
        const int16_t *source = batch->x + first_row * step + column * batch->column_step;
        int32_t *destination = batch->tile + column * HOST_LANE_COUNT;
        /* A constant step or trip count lets the compiler vectorise the copy. */
        if (step == 1) {
            FOR_EACH(lane, lane_count) destination[lane] = source[lane];
        } else if (lane_count == HOST_LANE_COUNT) {
            FOR_EACH(lane, HOST_LANE_COUNT) destination[lane] = source[lane * step];
        } else {
            FOR_EACH(lane, lane_count) destination[lane] = source[lane * step];
        }
    }
}

GT_INLINE void host_sum_distance_terms(gt_metric metric, int saturates, const int16_t *point,
                                       const host_batch *batch, uint32_t *distances) {
    uint32_t sums[HOST_LANE_COUNT] = {0};
    FOR_EACH(i, batch->column_count) {
        const int32_t *x = batch->tile + i * HOST_LANE_COUNT;
        FOR_EACH(lane, HOST_LANE_COUNT) {
            const int32_t term =
                gt_compute_distance_term(metric, (unsigned)x[lane], (unsigned)point[i]);
            const uint32_t sum = sums[lane] + (uint32_t)term;
            sums[lane] = saturates && sum > INT32_MAX ? INT32_MAX : sum;
        }
    }
    memcpy(distances, sums, sizeof sums);
}

/* Writes the distance from each lane of batch->tile to one vector, saturated to INT32_MAX. */
GT_INLINE void host_compute_distances(const host_vectors *vectors, size_t vector_index,
                                      const host_batch *batch, uint32_t *distances) {
    const int16_t *point = vectors->points + vector_index * batch->column_count;
    if (vectors->is_laplacian) {
        host_sum_distance_terms(GT_LAPLACIAN, 0, point, batch, distances);
    } else if (vectors->is_16_bit) {
        host_sum_distance_terms(GT_GAUSSIAN, 1, point, batch, distances);
    } else {
        host_sum_distance_terms(GT_GAUSSIAN, 0, point, batch, distances);
    }
}

#endif
