"""Range checks for the integer model. A message names the field, the constraint and the value."""

import numpy as np


def require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def require_range(name: str, value: int, minimum: int, maximum: int) -> None:
    require(minimum <= value <= maximum, f"{name} must be in {minimum}..{maximum}; got {value}")


def require_equal(name: str, value: object, expected: object) -> None:
    require(value == expected, f"{name} must be {expected}; got {value}")


def require_array(
    name: str, array: np.ndarray, shape: tuple[int, ...], minimum: int, maximum: int
) -> None:
    require(array.dtype.kind == "i", f"{name} must hold integers; got {array.dtype}")
    require_equal(f"{name}.shape", array.shape, shape)
    if array.size:
        require_range(name, int(array.min()), minimum, maximum)
        require_range(name, int(array.max()), minimum, maximum)


def require_matrix(name: str, matrix: np.ndarray, minimum: int, maximum: int) -> None:
    require(
        matrix.ndim == 2 and matrix.size,
        f"{name} must be a non-empty matrix; got shape {matrix.shape}",
    )
    require_array(name, matrix, matrix.shape, minimum, maximum)
