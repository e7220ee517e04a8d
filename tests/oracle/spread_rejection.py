from oracle.arithmetic import clamp_value, zip_arrays


def apply_stage(stage, record):
    corners = stage.corners.points
    levels = [clamp_value(record.raw[column] // 16, 0, 255) for column in stage.column.tolist()]
    record.is_rejected |= not any(
        levels == list(map(clamp_value, levels, lower, upper))
        for lower, upper in zip_arrays(corners[::2], corners[1::2])
    )
