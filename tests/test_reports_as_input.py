"""Tables made for people to read: with totals, units, headers of several levels, or two tables."""

import warnings
from pathlib import Path

import pandas as pd
import pytest
from support import cli, lines, live, run

from streamlearn import DataError, read_events

SHOPS = "shop,a,y / p,1,2 / q,2,4 / r,3,6"
LONGER = SHOPS + " / s,5,1 / t,4,9"
DATED = "day,a,y / " + " / ".join(f"2024-01-0{i},{i},{i}0" for i in range(1, 6))
PRICED = LONGER + " / u,7,1000.51"


def read(text, **options):
    Path("a.csv").write_text(lines(text))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        events = list(read_events("a.csv", **options))
    return events, " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("table", "total"),
    [
        (SHOPS, "Total,6,12"),
        (SHOPS, ",6,12"),
        (SHOPS, "Grand total,2,12 /  / Source: the till,,"),
        (LONGER, "All shops,15,22"),
        (DATED, "Closing balance,,150"),
        (PRICED, "Closing balance,,1022.51"),
        ('year,y / 2021,"$1,000.00" / 2022,$500.25', 'TOTAL,"$1,500"'),
    ],
)
def test_a_last_row_that_sums_the_others_is_skipped(table, total):
    events, notes = read(f"{table} / {total}")
    assert events == read(table)[0]
    assert f"line {table.count(' / ') + 2}: this row is the sum of those above it" in notes
    assert "remove it" not in notes


@pytest.mark.parametrize(
    "text",
    [
        SHOPS,  # Its last row is the sum of the others by chance.
        SHOPS + " / Total,7,13",
        "a,y / ,0 / ,1 / ,2 / ,3",  # The others have no label either.
        SHOPS + " / ,6,12 / s,1,1",
        SHOPS + " / ,6,11",
        LONGER + " / u,,22",  # A short number may match by chance.
        PRICED + " / v,3,1022.51",
        PRICED + " / v,,1022.52",
        DATED + " / 2024-01-06,,150",
        DATED + " / unknown,3,150",
        "a,y / 1,1 / 1,1 / 2,2 / 4,4 / 8,8 / 16,16",
    ],
)
def test_other_rows_are_kept(text):
    assert len(read(text)[0]) == text.count(" / ")


@pytest.mark.parametrize("rest", ["Total,7,13", "Total,6,12 / s,1,1", "Total,6,12 / Total,12,24"])
def test_a_total_that_is_kept_gets_a_warning(rest):
    assert read(f"{SHOPS} / {rest}")[1].count("remove it") == 1


def test_a_total_is_counted_and_found_however_the_input_arrives():
    text = lines(SHOPS + " / ,6,12 / s,1,1 / Total,13,25")
    final = run("--drop", "shop", "--checkpoint", "c", stdin=text).final
    assert (final["events"], final["skipped"]) == (5, 1)
    scored = cli("predict", "c", stdin=text).rows
    assert [bool(row["prediction"]) for row in scored] == [True] * 5 + [False]
    with live("run", "--json", "--predictions", "-") as program:
        program.send(lines(SHOPS + " / ,6,12"))
        assert [program.line() for _ in range(4)][-1].startswith("3,")
        program.send("s,1,1\n")
        assert [program.line()[0] for _ in range(2)] == ["4", "5"]
        program.send("Total,13,25\n")
        assert program.finish().final["skipped"] == 1


@pytest.mark.parametrize(
    ("second", "line"),
    [
        (" / Annual / m,a,y / 2024,3,6", 5),
        ("Annual / m,a,y / 2024,3,6", 4),
        (",, / Annual,, / year,a,y / 2024,3,6", 5),
        (" / year,b,z / 2024,3,6", 5),
    ],
)
def test_a_second_table_is_an_error(second, line):
    with pytest.raises(DataError, match=f"a second table starts on line {line}"):
        read(f"m,a,y / 202401,1,2 / 202402,2,4 / {second}")


@pytest.mark.parametrize(
    "text",
    [
        "Export 1 /  / a,y / 1,2 / Export 2 /  / a,y / 3,4",
        "a,y / 1,2 /  / a,y / 3,4",
        "a,y / 1,2 / 3,4 /  / Notes / Provisional, may change / Source, ours",
        "a,y / 1,2 /  / unknown,4",
    ],
)
def test_joined_files_and_footnotes_are_no_second_table(text):
    assert [y for _, y in read(text, target="y")[0]] == [2, 4]


def test_dashes_under_the_header_are_units():
    result = run(
        "--model", "logistic", "--predictions", "-", stdin=lines("a,y / -,- / 1,no / 2,yes")
    )
    assert ([row["y"] for row in result.rows], result.final["skipped"]) == (["no", "yes"], 1)


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ([["Close", "Volume"], ["ABC"]], ["Close", "Volume"]),
        ([["ABC"], ["Close", "Volume"]], ["Close", "Volume"]),
        ([["Close", "Volume"], ["A", "B"]], ["Close.A", "Close.B", "Volume.A", "Volume.B"]),
    ],
)
@pytest.mark.parametrize("levels", [["Price", "Ticker"], None])
def test_pandas_header_of_several_levels(columns, names, levels):
    index = pd.date_range("2024-01-02", periods=2, name="Date")
    values = [[10.5 + i + j for j in range(len(names))] for i in range(2)]
    frame = pd.DataFrame(values, index, pd.MultiIndex.from_product(columns, names=levels))
    flat = pd.DataFrame(values, index, names).to_csv()
    for options in {}, {"target": names[0], "time": "Date"}:
        assert read(frame.to_csv(), **options)[0] == read(flat, **options)[0]
