from oracle.arithmetic import clamp_value, zip_arrays


def apply_stage(stage, record):
    corners = stage.corners.points
    record.is_rejected = not any(
        record.activations == list(map(clamp_value, record.activations, lower, upper))
        for lower, upper in zip_arrays(corners[::2], corners[1::2])
    )
