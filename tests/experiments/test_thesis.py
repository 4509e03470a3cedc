import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from predstate.core.rollout import rollout
from predstate.domains.registry import thesis_model
from predstate.experiments.experiment import Point
from predstate.experiments.output import lines
from predstate.experiments.prediction import pred_loss, smoothed
from predstate.policies.simple import constant_policy

FIGURES = {
    "figure-7.1": ({"predLoss"}, 4),
    "figure-7.2": ({"avgValue"}, 5),
    "figure-7.3": ({"avgValue"}, 7),
    "figure-7.4": ({"avgValue", "avgLength"}, 3),
    "figure-7.5": ({"avgValue"}, 4),
    "figure-7.6": ({"avgValue", "avgLength"}, 2),
    "figure-7.7": ({"avgValue"}, 3),
}


def test_the_list_names_every_figure(command):
    code, out, _ = command("reproduce", "--list", "--json")
    assert code == 0 and FIGURES.keys() <= json.loads(out)["experiments"].keys()


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_runs_quickly(command, tmp_path, name):
    small = "--quick", "--seeds", 1, *(("--epochs", 1) if name == "figure-7.7" else ())
    code, out, _ = command("reproduce", name, "--out", tmp_path, *small, "--json")
    assert code == 0
    with (tmp_path / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    measures, series = ({row[column] for row in rows} for column in ("measure", "series"))
    assert (measures, len(series)) == FIGURES[name]
    assert np.isfinite([float(row["y"]) for row in rows]).all()
    assert len(json.loads(out)["results"]) == len(measures) * len(series)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_piece_can_be_swapped(command, tmp_path):
    arguments = "figure-7.1", "--out", tmp_path, "--quick", "--problem", "niceenv", "--seeds", 1
    arguments += "--epochs", 1, "--test-length", 1
    results = [
        json.loads(command("reproduce", *arguments, *swap, "--json")[1])["results"][0]
        for swap in ((), ("--rank", 1))
    ]
    assert results[0]["panel"] == "niceenv" and results[0]["mean"] < results[1]["mean"]


@pytest.mark.parametrize(
    "arguments, named",
    [
        (["figure-9"], "figure-7.1"),
        (["figure-7.4", "--problem", "tiger"], "pacman"),
        (["figure-7.1", "--share", 0], "--share"),
        (["slides-tiny", "--rank", 3], "--rank"),
        ([], "--list"),
    ],
)
def test_mistakes_are_refused(command, tmp_path, arguments, named):
    code, _, errors = command("reproduce", *arguments, "--out", tmp_path / "out")
    assert code == 2 and named in errors and not (tmp_path / "out").exists()


def test_pred_loss_is_the_divergence_from_the_truth():
    truth = thesis_model("tiger")
    sure = replace(truth, starts=np.array([[1.0, 0.0]]))
    listener = constant_policy(truth.encoder.schema, "listen")
    first_steps = rollout(truth.environment(), listener, 5, 1, np.random.default_rng(0))
    expected = 0.85 * np.log(0.85 / 0.5) + 0.15 * np.log(0.15 / 0.5)
    assert pred_loss(sure, truth, first_steps) == pytest.approx(expected)


def test_smoothing_spans_four_epochs():
    assert smoothed([4, 0, 2, 2, 8]) == [4, 2, 2, 2, 3]


def test_a_band_is_the_standard_error_over_seeds():
    (line,) = lines([Point("p", "m", "s", seed, 1, y) for seed, y in enumerate([1, 2, 6])])
    assert line.mean == 3 and line.error == pytest.approx(np.sqrt(7 / 3))
