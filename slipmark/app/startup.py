"""Makes the imports of `slipmark mcp` faster, since an agent waits for them in every session."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


@contextmanager
def fast_imports() -> Iterator[None]:
    """Run the imports in the block with less work. Call it before any thread starts."""
    # Imports make many objects and almost no garbage, so collecting would only waste time.
    gc.disable()
    _import_numpy_without_threads()
    from pydantic import BaseModel

    # The MCP library defines about 550 models, and a session uses a few dozen. Each model that is
    # defined in the block builds its validator on first use.
    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        gc.freeze()
        gc.enable()


def _import_numpy_without_threads() -> None:
    """OpenBLAS starts a spinning thread for each core, and our matrices are too small for them."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        import numpy  # noqa: F401

        del os.environ[_BLAS_THREADS]  # a drift pack's commands would inherit it
