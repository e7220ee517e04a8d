/* geotiny runtime: the log-mel spectrum or cepstrum of one frame of 16-bit samples.
 *
 * A frame is an array of pairs. A pair holds two consecutive samples or, during the transform, a
 * complex number as real + 65536 * imaginary, so that one addition serves both parts. */
#ifndef GT_LOG_MEL_H
#define GT_LOG_MEL_H

#include "gt_log.h"
#include "gt_table.h"

#define GT_MAX_FRAME_NORM 28672 /* leaves 16-bit parts room for the transform's rounding errors */
#define GT_SILENT_LEVEL 168     /* the code of noise of about one count RMS */

typedef struct {
    uint8_t frame_bits; /* log2 of the samples in a frame, 7..9 */
    gt_table cosines;   /* cos(2 pi i / frame length) in Q14, for half a turn inclusive */
    gt_field cosine;
    gt_table intervals;         /* between the bands' centres; one more than there are bands */
    gt_field width, reciprocal; /* in bins, 1..64; floor(256 / width) */
    uint8_t first_bin;          /* at least 1 */
    uint8_t octave_count;       /* the range of a band below the frame's level, 1..15 */
    uint8_t coefficient_count;  /* of the cepstrum, or 0 to output the bands */
} gt_log_mel;

GT_INLINE int32_t gt_get_low_half(uint32_t pair) { return (int16_t)pair; }
GT_INLINE int32_t gt_get_high_half(uint32_t pair) { return (int32_t)pair >> 16; }
GT_INLINE uint32_t gt_make_pair(int32_t low, int32_t high) {
    return (uint32_t)low + ((uint32_t)high << 16);
}
GT_INLINE int32_t gt_get_magnitude(int32_t value) { return value < 0 ? -value : value; }

/* Requires |index| <= half the frame length. */
GT_INLINE int32_t gt_get_cosine(const gt_log_mel *mel, int index) {
    const gt_size record = (gt_size)(index < 0 ? -index : index);
    return (int16_t)gt_read_field(&mel->cosine, gt_get_record_address(&mel->cosines, record));
}

/* Subtracts the mean, applies a Welch window in Q14, and shifts right until the magnitudes sum to
 * at most GT_MAX_FRAME_NORM. That sum bounds every value of the transform. Returns the shift. */
GT_INLINE uint8_t gt_normalise_frame(const gt_log_mel *mel, uint32_t *pairs) {
    const int32_t length = (int32_t)1 << mel->frame_bits;
    uint32_t *const end = pairs + length / 2, *pair = pairs;
    int32_t mean = 0, norm = 0, weight = 0, slope = (length - 1) << 2 * (9 - mel->frame_bits);
    const int32_t curvature = 2 << 2 * (9 - mel->frame_bits);
    uint8_t shift = 0;
    do mean += gt_get_low_half(*pair) + gt_get_high_half(*pair); while (++pair != end);
    mean >>= mel->frame_bits;
    do {
        --pair;
        norm += gt_get_magnitude(gt_get_low_half(*pair) - mean);
        norm += gt_get_magnitude(gt_get_high_half(*pair) - mean);
    } while (pair != pairs);
    while (norm > (int32_t)(((uint32_t)GT_MAX_FRAME_NORM >> 12 << shift) >> 2)) shift++;
    do {
        const int32_t low = (gt_get_low_half(*pair) - mean) * (weight >> 2);
        const int32_t high = (gt_get_high_half(*pair) - mean) * ((weight + slope) >> 2);
        *pair = gt_make_pair(gt_shift_right(low, shift), gt_shift_right(high, shift));
        weight += 2 * slope - curvature;
        slope -= 2 * curvature;
    } while (++pair != end);
    return shift;
}

/* A complex FFT by decimation in frequency. The output is in bit-reversed order. */
GT_INLINE void gt_transform_pairs(const gt_log_mel *mel, uint32_t *pairs) {
    const gt_size count = 1u << (mel->frame_bits - 1);
    gt_size span, offset;
    int step = 2;
    for (span = count / 2; span; span /= 2, step *= 2) {
        const uint32_t *const last_block = pairs + count - span;
        uint32_t *pair;
        for (pair = pairs; pair < last_block; pair += 2 * span) {
            const uint32_t first = pair[0], second = pair[span];
            pair[0] = first + second;
            pair[span] = first - second;
        }
        for (offset = 1; offset != span; offset++) {
            const int32_t cosine = gt_get_cosine(mel, (int)offset * step);
            const int32_t sine = gt_get_cosine(mel, (int)offset * step - (int)count / 2);
            for (pair = pairs + offset;; pair += span) {
                const uint32_t first = pair[0], second = pair[span];
                const int32_t real = gt_get_low_half(first - second);
                const int32_t imaginary = gt_get_high_half(first - second);
                *pair = first + second;
                pair += span;
                GT_OPTIMISATION_BARRIER(pair);
                *pair = gt_make_pair((real * cosine + imaginary * sine) >> 14,
                                     (imaginary * cosine - real * sine) >> 14);
                if (pair >= last_block) break;
            }
        }
    }
}

/* Returns the bit reversal of i + 1, given that of i. Requires i + 1 < count, a power of two. */
GT_INLINE gt_size gt_increment_reversed(gt_size reversed, gt_size count) {
    do reversed ^= count >>= 1; while (!(reversed & count));
    return reversed;
}

