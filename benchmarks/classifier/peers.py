"""Each contender, as a function from references to a function from raw texts to labels."""

import gzip
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import fasttext
import numpy as np
import zstandard
from clear_bow.classifier import DictionaryClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from siftline import Classifier


def labeller(model):
    return lambda texts: [prediction.label for prediction in model.classify(texts)]


def siftline(references, **options):
    return labeller(Classifier.build(references=references, **options))


def fast_text(references):
    names = sorted({label for _, label in references})
    tags = {name: f"__label__{index}" for index, name in enumerate(names)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        lines = (f"{tags[label]} {' '.join(text.lower().split())}\n" for text, label in references)
        path.write_text("".join(lines), encoding="utf-8")
        model = fasttext.train_supervised(
            str(path), epoch=25, lr=0.5, wordNgrams=2, bucket=500_000, thread=1, verbose=0
        )
    name_of = {tag: name for name, tag in tags.items()}
    return lambda texts: [
        name_of[found[0]] for found in model.predict([text.lower().replace("\n", " ") for text in texts])[0]
    ]


def _svm(references, **features):
    pipeline = make_pipeline(TfidfVectorizer(sublinear_tf=True, **features), LinearSVC(random_state=0))
    return pipeline.fit(*zip(*references, strict=True)).predict


def word_svm(references):
    return _svm(references, ngram_range=(1, 2))


def char_svm(references):
    return _svm(references, analyzer="char_wb", ngram_range=(2, 5), min_df=2)


def _by_label(references):
    texts = defaultdict(list)
    for text, label in references:
        texts[label].append(text)
    return texts


def zstd(references):
    """One compression dictionary for each label; the smallest output wins."""
    compressors = {}
    for label, texts in _by_label(references).items():
        primer = zstandard.ZstdCompressionDict("\n".join(texts).encode(), zstandard.DICT_TYPE_RAWCONTENT)
        primer.precompute_compress(level=9)
        compressors[label] = zstandard.ZstdCompressor(level=9, dict_data=primer)
    return lambda texts: [
        min(compressors, key=lambda label: len(compressors[label].compress(data)))
        for data in map(str.encode, texts)
    ]


def published_distances(text, references):
    """NCD as the paper's loop takes it: each reference compressed again for every text."""
    size, distances = len(gzip.compress(text.encode())), []
    for reference, _ in references:
        other = len(gzip.compress(reference.encode()))
        joined = len(gzip.compress(f"{text} {reference}".encode()))
        distances.append((joined - min(size, other)) / max(size, other))
    return distances


def gzip_loop(references):
    """Of two neighbours that disagree, the nearer wins."""
    return lambda texts: [references[np.argmin(published_distances(text, references))][1] for text in texts]


def typical_terms(references, count):
    """A stand-in for written terms: the words most particular to each label, `count` in all."""
    words = {
        label: Counter(word for text in texts for word in set(text.lower().split()) if word.isalpha())
        for label, texts in _by_label(references).items()
    }
    everywhere = sum(words.values(), Counter())
    terms = {}
    for index, (label, own) in enumerate(words.items()):
        ranked = sorted(own, key=lambda word: (-own[word] / (everywhere[word] + 10), word))
        terms[label] = ranked[: (count + index) // len(words)]
    return terms


def clear_bow_of(terms):
    model = DictionaryClassifier(label_dictionary=terms)
    return lambda texts: [max(scores, key=scores.get) for scores in model.predict_batch(texts)]


def clear_bow(references):
    return clear_bow_of(typical_terms(references, 25 * len(_by_label(references))))
