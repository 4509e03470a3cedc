"""The slides' small example."""

import numpy as np
import pytest

from predstate.experiments.slides_tiny import SURFACES

CONTROLLER, PSR = SURFACES["controller"], SURFACES["PSR policy"]
GRID = np.array([(x, y) for x in range(20) for y in range(20)]) / 20 + 1 / 40


def test_the_values_are_the_slides_formulas():
    for a, b in np.random.default_rng(0).dirichlet([1, 1, 1], 10)[:, :2]:
        assert CONTROLLER.value(np.array([a, b])) == pytest.approx(a * b / 2 + (1 - a) * (1 - b))
        assert PSR.value(np.array([a, b])) == pytest.approx(a / 2 + b)


def test_two_ninths_of_the_controllers_starts_end_at_the_worse_optimum():
    ends = np.array([CONTROLLER.value(CONTROLLER.path(start)[-1]) for start in GRID])
    assert set(ends) == {0.5, 1.0}
    assert np.mean(ends == 0.5) == pytest.approx(2 / 9, abs=0.01)
    np.testing.assert_array_equal(ends == 0.5, GRID.sum(1) > 4 / 3)  # a triangle of area 2/9


def test_the_psr_policy_always_reaches_the_best():
    for start in GRID[GRID.sum(1) <= 1][::3]:
        assert PSR.value(PSR.path(start)[-1]) == pytest.approx(1)
