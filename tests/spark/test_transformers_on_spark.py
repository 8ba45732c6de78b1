"""Text, crosses and hashing on a real cluster, against the command line."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from support import mixed_rows, predictions
from test_spark import arrive, catch_up

from streamlearn import LinearRegression, SettingsError


def test_each_key_equals_run_by_across_restarts(spark):
    start, words = datetime(2025, 1, 1, tzinfo=UTC), ["Free", "call 免费", None, "007", "ok, call"]
    rows = [
        {"n": i, "at": start + timedelta(hours=i), "note": words[i % 5]} | row
        for i, row in enumerate(mixed_rows(300, keys=2))
    ]
    model = LinearRegression(text="note", cross=["note,colour", "at.hour,a"], hash=6)
    for part in rows[:130], rows[130:]:
        arrive(part)
        predicted = catch_up(spark, model)
    pl.DataFrame(rows).write_csv("all.csv")
    steps = "--text", "note", "--cross", "note,colour", "--cross", "at.hour,a", "--hash", 6
    expected = predictions("all.csv", "--by", "shop", "--no-pool", "--drop", "n", *steps)
    assert [row["prediction"] for row in predicted] == list(map(float, expected))

    with pytest.raises(SettingsError, match="Did you mean 'colour'"):
        catch_up(spark, LinearRegression(cross="a,colur"))
