"""Sentence embeddings from a small ONNX model, on one CPU thread."""

from __future__ import annotations

import hashlib
import json
import os
import sys
import threading
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinreplay.core.errors import InputError
from clinreplay.core.extras import require
from clinreplay.core.text import one_line
from clinreplay.suites.crisis.screening import model

Vector = NDArray[np.float32]

_WINDOW = 128
_REMEMBERED = 50_000
_loading = threading.Lock()


class Encoder:
    """Embeds one text at a time, so that a vector never depends on what else was in a batch."""

    def __init__(self, network: Path, vocabulary: Path) -> None:
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
            settings = json.loads(vocabulary.read_text("utf-8")) | {"padding": None, "truncation": None}
            tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(settings))
        except Exception as error:  # Neither library has a class of its own for a bad file.
            raise InputError(
                f"{vocabulary.parent}: not a usable sentence model ({one_line(str(error))}); copy it again"
            ) from None
        # From version 1, a tokenizer is compiled before use.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        self._inputs = {node.name for node in self._session.get_inputs()}
        self.embed = lru_cache(_REMEMBERED)(self._embed)

    def _embed(self, text: str) -> Vector:
        """The mean over all tokens, at unit length. A long text is read in windows, and none of it is cut."""
        first, *tokens, last = self._tokenizer.encode(text.encode("utf-8", "replace").decode()).ids
        states = []
        for start in range(0, max(len(tokens), 1), _WINDOW - 2):
            ids = np.array([[first, *tokens[start : start + _WINDOW - 2], last]], dtype=np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states.append(self._session.run(None, {name: feed[name] for name in self._inputs})[0][0])
        mean = np.concatenate(states).mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


def load_encoder() -> Encoder:
    """The user's folder if they chose one, or else the pinned model, downloaded on first use."""
    with _loading:
        return _load(os.environ.get(model.FOLDER_VARIABLE) or None)


@cache
def _load(folder: str | None) -> Encoder:
    if sys.version_info >= (3, 15) and not find_spec("onnxruntime"):
        raise InputError(
            "the builtin judge needs onnxruntime, which the crisis extra installs only up to Python 3.14; "
            "use such a Python, try pip install onnxruntime, or give another --judge"
        )
    require("crisis", "onnxruntime", "tokenizers")
    return Encoder(*(model.files_in(folder) if folder else map(_download, model.PINNED_FILES)))


def _download(name: str) -> Path:
    require("crisis", "huggingface_hub")
    from huggingface_hub import hf_hub_download

    # A pinned revision that is in the client's cache is used with no request.
    advice = f"or set {model.FOLDER_VARIABLE} to a folder with model.onnx and tokenizer.json"
    try:
        path = Path(hf_hub_download(model.REPOSITORY, name, revision=model.REVISION))
    except Exception as error:  # The client raises its own, its HTTP library's and the system's errors.
        cause = f"cannot be downloaded ({one_line(str(error), 120)})"
        raise InputError(f"{model.REPOSITORY}: {cause}; connect to huggingface.co, {advice}") from None
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != model.PINNED_FILES[name]:
            raise InputError(f"{path}: not the pinned file; delete it to download it again, {advice}")
    return path
