import json

import jsonschema
import pytest

from docs.generate import ROOT, SCHEMAS, generated
from siftline.settings import Settings
from tests.commands import siftline


def schema(name):
    return json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text(encoding="utf-8"))


def test_schemas_and_reference_tables_are_current():
    stale = [path.name for path, text in generated() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: python docs/generate.py"
    assert len(list((ROOT / "schemas").glob("*.json"))) == len(SCHEMAS)


def test_every_setting_is_in_the_docs():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize("mode", ["multi_class", "multi_label"])
def test_labelled_events_satisfy_their_schema(tmp_path, mode):
    (tmp_path / "terms.json").write_text('{"refunds": ["refund"]}')
    events = b'{"id": 1, "text": "refund"}\n{"text": ""}\n'
    result = siftline("classify", "-", "--dictionary", tmp_path / "terms.json", "--mode", mode, stdin=events)
    assert len(result.events()) == 2
    for event in result.events():
        jsonschema.validate(event, schema("labelled-event"))


def test_the_settings_schema_refuses_an_unknown_key():
    jsonschema.validate({"k": 3}, schema("settings"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"kk": 3}, schema("settings"))
