"""Single-label classifiers with an operating point."""

from benchmarks.size_samples.classification import StageSampler
from geotiny.model import IntegerModel
from geotiny.model.stages.operating_point import OperatingPoint


def generate_model(seed: int) -> IntegerModel:
    sampler = StageSampler(seed)
    while (model := sampler.draw_classifier()).task.tag != "classification":
        pass
    class_count = len(model.classes)
    offset = sampler.draw_size(1, 2**30 - 2) * sampler.draw_choice(-1, 1)
    stage = OperatingPoint(class_count, sampler.draw_size(1, class_count) - 1, offset)
    return model.insert_stage(stage, after=model.stages[-1])
