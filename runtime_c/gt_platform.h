/* geotiny runtime: compiler and architecture abstraction.
 *
 * The runtime is C99 that also compiles as C++11. It uses no heap, no floating-point arithmetic,
 * no library calls and no mutable globals, and it does not assume that int exceeds 16 bits.
 * Qn denotes a fixed-point number with n fractional bits. Ranges such as 0..255 are inclusive. */
#ifndef GT_PLATFORM_H
#define GT_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

/* Generated code checks this version, to reject a runtime with different arithmetic. */
#define GT_RUNTIME_VERSION 3

/* Callers pass constant descriptors, so forced inlining lets the optimiser remove the code that a
 * model does not use. At -O0 it would only duplicate that code and its stack slots, and even a
 * single unspecialised copy takes 15 KB on AVR. There the runtime alone is optimised for size.
 * AVR has automatic descriptors (GT_DESCRIPTOR), so -Og has the same problem; the preprocessor
 * cannot distinguish it from -O2. */
#if defined(__AVR__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(__clang__)
#define GT_INLINE static inline __attribute__((optimize("O2", "inline"), flatten))
#elif defined(__GNUC__) && defined(__OPTIMIZE__)
#define GT_INLINE static inline __attribute__((always_inline))
#elif defined(__clang__)
#define GT_INLINE static inline __attribute__((minsize))
#elif defined(__GNUC__)
#define GT_INLINE static inline __attribute__((optimize("Os", "inline"), flatten))
#elif defined(_MSC_VER)
#define GT_INLINE static __forceinline
#else
#define GT_INLINE static inline
#endif

/* Storage class and qualifier of a local descriptor with a constant initialiser. Debug builds
 * construct an automatic one at run time, possibly with memset or memcpy, and -Og propagates
 * constants only from a static one. On AVR a static one would occupy RAM permanently. */
#if defined(__AVR__) || defined(__OPTIMIZE_SIZE__)
#define GT_DESCRIPTOR const
#else
#define GT_DESCRIPTOR static const
#endif

/* GT_HAS_WORD_ACCESS: aligned byte arrays may be read as little-endian 16- and 32-bit words. */
#if defined(__GNUC__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && !defined(__AVR__)
#define GT_HAS_WORD_ACCESS 1
#define GT_ALIGNED __attribute__((aligned(4)))
typedef uint16_t __attribute__((may_alias)) gt_aliased_uint16;
typedef uint32_t __attribute__((may_alias)) gt_aliased_uint32;
#else
#define GT_HAS_WORD_ACCESS 0
#define GT_ALIGNED
#endif

/* GT_USE_TUNED_KERNELS: architecture-specific loops replace the portable ones, with identical
 * results. Define GT_PLAIN to disable them. GT_OPTIMISATION_BARRIER(value) makes value opaque to
 * the optimiser, which prevents it from transforming the enclosing loop. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(GT_PLAIN)
#define GT_USE_TUNED_KERNELS 1
#define GT_OPTIMISATION_BARRIER(value) __asm__("" : "+r"(value))
#else
#define GT_USE_TUNED_KERNELS 0
#define GT_OPTIMISATION_BARRIER(value) (void)0
#endif

typedef char gt_assert_arithmetic_right_shift[(-3 >> 1) == -2 ? 1 : -1];
typedef char gt_assert_32_bit_float[sizeof(float) == 4 ? 1 : -1];

typedef unsigned gt_size;

/* GT_FLASH(name) stores a constant array in flash, GT_ADDRESS_OF(name) is its gt_address, and
 * gt_read_8 reads one byte of it. */
#if defined(__AVR__)
#include <avr/pgmspace.h>
#endif

#if defined(__AVR_HAVE_ELPM__)
/* Flash larger than 64 KB. Tables use .text sections: PROGMEM is linked first, and would displace
 * the Arduino core's tables beyond the range of its 16-bit reads. */
