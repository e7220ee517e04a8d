"""Generated inputs that exercise a model. Unlike training rows, they disclose no user data."""

import numpy as np

from geotiny.model.axes import SAMPLE_LIMIT
from geotiny.model.fixed_point import UNIT_GAIN
from geotiny.model.integer import IntegerModel
from geotiny.model.stages.audio import Audio
from geotiny.model.stages.forest import Forest, ForestStage
from geotiny.model.stages.image import Image
from geotiny.model.stages.input_quantiser import InputQuantiser
from geotiny.model.stages.window import Window
from geotiny.model.stream import Stream

_MAX_CLIP_LENGTH = 1_500  # keeps an export's test vectors small
_FLOAT32_MAX = np.finfo(np.float32).max
EXTREME_VALUES = np.array(
    [np.nan, np.inf, -np.inf, _FLOAT32_MAX, -_FLOAT32_MAX, 0, -0.0, 1e-45], np.float32
)


def generate_test_inputs(model: IntegerModel, row_count: int, seed: int = 0) -> np.ndarray:
    """Rows across the range that the stages read. In every fourth, some values are extreme."""
    if image := model.find_stage(Image):
        return _generate_images(image, row_count, np.random.default_rng(seed))
    rng, rows = np.random.default_rng(seed), np.zeros((row_count, len(model.columns)))
    amplitude = rng.choice([0.02, 0.1, 0.4, 1.2], (row_count, 1))
    if quantiser := model.find_stage(InputQuantiser):
        _fill_quantised_columns(rows, quantiser, amplitude, rng)
    for stage in model.stages:
        if isinstance(stage, ForestStage):
            _fill_split_columns(rows, stage.forest, rng)
    is_extreme = (np.arange(row_count)[:, None] % 4 == 3) & (rng.random(rows.shape) < amplitude)
    return _insert_extremes(rows, is_extreme, rng)


def _fill_quantised_columns(
    rows: np.ndarray, stage: InputQuantiser, amplitude: np.ndarray, rng: np.random.Generator
) -> None:
    codes = rng.uniform(0, stage.activation_max, (len(rows), stage.column.size)) - stage.fill
    fixed = stage.offset + codes * amplitude * UNIT_GAIN / stage.gain
    rows[:, stage.column] = np.ldexp(fixed, -stage.exponent)
    for column in np.unique(stage.indicator_column):
        values = stage.indicator_value[stage.indicator_column == column]
        rows[:, column] = rng.choice([*values, -1], len(rows))


def _fill_split_columns(rows: np.ndarray, forest: Forest, rng: np.random.Generator) -> None:
    """Each threshold and its two neighbours, in the empty cells and in some of the others."""
    for column in np.unique(forest.column):
        thresholds = forest.thresholds[forest.column == column]
        with np.errstate(over="ignore"):
            neighbours = [np.nextafter(thresholds, np.float32(end)) for end in (-np.inf, np.inf)]
        is_filled = (rows[:, column] == 0) | (rng.random(len(rows)) < 0.3)
        rows[is_filled, column] = rng.choice(np.hstack([thresholds, *neighbours]), is_filled.sum())


def generate_test_stream(model: IntegerModel, recording_count: int, seed: int = 0) -> Stream:
    """Recordings of noisy sine waves, one or two windows long. In every fourth, some values are
    extreme."""
    if audio := model.find_stage(Audio):
        return _generate_test_clips(audio, recording_count, np.random.default_rng(seed))
    rng, stage = np.random.default_rng(seed), model.get_stage(Window)
    max_extra_rows = min(stage.stride, stage.length) * 3 // 2 + 2
    lengths = stage.length + rng.integers(0, max_extra_rows, recording_count)
    recording = np.repeat(np.arange(recording_count), lengths)
    rows = np.zeros((len(recording), len(model.columns)))

    def draw(low: float, high: float) -> np.ndarray:
        """One uniform value for each recording and column."""
        return rng.uniform(low, high, (recording_count, rows.shape[1]))[recording]

    amplitude = SAMPLE_LIMIT * np.array([1.5, 0.03, 0.4, 0.15, 0.003])[recording % 5, None]
    wave = np.sin(np.arange(len(rows))[:, None] * np.exp(draw(-4, 1)) + draw(0, 7))
    samples = amplitude * (draw(-0.5, 0.5) + draw(0, 1) * wave + rng.normal(0, draw(0, 0.3)))
    for axes in stage.trigger_axes, stage.axes:
        rows[:, axes.column] = np.ldexp(axes.offset + samples[:, axes.column], -axes.exponent)
    is_extreme = (recording[:, None] % 4 == 3) & (rng.random(rows.shape) < draw(0, 1) ** 3)
    return Stream.from_rows(_insert_extremes(rows, is_extreme, rng), recording)


def _generate_test_clips(stage: Audio, clip_count: int, rng: np.random.Generator) -> Stream:
    """Bursts of a chirp in noise, each ended by a missing sample. In every fourth, some values are
    extreme."""
    clips = []
    for index in range(clip_count):
        length = int(min(stage.length, _MAX_CLIP_LENGTH) * rng.uniform(0.8, 1.8))
        time = np.linspace(-1, 1, length)
        envelope = np.exp(-(((time - rng.uniform(-0.6, 0.4)) * rng.uniform(3, 12)) ** 2))
        chirp = np.sin(length * time * (rng.uniform(0, 1.2) + rng.uniform(-0.2, 0.2) * time))
        amplitude = (50_000, 300, 9_000, 2_000, 8)[index % 5]
        clip = amplitude * (envelope * chirp + rng.normal(0.1, 10 ** rng.uniform(-3, -1), length))
        is_extreme = rng.random(length) < 0.02 * (index % 4 == 3)
        clips.append(np.append(_insert_extremes(clip, is_extreme, rng), np.float32(np.nan)))
    recording = np.repeat(np.arange(clip_count), list(map(len, clips)))
    return Stream.from_rows(np.concatenate(clips)[:, None], recording)


def _generate_images(stage: Image, count: int, rng: np.random.Generator) -> np.ndarray:
    """Noisy waves of any direction and wavelength. The strongest exceed the range of pixels."""
    amplitude = rng.choice([0.02, 0.1, 0.4, 1.2], (count, 1))
    sharpness, phase, roughness, brightness = rng.random((4, count, 1))
    frequencies = rng.normal(size=(count, 2)) * sharpness**2
    waves = np.sin(frequencies @ np.indices(stage.shape).reshape(2, -1) + 7 * phase)
    pixels = 200 * brightness + 250 * amplitude * rng.normal(waves, roughness**3)
    is_extreme = (np.arange(count)[:, None] % 4 == 3) & (rng.random(pixels.shape) < amplitude)
    return _insert_extremes(stage.scale.convert_to_raw(pixels), is_extreme, rng)


def _insert_extremes(
    rows: np.ndarray, is_extreme: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.where(is_extreme, rng.choice(EXTREME_VALUES, rows.shape), rows).astype(np.float32)
