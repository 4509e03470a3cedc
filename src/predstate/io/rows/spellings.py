"""Which spellings are one label: `1` and `1.0`, or `Leak` and `leak`, but not `007` and `7`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][+-][0-9]{1,3})?)?")
_SHORT = 3  # letters; in so few, case often carries meaning, as in mW and MW, or Aa and aa


def _letters(label: str) -> list[str]:
    return [letter for letter in label if letter.lower() != letter.upper()]


def folded(label: str) -> str:
    """Without its letter case, the width of its letters or a closing full stop."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def _is_section(spellings: Sequence[str], labels: Collection[str]) -> bool:
    """Whether these are 1.1 and 1.10, or 1.2 and a 1.20 that follows 1.19."""
    found = re.fullmatch(r"([1-9][0-9]*)[.,]([1-9])0", longer := max(spellings, key=len))
    if not found or len(spellings) > 2:
        return False
    return found[2] == "1" or f"{longer[:-2]}{int(found[2]) - 1}9" in labels


def alike(labels: Collection[str], commas: bool = False) -> list[list[str]]:
    """The groups of several spellings. With `commas`, 1,0 is a number and no pair of them."""
    groups: dict[str | Decimal, list[str]] = defaultdict(list)
    for label in labels:
        if _NUMBER.fullmatch(number := label.replace(",", ".") if commas else label):
            groups[Decimal(number)].append(label)
        elif label.lower() != label.upper() and len(_letters(label)) > 1:  # not single symbols
            groups[folded(label)].append(label)
    several = {key: sorted(group) for key, group in groups.items() if len(group) > 1}
    fractions = [
        key for key in several if isinstance(key, Decimal) and key != key.to_integral_value()
    ]
    sections = all(_is_section(several[key], labels) for key in fractions)
    return [group for key, group in several.items() if not (sections and key in fractions)]


def case_may_matter(group: Sequence[str]) -> bool:
    """Whether spellings differ otherwise than people's typing of one word does."""
    letters = _letters(group[0].lower())
    if len(letters) < 2:
        return False
    typed = all(t in (t.lower(), t.upper(), t.capitalize(), t.title()) for t in group)
    is_code = len(letters) <= _SHORT or any(map(str.isdigit, group[0]))
    return is_code and (not typed or len(set(letters)) == 1)


def ask_about_case(group: Sequence[str], column: str) -> str:
    return (
        f"{group[0]!r} and {group[1]!r} in the column {column!r} differ only in letter case. "
        f"Give --labels {column!r} if they are different, or else spell them alike"
    )


def usual(group: Sequence[str], counts: Mapping[str, int]) -> str:
    """The spelling that stands for a group: a number's shortest, or a word's commonest."""
    written = [label for label in group if counts[label]] or group
    if len(_letters(group[0])) < 2:
        return min(written, key=len)
    return max(written, key=lambda label: (counts[label], -len(label.encode()), label))
