import math
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from oracle.arithmetic import clamp_value, compand_value, convert_to_fixed, zip_arrays


@dataclass
class _State:
    samples: list[int] = field(default_factory=list)
    frames: list[list[int]] = field(default_factory=list)  # the oldest first
    has_answered: bool = False


def apply_stage(stage, record):
    state = record.state.setdefault(stage.tag, _State())
    sample, features = convert_to_fixed(record.raw[0], 0), None
    if sample is None:
        features = _end_clip(stage, state) if state.samples else None
        del record.state[stage.tag]
    else:
        state.samples.append(clamp_value(sample, -32768, 32767))
        if len(state.samples) == stage.mel.frame_length:
            state.frames.append(compute_channels(stage.mel, state.samples))
            state.samples = state.samples[stage.mel.hop_length :]
            if stage.words:
                features = _detect_word(stage, _get_history(stage, state), stage.words.radius)
            elif len(state.frames) == stage.steady.frame_count:
                features, state.frames = _pool_steady_frames(stage, state.frames), []
    state.has_answered |= features is not None
    record.raw, record.is_pending = features, features is None


def _end_clip(stage, state):
    if not stage.words:
        return None if state.has_answered else _pool_steady_frames(stage, state.frames)
    history, radius = _get_history(stage, state), stage.words.radius
    ages = range(radius + 1, len(history)) if state.has_answered else range(len(history))
    peak_index = max(ages, key=lambda index: history[index][0])
    return _detect_word(stage, history, peak_index, is_forced=not state.has_answered)


def _get_history(stage, state):
    count = stage.words.frame_count
    return ([[0] * stage.mel.channel_count] * count + state.frames[-count:])[-count:]


def _compute_log(value):
    return compand_value(value, 128)


@cache
def _compute_cosine(index, length):
    return round(2**14 * math.cos(2 * math.pi * index / length))


def _unpack(pair):
    """The device packs a complex number into one word, and a negative real part borrows 1."""
    real, imaginary = pair
    return real, imaginary - (real < 0)


