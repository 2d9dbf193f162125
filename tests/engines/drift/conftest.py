import pytest

from tests.engines.drift.project import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
