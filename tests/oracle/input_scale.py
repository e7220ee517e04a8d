import math
import struct
from fractions import Fraction

from oracle.arithmetic import MISSING_READING


def apply_stage(stage, record):
    record.raw = [
        value if isinstance(value, float) else _scale_reading(value, bits)
        for value, bits in zip(record.raw, stage.bits.tolist(), strict=True)
    ]


def _scale_reading(reading, bits):
    if reading == MISSING_READING:
        return math.nan
    (scale,) = struct.unpack("f", struct.pack("i", bits))
    mantissa, exponent = math.frexp(scale)
    product = reading * int(mantissa * 2**24)
    shift = max(0, abs(product).bit_length() - 24)
    return math.ldexp(round(Fraction(product, 2**shift)), shift + exponent - 24)
