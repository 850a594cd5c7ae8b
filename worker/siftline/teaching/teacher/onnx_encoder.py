"""A sentence encoder that ONNX Runtime runs. Importing this needs the extra `teacher`."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import regex
from tokenizers import Tokenizer, Truncation, get_max_threads

from siftline.errors import InputError
from siftline.teaching.scoring.arrays import Matrix
from siftline.teaching.teacher.model_files import SUGGESTED, locate
from siftline.teaching.teacher.vector_cache import cached_vectors

_MOST_TOKENS = 128
"""Time grows with it. Most sentence encoders were trained on texts no longer than this."""
_POOLINGS: dict[str, Callable[[Matrix], Matrix]] = {
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.sum(axis=0) / np.float32(len(tokens) ** 0.5),
    "weightedmean": lambda tokens: np.average(tokens, axis=0, weights=np.arange(1, len(tokens) + 1)),
}
_POOLED_OUTPUT, _TOKEN_OUTPUTS = "sentence_embedding", ("last_hidden_state", "token_embeddings")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{M}]+")
_MULTILINGUAL_VOCABULARY = 100_000
"""A vocabulary this large is shared among many languages, and cuts up the words even of those it knows."""
_MOST_PIECES = 3
"""A word that is cut into more pieces than this counts as no stranger than one with so many."""


class OnnxTeacher:
    """The model in the folder `name`, or else of that name on Hugging Face."""

    def __init__(self, name: str) -> None:
        files = locate(name)
        if unknown := [mode for mode in files.pooling if mode not in _POOLINGS]:
            raise InputError(f"The teacher {name!r} pools by {unknown[0]!r}. Give one such as {SUGGESTED}.")
        self._poolings = [_POOLINGS[mode] for mode in files.pooling]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(files.tokenizer).compile()
            self._session = onnxruntime.InferenceSession(files.weights, options, ["CPUExecutionProvider"])
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = next((each for each in (_POOLED_OUTPUT, *_TOKEN_OUTPUTS) if each in outputs), "")
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._encode_one("A test.")
        except Exception as error:  # ONNX Runtime's errors share no other base class.
            raise InputError(
                f"The teacher {name!r} does not run as a sentence encoder: {str(error).strip()} "
                f"Download it again, or give one such as {SUGGESTED}."
            ) from None
        identity = hashlib.sha256(repr((files.pooling, _MOST_TOKENS)).encode())
        for path in (files.weights, files.tokenizer):
            with path.open("rb") as file:
                identity.update(hashlib.file_digest(file, "sha256").digest())
        self._identity = identity.digest()

    def encode(self, texts: Sequence[str]) -> Matrix:
        """A vector for each text. One that was ever computed is read from the disk."""
        return cached_vectors(self._identity, texts, self._encode_all)

    def strangeness(self, texts: Sequence[str]) -> float:
        """How foreign the texts' words are to the vocabulary: the extra pieces that a word is cut into."""
        words = [word for text in texts for word in _WORD.findall(text)]
        encodings = self._tokenizer.encode_batch(words, add_special_tokens=False, padding=None)
        multilingual = self._tokenizer.get_vocab_size() >= _MULTILINGUAL_VOCABULARY
        pieces = [
            _MOST_PIECES if not self._tokenizer.decode(each.ids) else 1 if multilingual else len(each)
            for each in encodings  # An unknown token is a special one, which decodes to nothing.
        ]
        return float(np.mean(np.minimum(pieces, _MOST_PIECES))) - 1 if pieces else 0.0

    def _encode_all(self, texts: Sequence[str]) -> Matrix:
        # One text at a time: quantised weights would make a text's vector depend on the rest of its batch.
        with ThreadPoolExecutor(get_max_threads()) as threads:
            return np.array(list(threads.map(self._encode_one, texts)), np.float32)

    def _encode_one(self, text: str) -> Matrix:
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=Truncation(_MOST_TOKENS)).ids])
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size)[None],
        }
        feed = {name: known[name].astype(np.int64) for name in self._inputs}
        output: Matrix = self._session.run([self._output], feed)[0][0]
        if self._output == _POOLED_OUTPUT:
            return output
        return np.concatenate([pool(output) for pool in self._poolings])
