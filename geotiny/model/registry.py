"""Discovery of the modules that define stages and tasks."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import TypeVar

from msgspec import Struct

Member = TypeVar("Member", bound=Struct)


def import_submodules(package: str) -> list[ModuleType]:
    modules = iter_modules(import_module(package).__path__)
    return [import_module(f"{package}.{module.name}") for module in modules]


def discover_subclasses(package: str, base: type[Member]) -> dict[str, type[Member]]:
    """Every tagged subclass of `base` in the package's modules, by its tag."""
    return {
        str(member.__struct_config__.tag): member
        for module in import_submodules(package)
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, base) and member.__struct_config__.tag
    }
