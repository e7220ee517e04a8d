from oracle.arithmetic import clamp_value


def _expand_code(code):
    magnitude, step = abs(code - 16384), 1
    while magnitude >= 4096:
        magnitude, step = magnitude - 2048, 2 * step
    return (magnitude * step + step // 2) * (-1 if code < 16384 else 1)


def apply_stage(stage, record):
    power, kernel_values = 1 if stage.vectors.metric == "laplacian" else 2, [2**26]
    for point in stage.vectors.points.tolist():
        pairs = zip(record.activations, point, strict=True)
        distance = sum(abs(_expand_code(x) - _expand_code(code)) ** power for x, code in pairs)
        bits = distance >> stage.distance_shift
        value = 2**26 if bits < 2**32 else 0
        for index, factor in enumerate(stage.factors.tolist()):
            if bits >> index & 1:
                value = value * factor + 2**25 >> 26
        kernel_values.append(value)
    sums = (
        sum(c * k >> 16 for c, k in zip(coefficients, kernel_values, strict=True))
        for coefficients in stage.coefficients.T.tolist()
    )
    bound = stage.output_bound
    record.heads = [clamp_value(total >> stage.shift, -bound, bound) for total in sums]
