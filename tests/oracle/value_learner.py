"""A state is six integers for each target: the count, two means, two moments and the slope."""

import math
import struct

import numpy as np

from oracle.arithmetic import clamp_value, compute_fraction, convert_to_fixed, multiply_by_fraction


def _saturate(value, bits):
    return clamp_value(value, 1 - 2**bits, 2**bits - 1)


def _divide(numerator, count):
    return multiply_by_fraction(numerator, compute_fraction(1, count))


def _decode_fixed(score, exponent):
    return int(math.ldexp(struct.unpack("<f", struct.pack("<i", score))[0], -exponent))


def learn_row(stage, state, scores, x, references):
    for index, (score, reference) in enumerate(zip(scores, references, strict=True)):
        if math.isnan(reference):
            continue
        exponent, shift, ridge = (int(a[index]) for a in (stage.exponent, stage.shift, stage.ridge))
        count, mean_value, mean_error, variance, covariance, _ = state[6 * index :][:6]
        count, value = min(count + 1, 64), _decode_fixed(score, exponent)
        error = _saturate(convert_to_fixed(reference, -exponent), 24) - value - mean_error
        deviation = value - mean_value
        mean_value += _divide(deviation, count)
        mean_error += _divide(error, count)
        remainder = _saturate(value - mean_value >> shift, 15)
        variance += _divide(_saturate(deviation >> shift, 15) * remainder - variance, count)
        covariance += _divide(_saturate(error >> shift, 15) * remainder - covariance, count)
        slope = compute_fraction(abs(covariance) // 4, max(variance + _divide(ridge, count), 1))
        slope *= -1 if covariance < 0 else 1
        state[6 * index : 6 * index + 6] = (
            count,
            mean_value,
            mean_error,
            variance,
            covariance,
            slope,
        )


def apply_stage(stage, record):
    if stage.initial_state is None:
        return
    states = stage.initial_state.astype(np.uint8).view("<i4").reshape(-1, 6).tolist()
    for index, (_, mean_value, mean_error, _, _, slope) in enumerate(states):
        exponent = int(stage.exponent[index])
        value = _decode_fixed(record.scores[index], exponent)
        correction = multiply_by_fraction(4 * (value - mean_value), _saturate(slope, 15))
        value = _saturate(value + mean_error + correction, 24)
        (record.scores[index],) = struct.unpack(
            "<i", struct.pack("<f", math.ldexp(value, exponent))
        )
