"""The arithmetic that several stages share."""

import math
from fractions import Fraction

MISSING_READING = -(2**31)
REJECTED = -1
PENDING = -2


def convert_to_fixed(value, exponent):
    """Return the saturated `round(value * 2**exponent)`, or None if `value` is missing."""
    if value == MISSING_READING if isinstance(value, int) else math.isnan(value):
        return None
    magnitude = 2**30
    if not math.isinf(value):
        scaled = abs(Fraction(value)) * Fraction(2) ** exponent
        magnitude = min(magnitude, math.floor(scaled + Fraction(1, 2)))
    return -magnitude if value < 0 else magnitude


def clamp_value(value, minimum, maximum):
    return max(minimum, min(maximum, value))


def compand_value(value, knee):
    octave_count = 0
    while knee and abs(value) >> octave_count > 2 * knee:
        octave_count += 1
    magnitude = octave_count * knee + (abs(value) >> octave_count)
    return -magnitude if value < 0 else magnitude


def zip_arrays(*arrays):
    """Zip NumPy arrays as Python integers, which cannot overflow."""
    return zip(*(array.tolist() for array in arrays), strict=True)


def compute_dense(layer, activations):
    outputs = []
    for weights, gain, bias in zip_arrays(layer.weights, layer.gain, layer.bias):
        products = [w * x for w, x in zip(weights, activations, strict=True)]
        if layer.bits == 16:
            outputs.append(bias + sum(product >> layer.shift for product in products))
        else:
            outputs.append(bias + (sum(products) * gain >> layer.shift))
    return outputs


def compute_distances(vectors, activations):
    power = 1 if vectors.metric == "laplacian" else 2
    return [
        sum(abs(x - coordinate) ** power for x, coordinate in zip(activations, point, strict=True))
        for point in vectors.activations.tolist()
    ]


def compute_exp_q15(scale, distance):
    exponent_q27 = (distance >> scale.shift) * scale.factor
    if exponent_q27 >= 16 << 27 or distance >= 2**31 - 1:
        return 0
    integer_part, fraction = divmod(exponent_q27 >> 11, 2**16)
    polynomial = 448
    for coefficient in (3491, 15695, 45420):
        polynomial = coefficient - (fraction * polynomial >> 16)
    return ((2**31 - fraction * polynomial // 2 >> 15 + integer_part) + 1) // 2


def compute_probabilities(task, scores):
    """Return the Q15 sigmoids of a multilabel task, or the Q15 softmax of a classification."""
    if task.is_multilabel:
        odds = [compute_exp_q15(task.logit_scale, abs(score)) for score in scores]
        return [
            (2**15 if score > 0 else ratio) * 2**15 // (2**15 + ratio)
            for score, ratio in zip(scores, odds, strict=True)
        ]
    weights = [compute_exp_q15(task.logit_scale, max(scores) - score) for score in scores]
    return [weight * 2**15 // sum(weights) for weight in weights]


def compute_fraction(numerator, denominator):
    """In Q15, and at most 1."""
    return min(2**15 * numerator // denominator, 2**15)


def multiply_by_fraction(value, fraction):
    return value * fraction + 2**14 >> 15
