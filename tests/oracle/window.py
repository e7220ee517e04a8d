import math
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

from geotiny.model.window_features import FeatureType
from oracle.arithmetic import clamp_value, compand_value, convert_to_fixed, zip_arrays
from oracle.audio import compute_magnitudes


@dataclass
class _State:
    samples: list[list[int]] = field(default_factory=list)
    skip_count: int = 0


def apply_stage(stage, record):
    if samples := push_sample(stage, record, repeats_missing=True):
        record.raw = _extract_features(stage, samples)


def push_sample(stage, record, *, repeats_missing):
    """Return the samples of the window that the row completes, or None.

    Without `repeats_missing`, a missing sample is None.
    """
    state = record.state.setdefault(stage.tag, _State())
    record.is_pending = True
    if state.skip_count:
        state.skip_count -= 1
        return None
    if stage.trigger and not state.samples:
        axes = stage.trigger.axes
        if sum(map(abs, _convert_sample(axes, record.raw, [0] * len(axes)))) < stage.trigger.level:
            return None
    previous_sample = state.samples[-1] if state.samples else [0] * len(stage.axes)
    defaults = previous_sample if repeats_missing else [None] * len(stage.axes)
    samples = state.samples
    samples.append(_convert_sample(stage.axes, record.raw, defaults))
    if len(samples) < stage.length:
        return None
    record.is_pending, state.samples = False, samples[stage.stride :]
    state.skip_count = max(0, stage.stride - stage.length)
    return samples


def _convert_sample(axes, row, defaults):
    sample = []
    for (column, exponent, offset), default in zip(
        zip_arrays(axes.column, axes.exponent, axes.offset), defaults, strict=True
    ):
        fixed = convert_to_fixed(row[column], exponent)
        sample.append(default if fixed is None else clamp_value(fixed - offset, -16383, 16383))
    return sample


def _compute_tone_magnitude(segment, frequency):
    real, imaginary = (
        abs(sum(x * (abs((t * frequency + phase) % 256 - 128) - 64) for t, x in enumerate(segment)))
        for phase in (0, 64)
    )
    return (3 * max(real, imaginary) + min(real, imaginary)) // 32


def _extract_features(stage, samples):
    length, signals = stage.length, list(zip(*samples, strict=True))
    shift = int(math.log2(length))
    means = [(sum(signal) >> shift) * (2 ** (15 + shift) // length) >> 15 for signal in signals]
    deviations = [[x - mean for x in signal] for signal, mean in zip(signals, means, strict=True)]

    @cache
    def compute_spectra(axis):
        size = stage.frame_length
        count = math.ceil(length / size)
        starts = (index * ((length - size) // max(1, count - 1)) for index in range(count))
        return [compute_magnitudes(signals[axis][start : start + size]) for start in starts]

    def compute_feature(feature_type, axis, *parameters, is_component=False):
        signal, deviation, negative_magnitude = signals[axis], deviations[axis], 0
        match FeatureType(feature_type), *parameters[:2]:
            case FeatureType.MEAN, start_index, sample_count:
                return sum(signal[start_index : start_index + sample_count]) // 4
            case FeatureType.SPREAD, start_index, sample_count:
                magnitude = sum(map(abs, deviation[start_index : start_index + sample_count]))
            case FeatureType.PEAK, is_negative, _:
                magnitude = 16 * max(0, -min(deviation) if is_negative else max(deviation))
            case FeatureType.OCTAVE, _, half_period:
                sums = [0, *accumulate(signal)]
                magnitude = sum(
                    abs(sums[t + half_period] - 2 * sums[t] + sums[t - half_period])
                    for t in range(half_period + 1, length - half_period + 1)
                )
            case FeatureType.TONE, frequency, segment_length:
                magnitude = sum(
                    _compute_tone_magnitude(deviation[t : t + segment_length], frequency)
                    for t in range(0, length - segment_length + 1, segment_length)
                )
            case FeatureType.CORRELATION, other_axis, lag:
                pairs = zip(deviation[lag:], deviations[other_axis], strict=False)
                products = [-x if other < 0 else x for x, other in pairs]
                magnitude = sum(product for product in products if product > 0)
                negative_magnitude = -sum(product for product in products if product < 0)
            case FeatureType.CONVOLUTION, start_index, sample_count:
                paired_axis, *lags, threshold = parameters[2:]
                x, y = signal, signals[paired_axis]
                times = range(start_index, start_index + sample_count)
                taps = ([(t + lag) % length for lag in (0, *lags)] for t in times)
                return sum(x[a] - x[b] + y[c] - y[d] > threshold for a, b, c, d in taps)
            case FeatureType.SPECTRUM, first_bin, bin_count:
                total = length // 16
                for magnitudes, exponent in compute_spectra(axis):
                    total += sum(magnitudes[first_bin:][:bin_count]) * 2**exponent // 2**16
                return compand_value(total, 64)
            case _:
                raise NotImplementedError(f"no oracle for feature_type={feature_type}")
        if is_component:
            return magnitude
        return compand_value(magnitude + length, 64) - compand_value(
            negative_magnitude + length, 64
        )

    def compute_vector_feature(axis_count, feature_type, first_axis, *parameters):
        if axis_count == 1:
            return compute_feature(feature_type, first_axis, *parameters)
        total, shift = length**2, 0
        for axis in range(first_axis, first_axis + axis_count):
            magnitude = compute_feature(feature_type, axis, *parameters, is_component=True)
            new_shift = max(shift, magnitude.bit_length() - 15)
            total = total // 4 ** (new_shift - shift) + (magnitude >> new_shift) ** 2
            shift = new_shift
        return compand_value(total, 128) + 256 * shift

    fields = (stage.feature_type, stage.axis, stage.first_parameter, stage.second_parameter)
    fields += tuple(stage.extra_parameter_rows.T)
    return [compute_vector_feature(*feature) for feature in zip_arrays(stage.axis_counts, *fields)]
