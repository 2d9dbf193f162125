import pytest

from tests.engines.documents.folder import Folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "root").mkdir()
    return Folder(tmp_path / "root")
