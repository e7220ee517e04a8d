from oracle.arithmetic import compute_distances, compute_exp_q15, zip_arrays


def apply_stage(stage, record):
    distances = compute_distances(stage.vectors, record.activations)
    kernel_values = [compute_exp_q15(stage.scale, distance) for distance in distances]
    record.heads = [
        bias + sum(c * k >> stage.shift for c, k in zip(coefficients, kernel_values, strict=True))
        for coefficients, bias in zip_arrays(stage.coefficients.T, stage.bias)
    ]
