/* geotiny runtime: integer readings times a scale, as binary32 values, with integer operations. */
#ifndef GT_INPUT_SCALE_H
#define GT_INPUT_SCALE_H

#include "gt_input.h"

typedef struct {
    gt_table scales; /* one record per column */
    gt_field bits;   /* the binary32 encoding of a scale in 2^-60..2^60 */
} gt_input_scale;

/* Returns the encoding of reading * scale, rounded to nearest even as IEEE 754 multiplication is,
 * or of NaN for GT_MISSING. The range of the scale excludes overflow and subnormal numbers. */
GT_INLINE uint32_t gt_scale_reading(int32_t reading, uint32_t scale_bits) {
    const uint32_t mantissa = (scale_bits << 8 | UINT32_C(0x80000000)) >> 1;
    uint32_t magnitude = reading < 0 ? 0u - (uint32_t)reading : (uint32_t)reading;
    uint32_t product = 0;
    unsigned exponent = (unsigned)(scale_bits >> 23) - 2;
    if (reading == GT_MISSING) return UINT32_C(0x7FC00000);
    if (reading == 0) return 0;
    /* Shift and add. Bit 0 is sticky: it records whether any lower bit was set. */
    for (; magnitude; magnitude >>= 1, exponent++) {
        product = product >> 1 | (product & 1);
        if (magnitude & 1) product += mantissa;
    }
    if (product >> 31) {
        product = product >> 1 | (product & 1);
        exponent++;
    }
    /* The leading bit of the rounded product, and any carry, add to the exponent. */
    product = (product + 0x3F + (product >> 7 & 1)) >> 7;
    return ((uint32_t)reading & UINT32_C(0x80000000)) | (((uint32_t)exponent << 23) + product);
}

/* Returns the floats of `raw`. Integer readings are scaled into `floats`. */
GT_INLINE const float *gt_scale_inputs(const gt_input_scale *stage, const gt_raw *raw,
                                       float *floats) {
    gt_size i;
    if (raw->is_float) return raw->floats;
    for (i = 0; i != stage->scales.count; i++) {
        const gt_address record = gt_get_record_address(&stage->scales, i);
        union {
            uint32_t bits;
            float value;
        } scaled;
        scaled.bits =
            gt_scale_reading(raw->readings[i], (uint32_t)gt_read_field(&stage->bits, record));
        floats[i] = scaled.value;
    }
    return floats;
}

#endif
