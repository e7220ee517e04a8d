"""Turn sensor readings into fixed-point C for a microcontroller.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from geotiny.api import export as export
    from geotiny.api import integer_model as integer_model
    from geotiny.api import save as save
    from geotiny.errors import GeotinyError as GeotinyError
    from geotiny.estimators import load as load
    from geotiny.estimators.classifier import GeotinyClassifier as GeotinyClassifier
    from geotiny.estimators.detector import GeotinyDetector as GeotinyDetector
    from geotiny.estimators.regressor import GeotinyRegressor as GeotinyRegressor
    from geotiny.trainer.data.clips import make_clips as make_clips
    from geotiny.trainer.methods.cda import CDA as CDA
    from geotiny.trainer.methods.cda import GDA as GDA
    from geotiny.trainer.methods.cda import KernelCDA as KernelCDA
    from geotiny.trainer.methods.lugsi import LUGSI as LUGSI
    from geotiny.trainer.methods.lugsi import LUGSIRegressor as LUGSIRegressor
    from geotiny.trainer.methods.lusi import LSSVM as LSSVM
    from geotiny.trainer.methods.lusi import LUSI as LUSI
    from geotiny.trainer.methods.lusi import VSVM as VSVM
    from geotiny.trainer.methods.lusi import LSSVMRegressor as LSSVMRegressor
    from geotiny.trainer.methods.lusi import LUSIRegressor as LUSIRegressor
    from geotiny.trainer.methods.lusi import Mirror as Mirror
    from geotiny.trainer.methods.lusi import Region as Region
    from geotiny.trainer.methods.lusi import VSVMRegressor as VSVMRegressor

_MODULES = {
    "api": ("export", "integer_model", "save"),
    "errors": ("GeotinyError",),
    "estimators": ("load",),
    "estimators.classifier": ("GeotinyClassifier",),
    "estimators.detector": ("GeotinyDetector",),
    "estimators.regressor": ("GeotinyRegressor",),
    "trainer.data.clips": ("make_clips",),
    "trainer.methods.cda": ("CDA", "GDA", "KernelCDA"),
    "trainer.methods.lugsi": ("LUGSI", "LUGSIRegressor"),
    "trainer.methods.lusi": (
        "LSSVM",
        "LSSVMRegressor",
        "LUSI",
        "LUSIRegressor",
        "VSVM",
        "VSVMRegressor",
        "Mirror",
        "Region",
    ),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"geotiny.{module}"), name)
    raise AttributeError(f"module 'geotiny' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
