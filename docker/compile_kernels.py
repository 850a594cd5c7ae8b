"""Run every numba kernel once, so that the image holds them compiled. Fails if the package does not work."""

from importlib import import_module
from pkgutil import walk_packages
from tempfile import TemporaryDirectory

import siftline
from siftline import Classifier, Reference
from siftline.cli import application
from siftline.demo.show import DATA

TEXTS = ["where is my parcel", "hmm, not sure about this", "退款", "", "<p>where is <b>my</b> parcel</p>"]
# A correction, and two references that differ only in what cleaning takes away.
LIVE = [
    Reference("the courier kept my money", "refunds", offset=0),
    Reference("<p>any news on this</p>", "refunds", offset=1),
    Reference("<div>any news on this</div>", "delivery", offset=2),
]

for options in (
    {},
    {"learn": False},
    {"knn": "exact"},
    {"mode": "multi_label"},
    {"label_thresholds": {"refunds": 0.2}},
):
    with TemporaryDirectory() as folder:
        built = Classifier.build(DATA / "terms.yaml", DATA / "references.csv", **options)
        built.to_disk(f"{folder}/model")
        corrected = built.with_known(LIVE), built.refitted([*built.references, *LIVE])
        for model in (built, Classifier.from_disk(f"{folder}/model"), *corrected):
            model.classify(TEXTS)
            model.candidates(TEXTS)
            model.explain(TEXTS[0])
Classifier.build(DATA / "terms.yaml").classify(TEXTS)
# Terms whose capitals count, and a text with more matches than are held at once, have kernels of their own.
for terms, text in (
    ([{"term": "UPS", "case_sensitive": True}], "UPS"),
    (["a", "a a", "a a a"], "a " * 300_000),
):
    model = Classifier.build({"label": terms})
    model.classify([text])
    model.explain(text[:100])
application()(["terms", "--references", str(DATA / "references.csv"), "--top", "1"], standalone_mode=False)

# The codecs' kernels compile as they are imported, and every command must find its libraries.
for module in walk_packages(siftline.__path__, "siftline."):
    if module.name not in {
        "siftline.__main__",
        "siftline.teaching.teacher.onnx_encoder",
        "siftline.teaching.teacher.model_files",
        "siftline.teaching.teacher.vector_cache",
    }:
        import_module(module.name)
