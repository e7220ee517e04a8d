"""Learning using statistical invariants, and its unconstrained variants VSVM and LSSVM."""

from geotiny.trainer.methods.lusi.bound import vc_bound
from geotiny.trainer.methods.lusi.estimator import LUSI, LUSIRegressor
from geotiny.trainer.methods.lusi.least_squares import LSSVM, VSVM, LSSVMRegressor, VSVMRegressor
from geotiny.trainer.methods.lusi.predicates import Mirror, Region

__all__ = [
    "LSSVM",
    "LUSI",
    "VSVM",
    "LSSVMRegressor",
    "LUSIRegressor",
    "Mirror",
    "Region",
    "VSVMRegressor",
    "vc_bound",
]
