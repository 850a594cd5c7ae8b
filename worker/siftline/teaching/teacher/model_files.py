"""Find a sentence encoder's files, in a folder or on the Hugging Face hub."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError

from siftline.errors import InputError

SUGGESTED = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
"""The quantised weights come first: they are a quarter of the size, and quicker."""
_POOLING = "1_Pooling/config.json"


class TeacherFiles(NamedTuple):
    weights: Path
    tokenizer: Path
    pooling: list[str]
    """How the tokens' vectors become the text's, in the names of sentence-transformers."""


def locate(name: str) -> TeacherFiles:
    """The files of the folder `name`, or else of that model on the hub, which are downloaded once."""
    cause = "no onnx/model.onnx with a tokenizer.json was found"
    try:
        weights = next(filter(None, (_find(name, file) for file in _WEIGHTS)), None)
        if weights and (tokenizer := _find(name, "tokenizer.json")):
            return TeacherFiles(weights, tokenizer, _pooling(name))
    except (OSError, ValueError) as error:
        cause = type(error).__name__
    raise InputError(
        f"The teacher {name!r} cannot be had, as a folder or from Hugging Face: {cause}. Check the name and "
        f"the network. It must be a sentence encoder that was exported to ONNX, such as {SUGGESTED}. "
        "Without a network, download it elsewhere and give its folder."
    )


def _find(name: str, file: str) -> Path | None:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder / file if (folder / file).is_file() else None
    # The cache also remembers which files are missing, so a second run asks the hub for nothing.
    if (cached := try_to_load_from_cache(name, file)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(name, file))
    except EntryNotFoundError:  # Also where the hub does not answer, so that a cached model works offline.
        return None


def _pooling(name: str) -> list[str]:
    """An export on the hub often lacks the pooling of the model that it was made from, but names that one."""
    path = _find(name, _POOLING)
    if path is None and not Path(name).expanduser().is_dir() and (config := _find(name, "config.json")):
        with suppress(OSError, ValueError):
            path = _find(json.loads(config.read_bytes()).get("_name_or_path") or name, _POOLING)
    settings = json.loads(path.read_bytes()) if path else {}
    modes = settings.get("pooling_mode") or [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, value in settings.items()
        if key.startswith("pooling_mode_") and value
    ]
    return [modes] if isinstance(modes, str) else modes or ["mean"]
