import shutil

import pytest

import predstate as ps


@pytest.fixture(scope="package")
def run():
    return ps.train(ps.collect("tiger", 60, horizon=3))


@pytest.fixture(scope="package")
def _files(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    run.save(folder / "run")
    ps.collect("tiger", 60, horizon=3, out=folder / "log.csv")
    ps.collect("tiger", 60, horizon=3, out=folder / "logs" / "part.parquet")
    ps.export("tiger", folder / "tiger.POMDP")
    return folder


@pytest.fixture
def here(_files, tmp_path, monkeypatch):
    """The working folder, with copies of what predstate wrote."""
    monkeypatch.chdir(shutil.copytree(_files, tmp_path / "here"))
    return tmp_path / "here"


@pytest.fixture
def refused(here, command):
    """Asserts that a command line exits with 2, names the cause, and changes nothing."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in here.rglob("*")}

    def check(line, cause):
        before = contents()
        status, _, errors = command(*line.split())
        assert status == 2 and cause in errors, errors
        assert contents() == before

    return check


@pytest.fixture
def no_work(monkeypatch):
    """Fails a test whose command gets as far as its work."""
    for name in (
        "train.start_workers",
        "learn.open_parts",
        "solve.pomdp_of",
        "collect.rollout",
        "act.stored_policy",
        "export._open",
        "reproduce.start_workers",
    ):
        monkeypatch.setattr(f"predstate.api.{name}", lambda *_: pytest.fail("the work began"))
