import numpy as np
import pytest

from geotiny import GeotinyClassifier, GeotinyDetector, GeotinyError, GeotinyRegressor
from geotiny.model import Column
from geotiny.model.stages.image import Image
from geotiny.trainer.budget import Budget
from geotiny.trainer.images.augmentation import warp_images
from geotiny.trainer.images.table import build_image_table
from geotiny.trainer.training_set import TrainingSet
from geotiny.trainer.windows.segmentation import RecordingSet

SHAPE = (12, 16)


def generate_spots(count, seed=0, widths=(2, 2)):
    """Thermal frames in degrees, each with one warm spot, and the spots' columns."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(SHAPE).reshape(2, 1, -1)
    rows, columns = rng.uniform(3, 9, (count, 1)), rng.uniform(3, 13, (count, 1))
    spots = np.exp(-(((y - rows) / widths[0]) ** 2) - ((x - columns) / widths[1]) ** 2)
    return 21 + 9 * spots + rng.normal(0, 0.2, spots.shape), columns[:, 0]


def build_table(X, y):
    columns = tuple(Column(f"p{index}") for index in range(X.shape[1]))
    data = TrainingSet(X, y, columns, classes=(0, 1))
    return build_image_table(RecordingSet(data), SHAPE)[0]


def fit_front_end(X, y):
    table = build_table(X, y)
    return table.front_end.fit(table.data, None, Budget(4096))


def test_shapes_get_gradients_and_warped_copies():
    X = np.vstack([generate_spots(40, seed, size)[0] for seed, size in enumerate([(2, 1), (1, 2)])])
    order = np.random.default_rng(0).permutation(80)
    front_end = fit_front_end(X[order], order // 40)
    assert front_end.stage.grid.has_gradients and front_end.is_warped


def test_code_of_single_pixels_keeps_raw_pixels_without_warping():
    rng = np.random.default_rng(0)
    y, codes = rng.integers(0, 2, 200), rng.choice([-12, 12], (2, np.prod(SHAPE)))
    front_end = fit_front_end(rng.normal(128 + codes[y], 40).round().clip(0, 255), y)
    assert (front_end.stage.grid.row_count, front_end.stage.grid.column_count) == SHAPE
    assert not front_end.is_warped


@pytest.mark.parametrize(("divisor", "dtype"), [(1, np.uint8), (1, float), (255, np.float32)])
def test_camera_bytes_are_recovered_exactly(divisor, dtype):
    pixels = np.random.default_rng(0).integers(0, 256, (20, np.prod(SHAPE)))
    table = build_table((pixels / divisor).astype(dtype), np.arange(20) % 2)
    np.testing.assert_array_equal(table.data.X, pixels)


def test_faulty_pixels_do_not_coarsen_the_scale():
    X = generate_spots(200)[0]
    X[3, 5], X[7, 9], X[8] = 65535, np.nan, np.inf
    assert 120 < np.ptp(build_table(X, np.arange(200) % 2).data.X[10:]) < 200


def test_warps_are_small_and_keep_flat_images_flat():
    rng, spot = np.random.default_rng(0), np.zeros((50, 20, 30), np.uint8)
    spot[:, 8:12, 13:17] = 200
    warped = warp_images(spot.reshape(50, -1), (20, 30), rng).astype(float)
    shifts = warped @ np.indices((20, 30)).reshape(2, -1).T / warped.sum(1)[:, None] - [9.5, 14.5]
    assert 0.8 < np.abs(shifts).max() < 2.2
    assert (warp_images(np.full((9, 600), 255, np.uint8), (20, 30), rng) == 255).all()


def test_regressor_locates_a_spot():
    (X, y), (X_test, y_test) = generate_spots(120), generate_spots(100, seed=1)
    regressor = GeotinyRegressor("lugsi", flash="3KB", target="pico", image=SHAPE).fit(X, y)
    assert regressor.model_.find_stage(Image) and regressor.score(X_test, y_test) > 0.9


def test_detector_finds_a_second_spot():
    X, later = generate_spots(200)[0], generate_spots(60, seed=1)[0]
    detector = GeotinyDetector(flash="4KB", target="pico", image="12x16").fit(X)
    later[30:, 17:20] += 9
    is_anomaly = detector.predict(later) < 0
    assert is_anomaly[:30].mean() < 0.15 and is_anomaly[30:].mean() > 0.9


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"image": "16x16"}, "has 192 values, but `image=16x16` needs 256"),
        ({"image": (8, 8)}, "Convert colour to grey"),
        ({"image": "100x2"}, "from 2 to 96 pixels; got 100x2"),
        ({"image": 12}, "a height and a width"),
        ({"image": SHAPE, "window": 8}, "do not apply to images"),
        ({"image": SHAPE, "categorical": [3]}, "must be a number"),
    ],
)
def test_invalid_parameters_are_named(parameters, message):
    with pytest.raises(GeotinyError, match=message):
        GeotinyClassifier(**parameters).fit(generate_spots(20)[0].round(), np.arange(20) % 2)
