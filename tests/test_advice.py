"""What a message advises is right for its cause: with that option, the run goes well."""

import shlex

import pytest
from support import lines, run

LONG_TITLE = "Words and no table / " * 60


@pytest.mark.parametrize(
    ("text", "given", "advice", "advised"),
    [
        ("north,1,2 / south,2,4", "", "give --no-header", "--no-header"),
        ("1,1,2 / 3,2,4", "", "or give --no-header", "--no-header"),
        ("a,y / 1,5,3 / 1,5,4", "", "--header-line 1 --columns", "--header-line 1 --columns a,b,y"),
        (",y / 1,3 / 2,4", "", "--header-line 1 --columns", "--header-line 1 --columns a,y"),
        ("Site,north / kW,4 / h,a,y / 1,2,3 / 2,3,4", "", "--header-line", "--header-line 3"),
        ("Site,north / a,y / 1,3 / 2,4", "", "give --header-line 2", "--header-line 2"),
        (LONG_TITLE + "a,y / 1,3 / 2,4", "", "or --header-line", "--header-line 61"),
        ("a:y / 1:3 / 2:4", "", "give --delimiter", "--delimiter :"),
        ("a:y / 1:3 / 2:4", "-t y", "give --delimiter", "--delimiter :"),
        ("f,a,f,y / 1,1,1,3 / 1,2,1,4", "", "leave them out with --drop", "--drop f"),
        ('a,y / "1,234",3 / 2,4', "", "say which with --decimal", "--decimal ."),
        ("a;y / 1.234;3 / 1.234,5;4", "", "give --decimal", "--decimal ,"),
        ("a,y / 1,- / 2,nil / 3,4", "", "give it to --missing", "--missing - --missing nil"),
        ("a,y / 1,2 / err,3", "", "give --missing", "--missing err"),
        ("a,y / 1,2 / B,3", "", "or --categorical", "--categorical a"),
        ("a,y / 1,ham / 2,spam", "", "--model perceptron", "--model perceptron"),
        ("c,y / red,ham / blue,spam", "", "--model perceptron", "--model perceptron"),
        ("a,y / 1,2025-01-01 / 2,2025-01-02", "", "a time and not a number; name another", "-t a"),
        (
            "t,y / 01/02/2025,1 / 02/02/2025,2",
            "",
            "give --time and",
            "--time t --time-format %d/%m/%Y",
        ),
        (
            "t,y / 01/02/2025,1 / 02/02/2025,2",
            "--time t",
            "--time-format",
            "--time-format %d/%m/%Y",
        ),
        ("é,y / 1,2 / 3,4", "", "--encoding", "--encoding cp1252"),
    ],
)
def test_the_advised_option_works(text, given, advice, advised):
    data = lines(text).encode("cp1252")
    said = run(*shlex.split(given), stdin=data).err
    assert advice in said
    assert ("perceptron" in said) == ("perceptron" in advice)
    result = run(*shlex.split(f"{given} {advised}"), stdin=data)
    assert (result.final["events"] >= 2, result.err) == (True, "")


def test_a_target_with_units_is_not_taken_for_labels():
    message = run(stdin=lines("a,y / 1,12 kg / 2,15 kg")).error()
    assert "remove its units" in message
    assert "perceptron" not in message


@pytest.mark.parametrize(
    ("text", "events", "skipped"),
    [
        ("load,power / kg,kW / Avg,Avg / 1,2", 1, 2),
        ("load,power / tonnes,horses / mean,mean / 1,2", 1, 2),
        ('units,power / 1," $1,200.50 " / 2, $(300.00)', 2, 0),
        ("load   power / 1.0   2.0 / 10.0  20.0", 2, 0),
    ],
)
def test_what_needs_no_option(text, events, skipped):
    final = run(stdin=lines(text)).final
    assert (final["target"], final["events"], final["skipped"]) == ("power", events, skipped)
