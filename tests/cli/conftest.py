import shutil
from importlib.resources import files

import pytest


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """A working directory with the demo's terms.yaml, references.csv and events.jsonl."""
    shutil.copytree(str(files("siftline.demo") / "data"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