def _rotate(real, imaginary, index, length):
    cosine, sine = _compute_cosine(index, length), _compute_cosine(index - length // 4, length)
    return (real * cosine + imaginary * sine) >> 14, (imaginary * cosine - real * sine) >> 14


def _transform(values, length):
    """A recursive FFT by decimation in frequency, in natural order."""
    if len(values) == 1:
        return values
    halves = list(zip(values, values[len(values) // 2 :], strict=False))
    sums = [(a + c, b + d) for (a, b), (c, d) in halves]
    differences = [(a - c, b - d) for (a, b), (c, d) in halves]
    rotated = [
        _rotate(*_unpack(pair), index * length // len(values), length) if index else pair
        for index, pair in enumerate(differences)
    ]
    outputs = zip(_transform(sums, length), _transform(rotated, length), strict=True)
    return [value for pair in outputs for value in pair]


def compute_magnitudes(samples):
    """The bins of the normalised frame, and the shift that normalised it."""
    length = len(samples)
    mean = sum(samples) // length
    norm = sum(abs(sample - mean) for sample in samples)
    shift = next(shift for shift in range(32) if norm * 2**14 <= 28672 * 2**shift)
    windowed = [
        (sample - mean) * (2**16 * i * (length - i) // length**2) >> shift
        for i, sample in enumerate(samples)
    ]
    spectrum = _transform(list(zip(windowed[::2], windowed[1::2], strict=True)), length)
    magnitudes = [0] * (length // 2)
    for index in range(1, length // 4 + 1):
        (a, b), (c, d) = _unpack(spectrum[index]), _unpack(spectrum[-index])
        real, imaginary = _rotate(b + d, c - a, index, length)
        for sign in -1, 1:
            smaller, larger = sorted([abs(a + c + sign * real), abs(b - d + sign * imaginary)])
            magnitudes[sign * index] = larger + smaller - 5 * smaller // 8
    return magnitudes, shift


def compute_channels(mel, samples):
    magnitudes, shift = compute_magnitudes(samples)
    edges = mel.edges.tolist()
    sums = [sum(magnitudes[start:end]) for start, end in pairwise(edges)]
    falling = [
        sum(magnitudes[i] * (end - i) for i in range(start, end)) * (256 // (end - start)) // 256
        for start, end in pairwise(edges)
    ]
    level, octaves = _compute_log(4 * sum(sums)), mel.octave_count
    bands = [
        max(
            0,
            (_compute_log(4 * (sums[i] - falling[i] + falling[i + 1])) - level) // 8 + 16 * octaves,
        )
        for i in range(mel.band_count)
    ]
    cepstrum = []
    for order in range(mel.coefficient_count):
        phases = ((2 * i + 1) * order * (16384 // len(bands)) for i in range(len(bands)))
        cosines = [_compute_cosine(p * len(samples) >> 16, len(samples)) for p in phases]
        total = sum((b - 8 * octaves) * cosine for b, cosine in zip(bands, cosines, strict=True))
        cepstrum.append(clamp_value((total >> 17) + 128, 0, 255))
    return [clamp_value(level // 16 + 8 * shift - 168, 0, 160), *(cepstrum or bands)]


def _detect_word(stage, history, peak_index, is_forced=False):
    radius, segment_count, peak = (
        stage.words.radius,
        stage.words.segment_count,
        history[peak_index][0],
    )
    frames = history[max(0, peak_index - radius) : peak_index + radius + 1]
    levels = [frame[0] for frame in frames]
    before, after = levels[: min(peak_index, radius)], levels[min(peak_index, radius) + 1 :]
    if max(before, default=-1) >= peak or max(after, default=0) > peak:
        return None
    noise = max(min(side) if len(side) == radius else 0 for side in (before, after))
    threshold = clamp_value(noise + 5, peak - 48, peak - 8)
    weights = [max(0, level - threshold) ** 2 for level in levels]
    total = sum(weights)
    ends = [segment_count * sum(weights[:index]) for index in range(len(weights) + 1)]

    def pool_segments(values):
        return [
            16
            * sum(
                value * max(0, min(end, start + total) - max(begin, start))
                for value, (begin, end) in zip(values, pairwise(ends), strict=True)
            )
            // total
            for start in range(0, segment_count * total, total)
        ]

    features = []
    for channel, values in enumerate(zip(*frames, strict=True)):
        steps = [min(abs(b - a), 32) for a, b in pairwise((0, *values))]
        features += [mean - 16 * peak * (channel == 0) for mean in pool_segments(values)]
        features.append(16 * sum(map(math.prod, zip(steps, weights, strict=True))) // total)
    duration = 16 * total // (peak - threshold) ** 2
    times = [duration, *(b - a for a, b in pairwise(pool_segments(range(len(frames)))))]
    features += [*(_compute_log(16 * time + 128) for time in times), peak]
    is_word = peak - noise >= 16 and (
        not stage.gate or _is_admitted(stage.gate, duration, features)
    )
    return features if is_word or is_forced else None


def _is_admitted(gate, duration, features):
    distance = sum(
        min(abs(feature - centre) * gain // 128, 255) ** 2
        for feature, (centre, gain) in zip(
            features, zip_arrays(gate.centre, gate.gain), strict=True
        )
    )
    return gate.min_duration <= duration <= gate.max_duration and distance <= gate.max_distance


def _pool_steady_frames(stage, frames):
    frames = [frame for frame in frames if frame[0]]
    count, features = max(len(frames), 1), []
    weights = [(16 + frame[0] % 16) * 2 ** (frame[0] // 16) // 16 for frame in frames]
    for channel in range(stage.mel.channel_count):
        values = [frame[channel] for frame in frames]
        average, deviation = 16 * sum(values[:1]), 0
        for value in values:
            deviation += abs(value - average // 16)
            average += value - average // 16
        step = sum(abs(b - a) for a, b in pairwise(values))
        weighted = sum(map(math.prod, zip(values, weights, strict=True)))
        mean = 16 * sum(values) // count
        features += [
            mean,
            *(_compute_log(16 * (16 * total // count) + 128) for total in (deviation, step)),
            16 * weighted // max(sum(weights), 1) - mean,
        ][: stage.steady.statistic_count]
    rises = [b[0] - a[0] for a, b in pairwise(frames) if b[0] > a[0]]
    return [*features, 256 * len(rises) // count, _compute_log(64 * max(rises, default=0) + 128)]
