import numpy as np
import pytest

from predstate.core.rollout import rollout
from predstate.domains import pacman
from predstate.domains.pacman import CELLS, GHOSTS, HEADINGS, PacMan
from predstate.policies.simple import random_policy

WORLD = PacMan()
NORTH, EAST, SOUTH, WEST = range(4)
FAR = (1, 1)


def cell(place):
    return np.ravel_multi_index(place, WORLD.grid.shape)


def play(at, action, ghost=FAR, heading=-1, pills=((19, 17),), power=0, games=1):
    """One step of games with one ghost that matters."""
    rng = np.random.default_rng(0)
    game = WORLD.reset(games, rng).hidden
    game[:, CELLS:][game[:, CELLS:] == pacman.PILL] = pacman.EMPTY
    game[:, [CELLS + cell(pill) for pill in pills]] = pacman.PILL
    game[:, [pacman.PACMAN, pacman.POWER, pacman.PILLS_LEFT]] = cell(at), power, len(pills)
    game[:, GHOSTS:HEADINGS] = cell(FAR)
    game[:, [GHOSTS, HEADINGS]] = cell(ghost), heading
    return WORLD.step(game, np.full(games, action, np.int32), rng)


def bits(outcome):
    return {bit for bit in range(16) if int(outcome.observation[0, 0]) >> bit & 1}


def test_random_play_matches_the_reference():
    log = rollout(WORLD, random_policy(WORLD.schema), 20_000, 100, np.random.default_rng(0))
    assert WORLD.objective.returns(log).mean() == pytest.approx(-151.7, abs=2)
    assert log.lengths.mean() == pytest.approx(26.5, abs=0.4)


def test_pills_lie_only_where_they_may():
    share = (WORLD.reset(2000, np.random.default_rng(0)).hidden[:, CELLS:] == pacman.PILL).mean(0)
    share = share.reshape(WORLD.grid.shape)
    assert not share[7:12, 6:13].any() and not share[13, 9] and not share[WORLD.grid != " "].any()
    assert np.allclose(share[19, 1:18], 0.5, atol=0.05)


def test_walls_pills_and_the_last_pill():
    assert play((13, 9), NORTH).reward == -11
    assert play((13, 9), EAST, pills=[(13, 10), (19, 17)]).reward == 9
    last = play((13, 9), EAST, pills=[(13, 10)])
    assert last.reward == 109 and last.terminated


def test_tunnels_wrap_round():
    assert play((9, 1), WEST).hidden[0, pacman.PACMAN] == cell((9, 17))
    assert play((9, 17), EAST).hidden[0, pacman.PACMAN] == cell((9, 1))


def test_meeting_a_ghost():
    # In this corridor a ghost that may not reverse has one move.
    meeting = {"at": (19, 3), "action": EAST, "ghost": (19, 5), "heading": WEST}
    caught = play(**meeting, power=1, pills=[(19, 4), (19, 17)])
    assert caught.reward == -41 and caught.terminated
    eaten = play(**meeting, power=2)
    assert eaten.reward == 24 and not eaten.terminated and eaten.hidden[0, GHOSTS] == cell((8, 9))
    assert play((19, 4), EAST, ghost=(19, 5), heading=WEST).reward == -1


def test_a_power_pill_is_not_food():
    outcome = play((15, 17), NORTH), play((14, 17), SOUTH)
    assert outcome[1].reward == -1 and outcome[1].hidden[0, pacman.POWER] == 16
    assert 15 in bits(outcome[1]) and 15 not in bits(outcome[0])


@pytest.mark.parametrize("distance, smell", [(1, {4}), (2, {4}), (3, {5}), (4, {6}), (5, set())])
def test_smell_and_sight(distance, smell):
    assert bits(play((19, 3), EAST, pills=[(19, 4 + distance)])) == {NORTH, SOUTH, 7 + EAST} | smell


def test_a_ghost_hides_the_pills_under_and_behind_it():
    outcome = play((19, 2), EAST, ghost=(19, 13), heading=WEST, pills=[(19, 12), (19, 15)])
    assert bits(outcome) == {NORTH, SOUTH, 11 + EAST}


@pytest.mark.parametrize("power, favoured", [(0, (13, 5)), (5, (13, 3))])
def test_a_near_ghost_chases_or_flees(power, favoured):
    ghosts = play((13, 8), NORTH, ghost=(13, 4), power=power, games=4000).hidden[:, GHOSTS]
    assert np.mean(ghosts == cell(favoured)) == pytest.approx(0.75 + 0.25 / 4, abs=0.02)


def test_a_far_ghost_wanders_without_reversing():
    ghosts = play((19, 15), NORTH, ghost=(13, 4), heading=EAST, games=4000).hidden[:, GHOSTS]
    places, counts = np.unique(ghosts, return_counts=True)
    assert set(places) == {cell((12, 4)), cell((13, 5)), cell((14, 4))}
    assert np.allclose(counts / 4000, 1 / 3, atol=0.03)
