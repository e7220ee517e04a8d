import math
import struct

from oracle.arithmetic import MISSING_READING, zip_arrays


def apply_stage(stage, record):
    record.raw = list(record.raw)
    for column, bits in zip_arrays(stage.column, stage.bits):
        (sentinel,) = struct.unpack("f", struct.pack("i", bits))
        value = record.raw[column]
        if isinstance(value, float):
            record.raw[column] = math.nan if value == sentinel else value
        elif value == sentinel or (value, sentinel) == (2**31 - 1, 2**31):
            record.raw[column] = MISSING_READING
