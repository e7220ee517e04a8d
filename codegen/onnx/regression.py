"""The ONNX form of the regression task and of its stages."""

import numpy as np
from onnx import TensorProto, ValueInfoProto

from geotiny.codegen.onnx import arithmetic
from geotiny.codegen.onnx.graph import Tensor
from geotiny.codegen.onnx.stages import GraphValues, compute_dense, convert_stage
from geotiny.codegen.onnx.tasks import convert_task
from geotiny.model.fixed_point import ExponentialScale
from geotiny.model.stages.radial_basis import CENTRE_STEP, RadialBasis
from geotiny.model.stages.value_output import GAIN_BITS, ValueOutput
from geotiny.model.tasks.regression import Regression


@convert_stage.register
def _convert_radial_basis(stage: RadialBasis, values: GraphValues) -> None:
    x, width = values.activations, stage.linear.input_count

    def compute_exponent(record: Tensor) -> Tensor:
        centre = record.apply("Gather", record.graph.add_indices(np.arange(width)))
        inverse_width = record.apply("Gather", record.graph.add_indices([width]))
        u = abs(centre - x) * inverse_width >> stage.width_shift
        return (u * u).sum_rows()

    records = np.column_stack([stage.centres * CENTRE_STEP, stage.inverse_width])
    exponents = x.graph.map_rows(records, compute_exponent)
    gaussians = arithmetic.compute_exp_q15(ExponentialScale(1, 0), exponents)
    sums = arithmetic.sum_shifted_products(stage.coefficients.T, gaussians, stage.shift)
    values.heads = sums + compute_dense(stage.linear, x)


@convert_stage.register
def _convert_value_output(stage: ValueOutput, values: GraphValues) -> None:
    fixed = (values.heads * np.ldexp(stage.gain, -GAIN_BITS - stage.shift)).floor() + stage.offset
    clamped = fixed.apply("Max", stage.minimum).apply("Min", stage.maximum)
    values.scores = clamped * np.ldexp(1.0, stage.exponent)


@convert_task.register
def _convert_regression(task: Regression, values: GraphValues) -> list[ValueInfoProto]:
    prediction, shape = values.scores, ["rows", task.score_count]
    if task.score_count == 1:
        prediction, shape = prediction.sum_rows(), shape[:1]
    output = prediction.cast(TensorProto.FLOAT)
    return [output.graph.add_output(output, "prediction", TensorProto.FLOAT, shape)]
