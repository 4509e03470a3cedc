"""A log saved another way gives the same episodes."""

import gzip
import io
import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from predstate import InputError, read_log
from predstate.io.logs import in_name_order
from predstate.io.tables import text as text_files

CLEAN = """episode,step,action,observation,reward,terminated
a,0,wait,007,1250.5,false
a,1,réparer,NA,-3,false
a,2,wait,7,0.25,true
b,0,wait,,0,false
b,1,wait,très,-1.5,false
"""
FRAME = pl.read_csv(CLEAN.encode(), schema_overrides={"observation": pl.String})
HEADER, *ROWS = CLEAN.splitlines()


def test_the_clean_file_is_read_as_typed(saved):
    log = read_log(saved(CLEAN))
    assert log.schema.actions == ("réparer", "wait")
    assert log.schema.observations[0].labels == ("007", "7", "NA", "très")
    np.testing.assert_array_equal(log.observation[:, 0], [0, 2, 1, np.nan, 3])
    assert log.action.tolist() == [1, 0, 1, 1, 1]
    assert log.reward.tolist() == [1250.5, -3, 0.25, 0, -1.5]
    assert log.offsets.tolist() == [0, 3, 5]
    assert log.terminated.tolist() == [True, False]
    assert log.names.tolist() == ["a", "b"]
    assert log.notes == log.unused == ()


