/* geotiny runtime: gradient-orientation and intensity features of a small greyscale image.
 *
 * The image is read once, row by row. Each pixel is shared between the four nearest cells of a
 * grid, with bilinear weights. Only three rows of pixels and two rows of cells are in memory. */
#ifndef GT_IMAGE_H
#define GT_IMAGE_H

#include "gt_input.h"

#define GT_ORIENTATION_COUNT 8

/* Pixel i lies at start + i * step, in Q8 cells. Cell j is centred on j + 1, and the cells at 0 and
 * cell_count + 1 are discarded. Requires step <= 256, and the last pixel in cell_count + [0, 1). */
typedef struct {
    gt_size pixel_count; /* after binning */
    gt_size cell_count, start, step;
} gt_image_axis;

/* A raw value is converted to fixed point, or is `fill` if missing. Less offset and times the Q8
 * gain, it is an 8-bit pixel. The sum of bin_size x bin_size pixels, times the Q8 contrast, is a
 * binned pixel. */
typedef struct {
    int saturation_exponent;
    int32_t fill, offset, gain;
    gt_size row_stride, bin_size;
    uint32_t contrast;
    gt_image_axis rows, columns;
    uint32_t row_weight; /* divided between two rows of cells; no cell's sum exceeds 16 bits */
    uint8_t has_gradients, has_intensity;
    gt_table masks; /* one bit per feature, set if the feature is written */
    gt_field mask;
} gt_image;

/* Three vertically adjacent pixels. */
typedef struct {
    uint8_t above, centre, below;
} gt_pixel_column;

/* Returns one 8-bit pixel of `raw` or, if that is NULL, of `pixels`. */
GT_INLINE gt_size gt_read_pixel(const gt_image *stage, const gt_raw *raw, const uint8_t *pixels,
                                gt_size index) {
    int32_t value;
    if (!raw) return pixels[index];
    /* A black background needs no decoding. */
    if (raw->is_float && !stage->offset && !gt_get_float_bits(raw->floats[index])) return 0;
    value = gt_convert_to_fixed(raw, index, stage->saturation_exponent, stage->fill) - stage->offset;
    if (stage->gain != GT_UNIT_GAIN) value = gt_apply_gain(value, stage->gain);
    return (gt_size)gt_saturate_activation(value, 0, 255);
}

/* Returns the binned pixel whose first pixel is at `index`. */
GT_INLINE uint8_t gt_read_bin(const gt_image *stage, const gt_raw *raw, const uint8_t *pixels,
                              gt_size index) {
    uint32_t sum = 0;
    gt_size x, y;
    for (y = 0; y != stage->bin_size; y++, index += stage->row_stride) {
        for (x = 0; x != stage->bin_size; x++) sum += gt_read_pixel(stage, raw, pixels, index + x);
    }
    if (stage->contrast == GT_UNIT_GAIN && stage->bin_size == 1) return (uint8_t)sum;
    sum = sum * stage->contrast >> 8;
    return (uint8_t)(sum > 255 ? 255 : sum);
}

/* Scrolls up by the binned row that starts at `index`. Both outer columns repeat the edge. */
GT_INLINE void gt_load_image_row(const gt_image *stage, const gt_raw *raw, const uint8_t *pixels,
                                 gt_size index, gt_pixel_column *window) {
    gt_pixel_column *column = window + 1, *const end = column + stage->columns.pixel_count;
    do {
        column->above = column->centre;
        column->centre = column->below;
        column->below = gt_read_bin(stage, raw, pixels, index);
        index += stage->bin_size;
    } while (++column != end);
    window[0].centre = window[1].centre;
    end[0].centre = end[-1].centre;
}

GT_INLINE gt_size gt_count_image_channels(const gt_image *stage) {
    return (gt_size)(GT_ORIENTATION_COUNT * stage->has_gradients + stage->has_intensity);
}

/* Adds a value in 0..255 to one channel of four cells. Each sum holds the upper cell in its low
 * half and the lower cell in its high half, and row_weights is packed alike. */
GT_INLINE void gt_add_to_cells(const gt_image *stage, uint32_t *sums, gt_size value,
                               gt_size fraction, uint32_t row_weights) {
    const gt_size right_share = value * fraction >> 8;
    sums[0] += (value - right_share) * row_weights;
    sums[gt_count_image_channels(stage)] += right_share * row_weights;
}

/* Adds the centre row of `window` to the cells. A gradient is the sum of an axial and a diagonal
 * vector. Channels 0..3 are right, left, down and up, and 4..7 the diagonals. */