#define GT_FLASH(name) __attribute__((section(".text." #name), aligned(2)))
#define GT_ADDRESS_OF(name) (__extension__ pgm_get_far_address(name))
typedef uint32_t gt_address;
GT_INLINE uint8_t gt_read_8(gt_address address) { return pgm_read_byte_far(address); }
GT_INLINE uint16_t gt_read_16(gt_address address) { return pgm_read_word_far(address); }
GT_INLINE uint32_t gt_read_32(gt_address address) { return pgm_read_dword_far(address); }
#else
#define GT_ADDRESS_OF(name) ((gt_address)(const void *)(name))
typedef const uint8_t *gt_address;
#if defined(__AVR__)
#define GT_FLASH(name) __attribute__((section(".progmem.data." #name)))
GT_INLINE uint8_t gt_read_8(gt_address address) { return pgm_read_byte(address); }
GT_INLINE uint16_t gt_read_16(gt_address address) { return pgm_read_word(address); }
GT_INLINE uint32_t gt_read_32(gt_address address) { return pgm_read_dword(address); }
#elif defined(ESP8266) || defined(ARDUINO_ARCH_ESP8266)
/* This flash supports only aligned 32-bit loads. volatile prevents narrowing of the load. */
#define GT_FLASH(name) __attribute__((section(".irom.text." #name), aligned(4)))
#define GT_REQUIRES_WORD_READS
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds" /* a table's last word may include padding */
GT_INLINE uint32_t gt_read_32(gt_address address) {
    GT_OPTIMISATION_BARRIER(address); /* the word may extend into the padding after a table */
    return *(const volatile gt_aliased_uint32 *)((uintptr_t)address & ~(uintptr_t)3) >>
           ((uintptr_t)address & 3) * 8;
}
#pragma GCC diagnostic pop
GT_INLINE uint16_t gt_read_16(gt_address address) { return (uint16_t)gt_read_32(address); }
GT_INLINE uint8_t gt_read_8(gt_address address) { return (uint8_t)gt_read_32(address); }
#else
#define GT_FLASH(name)
GT_INLINE uint8_t gt_read_8(gt_address address) { return *address; }
#endif
#endif

/* gt_read_16 and gt_read_32 read little-endian values. Requires a naturally aligned address,
 * unless GT_HAS_UNALIGNED_READS. */
#if defined(__AVR__)
#define GT_HAS_UNALIGNED_READS
#elif !GT_HAS_WORD_ACCESS
GT_INLINE uint16_t gt_read_16(gt_address address) {
    return (uint16_t)(gt_read_8(address) | (unsigned)gt_read_8(address + 1) << 8);
}
GT_INLINE uint32_t gt_read_32(gt_address address) {
    return gt_read_16(address) | (uint32_t)gt_read_16(address + 2) << 16;
}
#elif !defined(GT_REQUIRES_WORD_READS)
GT_INLINE uint16_t gt_read_16(gt_address address) {
    return *(const gt_aliased_uint16 *)(const void *)address;
}
GT_INLINE uint32_t gt_read_32(gt_address address) {
    return *(const gt_aliased_uint32 *)(const void *)address;
}
#endif

/* Returns the IEEE 754 binary32 encoding of value. */
#if defined(__GNUC__)
GT_INLINE uint32_t gt_get_float_bits(float value) {
    /* GNU C and C++ define this type punning, whereas memcpy may remain a call at -O0. */
    union {
        float value;
        uint32_t bits;
    } encoding;
    encoding.value = value;
    return encoding.bits;
}
#else
#include <string.h>
GT_INLINE uint32_t gt_get_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
#endif

/* Returns floor(value / 2^shift). Requires shift <= 31. */
GT_INLINE int32_t gt_shift_right(int32_t value, uint8_t shift) {
#if defined(__AVR__)
    /* AVR has no barrel shifter, so multiples of 8 bits use byte moves. */
    value >>= shift & 24;
    GT_OPTIMISATION_BARRIER(value);
    shift &= 7;
#endif
    return value >> shift;
}

/* Returns value clamped to minimum..maximum. Requires minimum <= maximum. */
GT_INLINE int32_t gt_clamp(int32_t value, int32_t minimum, int32_t maximum) {
    return value < minimum ? minimum : value > maximum ? maximum : value;
}

/* Returns value + zero_point, clamped to 0..activation_max. Requires activation_max = 2^n - 1 and
 * zero_point in 0..activation_max. */
GT_INLINE int16_t gt_saturate_activation(int32_t value, int32_t zero_point,
                                         int16_t activation_max) {
    uint32_t sum = (uint32_t)value + (uint32_t)zero_point;
    if (sum > (uint32_t)activation_max) sum = ~(uint32_t)(value >> 31) & (uint32_t)activation_max;
    return (int16_t)sum;
}

#endif
