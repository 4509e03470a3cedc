"""Options and the output path are checked before the work starts."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

import predstate as ps

COMMANDS = [
    "train log.csv --out {}",
    "train tiger --out {}",
    "learn log.csv --out {}/model.npz",
    "solve tiger --out {}/policy.npz",
    "collect tiger --out {}/log.csv",
    "act run log.csv --out {}/advice.csv",
    "export tiger --out {}/tiger.POMDP",
    "reproduce slides-tiny --out {}",
]


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize("folder", ["log.csv", "log.csv/below", "new/" + "long" * 100], ids=len)
def test_an_impossible_folder(refused, no_work, line, folder):
    refused(line.format(folder), "cannot write in")


@pytest.mark.parametrize("line", COMMANDS)
def test_a_read_only_disk(refused, no_work, monkeypatch, line):
    def mkdir(*_):  # permissions would not stop a test that runs as root
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(os, "mkdir", mkdir)
    refused(line.format("new"), "Read-only")


def test_a_folder_where_a_file_is_needed(refused, no_work):
    Path("new/model.npz").mkdir(parents=True)
    refused("learn log.csv --out new/model.npz", "is a folder")
    refused("train log.csv --out new", "is a folder")


@pytest.mark.parametrize(
    "line, cause",
    [
        ("learn log.csv --out log.csv", ".npz"),
        ("train absent.csv --out new/run", "no such file"),
        ("train tiger --out new/run --checkpoint log.csv", "--checkpoint"),
        ("reproduce slides-tiny --out new/figures --jobs 0", "--jobs"),
    ],
)
def test_a_refusal_leaves_nothing_behind(refused, line, cause):
    refused(line, cause)


def test_a_failure_before_anything_is_learned_leaves_no_checkpoint(refused, monkeypatch):
    def fail(job):
        raise ps.InputError("cannot learn")

    monkeypatch.setattr("predstate.training.agents.find_policy", fail)
    refused("train tiger --episodes 20 --out new/run", "cannot learn")


def test_numpy_scalars_are_plain_values(here):
    options = {"horizon": np.int64(3), "discount": np.float32(0.9), "seed": np.uint8(1)}
    ps.train("log.csv", "run", see_rewards=np.True_, model=np.str_("auto"), **options)
    assert json.loads(Path("run/summary.json").read_text())["objective"]["discount"] == 0.9
    assert "np." not in Path("run/report.html").read_text("utf-8").partition('id="rerun"')[2]
    json.dumps(ps.solve("tiger", time=np.float32(5), **options).summary())
    json.dumps(ps.evaluate("random", "tiger", episodes=5, **options).summary())
    assert len(ps.collect("tiger", np.int8(100), horizon=np.int8(100))) == 100


@pytest.mark.parametrize(
    "function, options",
    [
        ("train", {"horizon": "10"}),
        ("train", {"horizon": True}),
        ("train", {"discount": [0.9]}),
        ("train", {"seed": None}),
        ("train", {"episodes": 2.5}),
        ("train", {"frontier": "no"}),
        ("train", {"risk": None}),
        ("train", {"out": 3}),
        ("learn", {"rank": np.arange(2)}),
        ("solve", {"time": "5"}),
        ("collect", {"seed": 0.5}),
    ],
)
def test_a_wrong_type_is_named(no_work, function, options):
    with pytest.raises(ps.InputError, match=f"--{next(iter(options))} .*: give"):
        getattr(ps, function)("tiger", **options)