TEXTS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands": CLEAN.replace("1250.5", '"1,250.50"'),
    "accounts": CLEAN.replace("-3", "($3.00)").replace("-1.5", "\u22121.5"),
    "windows": "\ufeffsep=,\r\n" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Pump report, 2024\n# exported today\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb,0", "\n\n  \n,,,,,\nb,0") + ",,,,,\n\n",
    "header": CLEAN.replace(HEADER, " Episode ID,STEP,Action ,Observation,Reward,Terminated"),
    "padded": CLEAN.replace(",", ", ").replace("wait", '"wait"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("\nb,0", f"\n{HEADER}\nb,0"),
    "yes and no": CLEAN.replace("false", "").replace("true", "Yes"),
    "split accents": CLEAN.replace("é", "e\u0301"),
    "shuffled": "\n".join([HEADER, *(ROWS[i] for i in (4, 2, 0, 3, 1))]),
    "repeated row": CLEAN + ROWS[1],
    "stray quote": CLEAN.replace("\n", ',5" nail\n'),
    "worded steps": CLEAN.replace("a,0", "a,week 8").replace("a,1", "a,week 9")
    .replace("a,2", "a,week 10").replace("b,", "b,week "),
}  # fmt: skip


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it(saved, same, form):
    same(in_name_order(read_log(saved(TEXTS[form]))), read_log(saved(CLEAN)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
def test_encodings(saved, same, encoding):
    same(read_log(saved(CLEAN, encoding=encoding)), read_log(saved(CLEAN)))


def test_odd_looking_utf8_is_still_utf8(saved):
    label = "Leë Dôré-Taçdödô"
    log = read_log(saved("observation,reward\n" + f"{label},1\nquiet,0\n" * 40))
    assert log.schema.observations[0].labels == (label, "quiet")


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("writer", ["csv", "parquet", "ndjson", "json", "excel"])
def test_formats_are_known_by_their_content(saved, same, writer, zipped):
    getattr(FRAME, f"write_{writer}")(data := io.BytesIO())
    content = gzip.compress(data.getvalue()) if zipped else data.getvalue()
    same(read_log(saved(content, "log [1].dat")), read_log(saved(CLEAN)))


@pytest.mark.parametrize(
    "source",
    [FRAME, FRAME.lazy(), FRAME.to_pandas(), FRAME.to_pandas().set_index(["episode", "step"]),
     FRAME.to_pandas().convert_dtypes(), FRAME.to_dicts(), FRAME.to_dict(as_series=False),
     FRAME.cast({"action": pl.Categorical})],
)  # fmt: skip
def test_frames(saved, same, source):
    same(read_log(source), read_log(saved(CLEAN)))


def test_a_number_and_its_text_are_one_label(saved):
    mixed = [3, "3", 4, None]
    lines = "\n".join(json.dumps({"observation": value}) for value in mixed)
    floats = pd.DataFrame({"observation": [3, 3, 4, None]})
    for source in pd.DataFrame({"observation": mixed}), [mixed], saved(lines), floats:
        assert read_log(source).schema.observations[0].labels == ("3", "4")


def test_a_workbook_with_notes_a_title_and_tiny_numbers(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(path := tmp_path / "log.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "About this export")
        sheet = book.add_worksheet("data")
        sheet.write(0, 0, "Visits")
        rows = [["action", "observation", "reward"], ["a", 7, 1e-12], ["a", "NA", 1 / 3]]
        for number, row in enumerate([*rows, ["a", "007", "oops"]], 2):
            sheet.write_row(number, 1, row)
    with pytest.raises(InputError, match="sheet 'data', row 6: 'oops'"):
        read_log(path)
    pl.DataFrame({"observation": ["7", "NA"], "reward": [1e-12, 1 / 3]}).write_excel(path)
    assert read_log(path).reward.tolist() == [1e-12, 1 / 3]


def test_a_folder_of_parquet_files(tmp_path, saved, same):
    for (name,), rows in FRAME.group_by("episode"):
        (folder := tmp_path / "log" / f"episode={name}").mkdir(parents=True)
        rows.drop("episode").write_parquet(folder / "part-0.parquet")
    (tmp_path / "log" / "_SUCCESS").touch()
    same(read_log(tmp_path / "log"), read_log(saved(CLEAN)))


MOMENTS = [datetime(2023, 11, 2, 9, 5) + timedelta(days=9 * i, hours=7 * i) for i in range(14)]


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+05:30", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M",
     "%d %b %Y", "%A, %B %d, %Y", "%d-%b-%y", "%Y%m%d", "%Y/%m/%d", None],
)  # fmt: skip
def test_dates_order_rows(form):
    dates = [moment.strftime(form) if form else moment for moment in MOMENTS]
    frame = pl.DataFrame({"Date": dates, "observation": "x", "reward": range(14)})
    assert read_log(frame.sample(14, shuffle=True, seed=1)).reward.tolist() == list(range(14))


def test_times_compare_across_zones_and_halves_of_the_day():
    times = [
        "2024-01-01 12:30 AM",
        "2024-01-01T06:00+05:00",
        "2024-01-01 11:00",
        "2024-01-01 1:00pm",
    ]
    frame = pl.DataFrame({"step": times, "observation": "x", "reward": range(4)})
    assert read_log(frame.reverse()).reward.tolist() == [0, 1, 2, 3]


def test_what_can_be_read_two_ways_is_asked(saved):
    dates = saved("step,observation,reward\n01/02/2024,x,1\n02/01/2024,x,2\n")
    with pytest.raises(InputError, match="--dates"):
        read_log(dates)
    assert read_log(dates, dates="day-first").reward.tolist() == [2, 1]
    assert read_log(dates, dates="month-first").reward.tolist() == [1, 2]
    numbers = saved("observation;reward\nx;1.234\nx;5\n")
    with pytest.raises(InputError, match="--decimal"):
        read_log(numbers)
    assert read_log(numbers, decimal="comma").reward.tolist() == [1234, 5]
    assert read_log(numbers, decimal="point").reward.tolist() == [1.234, 5]


def test_blocks_may_end_anywhere(saved, same, monkeypatch):
    rows = "".join(f'{i // 3},"two\nlines {i % 2}",{i}\n' for i in range(40))
    path = saved("episode,observation,reward\n" + rows)
    whole = read_log(path)
    monkeypatch.setattr(text_files, "_BLOCK", 50)
    same(read_log(path), whole)
    with pytest.raises(InputError, match="line 82: 'x'"):
        read_log(saved("episode,observation,reward\n" + rows + "99,a,x\n"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "is empty"),
        (CLEAN.replace("observation", "obs"), "no column 'observation'.*such as 'obs'"),
        (CLEAN.replace("-3", "high"), "line 3: 'high' in the column 'reward' is not a number"),
        (CLEAN.replace("-3", "inf"), "line 3: 'inf'"),
        (CLEAN.replace("-3", ""), "line 3: the reward is empty"),
        (CLEAN.replace("0.25", "0,25"), "line 4: it has more cells"),
        (CLEAN.replace("NA", '"NA'), "line 3: a quoted cell"),
        (CLEAN.replace("true", "maybe"), "line 4: 'maybe'.*neither true nor false"),
        (CLEAN.replace("b,1", ",1"), "line 6: the column 'episode' is empty"),
        (CLEAN.replace("a,1", "a,0"), "line 3: it repeats the step of line 2"),
        (CLEAN.replace("réparer", ""), "line 3: the action is empty"),
        (CLEAN + "Total,0,,,1246.25,", "line 7: the action is empty"),
        (CLEAN.replace("step", "reward"), "several columns are called 'reward'"),
        (CLEAN.replace("-3,false", "-3,true"), "line 3: the process is marked as ended"),
        ('{"observation": 1}\n\n{"observation": }\n', "line 3: it is not JSON"),
        ('{"observation": 1}\n{"observation": Infinity}', "line 2: it is not JSON .Infinity"),
        ("observation\n" + "x" * 2_000_000, "line 2: it is longer than"),
        (gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        (b"PAR1" + bytes(50), "cannot be read"),
        (b"PK\x03\x04" + bytes(50), "not a workbook"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_named_with_its_place(saved, content, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        read_log(saved(content))


def test_damaged_text_gives_episodes_or_a_message(saved):
    rng, outcomes = np.random.default_rng(0), set()
    for source in CLEAN, FRAME.write_ndjson():
        for _ in range(60):
            content = bytearray(source.encode())
            for place in rng.integers(len(content), size=2):
                content[place] = rng.choice(list(b'\n\r,;"{}[]:\x00\xff -e9'))
            try:
                outcomes.add(read_log(saved(bytes(content))).steps > 0)
            except InputError:
                outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_too_many_columns(saved):
    with pytest.raises(InputError, match="over 1,000 columns"):
        read_log(saved("observation" + ",a" * 40_000 + "\nx\n"))


def test_a_markdown_fence_is_no_row(saved):
    assert read_log(saved("```csv\nstep,observation\n0,a\n1,b\n```\n")).steps == 2
