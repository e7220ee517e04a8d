"""Copies of a clip as another speaker, microphone and room might give it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from geotiny.model.clips import convert_to_pcm

_NOISE_LENGTH = 2**18
_MIN_PEAK = 150  # in counts; a quieter copy would be mostly rounding error
_BLOCK_LENGTH = 256
_CLEAN_FRACTION = 0.4
_EQUALISER_TERM_COUNT = 4


@dataclass(frozen=True)
class Augmentation:
    """The ranges of the random changes. Every copy is also shifted in time.

    Attributes
    ----------
    max_speed_change : as a fraction; it changes the pitch too
    equaliser_db : the standard deviation of each term of a smooth frequency response
    snr_db : of the loudest part of the clip over added noise
    """

    gain_db: tuple[float, float] = (0, 0)
    max_speed_change: float = 0
    equaliser_db: float = 0
    snr_db: tuple[float, float] = (35, 60)

    def apply(self, clip: np.ndarray, margin: int, rng: np.random.Generator) -> np.ndarray:
        """A word gets `margin` samples of background after it, and up to as many before. With a
        `margin` of 0 the sound is steady, and is rotated instead."""
        samples = self._filter_samples(clip - clip.mean(dtype=np.float32), rng)
        if margin:
            samples = np.pad(samples, (int(rng.integers(margin // 2, margin)), margin))
        else:
            samples = np.resize(np.roll(samples, rng.integers(len(samples))), len(clip))
        if rng.random() > _CLEAN_FRACTION:
            starts = np.arange(0, len(samples), _BLOCK_LENGTH)
            loudest_rms = np.sqrt(np.add.reduceat(samples**2, starts).max() / _BLOCK_LENGTH)
            noises = _generate_noises()
            noise = noises[rng.integers(len(noises)), rng.integers(_NOISE_LENGTH // 2) :]
            noise = np.resize(noise[: len(samples)], len(samples))
            samples += noise * np.float32(loudest_rms * 10 ** (-rng.uniform(*self.snr_db) / 20))
        peak = float(np.abs(samples).max()) + 1
        gain = np.clip(10 ** (rng.uniform(*self.gain_db) / 20), min(1, _MIN_PEAK / peak), None)
        return convert_to_pcm(samples * np.float32(min(gain, 2**15 / peak)), 1, 1)

    def _filter_samples(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Change the speed and the frequency response in one pass through the spectrum."""
        length = fft.next_fast_len(len(samples) + 1, real=True)
        speed = 1 + rng.uniform(-1, 1) * self.max_speed_change
        new_length = fft.next_fast_len(round(length / speed))
        spectrum = fft.rfft(samples, length)
        # The square root is close to the mel scale.
        knots = np.linspace(0, 1, 33)
        terms = np.cos(np.pi * np.outer(np.sqrt(knots), np.arange(_EQUALISER_TERM_COUNT) + 1))
        response = 10 ** (terms @ rng.normal(0, self.equaliser_db, _EQUALISER_TERM_COUNT) / 20)
        spectrum *= np.interp(
            np.linspace(0, 1, len(spectrum)), knots, response * new_length / length
        )
        return fft.irfft(spectrum, new_length)[: -(-len(samples) * new_length // length)]


WORD_AUGMENTATION = Augmentation((-30, 6), 0.12, 2.5, (15, 50))
STEADY_AUGMENTATION = Augmentation((-24, 6), 0.08, 1.5, (25, 55))
# For targets that loudness, pitch or timbre may determine.
MILD_AUGMENTATION = Augmentation()


@cache
def _generate_noises() -> np.ndarray:
    """White, pink and brown noise of unit power, one a row."""
    spectra = fft.rfft(np.random.default_rng(0).standard_normal((3, _NOISE_LENGTH)))
    frequencies = np.maximum(fft.rfftfreq(_NOISE_LENGTH), 0.01)
    noises = fft.irfft(spectra * frequencies ** np.array([[0], [-0.5], [-1]]))
    return (noises / noises.std(axis=1, keepdims=True)).astype(np.float32)
