import re
import tomllib
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
ALLOWED = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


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


@pytest.mark.parametrize(
    ("name", "version"),
    [
        pytest.param("typer", "0.18.0", id="no Literal options"),
        pytest.param("typer", "0.25.1", id="calls what click 9 removes"),
        pytest.param("confluent-kafka", "2.12.2", id="no Producer.close"),
        pytest.param("numpy", "2.1.0", id="savez has no allow_pickle"),
    ],
)
def test_a_version_that_is_known_not_to_work_cannot_be_installed(name, version):
    assert version not in ALLOWED[name]


@pytest.mark.parametrize("name", ["kafka-python", "llvmlite", "numba"])
def test_a_library_whose_private_names_are_used_is_pinned_to_the_tested_version(name):
    assert f"{name}{ALLOWED[name]}" in (ROOT / "constraints.txt").read_text().splitlines()


def test_the_image_has_the_back_ends_that_a_plain_install_leaves_out():
    extras = re.search(r" install .*'\.\[(.+)\]'", (ROOT / "docker/Dockerfile").read_text())[1].split(",")
    added = {Requirement(each).name for extra in extras for each in PROJECT["optional-dependencies"][extra]}
    assert {"aiohttp", "aws-msk-iam-sasl-signer-python", "fastavro", "s3fs"} <= added - set(ALLOWED)
