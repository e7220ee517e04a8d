"""Seeded random integer models, with constants up to their limits.

A module here registers models by defining `KINDS`, which maps a unique name to a function of a
seed and of optional shape parameters. `tests/stages/test_registry.py` tests every kind.
"""

from geotiny.model.registry import import_submodules


def _discover_kinds():
    kinds = {}
    for module in import_submodules(__name__):
        module_kinds = getattr(module, "KINDS", {})
        assert not kinds.keys() & module_kinds.keys(), f"{module.__name__} redefines a kind"
        kinds |= module_kinds
    return kinds


KINDS = _discover_kinds()


def generate_model(kind, seed=0, **shape):
    return KINDS[kind](seed, **shape)
