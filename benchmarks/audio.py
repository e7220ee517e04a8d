"""Audio models on spoken digits, commands and environmental sound: accuracy, size and streams."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

import geotiny
from benchmarks.common import build_parser, print_table, time_call
from geotiny.codegen.c import generate_c_sources
from geotiny.model import IntegerModel
from geotiny.model.inference import run_inference
from geotiny.targets.emulation.building import compile_sources, read_section_sizes
from geotiny.targets.emulation.measurement import measure_entry
from geotiny.trainer.data import Dataset, read_training

RATE_HZ = 8_000
BLOCK_LENGTH = 256
NOISE_LABEL = "_noise_"
NON_WORDS = ("_silence_", "_unknown_", NOISE_LABEL)
STEADY_NOISES = ("rain", "sea_waves", "helicopter", "chainsaw")
# The harness passes rows of 32-bit words, so each holds two samples.
PCM_ADAPTER = f"""
#include "model.h"
static model_state state;
int push_block(const float *row) {{
    return model_push_pcm(&state, (const int16_t *)(const void *)row, {BLOCK_LENGTH});
}}
"""


@dataclass(frozen=True)
class Split:
    """`budget` holds the classifier's options."""

    name: str
    data: Dataset
    groups: np.ndarray | None
    is_test: np.ndarray
    budget: dict[str, str]

    def select_clips(self, mask: np.ndarray, gain: float = 1) -> list[np.ndarray]:
        clips = self.data.clips.select_clips(np.flatnonzero(mask)).samples
        return [np.rint(clip * gain).astype(np.int16) for clip in clips]


@cache
def load_clips(data_directory: Path, name: str) -> Dataset:
    return read_training([data_directory / "audio" / f"{name}.tar.xz"])


def match_names(data: Dataset, pattern: str) -> np.ndarray:
    return np.array([re.search(pattern, Path(name).name)[1] for name in data.clips.names])


def list_splits(data_directory: Path, benchmark: str) -> list[Split]:
    if benchmark == "esc10":
        data = load_clips(data_directory, "esc10_8k")
        folds, sources = match_names(data, r"^(\d)"), match_names(data, r"^\d-(\d+)")
        return [Split(f"esc10-{f}", data, sources, folds == f, {"flash": "8KB"}) for f in "12345"]
    if benchmark == "commands":
        data = load_clips(data_directory, "speech_commands_8k")
        speakers = match_names(data, r"([^_.]+)(?:_nohash_\d+)?\.wav")
        is_test = np.array([crc32(speaker.encode()) % 5 == 0 for speaker in speakers])
        return [Split("commands", data, data.groups, is_test, {"flash": "16KB"})]
    data, budget = load_clips(data_directory, "fsdd"), {"flash": "6KB", "ram": "2KB"}
    if benchmark == "digits":
        is_test = match_names(data, r"_(\d+)\.wav").astype(int) < 5
        return [Split("digits", data, data.groups, is_test, budget)]
    speakers = match_names(data, r"_([a-z]+)_")
    return [
        Split(f"digits-{speaker}", data, data.groups, speakers == speaker, budget)
        for speaker in np.unique(speakers)
    ]


def fit_split(
    split: Split, model_directory: Path, noise: list[np.ndarray] | None = None
) -> tuple[geotiny.GeotinyClassifier, float]:
    """Returns the classifier, and its CPU seconds. A saved one is loaded instead."""
    path = model_directory / f"{split.name}{'-noise' * bool(noise)}.geotiny"
    if path.exists():
        return geotiny.load(path), np.nan
    is_training, noise = ~split.is_test, noise or []
    clips = geotiny.make_clips([*split.select_clips(is_training), *noise], RATE_HZ)
    labels = [*split.data.labels[is_training].astype(str), *[NOISE_LABEL] * len(noise)]
    groups = [*split.groups[is_training].astype(str), *(f"noise {i}" for i in range(len(noise)))]
    classifier = geotiny.GeotinyClassifier(**split.budget, n_jobs=1)
    seconds = time_call(lambda: classifier.fit(clips, labels, groups))[1]
    classifier.save(path)
    return classifier, seconds


