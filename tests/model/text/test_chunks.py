from siftline import Classifier
from siftline.model.text.chunks import shared
from siftline.model.text.cleaning import cleaner

TERMS = {"refunds": ["refund"], "delivery": ["parcel", "courier"]}
MAIL = "Please refund me.\n\nOn Monday, Sam <sam@shop.example> wrote:\n> The courier has your parcel."


def test_shared_texts_are_cleaned_once_and_each_model_answers_as_it_does_alone(monkeypatch):
    models = [
        Classifier.build(TERMS),
        Classifier.build(TERMS, clean=False),
        Classifier.build(TERMS, mode="multi_label"),
        Classifier.build(TERMS),
    ]
    texts = [[MAIL, "a parcel"], [MAIL, "a parcel"], [MAIL, "a parcel"], ["a courier", "hello"]]
    alone = [model.classify(own) for model, own in zip(models, texts, strict=True)]
    assert [each[0].label for each in alone] == ["refunds", "delivery", "refunds", "delivery"]

    cleaned, clean_chunk = [], cleaner.clean_chunk
    monkeypatch.setattr(
        cleaner,
        "clean_chunk",
        lambda own, *more, **options: cleaned.append(own) or clean_chunk(own, *more, **options),
    )
    assert [model.classify(own) for model, own in zip(models, shared(texts), strict=True)] == alone
    assert cleaned == [texts[0], texts[3]]
