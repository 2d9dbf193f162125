import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from slipmark.engines.language.embedding import DEFAULT_MODEL, load_embedder
from slipmark.errors import UnavailableError
from tests.model import embedder

CACHED_AS = "models--" + DEFAULT_MODEL.replace("/", "--")


@pytest.fixture
def cached_copy(tmp_path, monkeypatch):
    """The model's folder in a cache of this test's own."""
    embedder()
    source = Path(huggingface_hub.constants.HF_HUB_CACHE) / CACHED_AS / "snapshots"
    copy = shutil.copytree(source, tmp_path / CACHED_AS / "snapshots")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    return next(copy.glob("*/onnx/model_quantized.onnx")).parent.parent


@pytest.fixture
def dead_hub(monkeypatch):
    """A hub that hangs up on every request, and the requests that it got."""
    requests = []

    class HangUp(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), HangUp)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
    yield requests
    server.shutdown()
    server.server_close()


def test_like_texts_are_nearer_than_unlike_ones():
    vectors = embedder().embed(["holiday allowance", "vacation days", "database index"])
    assert vectors.dtype == np.float32
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


def test_any_text_gives_a_unit_vector():
    vectors = embedder().embed(["", "word " * 10_000, "half a pair \ud83d", "\x00", "数据库"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * 5, abs=1e-5)
    assert embedder().embed([]).shape == (0, vectors.shape[1])


def test_a_vector_depends_on_neither_its_batch_nor_its_thread():
    texts = [f"Service {number} " + "is busy " * number for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: embedder().embed([text])[0], texts))
    assert np.array_equal(embedder().embed(texts), alone)


def test_a_cached_model_needs_no_network(cached_copy, dead_hub):
    assert load_embedder().name == embedder().name
    assert dead_hub == []


def test_the_same_weights_in_a_folder_have_the_same_name(cached_copy):
    assert load_embedder(str(cached_copy)).name == embedder().name


@pytest.mark.parametrize("name", ["onnx/model_quantized.onnx", "tokenizer.json"])
def test_a_changed_default_model_is_refused(cached_copy, name):
    with (cached_copy / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(UnavailableError, match=r"SHA-256.*delete"):
        load_embedder()


@pytest.mark.parametrize(
    ("download", "cause", "requests"),
    [(True, "could not download", 1), (False, "not been downloaded", 0)],
)
def test_a_missing_model_fails_without_retrying(
    tmp_path, monkeypatch, dead_hub, capsys, download, cause, requests
):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    with pytest.raises(UnavailableError, match=f"{cause}.*SLIPMARK_EMBEDDING_MODEL"):
        load_embedder(download=download)
    assert len(dead_hub) == requests
    assert capsys.readouterr().out == ""


def test_a_folder_without_a_usable_model_is_named(tmp_path):
    with pytest.raises(UnavailableError, match="neither a folder nor a hub name"):
        load_embedder(str(tmp_path / "misspelt"))
    with pytest.raises(UnavailableError, match="has no onnx/model"):
        load_embedder(str(tmp_path))
    (tmp_path / "model.onnx").write_text("not a model")
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(UnavailableError, match="not a usable ONNX"):
        load_embedder(str(tmp_path))