def measure_device(model: IntegerModel, samples: np.ndarray) -> tuple[int, int, float]:
    """The flash and RAM of NAME_push_pcm on a Cortex-M0, and its instructions a second."""
    rows = samples[: len(samples) // BLOCK_LENGTH * BLOCK_LENGTH].reshape(-1, BLOCK_LENGTH)
    sources = generate_c_sources(model, "model") | {"adapter.c": PCM_ADAPTER}
    with compile_sources(sources, "cortex-m0") as build:
        measurement = measure_entry(build, "push_block", rows.view(np.float32))
        flash = read_section_sizes(build.link_entry("model_push_pcm")).flash
    return flash, measurement.ram_bytes, measurement.mean_cost * RATE_HZ / BLOCK_LENGTH


def measure_accuracy(splits: list[Split], model_directory: Path) -> list[str]:
    accuracies, sizes, durations = [], [], []
    for split in splits:
        classifier, seconds = fit_split(split, model_directory)
        labels = split.data.labels[split.is_test].astype(str)
        tests = [split.select_clips(split.is_test, gain) for gain in (1, 0.1)]
        accuracies.append([classifier.score(geotiny.make_clips(t, RATE_HZ), labels) for t in tests])
        stream = np.concatenate([np.pad(clip, (0, RATE_HZ // 2)) for clip in tests[0][:8]])
        sizes.append(measure_device(classifier.model_, stream[: 10 * RATE_HZ]))
        durations.append(seconds)
    (accuracy, quiet_accuracy), (flash, ram, cost) = np.mean(accuracies, 0), np.max(sizes, 0)
    folds = ", ".join(f"{100 * row[0]:.1f}" for row in accuracies)
    return [
        f"{accuracy:.1%}" + f" ({folds})" * (len(splits) > 1),
        f"{quiet_accuracy:.1%}",
        *(f"{flash:,.0f}", f"{ram:,.0f}", f"{cost / 1e6:.2f} M", f"{np.mean(durations):.0f} s"),
    ]


def detect_words(model: IntegerModel, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sample indices and labels of the reported words."""
    result = run_inference(model, samples.astype(np.float32)[:, None])
    labels = model.task.decode_predictions(result)
    is_word = ~np.isin(labels, NON_WORDS)
    return result.sample_indices[is_word], labels[is_word]


def measure_words(model: IntegerModel, split: Split, noise: np.ndarray, snr_db: float) -> str:
    """Each word has a slot of 2.5 s, and noise `snr_db` below its loudest 32 ms."""
    is_word = split.is_test & ~np.isin(split.data.labels.astype(str), NON_WORDS)
    clips, labels = split.select_clips(is_word), split.data.labels[is_word].astype(str)
    slot_length = RATE_HZ * 5 // 2
    slots = np.resize(noise, (len(clips), slot_length)).astype(np.float32)
    for slot, clip in zip(slots, clips, strict=True):
        clip = clip[: RATE_HZ * 3 // 2].astype(float)
        loudest_rms = np.sqrt(np.convolve(clip**2, np.ones(256) / 256).max())
        slot *= loudest_rms / (slot.std() + 1) * 10 ** (-snr_db / 20)
        slot[RATE_HZ // 2 :][: len(clip)] += clip
    indices, reported = detect_words(model, slots.ravel())
    owners = indices // slot_length
    counts = np.bincount(owners, minlength=len(clips))
    is_correct = np.bincount(owners, reported == labels[owners], len(clips)) > 0
    return f"{is_correct.mean():.1%} / {np.mean(counts == 0):.1%} / {np.mean(counts > 1):.1%}"


def measure_streams(data_directory: Path, model_directory: Path) -> Iterator[list[str]]:
    """ESC-10's folds 1 to 3 may be trained on, as a class; 4 and 5 are the streams' noise."""
    esc = list_splits(data_directory, "esc10")[0]
    is_test = match_names(esc.data, r"^(\d)").astype(int) > 3
    is_steady = np.isin(esc.data.labels, STEADY_NOISES)
    # Fades keep the joins between clips from being sounds of their own.
    fade = np.minimum(1, np.minimum(*np.array([np.arange(40_000), np.arange(40_000)[::-1]])) / 4e3)
    background = np.concatenate(esc.select_clips(is_test & is_steady))
    noise_class = [
        piece
        for clip in esc.select_clips(~is_test)
        for piece in np.split(clip, 5)[:3]
        if piece.any()
    ]
    for benchmark in "digits", "commands":
        [split] = list_splits(data_directory, benchmark)
        for noise in None, noise_class:
            model = fit_split(split, model_directory, noise)[0].model_
            row = [benchmark + ", with a noise class" * bool(noise)]
            row += [measure_words(model, split, background, snr_db) for snr_db in (100, 30, 20)]
            for mask in is_steady, ~is_steady:
                samples = np.concatenate([clip * fade for clip in esc.select_clips(is_test & mask)])
                hours = len(samples) / RATE_HZ / 3_600
                row.append(f"{len(detect_words(model, samples)[0]) / hours:.0f}")
            yield row


def main() -> None:
    benchmarks = ["digits", "speakers", "esc10", "commands", "streams"]
    parser = build_parser(__doc__)
    parser.add_argument("models", type=Path, help="a directory that caches the fitted models")
    parser.add_argument("--only", nargs="+", choices=benchmarks, default=benchmarks)
    options = parser.parse_args()
    options.models.mkdir(exist_ok=True)
    print_table(
        ["Data", "Accuracy", "20 dB quieter", "Flash", "RAM", "Instructions a second", "Fit"],
        (
            [name, *measure_accuracy(list_splits(options.data, name), options.models)]
            for name in options.only
            if name != "streams"
        ),
    )
    if "streams" in options.only:
        header = ["Model", "Clean", "30 dB SNR", "20 dB SNR", "Steady noise", "Other sounds"]
        print_table(header, measure_streams(options.data, options.models))


if __name__ == "__main__":
    main()
