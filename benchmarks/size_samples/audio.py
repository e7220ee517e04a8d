"""Classifiers of words and of steady sounds, with every size of frame."""

from msgspec.structs import replace

from benchmarks.size_samples.classification import StageSampler
from geotiny.model import IntegerModel
from geotiny.model.clips import PCM_COLUMN
from geotiny.model.log_mel import LogMel
from geotiny.model.stages.audio import Audio, SteadyPooling, WordGate, WordPooling


def generate_model(seed: int) -> IntegerModel:
    sampler = StageSampler(seed)
    frame_bits, has_words = sampler.draw_choice(7, 8, 8, 9), sampler.draw_flag(0.5)
    rate_hz, band_count = 8_000 << (frame_bits == 9), sampler.draw_choice(12, 16, 16, 20, 24)
    if has_words:
        mel = LogMel.from_rate(
            rate_hz, frame_bits, band_count, 7, coefficient_count=sampler.draw_choice(3, 7, 11, 11)
        )
        durations = sampler.draw_size(4, 60), sampler.draw_size(100, 900)
        words = WordPooling(sampler.draw_size(12, 45), sampler.draw_choice(4, 6, 8))
        stage = Audio(rate_hz, mel, words=words)
        centre, gain = (sampler.rng.integers(*r, stage.width) for r in ((-900, 4000), (0, 256)))
        stage = replace(stage, gate=WordGate(*durations, centre, gain, 70_001))
    else:
        steady = SteadyPooling(sampler.draw_size(4, 512), sampler.draw_choice(1, 2, 4, 4))
        stage = Audio(rate_hz, LogMel.from_rate(rate_hz, frame_bits, band_count, 10), steady=steady)
    model = sampler.draw_classifier(stage.width)
    return replace(model, columns=(PCM_COLUMN,), stages=(stage, *model.stages))
