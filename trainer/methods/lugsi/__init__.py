"""Learning using granularity statistical invariants."""

from geotiny.trainer.methods.lugsi.estimator import LUGSI, LUGSIRegressor

__all__ = ["LUGSI", "LUGSIRegressor"]
