"""Forecasts of series as they are published: other columns, closed days, gaps and any order."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from servers import serving
from support import cli, run
from test_forecasts import TIMED, WEEK, forecast, hourly, learned, mse, predicted

from streamlearn import DataError, Forecaster, LinearRegression, load

SAVED = "--checkpoint", "m.json"


def days(count):
    return pd.date_range("2024-01-01", periods=count)


def weekdays(count=200):
    return pd.DataFrame(
        {"t": pd.bdate_range("2024", periods=count), "y": 10 + 4 * np.arange(count)}
    )


def values(result):
    return [float(row["prediction"]) for row in result.rows]


def times(result):
    return [row["time"] for row in result.rows]


class TestOtherColumns:
    def test_a_copy_of_the_target_helps_only_if_it_is_known(self):
        y = np.random.default_rng(0).normal(size=1500)
        frame = pd.DataFrame({"twice": 2 * y, "y": y})
        assert mse(predicted(frame, "--horizon", 7)[0], 500) == pytest.approx(1, abs=0.15)
        assert mse(predicted(frame, "--horizon", 7, "--known", "twice")[0], 500) < 1e-3

    @pytest.mark.parametrize("seed", range(8))
    def test_no_cell_moves_a_prediction_until_a_horizon_later(self, seed):
        random = np.random.default_rng(seed)
        horizon, n = int(random.integers(1, 12)), 160
        frame = pd.DataFrame(
            {
                "t": pd.bdate_range("2024", periods=n) if seed % 2 else days(n),
                "a": random.normal(size=n),
                "kind": random.choice(["p", "q"], n),
                "note": random.choice(["wet day", "dry day"], n),
                "promo": [f"p{i // 15}" for i in range(n)],
                "y": random.normal(size=n),
            }
        )
        frame["y"] += frame["a"].shift(horizon).fillna(0)
        options = *TIMED, "--horizon", horizon, "--known", "promo", "--interval", 0.9
        options += "--text", "note", "--cross", "a,promo", "--solver", ["auto", "sgd"][seed // 6]
        before = predicted(frame, *options)[0].drop(columns="y")
        for column, value in {"a": 4.0, "kind": "new", "note": "hail", "y": 5.0}.items():
            row, changed = int(random.integers(40, 120)), frame.copy()
            changed.loc[row, column] = value
            after = predicted(changed, *options)[0].drop(columns="y")
            assert before[: row + horizon].equals(after[: row + horizon])
            assert not before[row + horizon :].equals(after[row + horizon :])

    @pytest.mark.parametrize("wanders", [False, True])
    def test_a_leading_indicator_reaches_each_coming_step(self, wanders):
        errors = []
        for seed in range(3):
            x = np.random.default_rng(seed).normal(size=1007)
            x = 100 + (x.cumsum() if wanders else x)
            frame = pd.DataFrame({"t": days(1000), "x": x[7:], "y": x[:-7]})
            table, _ = predicted(frame, *TIMED, "--horizon", 7)
            assert mse(table, 500) < 0.01 * frame["y"].diff(7).var()
            Path("m.json").unlink(missing_ok=True)
            errors.append(values(forecast(frame, *TIMED, "--horizon", 7)) - x[-7:])
            weights = load("m.json").weights  # Both terms hold x at the origin, and may share it.
            assert weights["(x change)"] + weights["(x at origin)"] == pytest.approx(1, abs=0.1)
        assert np.abs(errors).mean(axis=0).max() < 0.3

    def test_the_whole_effect_of_a_promotion_reaches_each_coming_step(self):
        random, effects = np.random.default_rng(0), []
        for _ in range(20):
            promo = 1 * (random.random(730) < 0.1)
            frame = pd.DataFrame(
                {"t": days(730), "promo": promo, "y": random.poisson(6 + 3 * promo)}
            )
            model = learned(frame, horizon=7, known="promo")
            effects.append(np.subtract(*(model.forecast(7, [{"promo": on}] * 7) for on in (1, 0))))
        assert np.mean(effects, axis=0) == pytest.approx([3] * 7, abs=0.4)

    def test_a_short_series_learns_from_a_few_promotions(self):
        promo = 1 * (np.arange(40) % 11 == 8)
        y = 50 + 30 * promo + np.random.default_rng(0).normal(size=40)
        model = learned(pd.DataFrame({"promo": promo, "y": y}), horizon=2, known="promo")
        assert model.forecast(2, [{"promo": 1}, {"promo": 0}]) == pytest.approx([80, 50], abs=6)

    def test_xs_holds_only_what_is_known(self):
        model = learned(weekdays(30).assign(price=2, sky="sun"), known="price")
        assert model.forecast(1, [{"price": 2}]) == model.forecast(1)
        with pytest.raises(DataError, match="known='sky'"):
            model.forecast(1, [{"price": 2, "sky": "sun"}])

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("--known prise --horizon 1", "Did you mean 'price'?"),
            ("--known y -t y --horizon 1", "both --known and --target"),
            ("--known price", "give --horizon"),
            ("--known price --hash 4 --horizon 1", "--hash would mix"),
            ("--gaps none --horizon 1", "'missing' or 'zero'"),
            ("--gaps zero --horizon 1", "needs --time"),
            ("--keep prise", "no column 'prise' for --keep"),
        ],
    )
    def test_what_cannot_work_is_refused(self, options, message):
        assert message in run(*options.split(), stdin="price,y\n1,2\n").error(2)

    def test_keep_leaves_out_the_other_columns(self):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=[*"abcy"])
        assert predicted(frame, "--keep", "B")[0].equals(predicted(frame[["b", "y"]])[0])
        model = LinearRegression(keep="b")
        model.learn_one({"a": 1, "b": 2}, 3)
        model.learn_many(frame[[*"abc"]], frame["y"])
        assert list(model.weights) == ["b"]


class TestClosedPeriods:
    @pytest.mark.parametrize("horizon", [3, "3d"])
    def test_weekdays_skip_the_weekend(self, horizon):
        result = forecast(weekdays().drop(100), *TIMED, "--horizon", horizon)
        assert times(result) == ["2024-10-07", "2024-10-08", "2024-10-09"]
        assert values(result) == pytest.approx([810, 814, 818], abs=0.3)
        clock = cli("inspect", "m.json", "--json").reports[0]["clock"]
        assert (clock["closed_steps"], clock["missing_steps"]) == (2, 1)

    @pytest.mark.parametrize(("step", "zone"), [("h", None), ("5min", "Europe/Berlin")])
    def test_a_shop_skips_its_nights(self, step, zone):
        t = pd.date_range("2025-03-03", "2025-04-29", freq=step, tz=zone, inclusive="left")
        t = t[(t.hour >= 9) & (t.hour < 17) & (t.day_of_week < 6)]
        frame = pd.DataFrame({"t": t, "y": 10.0 * t.hour + 50 * (t.day_of_week == 5)})
        monday = frame["t"].dt.date == t[-1].date()
        result = forecast(frame[~monday], *TIMED, "--horizon", "1d")
        assert list(map(pd.Timestamp, times(result))) == list(t[monday])
        assert values(result) == pytest.approx(list(frame["y"][monday]), abs=1)

    def test_a_day_opens_once_it_has_had_rows_twice(self):
        def coming(*saturdays):
            extra = pd.DataFrame({"t": pd.to_datetime(saturdays), "y": 500})
            frame = pd.concat([weekdays(), extra]).sort_values("t")
            return times(forecast(frame, *TIMED, "--horizon", 1))

        assert coming("2024-06-01") == coming("2024-01-06") == ["2024-10-07"]
        assert coming("2024-09-07", "2024-09-14") == ["2024-10-05"]
        assert coming("2024-06-01", "2024-06-08") == ["2024-10-07"]  # It has closed again.

    @pytest.mark.parametrize("gaps", ["missing", "zero"])
    def test_a_stop_at_any_event_changes_nothing(self, gaps):
        frame = weekdays(60).assign(x=np.arange(60) % 7, price=np.arange(60) % 3).drop([30, 41])
        settings = {"horizon": 3, "known": "price", "gaps": gaps}
        model = Forecaster(**settings)
        for row in frame.to_dict("records"):
            model.learn_one(row.pop("y"), row)
            model = pickle.loads(pickle.dumps(model))
        assert model.forecast_interval(5) == learned(frame, **settings).forecast_interval(5)


class TestGaps:
    @pytest.mark.parametrize("share", [0.3, 0.1])
    def test_days_without_sales_are_asked_about(self, share):
        random = np.random.default_rng(0)
        frame = pd.DataFrame({"t": days(400), "y": random.integers(1, 4, 400)})
        frame, options = frame[random.random(400) < share], (*TIMED, "--horizon", 7)
        assert "--gaps zero" in run(*options, stdin=frame.to_csv(index=False)).error()
        zero, missing = (
            values(forecast(frame, *options, "--gaps", g)) for g in ("zero", "missing")
        )
        assert sum(zero) == pytest.approx(14 * share, rel=0.35)
        assert sum(missing) == pytest.approx(14, rel=0.2)
        assert predicted(frame.assign(y=frame["y"] + 0.5), *options)[1].final

    def test_the_answer_may_be_given_on_resuming(self):
        frame = pd.DataFrame({"t": days(400), "y": 2}).sample(120, random_state=0).sort_index()
        frame.to_csv("a.csv", index=False)
        options = "a.csv", *TIMED, "--horizon", 7, "--checkpoint", "m.json"
        assert "--gaps" in run(*options).error()
        assert run(*options, "--gaps", "zero").final["events"] == 120
        assert sum(values(cli("forecast", "m.json"))) < 7

    def test_zeros_run_up_to_the_latest_time_of_any_key(self):
        frame = pd.DataFrame({"k": "a", "t": days(100), "y": 5})
        both = pd.concat([frame, frame[:60].assign(k="b")])
        result = forecast(both, *TIMED, "--by", "k", "--horizon", 1, "--gaps", "zero")
        assert times(result) == ["2024-04-10"] * 2
        assert values(result) == pytest.approx([5, 0], abs=1)


class TestTimes:
    def test_a_file_in_any_order_is_learned_as_if_sorted(self):
        frame, options = weekdays(), (*TIMED, "--horizon", 3)
        expected = forecast(frame, *options).rows
        orders = frame[::-1], frame.sample(frac=1, random_state=0), frame.iloc[np.r_[15:200, :15]]
        for i, table in enumerate(orders):
            table.to_csv(f"{i}.csv", index=False)
            for _ in range(2):  # The second run has nothing left to learn.
                assert run(f"{i}.csv", *options, "--checkpoint", f"{i}.json").final["events"] == 200
            assert cli("forecast", f"{i}.json").rows == expected

    @pytest.mark.parametrize("rows", [5, 200])
    def test_a_pipe_that_is_newest_first_is_an_error(self, rows):
        text = weekdays(rows)[::-1].to_csv(index=False)
        assert "sort the rows" in run(*TIMED, "--horizon", 3, stdin=text).error()

    def test_no_usable_time_is_an_error(self):
        result = run(*TIMED, "--horizon", 1, "--checkpoint", "m.json", stdin="t,y\n,1\n,2\n")
        assert "no row has a usable time" in result.error()
        assert not Path("m.json").exists()

    @pytest.mark.parametrize("row", [0, 100, 199])
    def test_a_stray_time_is_counted_and_named(self, row):
        frame = pd.DataFrame({"t": days(200), "y": 1.5})
        frame.loc[row, "t"] = pd.Timestamp("2204-03-01")
        result = predicted(frame, *TIMED, "--horizon", 1)[1]
        assert result.final["clock"]["stray_times"] == 1
        assert "2204-03-01" in result.err

    def test_until_sets_the_last_step(self):
        forecast(weekdays(), *TIMED, "--horizon", 3)
        october = cli("forecast", "m.json", "--until", "2024-10")
        assert times(october) == [f"{t:%F}" for t in pd.bdate_range("2024-10-07", "2024-10-31")]
        assert values(october)[-1] == pytest.approx(882, abs=1)
        assert cli("forecast", "m.json", "--until", "2024-10-08").rows == october.rows[:2]
        for until, message in {"2020": "before the first", "9000": "limit", "soon": "ISO"}.items():
            assert message in cli("forecast", "m.json", "--until", until).error(2)


@pytest.mark.parametrize("jump", [200, -60])
def test_the_error_recovers_soon_after_a_lasting_jump(jump):
    frame = hourly(11)
    wave = 100 + 20 * np.sin(frame["t"].dt.hour * np.pi / 12)
    frame["y"] = wave + np.random.default_rng(0).normal(0, 2, len(frame))
    frame.loc[8 * WEEK :, "y"] += jump
    table, _ = predicted(frame, *TIMED, "--horizon", 24)
    assert mse(table, 10 * WEEK) < 1.5 * mse(table[: 8 * WEEK], 6 * WEEK)


def test_the_server_forecasts_as_the_command_does():
    frame = weekdays(43).assign(price=np.arange(43) % 4).astype({"t": str})
    both = pd.concat([frame.assign(k="a"), frame.assign(k="b", y=frame["y"] - frame["price"])])
    past, future = both[both.index < 40], both[both.index >= 40].drop(columns="y")
    future.to_csv("future.csv", index=False)
    options = *TIMED, "-t", "y", "--by", "k", "--horizon", 3, "--known", "price"
    expected = forecast(past, *options, future=["future.csv"]).rows

    def as_text(rows):
        return [{name: str(value) for name, value in row.items()} for row in rows]

    with serving(*options) as server:
        assert server.ask("/forecast", {})[0] == 422
        server.ok("/learn", past.to_dict("records"))
        assert as_text(server.ok("/forecast", {"future": future.to_dict("records")})) == expected
        prices = future[3:][["price"]].to_dict("records")
        assert as_text(server.ok("/forecast", {"key": "b", "future": prices})) == expected[3:]
        for body, message in [
            ({"key": "a"}, "needs 'price'"),
            ({"key": "c", "future": prices}, "no series"),
            ({"future": [{"k": "a", "t": "2020-01-01", "price": 1}]}, "no row for any"),
            ({"future": 3}, "array of objects"),
            ([], "is an object"),
        ]:
            status, answer = server.ask("/forecast", body)
            assert (status, message in answer["error"]) == (422, True)
        assert server.ask("/forecast", b"{")[0] == 400


def test_the_band_of_a_short_series_holds_after_a_wild_start():
    random, held = np.random.default_rng(0), []
    for _ in range(20):
        model = Forecaster(1)
        for i, y in enumerate(100 + random.normal(size=140) * np.where(np.arange(140) < 15, 8, 1)):
            [(lower, upper)] = model.forecast_interval(1)
            held += [lower <= y <= upper] * (i >= 70)
            model.learn_one(y)
    assert 0.86 < np.mean(held) < 0.94


class TestGlitchesAndClosures:
    LAW = 100.0 + np.resize([0, 0, 5, 5, 20, 40, -30], 400)
    NOISY = LAW + np.random.default_rng(0).normal(0, 2, 400)

    def forecast_after(self, changes, value, count=300):
        """Return the RMSE of two weeks' forecast against the law, and the band's mean width."""
        y, model = self.NOISY[:count].copy(), Forecaster(14, cycle=7, interval=0.9)
        y[changes] = value
        for each in y:
            model.learn_one(each)
        errors = np.array(model.forecast(14)) - self.LAW[count:][:14]
        return np.sqrt(np.mean(errors**2)), np.diff(model.forecast_interval(14)).mean()

    @pytest.mark.parametrize("value", [1e3, 1e6])
    @pytest.mark.parametrize("row", [0, 3, 10, 19, 22, 26, 100, 295, 298, 299])
    def test_one_wild_target_does_not_reach_the_forecast(self, row, value):
        error, width = self.forecast_after(row, value)
        assert error < (1.5 if row < 200 else 6)
        assert width < 12

    @pytest.mark.parametrize("row", [2, 9, 17])
    def test_an_early_outlier_moves_no_prediction_until_a_horizon_later(self, row):
        frame = pd.DataFrame({"t": days(80), "y": self.NOISY[:80]})
        before = predicted(frame, *TIMED, "--horizon", 14)[0]["prediction"]
        frame.loc[row, "y"] = 1e5
        after = predicted(frame, *TIMED, "--horizon", 14)[0]["prediction"]
        assert before[: row + 14].equals(after[: row + 14])

    @pytest.mark.parametrize("length", [1, 5, 14])
    @pytest.mark.parametrize("ago", [1, 3, 30])
    def test_a_closure_that_has_ended_leaves_no_trace(self, length, ago):
        error, width = self.forecast_after(slice(-ago - length, -ago), 0)
        assert error < 2
        assert width < 12

    @pytest.mark.parametrize("length", [3, 40])
    def test_a_closure_that_has_not_ended_is_forecast_to_go_on(self, length):
        frame = pd.DataFrame({"t": days(400 + length), "y": [*self.NOISY, *[0] * length]})
        assert learned(frame, horizon=14).forecast(14) == [0] * 14

    def test_a_closure_of_some_hours_does_not_reach_tomorrow(self):
        frame = hourly()
        usual = frame["y"].iloc[-25]
        frame.loc[frame.index[-6:], "y"] = 0
        assert learned(frame, horizon=24).forecast(24)[-1] == pytest.approx(usual, rel=0.3)

    def test_a_known_column_says_when_a_closure_ends(self):
        is_open = np.arange(400) % 100 < 95
        frame = pd.DataFrame({"t": days(400), "open": is_open * 1, "y": self.NOISY * is_open})
        model = learned(frame, horizon=3, known="open")
        assert model.forecast(3, [{"open": 1}] * 3) == pytest.approx([100, 105, 105], rel=0.3)

    def test_a_yearly_closure_is_foreseen(self):
        t = days(4 * 365)
        shut = (t.month == 8) & (t.day < 22)
        y = np.where(shut, 0, np.resize(self.NOISY[:399], len(t)))
        table, _ = predicted(pd.DataFrame({"t": t, "y": y}), *TIMED, "--horizon", 28)
        assert mse(table, -365) < 0.1 * np.var(y)

    def test_a_day_that_stops_having_rows_closes(self):
        t = days(300)
        t = t[(t.day_of_week < 5) | ((t.day_of_week == 5) & (t < "2024-05"))]
        predicted(
            pd.DataFrame({"t": t, "y": self.NOISY[: len(t)]}), *TIMED, "--horizon", "7d", *SAVED
        )
        assert sorted(pd.to_datetime(times(cli("forecast", "m.json"))).day_of_week) == [*range(5)]


class TestFutureValues:
    def coming(self, cells, flags):
        random = np.random.default_rng(0)
        promo = random.random(300) < 0.1
        y = 100 + 50 * promo + random.normal(size=300)
        frame = pd.DataFrame({"t": days(300), "p": np.where(promo, *flags), "y": y})
        predicted(frame, *TIMED, "--horizon", 4, "--known", "p", *SAVED)
        pd.DataFrame({"t": days(304)[300:], "p": cells}).to_csv("future.csv", index=False)
        return cli("forecast", "m.json", "future.csv")

    @pytest.mark.parametrize("flags", [("1", "0"), ("1", "")])
    def test_a_blank_flag_is_off(self, flags):
        found = values(self.coming(["", "1", "", ""], flags))
        assert found == pytest.approx([100, 150, 100, 100], abs=6)

    def test_a_category_without_a_weight_is_named(self):
        assert "no weight for 'p=on'" in self.coming(["0", "on", "0", "0"], ("1", "0")).err


def test_slow_items_are_forecast_by_the_day_at_about_their_rate():
    random, t = np.random.default_rng(0), days(365)
    sales = [pd.DataFrame({"t": t, "k": k, "y": random.poisson(0.02, 365)}) for k in range(60)]
    frame = pd.concat(sales).query("y > 0").sort_values("t", kind="stable")
    options = "--by", "k", "--gaps", "zero", "--horizon", 28, *SAVED
    assert "stray_times" not in predicted(frame, *TIMED, *options)[1].final["clock"]
    table = pd.DataFrame(cli("forecast", "m.json").rows)
    assert table["key"].nunique() >= 57
    assert set(table["time"].value_counts()) == {table["key"].nunique()}
    assert table["prediction"].astype(float).mean() == pytest.approx(0.02, abs=0.012)


@pytest.mark.parametrize("order", [slice(None, None, -1), slice(-90, None)])
def test_a_file_that_is_exported_anew_adds_only_its_new_rows(order):
    frame = weekdays(200).merge(pd.Series(["a", "b"], name="k"), "cross")
    options = *TIMED, "--by", "k", "--horizon", 3
    frame[:360].to_csv("export.csv", index=False)
    assert run("export.csv", *options, *SAVED).final["events"] == 360
    frame[order].to_csv("export.csv", index=False)
    assert run("export.csv", *SAVED).final["events"] == 400
    assert run("export.csv", *SAVED).final["events"] == 400
    frame.to_csv("whole.csv", index=False)
    assert run("whole.csv", *options, "--checkpoint", "whole.json").final
    assert cli("forecast", "m.json").out == cli("forecast", "whole.json").out
