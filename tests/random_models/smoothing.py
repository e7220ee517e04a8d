"""Random window models with smoothing, whose strength suits their scores."""

import numpy as np

from geotiny.model.inference import run_inference
from geotiny.model.stages.smoothing import Smoothing
from geotiny.model.test_vectors import generate_test_stream
from random_models.window import generate_window_classifier


def append_smoothing(model):
    scores = run_inference(model, generate_test_stream(model, 12)).scores
    lead = int(np.ptp(scores, axis=1).mean() / 2)
    stage = Smoothing(
        model.task.score_count, model.task.is_multilabel, 0, lead, lead // 8, lead // 2
    )
    return model.insert_stage(stage, after=model.stages[-1])


def generate_smoothed_classifier(seed=0):
    classifier = ("linear8", "linear4")[seed % 2]
    return append_smoothing(generate_window_classifier("overlapping", seed, classifier=classifier))


KINDS = {"smoothed": generate_smoothed_classifier}
