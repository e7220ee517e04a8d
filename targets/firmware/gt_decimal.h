/* geotiny firmware: decimal digits to the nearest float, in integer operations.
 *
 * A decimal row must parse to the same floats as on the host. AVR's strtod does not round
 * to the nearest, and links the floating-point library. */
#ifndef GT_DECIMAL_H
#define GT_DECIMAL_H

#include <stdint.h>
#include <string.h>

#define GT_LIMB_COUNT 12
#define GT_INFINITY_BITS UINT32_C(0x7F800000)
#define GT_MAX_EXPONENT 9999

/* The value limbs * 10^power_of_ten. inexact is a sticky flag for discarded non-zero digits.
 * A zero-initialised struct is the number 0. */
typedef struct {
    uint8_t limbs[GT_LIMB_COUNT]; /* base 256, least significant first */
    uint8_t inexact;
    int16_t power_of_ten;
} gt_decimal;

static inline void gt_decimal_multiply(gt_decimal *number, uint8_t factor, uint8_t carry) {
    for (uint8_t i = 0; i != GT_LIMB_COUNT; i++) {
        const uint16_t product = (uint16_t)((unsigned)number->limbs[i] * factor + carry);
        number->limbs[i] = (uint8_t)product;
        carry = (uint8_t)(product >> 8);
    }
}

/* 256 is 5 * 51 + 1, and n * 205 >> 10 is n / 5 for these n. A division on an AVR would be too
 * slow for the serial data rate. */
static inline void gt_decimal_divide_by_five(gt_decimal *number) {
    uint8_t remainder = 0;
    for (uint8_t i = GT_LIMB_COUNT; i--;) {
        const unsigned sum = (unsigned)remainder + number->limbs[i];
        const uint8_t quotient = (uint8_t)((uint8_t)(sum * 205u >> 8) >> 2);
        number->limbs[i] = (uint8_t)(remainder * 51 + quotient);
        remainder = (uint8_t)(sum - 5u * quotient);
    }
    number->inexact |= remainder;
}

/* Appends a digit. Digits after the 19th or 20th only affect the inexact flag and the scale. */
static inline void gt_decimal_append_digit(gt_decimal *number, uint8_t digit, int is_fraction) {
    if (number->limbs[8]) {
        number->inexact |= digit;
        if (!is_fraction && number->power_of_ten < GT_MAX_EXPONENT) number->power_of_ten++;
    } else {
        gt_decimal_multiply(number, 10, digit);
        if (is_fraction && number->power_of_ten > -GT_MAX_EXPONENT) number->power_of_ten--;
    }
}

/* Shifts the limbs until only the top limb is zero. Returns the compensating power of two. */
static inline int gt_decimal_normalise(gt_decimal *number) {
    uint8_t *limbs = number->limbs, zero_count = 0;
    if (limbs[GT_LIMB_COUNT - 1]) {
        number->inexact |= limbs[0];
        memmove(limbs, limbs + 1, GT_LIMB_COUNT - 1);
        limbs[GT_LIMB_COUNT - 1] = 0;
        return 8;
    }
    while (zero_count != GT_LIMB_COUNT - 1 && !limbs[GT_LIMB_COUNT - 2 - zero_count]) zero_count++;
    if (zero_count) {
        memmove(limbs + zero_count, limbs, (size_t)(GT_LIMB_COUNT - zero_count));
        memset(limbs, 0, zero_count);
    }
    return -8 * zero_count;
}

/* Returns the bits of the float nearest to number * 10^exponent, ties to even. Modifies number.
 * Requires |exponent| <= GT_MAX_EXPONENT. */
static inline uint32_t gt_decimal_to_float_bits(gt_decimal *number, int exponent) {
    int power_of_ten = number->power_of_ten + exponent;
    int biased_exponent = 127 + 8 * (GT_LIMB_COUNT - 1) - 1 + power_of_ten;
    uint32_t mantissa = 0;
    biased_exponent += gt_decimal_normalise(number);
    if (!number->limbs[GT_LIMB_COUNT - 2] || power_of_ten < -66) return 0;
    if (power_of_ten > 38) return GT_INFINITY_BITS;
    for (; power_of_ten; power_of_ten += power_of_ten < 0 ? 1 : -1) {
        if (power_of_ten < 0) {
            gt_decimal_divide_by_five(number);
        } else {
            gt_decimal_multiply(number, 5, 0);
        }
        biased_exponent += gt_decimal_normalise(number);
    }
    /* The top four limbs hold at least 25 bits: 24 mantissa bits and a rounding bit. */
    for (uint8_t i = 0; i != GT_LIMB_COUNT - 5; i++) number->inexact |= number->limbs[i];
    for (uint8_t i = GT_LIMB_COUNT - 1; i-- != GT_LIMB_COUNT - 5;) {
        mantissa = mantissa << 8 | number->limbs[i];
    }
    for (biased_exponent -= 7; mantissa >> 24 > 1 || biased_exponent < 1; biased_exponent++) {
        if (mantissa & 1) number->inexact = 1;
        mantissa >>= 1;
    }
    if (biased_exponent > 254) return GT_INFINITY_BITS;
    if (number->inexact || mantissa & 2) mantissa++;
    return ((uint32_t)(biased_exponent - 1) << 23) + (mantissa >> 1);
}

#endif
