from siftline import Classifier
from siftline.model.second_compiler import argument_types
from siftline.model.steps import run_with_model


def test_the_second_process_compiles_for_the_types_that_a_real_model_has():
    Classifier.build({"money": ["refund"]}, [("my money back", "money"), ("a late parcel", "delivery")])
    assert argument_types() in run_with_model.signatures
