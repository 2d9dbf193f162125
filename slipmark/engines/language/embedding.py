"""The sentence-embedding model: finding it, checking it and running it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from slipmark.errors import UnavailableError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_DEFAULT_DIGESTS = (
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
)
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = ("tokenizer.json",)
_HUB_SECONDS = 5
_MAX_TOKENS = 128
_MAX_CHARACTERS = 2000
_WAY_OUT = "set SLIPMARK_EMBEDDING_MODEL to a folder with the model, or to none to match on words"

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Encoding:
    """One text as the model read it."""

    vector: Vectors  # unit length
    pieces: tuple[str, ...]
    piece_vectors: Vectors  # a row for each piece, in the context of the others


class Embedder:
    """A loaded model, safe to share between threads. It reads the first 128 tokens of a text."""

    def __init__(self, name: str, weights: bytes, tokenizer: bytes) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.name = name
        options = onnxruntime.SessionOptions()
        # Texts are short, and callers bring their own threads.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            weights, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]
        loaded = Tokenizer.from_str(tokenizer.decode())
        loaded.padding = None
        loaded.truncation = Truncation(_MAX_TOKENS)
        self._tokenizer = loaded.compile()
        self.dimensions = len(self.encode("probe").vector)

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit row for each text."""
        # One at a time: a quantised model scales by the whole batch, which would move each vector.
        rows = np.empty((len(texts), self.dimensions), dtype=np.float32)
        for row, text in enumerate(texts):
            rows[row] = self.encode(text).vector
        return rows

    def knows(self, word: str) -> bool:
        """Whether a lower-case word is in the model's vocabulary whole."""
        return self._tokenizer.token_to_id(word) is not None

    def encode(self, text: str) -> Encoding:
        # JSON can carry half of a surrogate pair, which the tokenizer refuses.
        readable = text[:_MAX_CHARACTERS].encode(errors="replace").decode()
        piece_ids = self._tokenizer.encode(readable).ids
        ids = np.array([piece_ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        pieces = tuple(self._tokenizer.id_to_token(piece) or "" for piece in piece_ids)
        return Encoding(unit(states.mean(axis=0)), pieces, states)


def unit(vector: Vectors) -> Vectors:
    return vector / np.float32(max(float(np.linalg.norm(vector)), 1e-9))


def load_embedder(model: str | None = None, *, download: bool = True) -> Embedder:
    """Load the default model, or an ONNX model from a folder or the Hugging Face hub.

    A cached model is loaded without touching the network. Raises UnavailableError.
    """
    if find_spec("onnxruntime") is None:
        raise UnavailableError(
            "onnxruntime is not installed, so matching is on words only; to match on meaning too, "
            "install Slipmark with Python 3.13 or earlier, which has it on the most platforms"
        )
    model = model or DEFAULT_MODEL
    paths = [_locate(model, names, download) for names in (_WEIGHTS, _TOKENIZER)]
    try:
        contents = [path.read_bytes() for path in paths]
    except OSError as error:
        raise UnavailableError(f"cannot read the embedding model ({error}); {_WAY_OUT}") from error
    digests = tuple(hashlib.sha256(content).hexdigest() for content in contents)
    if model == DEFAULT_MODEL:
        for path, digest, expected in zip(paths, digests, _DEFAULT_DIGESTS, strict=True):
            if digest != expected:
                raise UnavailableError(
                    f"the embedding model's {path.name} has SHA-256 {digest}, not {expected}; "
                    f"delete {path.resolve()} and it will be downloaded again"
                )
    # Named by content, so that moving a model keeps stored vectors and changing it does not.
    name = "sha256:" + hashlib.sha256("".join(digests).encode()).hexdigest()[:16]
    try:
        return Embedder(name, *contents)
    except Exception as error:  # onnxruntime's and tokenizers' errors have no narrower base
        raise UnavailableError(
            f"{model} is not a usable ONNX sentence-embedding model ({error}); {_WAY_OUT}"
        ) from error


def _locate(model: str, names: Sequence[str], download: bool) -> Path:
    folder = Path(model).expanduser()
    # The default is never a folder: a repository under review could bring one of that name.
    if model != DEFAULT_MODEL and folder.is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
    elif model == DEFAULT_MODEL and (cached := _default_snapshot() / names[0]).is_file():
        found = cached
    else:
        found = _from_hub(model, names, download)
    if found is None:
        raise UnavailableError(
            f"{model} has no {' or '.join(names)}; check the name, or {_WAY_OUT}"
        )
    return found


def _default_snapshot() -> Path:
    """Return the default model's folder in the cache. The hub's own look-up is slow to import."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = f"models--{DEFAULT_MODEL.replace('/', '--')}"
    return Path(HF_HUB_CACHE, repository, "snapshots", _DEFAULT_REVISION)


def _from_hub(model: str, names: Sequence[str], download: bool) -> Path | None:
    import httpx2
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    revision = None
    if model == DEFAULT_MODEL:
        revision, names = _DEFAULT_REVISION, names[:1]
    try:
        for name in names:
            cached = hub.try_to_load_from_cache(model, name, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
        if not download:
            raise UnavailableError(
                f"the embedding model {model} has not been downloaded yet; it is fetched on "
                f"first use, or {_WAY_OUT}"
            )
        for name in names:
            try:
                # Asked once first, because the download retries a dead network for a long time.
                url = hub.hf_hub_url(model, name, revision=revision)
                hub.get_hf_file_metadata(url, timeout=_HUB_SECONDS)
            except HfHubHTTPError as error:
                # By status, because a mirror may drop the header that says what was missing.
                if error.response.status_code == 404:
                    continue
                raise
            return Path(hub.hf_hub_download(model, name, revision=revision))
    except HFValidationError as error:
        raise UnavailableError(
            f"the embedding model {model} is neither a folder nor a hub name; {_WAY_OUT}"
        ) from error
    except (OSError, httpx2.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnavailableError(
            f"could not download the embedding model {model} ({cause}); check the name and the "
            f"connection to huggingface.co, or {_WAY_OUT}"
        ) from error
    return None
