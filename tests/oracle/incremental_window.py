import math
from itertools import accumulate, pairwise

from geotiny.model.window_features import FeatureType
from oracle.arithmetic import compand_value, zip_arrays
from oracle.window import push_sample


def apply_stage(stage, record):
    if samples := push_sample(stage, record, repeats_missing=False):
        signals = [_fill_missing(signal) for signal in zip(*samples, strict=True)]
        bands = [_compute_bands(signal, stage.filter_shifts) for signal in signals]
        fields = (stage.feature_type, stage.axis, stage.axis_counts, stage.first_parameter)
        features = zip_arrays(*fields, stage.second_parameter, *stage.extra_parameter_rows.T[:3])
        record.raw = [_compute_feature(signals, bands, *feature) for feature in features]


def _fill_missing(signal):
    return list(accumulate(signal, lambda last, x: last if x is None else x, initial=0))[1:]


def _apply_low_pass(signal, divisor):
    return list(accumulate(signal, lambda y, x: y + (x - y + divisor // 2) // divisor))


def _compute_bands(signal, shifts):
    levels = accumulate((2**shift for shift in shifts), _apply_low_pass, initial=signal)
    return [[a - b for a, b in zip(*pair, strict=True)] for pair in pairwise(levels)]


def _compute_feature(signals, bands, feature_type, axis, axis_count, *parameters):
    start_index, sample_count, paired_axis, band, paired_band = parameters
    times, length = range(start_index, start_index + sample_count), len(signals[0])
    components = bands[axis : axis + axis_count]
    norms = [math.isqrt(sum(x[band][t] ** 2 for x in components)) for t in times]
    match FeatureType(feature_type):
        case FeatureType.MEAN:
            return sum(signals[axis][t] for t in times) // 4
        case FeatureType.BAND_SPREAD:
            return compand_value(sum(norms) + length, 64)
        case FeatureType.BAND_PEAK:
            return compand_value(16 * max(norms, default=0) + length, 64)
        case FeatureType.BAND_AGREEMENT:
            x, y = bands[axis][band], bands[paired_axis][paired_band]
            return sum((x[t] < 0) == (y[t] < 0) for t in times)
    raise NotImplementedError(f"no oracle for feature_type={feature_type}")
