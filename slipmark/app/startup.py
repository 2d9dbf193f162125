"""Makes the imports of `slipmark mcp` and `slipmark ledger` faster."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


@contextmanager
def fast_imports() -> Iterator[None]:
    """Run the imports in the block with less work. Call it before any thread starts."""
    # Imports make many objects and almost no garbage, so collecting would only waste time.
    gc.disable()
    _import_numpy_without_threads()
    # These two re-export the library's clients and its high-level server, which we do not use.
    _import_package_lazily("mcp")
    _import_package_lazily("mcp.server")
    try:
        with _validators_built_on_first_use():
            yield
    finally:
        gc.freeze()
        gc.enable()


def _import_numpy_without_threads() -> None:
    """OpenBLAS starts a spinning thread for each core, and our matrices are too small for them."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        import numpy  # noqa: F401

        del os.environ[_BLAS_THREADS]  # a drift pack's commands would inherit it


def _import_package_lazily(name: str) -> None:
    """Let a package's modules be imported, and run its `__init__` only if one of its names is used.

    importlib's LazyLoader would run it as soon as a module inside the package is imported.
    """
    spec = None if name in sys.modules else find_spec(name)
    if spec is None:
        return
    package = sys.modules[name] = module_from_spec(spec)

    def load(attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        del vars(package)["__getattr__"]
        assert spec.loader is not None
        spec.loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)


@contextmanager
def _validators_built_on_first_use() -> Iterator[None]:
    """The MCP library defines hundreds of models and adapters, and a session uses a few dozen."""
    from pydantic import BaseModel, TypeAdapter

    # pydantic has no setting for all adapters. If it renames this, the start is only slower.
    eager = vars(TypeAdapter).get("_defer_build")
    BaseModel.model_config["defer_build"] = True
    TypeAdapter._defer_build = True  # type: ignore[assignment]
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        TypeAdapter._defer_build = eager  # type: ignore[assignment]
