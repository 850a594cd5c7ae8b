import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package_its_licence_and_the_command(tmp_path):
    [built] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(built) as wheel:
        names = set(wheel.namelist())
        commands = wheel.read(next(name for name in names if name.endswith("entry_points.txt")))
    files = (path for path in (ROOT / "worker/siftline").rglob("*") if path.is_file())
    package = {
        path.relative_to(ROOT / "worker").as_posix() for path in files if "__pycache__" not in path.parts
    }
    assert {name for name in names if name.startswith("siftline/")} == package
    assert "siftline/py.typed" in package
    assert any(name.endswith("licenses/LICENSE") for name in names)
    assert b"siftline = siftline.cli:main" in commands
