from oracle.arithmetic import clamp_value, convert_to_fixed, zip_arrays


def apply_stage(stage, record):
    axes, distance = stage.axes, 0
    for column, exponent, offset, gain in zip_arrays(
        axes.column, axes.exponent, axes.offset, stage.gain
    ):
        if (fixed := convert_to_fixed(record.raw[column], exponent)) is not None:
            distance = max(distance, min(abs(fixed - offset), 16383) * gain)
    quarter_count = 4 * distance // 2**15  # of a half range
    if quarter_count >= 6:
        limit = max(1, stage.max_margin >> quarter_count - 6)
        origin = 0 if stage.is_multilabel else max(record.scores)
        record.scores = [clamp_value(x, origin - limit, origin + limit) for x in record.scores]
