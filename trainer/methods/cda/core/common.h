/* Definitions shared by the core: the interface, and the dispatch of vector instructions. */
#ifndef CDA_COMMON_H
#define CDA_COMMON_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cda.h"

#define HALF_PI 1.57079632679489661923
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* VECTORISED(name, (parameters), (arguments)) { body } defines a void function that is compiled
 * for the baseline (SSE2 or NEON) and for AVX2, and dispatches at run time. The bodies fix their
 * order of summation, so both versions are bit-identical. */
#if defined(__GNUC__) && defined(__x86_64__) && !defined(CDA_BASELINE_ONLY)
#define VECTORISED(name, parameters, arguments)                                                    \
    static inline __attribute__((always_inline)) void name##_body parameters;                      \
    static __attribute__((target("avx2"))) void name##_avx2 parameters                             \
    {                                                                                              \
        name##_body arguments;                                                                     \
    }                                                                                              \
    static void name parameters                                                                    \
    {                                                                                              \
        if (__builtin_cpu_supports("avx2"))                                                        \
            name##_avx2 arguments;                                                                 \
        else                                                                                       \
            name##_body arguments;                                                                 \
    }                                                                                              \
    static inline void name##_body parameters
#else
#define VECTORISED(name, parameters, arguments) static void name parameters
#endif

#ifdef _MSC_VER
#define restrict __restrict
#endif

/* Returns a number in [0, 1) from the SplitMix64 generator. */
static inline double draw_uniform(uint64_t *state)
{
    uint64_t z = *state += 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return (double)((z ^ z >> 31) >> 11) / 9007199254740992.0;
}

#endif
