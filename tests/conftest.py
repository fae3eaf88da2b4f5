import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from sirenmdc.blinding import keys
from sirenmdc.cli import main
from sirenmdc.detector.backends import Engine
from sirenmdc.detector.network import NETWORKS
from sirenmdc.io.catalogs import read_events, read_injections
from sirenmdc.simulate.response import Response

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def is_refusal(self, *words):
        """Status 2, and one line that holds the words."""
        assert self.status == 2, self
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err
        return True


@pytest.fixture
def cli(monkeypatch, capsys):
    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sirenmdc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def data():
    return Path(__file__).parent / "data"


@pytest.fixture(scope="session")
def reference(data):
    return read_events(data / "events.h5"), read_injections(data / "injections.h5", 60)


@pytest.fixture(scope="session")
def response_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("response") / "response.h5"
    Response.build(Engine.of("jax", NETWORKS["et-2l"])).write(path, {})
    return path


@pytest.fixture(scope="session")
def response(response_file):
    return Response.read(response_file)


@pytest.fixture
def key_pair(tmp_path):
    return keys.generate(tmp_path / "custodian")
