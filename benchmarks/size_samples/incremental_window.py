"""The models of the window group, with an incremental window of any feature types."""

import numpy as np
from msgspec.structs import replace

from benchmarks.size_samples import window
from geotiny.model import IntegerModel
from geotiny.model.stages.window import Window
from geotiny.model.window_features import VECTOR_FEATURE_TYPES, VECTOR_SIZE
from geotiny.trainer.windows.candidates import build_candidate_window
from geotiny.trainer.windows.incremental import build_incremental_window


def generate_model(seed: int) -> IntegerModel:
    model, rng = window.generate_model(seed), np.random.default_rng(seed)
    source = model.get_stage(Window)
    scale, is_aligned = int(rng.choice([1, 1, 4])), rng.random() < 0.4
    length, stride = source.length * scale, source.stride * scale
    candidates = build_candidate_window(source.axes, length, stride, is_aligned=is_aligned)
    stage = build_incremental_window(replace(candidates, trigger=source.trigger))
    assert stage
    if rng.random() < 0.3:
        is_vector = np.isin(stage.feature_type, VECTOR_FEATURE_TYPES)
        is_vector &= stage.axis + VECTOR_SIZE <= len(stage.axes)
        stage = replace(stage, axis_count=np.where(is_vector, VECTOR_SIZE, 1))
    types = rng.permutation(stage.feature_types)[: rng.integers(1, 6)]
    features = [
        rng.choice(np.flatnonzero(stage.feature_type == value))
        for value in np.resize(types, source.width)
    ]
    return replace(model, stages=(stage.select_features(np.sort(features)), *model.row_stages))
