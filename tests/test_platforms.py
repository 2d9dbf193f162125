"""What gets installed on platforms that lack a wheel of the newest release."""

import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from slipmark.engines.language.embedding import load_embedder
from slipmark.errors import UnavailableError
from tests.needs import ROOT

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
PINS = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#"]


def platform(name, machine, release, version):
    return {
        "sys_platform": name,
        "platform_machine": machine,
        "platform_release": release,
        "platform_version": version,
    }


def mac(machine, darwin):
    return platform("darwin", machine, darwin, f"Darwin Kernel Version {darwin}: root:xnu-8796")


LINUX = platform("linux", "x86_64", "6.8.0-1021-azure", "#25~22.04.1-Ubuntu SMP")
WINDOWS = platform("win32", "AMD64", "2022Server", "10.0.20348")


def chosen(lines, environment):
    """Each package's versions, of which a platform must get just one set."""
    found = [Requirement(line) for line in lines]
    found = [each for each in found if not each.marker or each.marker.evaluate(environment)]
    by_name = {each.name.lower().replace("_", "-"): each.specifier for each in found}
    assert len(by_name) == len(found)
    return by_name


@pytest.mark.parametrize(
    ("system", "python", "onnxruntime", "cryptography", "numpy"),
    [
        (LINUX, "3.11", "1.32", "51", "2.4"),
        (LINUX, "3.15", None, "51", "2.5"),
        (WINDOWS, "3.14", "1.32", "51", "2.4"),
        (mac("arm64", "23.6.0"), "3.14", "1.32", "51", "2.4"),
        (mac("arm64", "24.6.0"), "3.15", None, "51", "2.5"),
        (mac("arm64", "22.6.0"), "3.13", "1.23", "51", "2.4"),
        (mac("arm64", "22.6.0"), "3.14", None, "51", "2.4"),
        (mac("x86_64", "22.6.0"), "3.11", "1.23", "48", "2.4"),
        (mac("x86_64", "24.6.0"), "3.13", "1.23", "48", "2.4"),
        (mac("x86_64", "24.6.0"), "3.14", None, "48", "2.4"),
    ],
)
def test_each_platform_gets_releases_that_have_wheels(
    system, python, onnxruntime, cryptography, numpy
):
    environment = system | {"python_version": python}
    required = chosen(DEPENDENCIES, environment)
    pinned = {name: str(pin).removeprefix("==") for name, pin in chosen(PINS, environment).items()}
    assert all(pinned[name] in versions for name, versions in required.items())
    assert ("onnxruntime" in required) == bool(onnxruntime)
    expected = {"onnxruntime": onnxruntime, "cryptography": cryptography, "numpy": numpy}
    assert all(pinned[name].startswith(f"{each}.") for name, each in expected.items() if each)


def test_without_the_runtime_no_model_is_looked_for_and_the_cause_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UnavailableError, match=r"onnxruntime is not installed.*words only"):
        load_embedder("no/such-model", download=False)
