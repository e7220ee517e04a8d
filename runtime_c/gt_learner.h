/* geotiny runtime: what every learner shares.
 *
 * A learner's state is an array that the caller owns, followed by a 32-bit checksum. An array of
 * zeros has learned nothing. No content of the array can cause an overflow or an access outside it.
 *
 * Routines with several callers are `static inline` rather than GT_INLINE, so that a size-optimised
 * build keeps one copy. */
#ifndef GT_LEARNER_H
#define GT_LEARNER_H

#include "gt_platform.h"

/* The value of needs_scores with which `scores` points to an embedding, which is written instead. */
#define GT_NEEDS_EMBEDDING 2

/* The volatile destinations in the next two routines prevent calls to memset and memcpy. */
GT_INLINE void gt_clear_bytes(void *destination, size_t size) {
    while (size--) ((volatile uint8_t *)destination)[size] = 0;
}

/* The ranges must be identical or disjoint. */
static inline void gt_copy_bytes(void *destination, const void *source, size_t size) {
    while (size--) ((volatile uint8_t *)destination)[size] = ((const uint8_t *)source)[size];
}

GT_INLINE void gt_copy_from_flash(void *destination, gt_address source, size_t size) {
    while (size--) ((volatile uint8_t *)destination)[size] = gt_read_8(source + size);
}

/* Returns the CRC-32 (IEEE 802.3) of the bytes, continued from `seed`. */
static inline uint32_t gt_compute_checksum(uint32_t seed, const uint8_t *bytes, size_t size) {
    uint32_t remainder = ~seed;
    while (size--) {
        uint8_t bit_count = 8;
        remainder ^= *bytes++;
        do {
            remainder = remainder & 1 ? remainder >> 1 ^ UINT32_C(0xEDB88320) : remainder >> 1;
        } while (--bit_count);
    }
    return ~remainder;
}

/* Appends the little-endian checksum to the first size - 4 bytes. */
GT_INLINE void gt_append_checksum(uint32_t seed, uint8_t *bytes, size_t size) {
    uint32_t checksum = gt_compute_checksum(seed, bytes, size - 4);
    uint8_t *byte;
    for (byte = bytes + size - 4; byte != bytes + size; checksum >>= 8) *byte++ = (uint8_t)checksum;
}

/* Bytes that end with their own CRC-32 have a constant one. */
GT_INLINE int gt_has_valid_checksum(uint32_t seed, const uint8_t *bytes, size_t size) {
    return gt_compute_checksum(seed, bytes, size) == UINT32_C(0x2144DF1C);
}

/* Returns numerator / denominator in Q15, rounded down and at most 1, without the compiler's
 * division routine. Requires denominator <= 2^31. */
static inline int32_t gt_compute_fraction(uint32_t numerator, uint32_t denominator) {
    uint16_t quotient = 1; /* this bit reaches the top after 15 steps */
    if (numerator >= denominator) return INT32_C(32768);
    do {
        numerator <<= 1;
        quotient = (uint16_t)(quotient << 1);
        if (numerator >= denominator) numerator -= denominator, quotient++;
    } while (quotient < 0x8000u);
    return quotient & 0x7FFF;
}

/* Returns value * fraction, rounded half up. Requires |value| <= 2^31 - 2^16, and a Q15 fraction in
 * -1..1. */
static inline int32_t gt_multiply_by_fraction(int32_t value, int32_t fraction) {
    return (value >> 15) * fraction + (((value & 0x7FFF) * fraction + 0x4000) >> 15);
}

#endif
