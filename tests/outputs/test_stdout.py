"""Standard output may be narrow, full or closed."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import predstate as ps
from predstate.cli.app import COMMANDS, main
from predstate.core.schema import Schema
from predstate.policies.simple import constant_policy

LABEL = "réparer→修理"


@pytest.fixture(params=["cp1252", "ascii"])
def printed(request, monkeypatch):
    def run(*arguments):
        stream = io.TextIOWrapper(io.BytesIO(), request.param)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            assert main(arguments) == 0
        return stream.buffer.getvalue()

    return run


def test_a_narrow_encoding_loses_no_label(here, printed):
    schema = ps.read_log("log.csv").schema
    policy = constant_policy(Schema((LABEL, *schema.actions), schema.observations), LABEL)
    ps.save(policy, "policy.npz")
    assert rb"\u4fee\u7406" in printed("inspect", "policy.npz")
    assert LABEL in printed("act", "policy.npz", "log.csv").decode()
    rows = json.loads(printed("act", "policy.npz", "log.csv", "--json"))["actions"]
    assert rows[0]["action"] == LABEL


def test_help_in_a_narrow_encoding(printed):
    assert printed("--help") and printed("reproduce", "--list")
    assert all(printed(name, "--help") for name in COMMANDS)


def _assert_clear_failure(arguments, stdout):
    line = [sys.executable, "-m", "predstate", *arguments]
    done = subprocess.run(line, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert message.startswith("predstate: cannot write to standard output")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no full device")
@pytest.mark.parametrize("arguments", [["--help"], ["inspect", "tiger", "--json"]])
def test_a_full_disk(arguments):
    with open("/dev/full", "w") as full:
        _assert_clear_failure(arguments, full)


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        _assert_clear_failure(["train", "--help"], pipe)
