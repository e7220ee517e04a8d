/* geotiny runtime: regression values from heads, in fixed point and as floats. */
#ifndef GT_VALUE_H
#define GT_VALUE_H

#include "gt_decision.h"

/* A target's value is fixed * 2^exponent, with exponent in -149..104. Tables store the exponent
 * relative to that of the smallest subnormal float. */
typedef struct {
    gt_table targets;
    gt_field gain, shift, offset, minimum, maximum, biased_exponent;
} gt_value_output;

/* Returns floor(head * gain / 2^(16 + shift)) + offset, clamped to minimum..maximum, for the target
 * at `record`. Requires gain in 1..65535, and |head| and |offset| below 2^30. */
GT_INLINE int32_t gt_convert_head(const gt_value_output *stage, gt_address record, int32_t head) {
    const uint16_t gain = (uint16_t)gt_read_field(&stage->gain, record);
    const int32_t product = (head >> 16) * gain + (int32_t)((uint32_t)(uint16_t)head * gain >> 16);
    const int32_t value = gt_shift_right(product, (uint8_t)gt_read_field(&stage->shift, record));
    return gt_clamp(value + gt_read_field(&stage->offset, record),
                    gt_read_field(&stage->minimum, record), gt_read_field(&stage->maximum, record));
}

/* Writes the fixed-point value of each target. */
GT_INLINE void gt_compute_values(const gt_value_output *stage, const gt_heads *heads,
                                 int32_t *values) {
    gt_size i;
    for (i = 0; i != stage->targets.count; i++) {
        const gt_address record = gt_get_record_address(&stage->targets, i);
        /* volatile prevents a call to memset if the range is one value. */
        ((volatile int32_t *)values)[i] = gt_convert_head(stage, record, gt_get_head(heads, i));
    }
}

/* Returns the binary32 encoding of the fixed-point value of target `index`. Requires
 * |fixed| < 2^24, so that the conversion is exact. */
GT_INLINE uint32_t gt_encode_value(const gt_value_output *stage, gt_size index, int32_t fixed) {
    const gt_address record = gt_get_record_address(&stage->targets, index);
    unsigned exponent = (unsigned)gt_read_field(&stage->biased_exponent, record);
    uint32_t significand = (uint32_t)(fixed < 0 ? -fixed : fixed);
    if (!fixed) return 0;
    for (; exponent && !(significand >> 23); exponent--) significand <<= 1;
    /* The leading bit of a normal significand carries into the exponent field. */
    return ((uint32_t)fixed >> 31 << 31) + ((uint32_t)exponent << 23) + significand;
}

/* Returns the float whose binary32 encoding is `bits`. The inverse of gt_get_float_bits. */
GT_INLINE float gt_make_float(uint32_t bits) {
#if defined(__GNUC__)
    union {
        uint32_t bits;
        float value;
    } encoding;
    encoding.bits = bits;
    return encoding.value;
#else
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
#endif
}

#endif
