"""Numbers, quotes and labels as people type them."""

import polars as pl
import pytest

from predstate import InputError, read_log
from predstate.io.tables import joining
from predstate.io.tables import text as text_files


def column(saved, name, cells):
    other = "reward" if name == "observation" else "observation"
    return saved(pl.DataFrame({other: "0", name: cells}).write_csv())


@pytest.mark.parametrize(
    ("cells", "whole"),
    [
        (["1.250 €", "980 €", "12.000 €"], [1250, 980, 12000]),
        (["1.250 €", "12.000 €"], [1250, 12000]),
        (["980", "-1.234"], [980, -1234]),
        (["980", "1,250"], [980, 1250]),
    ],
)
def test_a_mark_that_may_part_thousands_is_asked_about(saved, cells, whole):
    for name in "observation", "reward":
        with pytest.raises(InputError, match=f"line [23]: .*column '{name}'.*--decimal"):
            read_log(column(saved, name, cells))
    mark = "point" if "," in cells[1] else "comma"
    assert read_log(column(saved, "reward", cells), decimal=mark).reward.tolist() == whole


@pytest.mark.parametrize(
    "cells", [["0.125", "1.250", "3.500"], ["1.250", "3.500"], ["1.250", "980", "2.5"]]
)
def test_plain_decimals_are_not(saved, cells):
    assert read_log(column(saved, "reward", cells)).reward.tolist() == list(map(float, cells))


def test_stored_numbers_are_not(tmp_path):
    frame = pl.DataFrame({"observation": [1.125, 2], "reward": [1.125, 2]})
    frame.write_excel(tmp_path / "log.xlsx")
    for source in frame, tmp_path / "log.xlsx":
        assert read_log(source).reward.tolist() == [1.125, 2]


@pytest.mark.parametrize("pair", [("1.250", "980"), ("980", "1.250"), ("1.250", "1.250.000")])
def test_a_later_batch_may_raise_the_doubt(saved, monkeypatch, pair):
    monkeypatch.setattr(text_files, "_BLOCK", 50)
    monkeypatch.setattr(joining, "BATCH_ROWS", 4)
    with pytest.raises(InputError, match="--decimal"):
        read_log(column(saved, "reward", [pair[0]] * 30 + [pair[1]] * 30))


COMMENTED = """episode,step,action,observation,reward,comment
1,0,cut,a,1,{}
1,1,cut,ok,2,{}
1,2,cut,b,3,{}
1,3,weld,ok,4,
"""


@pytest.mark.parametrize(
    "comments",
    [("worn", '"', '"'), ('"see note', "", 'pipe 6"'), ('"', '"', '"'), ('"a, b"', '"', '"')],
)
def test_stray_quotes_swallow_no_rows(saved, comments):
    path = saved(COMMENTED.format(*comments))
    with pytest.raises(InputError, match=r"line \d.*--quotes one-line"):
        read_log(path)
    assert read_log(path, quotes="one-line").reward.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "comments", [('6" pipe', "", '5" nail'), ('"Notes:\nred, worn, bent, old, wet, hot\n"', "", "")]
)
def test_other_quotes_need_no_option(saved, comments):
    assert read_log(saved(COMMENTED.format(*comments))).reward.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("content", ['observation\n"\nb\n"\n', 'c,observation\n",a\n",b\n,c\n'])
def test_stray_quotes_in_a_table_of_words(saved, content):
    with pytest.raises(InputError, match=r"line 2.*--quotes"):
        read_log(saved(content))
    assert read_log(saved(content), quotes="one-line").steps == 3


def test_a_cell_may_be_said_to_hold_rows(saved):
    assert read_log(saved(COMMENTED.format("", '"', '"')), quotes="multi-line").steps == 3


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "1.0", "0", "0.00"], ("0", "1")),
        (["True", "true", "TRUE", "True", "False"], ("False", "True")),
        (["leak", "Leak", "leak", "OK", "ok", "OK"], ("leak", "OK")),
        (["run.", "\uff52\uff55\uff4e", "run"], ("run",)),
        (["a", "A", "007", "7"], ("007", "7", "A", "a")),
        (["1.1", "1.10"], ("1.1", "1.10")),
    ],
)
def test_spellings_of_one_label(cells, labels):
    frame = pl.DataFrame({"episode": range(len(cells)), "action": cells})
    frame = frame.with_columns(observation="action", kind="action")
    schema = read_log(frame, context="kind").schema
    assert schema.actions == schema.observations[0].labels == schema.contexts[0].labels == labels
    apart = read_log(frame, labels=["action", "observation"]).schema
    assert set(apart.actions) == set(apart.observations[0].labels) == set(cells)


def test_padded_fractions():
    schema = read_log({"action": ["0.5", "0.50"], "observation": ["2.5", "2.50"]}).schema
    assert schema.actions == ("0.5",) and schema.observations[0].labels is None


@pytest.mark.parametrize(
    ("name", "cells"),
    [("action", ["mW", "MW"]), ("action", ["Aa", "aa"]), ("episode", ["P1", "p1"])],
)
def test_case_that_may_matter_is_asked_about(name, cells):
    with pytest.raises(InputError, match=f"differ only in letter case.*--labels '{name}'"):
        read_log({name: cells, "observation": ["x", "x"]})
    assert read_log({name: cells, "observation": ["x", "x"]}, labels=name).steps == 2


def test_episode_names_and_allowed_lists():
    columns = {"episode": ["1", "1.0"], "action": ["go on", "1"], "allowed": ["Go On", "1.0|GO ON"]}
    log = read_log(columns | {"observation": ["x", "x"]})
    assert log.names.tolist() == ["1"] and log.schema.actions == ("1", "go on")
    assert log.allowed.tolist() == [[0, 1], [1, 1]]
