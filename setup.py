"""What pyproject.toml cannot express: the top-level directories that map into `geotiny`, and the
C extensions."""

from pathlib import Path

from setuptools import find_packages, setup

PACKAGE_DIRECTORIES = {
    "geotiny.codegen": "codegen",
    "geotiny.runtime": "runtime_c",
    "geotiny.targets": "targets",
    "geotiny.trainer": "trainer",
}
# The symlinks in geotiny/ let type checkers and editors resolve imports. Git checks them out as
# text files where symlinks are unavailable, and source distributions omit them.
HAS_SYMLINKS = Path("geotiny/trainer").is_dir()

setup(
    package_dir={"": "."} if HAS_SYMLINKS else {"geotiny": "geotiny", **PACKAGE_DIRECTORIES},
    packages=sorted(
        {
            name
            for package, directory in {"geotiny": "geotiny", **PACKAGE_DIRECTORIES}.items()
            for name in (package, *(f"{package}.{child}" for child in find_packages(directory)))
        }
    ),
    package_data={
        "": ["py.typed", "*.pyi", "**/*.[chS]", "**/*.j2", "**/*.ld", "**/*.toml", "**/*.json"]
    },
    cffi_modules=[
        f"{script.as_posix()}:ffi"
        for directory in PACKAGE_DIRECTORIES.values()
        for script in sorted(Path(directory).rglob("build_ffi.py"))
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
