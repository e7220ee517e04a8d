"""Centroid discriminant analysis, linear and kernel, and the GDA family that it belongs to."""

from geotiny.trainer.methods.cda.gda import GDA
from geotiny.trainer.methods.cda.kernel import KernelCDA
from geotiny.trainer.methods.cda.linear import CDA

__all__ = ["CDA", "GDA", "KernelCDA"]
