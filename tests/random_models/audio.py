"""Random audio models, with short frames and histories so that the oracle is quick."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from geotiny.model.clips import PCM_COLUMN
from geotiny.model.log_mel import LogMel
from geotiny.model.stages.audio import Audio, SteadyPooling, WordGate, WordPooling
from geotiny.model.test_vectors import generate_test_stream
from random_models import classification
from random_models.window import fit_quantiser_to_features


def generate_audio_classifier(has_words, seed=0, frame_bits=7):
    rng = np.random.default_rng(seed)
    band_count = int(rng.integers(7, 20))
    if has_words:
        mel = LogMel.from_rate(8000, frame_bits, band_count, 7, coefficient_count=3 + seed % 2 * 4)
        stage = Audio(8000, mel, words=WordPooling(2 + seed % 2, int(rng.integers(2, 6))))
    else:
        mel = LogMel.from_rate(8000, frame_bits, band_count, 10)
        stage = Audio(8000, mel, steady=SteadyPooling(3, 1 + seed % 4))
    model = classification.generate_classifier("linear8", seed, stage.width)
    model = replace(model, columns=(PCM_COLUMN,), stages=(stage, *model.stages), sample_rate_hz=8e3)
    features = np.vstack(
        [rows for _, rows in stage.extract_features(generate_test_stream(model, 12))]
    )
    if has_words and seed % 3:
        gain = np.clip(2048 / (features.std(axis=0) + 1), 0, 255).astype(int)
        gate = WordGate(18, 60, features.mean(axis=0).astype(int), gain, 256 * stage.width)
        model = replace(model, stages=(replace(stage, gate=gate), *model.stages[1:]))
    return fit_quantiser_to_features(model, features)


KINDS = {
    "words": partial(generate_audio_classifier, True),
    "steady_sound": partial(generate_audio_classifier, False),
}
