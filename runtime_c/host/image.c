/* Host binding: the image stage. */
#include "common.h"
#include "gt_image.h"

/* BEGIN CFFI DECLARATIONS */
/* As gt_image. An axis is pixel_count, cell_count, start and step. */
typedef struct {
    int saturation_exponent;
    int32_t fill, offset, gain;
    unsigned row_stride, bin_size, contrast, rows[4], columns[4], row_weight;
    uint8_t has_gradients, has_intensity;
} host_image;

void host_quantise_pixels(const host_image *image, int is_float, const void *raw, size_t count,
                          uint8_t *pixels);
/* Writes every feature of each image, row-major. */
void host_extract_image_features(const host_image *image, const uint8_t *pixels, size_t image_count,
                                 size_t pixel_count, size_t feature_count, int16_t *features);
/* END CFFI DECLARATIONS */

#define MAX_SIDE 96 /* geotiny.limits.MAX_IMAGE_SIDE */
#define AXIS(fields) {(fields)[0], (fields)[1], (fields)[2], (fields)[3]}

GT_INLINE gt_image convert_image(const host_image *image) {
    const gt_image stage = {
        image->saturation_exponent, image->fill, image->offset, image->gain, image->row_stride,
        image->bin_size, image->contrast, AXIS(image->rows), AXIS(image->columns),
        image->row_weight, image->has_gradients, image->has_intensity, {NULL, GT_ONE_BLOCK, 0, 0},
        GT_CONSTANT(255)};
    return stage;
}

void host_quantise_pixels(const host_image *image, int is_float, const void *raw, size_t count,
                          uint8_t *pixels) {
    const gt_image stage = convert_image(image);
    gt_raw cursor = {(uint8_t)is_float, (const float *)raw, (const int32_t *)raw};
    FOR_EACH(index, count) {
        pixels[index] = (uint8_t)gt_read_pixel(&stage, &cursor, NULL, 0);
        gt_advance_columns(&cursor, 1);
    }
}

void host_extract_image_features(const host_image *image, const uint8_t *pixels, size_t image_count,
                                 size_t pixel_count, size_t feature_count, int16_t *features) {
    const gt_image stage = convert_image(image);
    gt_pixel_column window[MAX_SIDE + 2];
    uint32_t sums[(MAX_SIDE + 2) * (GT_ORIENTATION_COUNT + 1)];
    FOR_EACH(index, image_count) {
        gt_extract_image_features(&stage, NULL, NULL, pixels + index * pixel_count, window, sums,
                                  features + index * feature_count, NULL);
    }
}
