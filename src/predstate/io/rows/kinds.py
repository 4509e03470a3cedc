"""Whether a column holds labels, readings or flags, judged from its first rows."""

import numpy as np
import polars as pl

from predstate.core.arrays import Floats, Ints
from predstate.core.schema import Column
from predstate.errors import InputError
from predstate.io.rows.labels import as_text, tidy
from predstate.io.rows.spellings import alike
from predstate.io.tables.numbers import Numbers, is_blank

FEW = 32  # up to this many distinct values, a column may be labels whatever they look like
_MANY = 200  # from this many, they may be IDs
MOST_FLAGS = 24
_FLAG_PATTERNS = 100  # fewer than this are cheap to treat as labels


def look_like_flags(distinct: Ints) -> bool:
    """Among counts, codes or readings, v + 2^k is as likely to be present with a carry as without.

    Among sets of flags, setting one more is far likelier to give a pattern that occurs.
    """
    if len(distinct) < _FLAG_PATTERNS or distinct.min() < 0 or distinct.max() >> MOST_FLAGS:
        return False
    powers = 1 << np.arange(int(distinct.max()).bit_length())
    present = np.isin(distinct[:, None] + powers, distinct)
    carries = (distinct[:, None] & powers) > 0
    plain, carried = (present & ~carries).sum(), (present & carries).sum()
    sparse = 8 * len(distinct) < distinct.max()
    return bool(sparse and plain >= len(distinct) and plain > 2 * carried)


def kind_of(cells: pl.Series, numbers: Numbers, most_whole: int) -> str:
    """Whole numbers are labels, up to `most_whole` of them; fractions are readings."""
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return "labels"
    text = tidy(as_text(cells.drop_nulls().unique(maintain_order=True)))
    text = text.filter(text != "").unique(maintain_order=True)
    few = len(text) <= FEW
    text = text if few else text.filter(~is_blank(text))
    if not len(text) or text.str.contains(r"^0\d+$").any():
        return "labels"
    may_be_grid = not numbers.may_have_commas and len(text) <= 8 * FEW
    if may_be_grid and text.str.contains(r"^-?\d\d?,-?\d\d?$").all():
        return "labels"  # such as 2,3
    if text.str.contains(r"^\W{0,3}\d").sum() < 0.9 * len(text):
        return "labels"
    values = numbers.parse(text.cast(pl.Float64) if cells.dtype.is_numeric() else text).drop_nulls()
    if len(values) < (1 if few else 0.9) * len(text):
        return "labels"
    values = values.unique()
    if few and len(values) < len(text):
        respelled = sum(len(group) - 1 for group in alike(list(text), numbers.may_have_commas))
        if len(values) < len(text) - respelled:
            return "labels"  # such as 1.1 and 1.10
    if not (values == values.round()).all():
        return "readings"
    if look_like_flags(np.unique(values.clip(-1, 1 << 30).to_numpy()).astype(np.int64)):
        return "flags"
    return "labels" if len(values) <= most_whole else "readings"


def names_episodes(column: Column, cells: Floats) -> bool:
    """Whether a column with a cell for each episode has too many labels to group them by."""
    return column.labels is not None and len(np.unique(cells)) > max(_MANY, len(cells) / 2)


def looks_like_id(cells: pl.Series, episodes: Ints, numbers: Numbers) -> bool:
    """Whether labels or whole numbers name the row, or the episode, and so predict nothing."""
    pairs = pl.DataFrame({"cell": cells, "episode": episodes}).drop_nulls()
    count = pairs["cell"].n_unique()
    if count < _MANY:
        return False
    never_returns = count > 0.9 * len(pairs["cell"].rle())
    by_episode = pairs.n_unique() == pairs["episode"].n_unique() < min(count / 0.9, len(pairs) / 2)
    if not (never_returns or by_episode):
        return False
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return True
    some = pairs["cell"].head(5000).unique(maintain_order=True)
    try:
        values = numbers.parse(some)
    except InputError:  # these few cells leave the decimal mark open
        return False
    return len(values.filter(values != values.round())) < len(some) / 4
