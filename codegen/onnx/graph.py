"""A small builder that lets ONNX graphs be written as arithmetic on doubles."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper, numpy_helper


@dataclass
class Graph:
    names: count = field(default_factory=count)
    nodes: list[Any] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)

    def _generate_name(self, stem: str) -> str:
        return f"{stem.lower()}_{next(self.names)}"

    def add_constant(self, value: Any, dtype: type = np.float64) -> "Tensor":
        name = self._generate_name("constant")
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return Tensor(self, name)

    def add_indices(self, value: Any) -> "Tensor":
        return self.add_constant(value, np.int64)

    def apply(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> "Tensor":
        """Add a node, and return its last output. Plain numbers become constants."""
        input_names = [(x if isinstance(x, Tensor) else self.add_constant(x)).name for x in inputs]
        output_names = [self._generate_name(op) for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, input_names, output_names, **attributes))
        return Tensor(self, output_names[-1])

    def map_rows(
        self, matrix: np.ndarray, compute_column: Callable[["Tensor"], "Tensor"]
    ) -> "Tensor":
        """One result column for each matrix row, in a loop that bounds memory."""
        body = Graph(self.names)
        row = Tensor(body, body._generate_name("row"))
        result = compute_column(row)
        proto = body.build_proto(
            self._generate_name("body"),
            [helper.make_tensor_value_info(row.name, TensorProto.DOUBLE, [matrix.shape[1]])],
            [helper.make_tensor_value_info(result.name, TensorProto.DOUBLE, [None])],
        )
        return self.apply("Scan", matrix, body=proto, num_scan_inputs=1).apply("Transpose")

    def add_output(
        self, tensor: "Tensor", name: str, element_type: int, shape: list[Any]
    ) -> ValueInfoProto:
        self.nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        return helper.make_tensor_value_info(name, element_type, shape)

    def build_proto(
        self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]
    ) -> GraphProto:
        return helper.make_graph(self.nodes, name, inputs, outputs, self.constants)


@dataclass(frozen=True)
class Tensor:
    graph: Graph
    name: str

    def apply(self, op: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.apply(op, self, *others, **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.apply("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __abs__(self) -> "Tensor":
        return self.apply("Abs")

    def __lt__(self, other: Any) -> "Tensor":
        return self.apply("Less", other)

    def __rshift__(self, bits: int) -> "Tensor":
        return (self * 2.0**-bits).floor()

    def floor(self) -> "Tensor":
        return self.apply("Floor")

    def clip(self, low: float, high: float) -> "Tensor":
        return self.apply("Max", low).apply("Min", high)

    def cast(self, element_type: int = TensorProto.DOUBLE) -> "Tensor":
        return self.apply("Cast", to=element_type)

    def select_columns(self, column_indices: np.ndarray) -> "Tensor":
        return self.apply("Gather", self.graph.add_indices(column_indices), axis=1)

    def sum_rows(self, *, keep_dimension: bool = False) -> "Tensor":
        return self.apply("ReduceSum", self.graph.add_indices([1]), keepdims=int(keep_dimension))