/* Returns the magnitude of a complex number, to within 7%. */
GT_INLINE uint32_t gt_estimate_norm(int32_t real, int32_t imaginary) {
    const int32_t first = gt_get_magnitude(real), second = gt_get_magnitude(imaginary);
    const int32_t smaller = first < second ? first : second;
    return (uint32_t)(first + second - (5 * smaller >> 3));
}

/* Replaces the complex transform of the pairs, except bin 0, by twice the magnitudes of the real
 * transform of the samples. The order remains bit-reversed. */
GT_INLINE void gt_compute_magnitudes(const gt_log_mel *mel, uint32_t *pairs) {
    const gt_size count = 1u << (mel->frame_bits - 1);
    gt_size reversed = 0;
    int bin;
    for (bin = 1; bin <= (int)count / 2; bin++) {
        /* The bit reversal of count - bin is the complement of that of bin - 1. */
        uint32_t *const mirror = pairs + (reversed ^ (count - 1));
        uint32_t *const pair = pairs + (reversed = gt_increment_reversed(reversed, count));
        const int32_t cosine = gt_get_cosine(mel, bin);
        const int32_t sine = gt_get_cosine(mel, (int)count / 2 - bin);
        const int32_t even_real = gt_get_low_half(*pair) + gt_get_low_half(*mirror);
        const int32_t even_imaginary = gt_get_high_half(*pair) - gt_get_high_half(*mirror);
        const int32_t odd_real = gt_get_high_half(*pair) + gt_get_high_half(*mirror);
        const int32_t odd_imaginary = gt_get_low_half(*mirror) - gt_get_low_half(*pair);
        const int32_t real = (odd_real * cosine + odd_imaginary * sine) >> 14;
        const int32_t imaginary = (odd_imaginary * cosine - odd_real * sine) >> 14;
        *mirror = gt_estimate_norm(even_real - real, even_imaginary - imaginary);
        *pair = gt_estimate_norm(even_real + real, even_imaginary + imaginary);
    }
}

/* Writes the logarithm of each triangular band, at 128 codes per octave, from index 1. Returns that
 * of their sum. */
GT_INLINE int gt_compute_bands(const gt_log_mel *mel, const uint32_t *magnitudes, int16_t *bands) {
    const gt_size count = 1u << (mel->frame_bits - 1);
    uint32_t total = 0, rising_part = 0;
    gt_size interval, reversed = 0, bin_count;
    for (bin_count = mel->first_bin; --bin_count;) reversed = gt_increment_reversed(reversed, count);
    for (interval = 0; interval != mel->intervals.count; interval++) {
        const gt_address record = gt_get_record_address(&mel->intervals, interval);
        uint32_t sum = 0, ramp = 0;
        bin_count = (gt_size)gt_read_field(&mel->width, record);
        do {
            reversed = gt_increment_reversed(reversed, count);
            sum += magnitudes[reversed];
            ramp += sum;
        } while (--bin_count);
        ramp = ramp * (uint32_t)gt_read_field(&mel->reciprocal, record) >> 8;
        bands[interval] = (int16_t)gt_compute_log_u32(4 * (rising_part + ramp));
        rising_part = sum - ramp;
        total += sum;
    }
    return gt_compute_log_u32(4 * total);
}

GT_INLINE gt_size gt_get_channel_count(const gt_log_mel *mel) {
    return mel->coefficient_count ? mel->coefficient_count + 1u : mel->intervals.count;
}

/* Writes the frame's channels, and overwrites `pairs`. Channel 0 is the level, at 8 codes per
 * octave from 0 for silence. The others do not depend on the gain: they are the bands relative to
 * the level, at 16 codes per octave, or their cosine transform plus 128. `bands` is scratch memory
 * with one element per interval. */
GT_INLINE void gt_compute_log_mel(const gt_log_mel *mel, uint32_t *pairs, int16_t *bands,
                                  uint8_t *channels) {
    const int band_count = (int)mel->intervals.count - 1;
    const uint8_t shift = gt_normalise_frame(mel, pairs);
    int level, band, coefficient;
    gt_transform_pairs(mel, pairs);
    gt_compute_magnitudes(mel, pairs);
    level = gt_compute_bands(mel, pairs, bands);
    channels[0] = (uint8_t)gt_clamp((level >> 4) + 8 * shift - GT_SILENT_LEVEL, 0, 160);
    for (band = 1; band <= band_count; band++) {
        const int value = (bands[band] - level + 128 * mel->octave_count) >> 3;
        bands[band] = (int16_t)(value < 0 ? 0 : value);
        if (!mel->coefficient_count) channels[band] = (uint8_t)bands[band];
    }
    for (coefficient = 0; coefficient != mel->coefficient_count; coefficient++) {
        /* The phase is in 1/65536 turns. */
        const unsigned half_step = (unsigned)coefficient * (16384u / (unsigned)band_count);
        unsigned phase = half_step;
        int32_t sum = 0;
        for (band = 1; band <= band_count; band++, phase += 2 * half_step) {
            const int index = (int16_t)phase >> (16 - mel->frame_bits);
            sum += (bands[band] - 8 * mel->octave_count) * gt_get_cosine(mel, index);
        }
        channels[coefficient + 1] = (uint8_t)gt_clamp((sum >> 17) + 128, 0, 255);
    }
}

#endif
