"""What some tests need from outside the clone. Missing things skip here and fail in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"{reason}; .ci/run must provide it")
    pytest.skip(reason)


def shared(relative):
    """A file or folder of outside test data, kept beside the clone."""
    path = ROOT.parent / "shared" / relative
    if os.environ.get("WITHOUT_SHARED_DATA") == "true" and not (ROOT.parent / "shared").exists():
        pytest.skip("this fork has no outside test data", allow_module_level=True)
    if not path.exists():
        missing(f"needs ../shared/{relative}")
    return path


def program(*names):
    """The first of these programs that is on PATH."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        missing(f"needs {names[0]} on PATH")
    return found


def fonts(*families):
    """Font families that the system has."""
    import typst

    if absent := set(families) - set(typst.Fonts().families()):
        missing(f"needs the fonts {', '.join(sorted(absent))}")
