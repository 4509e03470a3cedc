"""Minari datasets as logs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from predstate.core.arrays import offsets_of
from predstate.core.episodes import Episodes
from predstate.errors import InputError, require
from predstate.gym.spaces import Spaces, columns_of


def read_minari(dataset: Any) -> Episodes:
    """A log from a `MinariDataset`, or from the ID of one on this machine (`minari:ID`)."""
    if isinstance(dataset, str):
        dataset = _load(dataset.removeprefix("minari:"))
    both = Spaces(dataset.observation_space, dataset.action_space)
    episodes = [episode for episode in dataset.iterate_episodes() if len(episode)]
    require(episodes, f"minari:{dataset.id} has no steps: record some episodes first")
    offsets = offsets_of(np.array([len(episode) for episode in episodes]))
    steps, count = int(offsets[-1]), len(episodes)
    reward = np.concatenate([episode.rewards for episode in episodes]).astype(float)
    require(np.isfinite(reward).all(), f"minari:{dataset.id} has a reward that is not a number")

    # Each episode's observations begin with the one from reset.
    seen = both.rows(
        _table(dataset.observation_space, [e.observations for e in episodes]), steps + count
    )
    first = offsets[:-1] + np.arange(count)
    return Episodes(
        both.schema,
        offsets,
        action=both.codes(_table(dataset.action_space, [e.actions for e in episodes]), steps),
        observation=np.delete(seen, first, axis=0),
        reward=reward,
        first=seen[first],
        context=np.empty((count, 0), np.float32),
        terminated=np.array([episode.terminations[-1] for episode in episodes], bool),
        names=np.array([str(episode.id) for episode in episodes]),
    )


def _load(name: str) -> Any:
    try:
        import minari

        return minari.load_dataset(name)
    except ImportError as error:
        raise InputError(f"minari:{name}: {error}. Run pip install 'predstate[minari]'") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"minari:{name} is not on this machine, or is damaged. `minari list local` shows "
            "those that are here, and `minari download` fetches one"
        ) from error


def _table(space: Space[Any], episodes: Sequence[Any]) -> dict[str, list[Any]]:
    """Each column's cells, over all the episodes."""
    parts = zip(*(_cells(space, episode) for episode in episodes), strict=True)
    return {
        column.name: np.concatenate(cells).tolist()
        for column, cells in zip(columns_of(space), parts, strict=True)
    }


def _cells(space: Space[Any], stacked: Any) -> Iterator[NDArray[Any]]:
    """Minari keeps a space's nesting, and stacks the steps inside it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _cells(part, stacked[key])
    else:
        yield from np.reshape(stacked, (len(stacked), -1)).T
