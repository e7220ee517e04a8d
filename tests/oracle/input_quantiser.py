from oracle.arithmetic import clamp_value, compand_value, convert_to_fixed, zip_arrays


def apply_stage(stage, record):
    activations, has_gain = [], (stage.gain != 256).any()
    for column, exponent, offset, gain, knee, fill in zip_arrays(
        stage.column, stage.exponent, stage.offset, stage.gain, stage.knee, stage.fill
    ):
        fixed = convert_to_fixed(record.raw[column], exponent)
        value = 0 if fixed is None else fixed - offset
        if has_gain:
            value = (clamp_value(value, -(2**22), 2**22) * gain + 128) // 256
        activations.append(clamp_value(fill + compand_value(value, knee), 0, stage.activation_max))
    for column, value, level in zip_arrays(
        stage.indicator_column, stage.indicator_value, stage.indicator_level
    ):
        activations.append(level if convert_to_fixed(record.raw[column], 0) == value else 0)
    record.activations = activations
