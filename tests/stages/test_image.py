import numpy as np
import oracle
import pytest
from agreement import generate_stress_stream, run_under_sanitizers
from msgspec.structs import replace
from oracle.image import apply_stage
from random_models import generate_model

from geotiny.model.inference import run_inference
from geotiny.model.stages.image import Image, PixelScale
from geotiny.model.stream import Stream
from geotiny.trainer.images import grids

# Prints the prediction and the scores of the byte entries, as NAME_scores would give them.
DRIVER_SOURCE = """
#include <stdio.h>
#include <string.h>
#include "m.h"
int main(void) {
    int32_t row[1 + 2 * M_NUM_FEATURES], scores[M_NUM_SCORES];
    uint8_t pixels[M_IMAGE_HEIGHT * M_IMAGE_WIDTH];
    while (fread(row, sizeof row, 1, stdin)) {
        for (int i = 0; i < M_NUM_FEATURES; i++) pixels[i] = (uint8_t)row[1 + M_NUM_FEATURES + i];
#ifdef M_NUM_TARGETS
        const float value = m_predict_value_uint8(pixels);
        float values[1];
        printf("%d", m_predict_values_uint8(pixels, values) + (values[0] != value));
        memcpy(scores, &value, sizeof value);
#else
        m_scores_uint8(pixels, scores);
        printf("%d", m_predict_uint8(pixels));
#endif
        for (int i = 0; i < M_NUM_SCORES; i++) printf(" %ld", (long)scores[i]);
        puts("");
    }
}
"""


@pytest.mark.parametrize("kind", ["image_both", "image_values"])
def test_byte_entries_match_float_entries(kind, tmp_path):
    model = generate_model(kind, seed=2, shape=(31, 40))
    rows = generate_stress_stream(model).samples
    pixels = Stream.from_rows(model.get_stage(Image).quantise(rows).astype(np.float32))
    expected = run_inference(model, rows)
    lines = run_under_sanitizers(model, DRIVER_SOURCE, pixels, tmp_path)
    assert lines == np.column_stack([expected.predictions, expected.scores]).tolist()
    assert len(np.unique(expected.scores, axis=0)) > 1


@pytest.mark.parametrize("shape", [(96, 96), (2, 96), (96, 2), (2, 2), (95, 7), (28, 28)])
def test_brightest_and_steepest_images_overflow_no_cell(shape):
    stripes = 255 * (np.indices(shape)[1] // 2 % 2)
    for grid in grids.list_grids(shape)[::3]:
        stage = grids.build_stage(grid, PixelScale())
        pixels = stripes if grid.has_gradients else np.full(shape, 255)
        record = oracle.Record(pixels.ravel().tolist())
        apply_stage(stage, record)
        assert stage.extract_features(pixels.reshape(1, -1))[0].tolist() == record.activations


def test_row_weight_that_can_overflow_is_rejected():
    stage = grids.build_stage(grids.build_grid((28, 28), 5, "both"), PixelScale())
    with pytest.raises(ValueError, match="overflow"):
        replace(stage, row_weight=stage.row_weight + 1)


def test_pixel_grid_copies_pixels():
    pixels = np.random.default_rng(0).integers(0, 256, (5, 24 * 32), np.uint8)
    stage = grids.build_stage(grids.build_pixel_grid((24, 32)), PixelScale())
    np.testing.assert_array_equal(stage.extract_features(pixels), pixels)


def test_ramp_excites_only_its_direction_at_any_brightness():
    stage = grids.build_stage(grids.build_grid((12, 12), 2, "gradients"), PixelScale())
    ramp = np.repeat(np.arange(12) * 10, 12)  # brighter downwards
    features, brighter = stage.extract_features(np.array([ramp, ramp + 100]))
    names = np.array(stage.grid.format_feature_names())[features > features.min()]
    assert [name.split()[-1] for name in names] == ["down"] * 4
    np.testing.assert_array_equal(features, brighter)