GT_INLINE void gt_accumulate_image_row(const gt_image *stage, const gt_pixel_column *window,
                                       uint32_t row_weights, uint32_t *sums) {
    const gt_size channel_count = gt_count_image_channels(stage);
    const gt_size end = stage->columns.start + stage->columns.pixel_count * stage->columns.step;
    gt_size position;
    for (position = stage->columns.start; position != end; position += stage->columns.step) {
        int major = window[2].centre - window[0].centre, minor = window[1].below - window[1].above;
        gt_size axis = 0, diagonal = 4;
        uint32_t *cell;
        window++;
        if (!stage->has_intensity && !(major | minor)) continue;
        cell = sums + (position >> 8) * channel_count;
        if (stage->has_intensity) {
            gt_add_to_cells(stage, cell + channel_count - 1, window->centre, position & 255,
                            row_weights);
        }
        if (!stage->has_gradients) continue;
        if (major < 0) major = -major, axis = 1, diagonal = 5;
        if (minor < 0) minor = -minor, diagonal += 2;
        major -= minor;
        if (major < 0) minor += major, major = -major, axis = diagonal >> 1;
        gt_add_to_cells(stage, cell + axis, (gt_size)major, position & 255, row_weights);
        gt_add_to_cells(stage, cell + diagonal, (gt_size)minor, position & 255, row_weights);
    }
}

/* Returns 4..255: the square root of a 16-bit sum, by one Newton step from a power of two. */
GT_INLINE gt_size gt_approximate_root(gt_size sum) {
    gt_size root = 8;
    for (sum >>= 3; sum > 2 * root; sum >>= 1) root *= 2;
    return (root + sum) >> 1;
}

/* Returns the activation of output `index`. Quantising each as it arises saves a row of readings. */
GT_INLINE gt_size gt_quantise_image_feature(const gt_input_quantiser *quantiser, gt_size index,
                                            uint8_t feature) {
    const int32_t reading = feature;
    const gt_raw raw = {0, NULL, &reading};
    const gt_address record = gt_get_record_address(&quantiser->numeric_features, index);
    return (gt_size)gt_quantise_feature(quantiser, record, &raw);
}

/* Writes the selected features, each in 0..255, to `activations` or, if that is NULL, to
 * `readings`, and returns their sum. They are ordered by cell row, cell column and channel, and
 * pass through `quantiser` unless that is NULL.
 * `window` has columns.pixel_count + 2 elements, and `sums` (columns.cell_count + 2) * channels. */
GT_INLINE int32_t gt_extract_image_features(const gt_image *stage,
                                            const gt_input_quantiser *quantiser, const gt_raw *raw,
                                            const uint8_t *pixels, gt_pixel_column *window,
                                            uint32_t *sums, int16_t *activations,
                                            int32_t *readings) {
    const gt_size channel_count = gt_count_image_channels(stage);
    const gt_size sum_count = (stage->columns.cell_count + 2) * channel_count;
    const int last_row = (int)stage->rows.pixel_count - 1, is_reading = !activations;
    gt_size position = stage->rows.start, index = 0, feature = 0, output_count = 0, i;
    int32_t total = 0;
    int row;
    /* volatile prevents calls to memset. */
    for (i = 0; i != sum_count; i++) ((volatile uint32_t *)sums)[i] = 0;
    for (i = 1; i <= stage->columns.pixel_count; i++) {
        ((volatile gt_pixel_column *)window)[i].centre = 0;
        ((volatile gt_pixel_column *)window)[i].below = 0;
    }
    /* The first and the last row are loaded twice, to repeat the edge. */
    for (row = -2; row <= last_row; row++) {
        const uint32_t lower_weight = ((position & 255) * stage->row_weight + 128) >> 8;
        const gt_size cell_row = position >> 8;
        gt_load_image_row(stage, raw, pixels, index, window);
        if (row >= -1 && row < last_row - 1) index += stage->bin_size * stage->row_stride;
        if (row < 0) continue;
        gt_accumulate_image_row(stage, window, lower_weight * 0xFFFFu + stage->row_weight, sums);
        position += stage->rows.step;
        if (position >> 8 == cell_row && row != last_row) continue;
        /* The upper row of cells is complete. The discarded columns may overflow harmlessly. */
        for (i = channel_count; i != sum_count - channel_count; i++) {
            gt_size value = (uint16_t)sums[i];
            sums[i] >>= 16;
            if (!cell_row) continue;
            if (!gt_has_constant_value(&stage->mask, 255)) {
                const gt_address record = gt_get_record_address(&stage->masks, feature >> 3);
                const gt_size bit = feature++ & 7;
                if (!((gt_size)gt_read_field(&stage->mask, record) >> bit & 1)) continue;
            }
            value = stage->has_gradients ? gt_approximate_root(value) : value >> 8;
            if (quantiser) value = gt_quantise_image_feature(quantiser, output_count++, (uint8_t)value);
            total += (int32_t)value;
            if (is_reading) {
                *readings++ = (int32_t)value;
            } else {
                *activations++ = (int16_t)value;
            }
        }
    }
    return total;
}

#endif
