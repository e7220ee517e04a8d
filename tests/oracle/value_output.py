import math
import struct

from oracle.arithmetic import clamp_value, zip_arrays


def apply_stage(stage, record):
    targets = zip_arrays(
        stage.gain, stage.shift, stage.offset, stage.minimum, stage.maximum, stage.exponent
    )
    record.scores = []
    for head, (gain, shift, offset, minimum, maximum, exponent) in zip(
        record.heads, targets, strict=True
    ):
        fixed = clamp_value((head * gain >> 16 + shift) + offset, minimum, maximum)
        record.scores += struct.unpack("<i", struct.pack("<f", math.ldexp(fixed, exponent)))
