"""The integer model that every method lowers to, and its file."""

from geotiny.model.integer import IntegerModel
from geotiny.model.schema import Column, Label
from geotiny.model.summary import Summary
from geotiny.model.vectors import Metric

__all__ = ["Column", "IntegerModel", "Label", "Metric", "Summary"]
