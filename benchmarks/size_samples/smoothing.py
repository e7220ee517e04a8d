"""Window classifiers with smoothing."""

from benchmarks.size_samples import window
from benchmarks.size_samples.classification import StageSampler
from geotiny.model import IntegerModel
from geotiny.model.stages.smoothing import MAX_EVIDENCE, Smoothing


def generate_model(seed: int) -> IntegerModel:
    model, sampler = window.generate_model(seed), StageSampler(seed)
    values = (sampler.draw_size(100, MAX_EVIDENCE) for _ in range(3))
    stage = Smoothing(model.task.score_count, model.task.is_multilabel, 0, *values)
    return model.insert_stage(stage, after=model.stages[-1])
