/* geotiny runtime: bands of a window's spectrum, averaged over frames as in Welch's method. */
#ifndef GT_WINDOW_SPECTRUM_H
#define GT_WINDOW_SPECTRUM_H

#include "gt_log_mel.h"
#include "gt_window_features.h"

/* A feature is the logarithm of the magnitudes of bin_count bins, summed over the frames. Adjacent
 * features of one axis share its transforms. */
typedef struct {
    gt_table table;        /* one record per feature */
    gt_field axis;
    gt_field reversed_bin; /* the bit reversal of the bin before the first */
    gt_field bin_count;    /* the bins lie in 1..half the frame length - 1 */
    gt_size frame_count, hop_length;
    gt_log_mel transform; /* only its frame_bits and cosines are read */
} gt_window_spectrum;

/* Returns half the sum of one feature's magnitudes. A magnitude is below 2^16 and, for samples
 * below 2^14, shift is at most 23. By Parseval's theorem, all frames sum to less than 2^30. */
GT_INLINE int32_t gt_sum_bins(const gt_window_spectrum *spectrum, gt_address record,
                              const uint32_t *magnitudes, uint8_t shift) {
    gt_size reversed = (gt_size)gt_read_field(&spectrum->reversed_bin, record);
    gt_size bin_count = (gt_size)gt_read_field(&spectrum->bin_count, record);
    uint32_t sum = 0;
    do {
        reversed = gt_increment_reversed(reversed, 1u << (spectrum->transform.frame_bits - 1));
        sum += magnitudes[reversed];
    } while (--bin_count);
    return (int32_t)(sum << 7 >> (23 - shift));
}

/* Writes one value per feature, from a complete window buffer. `pairs` is a scratch buffer with
 * one element per two samples of a frame. */
GT_INLINE void gt_extract_spectrum(const gt_window *window, const gt_window_spectrum *spectrum,
                                   const int16_t *samples, uint32_t *pairs, int32_t *values) {
    const size_t axis_count = window->axes.table.count;
    gt_size first, end = 0, frame, i;
    for (first = 0; first != spectrum->table.count; first = end) {
        const int32_t axis =
            gt_read_field(&spectrum->axis, gt_get_record_address(&spectrum->table, first));
        for (frame = 0; frame != spectrum->frame_count; frame++) {
            const int16_t *x = samples + axis + axis_count * frame * spectrum->hop_length;
            uint8_t shift;
            for (i = 0; i != 1u << (spectrum->transform.frame_bits - 1); i++) {
                pairs[i] = gt_make_pair((uint16_t)x[2 * i * axis_count], x[(2 * i + 1) * axis_count]);
            }
            shift = gt_normalise_frame(&spectrum->transform, pairs);
            gt_transform_pairs(&spectrum->transform, pairs);
            gt_compute_magnitudes(&spectrum->transform, pairs);
            for (end = first; end != spectrum->table.count; end++) {
                const gt_address record = gt_get_record_address(&spectrum->table, end);
                int32_t sum = frame ? values[end] : window->length / 16; /* a noise floor */
                if (gt_read_field(&spectrum->axis, record) != axis) break;
                sum += gt_sum_bins(spectrum, record, pairs, shift);
                values[end] = frame + 1 == spectrum->frame_count ? gt_compute_log_code(sum) : sum;
            }
        }
    }
}

#endif
