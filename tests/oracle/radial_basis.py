from geotiny.model.fixed_point import ExponentialScale
from oracle.arithmetic import compute_dense, compute_exp_q15, zip_arrays


def apply_stage(stage, record):
    record.heads = compute_dense(stage.linear, record.activations)
    for centre, inverse_width, coefficients in zip_arrays(
        stage.centres, stage.inverse_width, stage.coefficients
    ):
        exponent = sum(
            (abs(x - 128 * coordinate) * inverse_width >> stage.width_shift) ** 2
            for x, coordinate in zip(record.activations, centre, strict=True)
        )
        gaussian = compute_exp_q15(ExponentialScale(1, 0), exponent)
        for head, coefficient in enumerate(coefficients):
            record.heads[head] += coefficient * gaussian >> stage.shift
