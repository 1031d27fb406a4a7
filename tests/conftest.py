import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from plato2.cli import main
from plato2.system.runtime import prepare_environment

prepare_environment()  # some tests import Paddle themselves

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

pytest_plugins = [f"tests.fixtures.{file.stem}" for file in sorted(Path(__file__).parent.glob("fixtures/[a-z]*.py"))]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """`PLATO2_TEST_EXPORTS` may name a folder that keeps the exported encoders between runs."""
    cache = tmp_path_factory.mktemp("cache")
    if kept := os.environ.get("PLATO2_TEST_EXPORTS"):
        (cache / "encoders").symlink_to(kept)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLATO2_CACHE", str(cache))
        yield


@pytest.fixture(scope="session")
def shared():
    """Outside data that may not be redistributed: `PLATO2_SHARED`, or `shared/` beside the checkout."""
    folder = Path(os.environ.get("PLATO2_SHARED") or Path(__file__).parents[2] / "shared")
    if not folder.is_dir():
        pytest.skip("needs the outside data; see docs/development.md")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs `plato2 …` in this process, which spares each test the frameworks' start-up."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
