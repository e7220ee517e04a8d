"""Write generated sound for the keyword tutorial. It is synthesised, and nobody spoke it.

clips/      three words by six voices, as clips/WORD/VOICE_TAKE.wav
later.wav   one stream from another voice: go, stop, a knock, and yes
later.raw   the same stream as bare 16-bit samples, for main.c
"""

from pathlib import Path

import numpy as np
import soundfile

RATE_HZ = 8000
# At equal steps through a word: the first two formants in Hz, the voicing and the hiss.
WORDS = {
    "go": [(250, 1700, 0.4, 0), (520, 1100, 1, 0), (450, 900, 0.9, 0), (350, 750, 0.5, 0)],
    "stop": [(400, 1600, 0, 0.2), (400, 1600, 0, 0.1), (720, 1100, 1, 0), (600, 950, 0.4, 0)],
    "yes": [(280, 2250, 0.5, 0), (560, 1850, 1, 0), (500, 1700, 0.1, 0.2), (500, 1700, 0, 0.2)],
}
# The pitch in Hz, and the factor of the formants.
VOICES = {"a": (100, 0.92), "b": (120, 1), "c": (135, 0.96), "d": (175, 1.06), "e": (200, 1.12)}
VOICES |= {"f": (215, 1.05)}
rng = np.random.default_rng(0)


def synthesise_word(word: str, pitch_hz: float, formant_factor: float) -> np.ndarray:
    t = np.linspace(0, 1, int(rng.uniform(0.35, 0.55) * RATE_HZ))
    steps = np.array(WORDS[word]) * rng.normal(1, 0.04, (4, 4))
    first, second, voicing, hiss = (np.interp(3 * t, range(4), track) for track in steps.T)
    harmonics_hz = np.arange(1, 30)[:, None] * pitch_hz * (1 + rng.normal(0, 0.1) * t)
    gains = sum(1 / (1 + ((harmonics_hz / formant_factor - f) / 90) ** 2) for f in (first, second))
    waves = np.sin(2 * np.pi * harmonics_hz.cumsum(axis=1) / RATE_HZ) * (harmonics_hz < RATE_HZ / 2)
    sound = voicing * (gains * waves).sum(axis=0) + hiss * np.diff(rng.normal(size=len(t) + 1))
    return sound * np.sin(np.pi * t).clip(0) ** 0.3 * rng.uniform(0.03, 0.15)


def add_background(sound: np.ndarray, seconds: float) -> np.ndarray:
    samples = rng.normal(0, 0.001, int(seconds * RATE_HZ))
    samples[rng.integers(len(samples) // 5, len(samples) // 3) :][: len(sound)] += sound
    return samples


for word in WORDS:
    Path("clips", word).mkdir(parents=True, exist_ok=True)
    for name, voice in VOICES.items():
        for take in range(4):
            clip = add_background(synthesise_word(word, *voice), seconds=1)
            soundfile.write(f"clips/{word}/{name}_{take}.wav", clip, RATE_HZ)

sounds = [synthesise_word(word, 150, 1.03) for word in WORDS]
sounds.insert(2, rng.normal(0, 0.2, 400) * np.exp(-np.arange(400) / 60))
stream = np.concatenate([add_background(sound, seconds=2) for sound in sounds])
soundfile.write("later.wav", stream, RATE_HZ)
soundfile.write("later.raw", stream, RATE_HZ, "PCM_16")
