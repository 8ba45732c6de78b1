"""`--horizon`, the `forecast` command and `Forecaster`."""

import pickle
import re
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from river import datasets, evaluate, metrics, time_series
from support import ROOT, cli, run

from streamlearn import Forecaster, LateLabels, SettingsError, load

WEEK = 168
TIMED = "--time", "t"


def hourly(weeks=6, seed=0, start="2025-01-06"):
    """A daily wave that is lower at weekends, on a level that wanders."""
    t = pd.date_range(start, periods=weeks * WEEK, freq="h")
    random = np.random.default_rng(seed)
    wave = 20 * np.sin(t.hour * np.pi / 12) - 15 * (t.day_of_week > 4)
    wander = pd.Series(random.normal(size=len(t))).ewm(alpha=0.05).mean() * 20
    return pd.DataFrame({"t": t, "y": (100 + wave + wander + random.normal(size=len(t))).round(3)})


def predicted(frame, *options):
    result = run(*options, "--predictions", "-", stdin=frame.to_csv(index=False))
    table = pd.DataFrame(result.rows).drop(columns="key", errors="ignore")
    return table.replace("", np.nan).map(float), result


def mse(table, start=0):
    return ((table["y"] - table["prediction"])[start:] ** 2).mean()


def forecast(frame, *options, future=()):
    Path("m.json").unlink(missing_ok=True)
    assert run(*options, "--checkpoint", "m.json", stdin=frame.to_csv(index=False)).final
    return cli("forecast", "m.json", *future)


def learned(frame, **settings):
    model = Forecaster(**settings)
    for row in frame.to_dict("records"):
        model.learn_one(row.pop("y"), row)
    return model


def rough(frame, seed=0):
    """With missing steps, empty targets, repeated times, and some neighbours swapped."""
    random = np.random.default_rng(seed)
    frame = frame.iloc[
        np.repeat(range(len(frame)), random.choice([0, 1, 2], len(frame), p=[0.1, 0.8, 0.1]))
    ]
    order = np.arange(len(frame))
    for i in range(50, len(frame) - 3, 97):
        order[[i, i + 3]] = order[[i + 3, i]]
    frame = frame.iloc[order].reset_index(drop=True)
    return frame.assign(y=frame["y"].mask(random.random(len(frame)) < 0.05))


class TestNothingPeeks:
    @pytest.mark.parametrize(
        ("horizon", "timed", "is_rough"),
        [(1, True, False), (24, True, False), (1, True, True), (30, True, True), (5, False, False)],
    )
    def test_later_targets_move_nothing_within_the_horizon(self, horizon, timed, is_rough):
        frame = rough(hourly(3)) if is_rough else hourly(3)
        frame.insert(1, "x", np.random.default_rng(1).normal(size=len(frame)))
        options = "--horizon", horizon, "--interval", 0.9, *(TIMED if timed else ("--drop", "t"))
        cut = frame["t"][frame["y"].notna() & (frame.index >= 400)].iloc[0]
        changed = frame.assign(y=frame["y"].where(frame["t"] < cut, -1000 - frame["y"]))
        before, after = (
            predicted(each, *options)[0].drop(columns="y") for each in (frame, changed)
        )
        within = frame["t"].cummax() < cut + timedelta(hours=horizon)
        assert before[within].equals(after[within])
        first = within.sum()
        assert before["prediction"][first] != after["prediction"][first]

    def test_the_baselines_know_what_the_model_knew(self):
        frame = hourly(4)
        y, report = frame["y"], predicted(frame, *TIMED, "--horizon", "30h")[1].final
        last = y.shift(30).fillna(0)
        seasonal = y.shift(WEEK).fillna(y.shift(48)).fillna(last)
        mean = y.expanding().mean().shift(30).fillna(0)
        for name, guess in {"mean": mean, "last": last, "seasonal": seasonal}.items():
            assert report["baselines"][name]["mse"] == pytest.approx(((y - guess)[30:] ** 2).mean())

    def test_the_summary_names_a_baseline_that_wins(self):
        text = pd.DataFrame({"y": [1, 50, 7, 20] * 20}).to_csv(index=False)
        out = cli("run", "--horizon", 1, "--cycle", 4, stdin=text).out
        assert "The model is behind: a cycle ago wins." in out


class TestAccuracy:
    @pytest.mark.parametrize(("horizon", "ratio"), [(1, 0.25), (24, 0.8)])
    def test_it_beats_the_naive_forecasts_and_its_band_holds(self, horizon, ratio):
        table, _ = predicted(hourly(20), *TIMED, "--horizon", horizon, "--interval", 0.9)
        y, start = table["y"], 3 * WEEK
        assert mse(table, start) < ratio * min(
            (y.diff(lag)[start:] ** 2).mean() for lag in (horizon, 24, WEEK)
        )
        assert y.between(table["lower"], table["upper"])[start:].mean() == pytest.approx(
            0.9, abs=0.02
        )

    def test_a_random_walk_is_left_alone(self):
        walk = np.random.default_rng(0).normal(size=3000).cumsum()
        table, _ = predicted(
            pd.DataFrame({"t": pd.date_range("2000", periods=3000), "y": walk}),
            *TIMED,
            "--horizon",
            1,
        )
        assert mse(table, 100) < 1.02 * (np.diff(walk)[99:] ** 2).mean()

    def test_holidays_and_the_year_are_learned_from_days(self):
        t = pd.date_range("2000", periods=8 * 365)
        thanksgiving = (t.month == 11) & (t.day_of_week == 3) & ((t.day - 1) // 7 == 3)
        holidays = thanksgiving | ((t.month == 7) & (t.day == 4))
        noise = np.random.default_rng(0).normal(size=len(t))
        y = 100 + 20 * np.cos(t.day_of_year / 58.13) - 30 * holidays + noise
        table, result = predicted(pd.DataFrame({"t": t, "y": y}), *TIMED, "--horizon", 30)
        assert result.final["clock"]["cycles"] == ["week", "year"]
        assert mse(table, -730) < 3
        assert mse(table[holidays], -4) < 100  # Unforeseen, it would be 900.

    def test_a_known_column_is_used_at_once(self):
        frame = hourly()
        promotion = np.random.default_rng(1).random(len(frame)) < 0.2
        frame = frame.assign(promotion=promotion * 1, y=frame["y"] + 60 * promotion)
        table, _ = predicted(frame, *TIMED, "-t", "y", "--horizon", 1, "--known", "promotion")
        assert mse(table, 3 * WEEK) < 15

    @pytest.mark.parametrize("change", ["glitch", "jump", "nightly job"])
    def test_an_outlier_is_forgotten_unless_it_lasts_or_recurs(self, change):
        frame = hourly(8)
        clean = mse(predicted(frame, *TIMED, "--horizon", 1)[0], -WEEK)
        chosen = {"glitch": frame.index == 600, "jump": frame.index >= 600}
        frame["y"] += 1e4 * chosen.get(change, frame["t"].dt.hour == 3)
        # A jump of thousands of deviations leaves the naive forecasts in charge for weeks.
        naive = (frame["y"].diff()[-WEEK:] ** 2).mean()
        most = {"glitch": 1.1 * clean, "jump": 1.01 * naive, "nightly job": 4 * clean}[change]
        assert mse(predicted(frame, *TIMED, "--horizon", 1)[0], -WEEK) < most

    def test_only_an_outlier_in_the_users_data_is_reported(self):
        frame = pd.read_csv(ROOT / "streams/demand.csv").set_axis(["t", "y"], axis=1)
        _, clean = predicted(frame, *TIMED, "--horizon", 24)
        assert "far from all" not in clean.err
        frame.loc[700, "y"] = 1e6
        assert predicted(frame, *TIMED, "--horizon", 24)[1].final["not_learned"] == 1

    def test_what_has_never_been_negative_is_not_forecast_negative(self):
        falling = pd.DataFrame({"y": np.arange(200.0, 0, -1)})
        for row in forecast(falling, "--horizon", 10).rows[2:]:
            assert float(row["prediction"]) == float(row["lower"]) == 0
        assert float(forecast(falling - 2, "--horizon", 10).rows[-1]["prediction"]) < -9

    @pytest.mark.parametrize("scale", [1e-150, 1e150])
    def test_the_units_do_not_matter(self, scale):
        frame = hourly(3)
        usual = predicted(frame, *TIMED, "--horizon", 3)[0]
        scaled = predicted(frame.assign(y=frame["y"] * scale), *TIMED, "--horizon", 3)[0]
        assert mse(scaled / scale, WEEK) == pytest.approx(mse(usual, WEEK), rel=0.02)


class TestClocks:
    def test_irregular_times_are_counted_and_cost_little(self):
        frame = rough(hourly(8))
        table, result = predicted(frame, *TIMED, "--horizon", 24)
        gaps = frame["t"].diff().dt.total_seconds()
        assert result.final["clock"] == {
            "step": "1h",
            "horizon": 24,
            "cycles": ["day", "week"],
            "missing_steps": (frame["t"].cummax().diff().dt.total_seconds() / 3600 - 1)
            .clip(0)
            .sum(),
            "repeated_times": (gaps == 0).sum(),
            "out_of_order": (gaps < 0).sum(),
            "off_step": 0,
            "without_time": 0,
        }
        assert "times" not in " ".join(re.findall("warning.*", result.err))
        assert mse(table, -3 * WEEK) < 1.3 * mse(
            predicted(hourly(8), *TIMED, "--horizon", 24)[0], -3 * WEEK
        )

    @pytest.mark.parametrize("slip", ["9999-01-01 00:00", "1970-01-01 00:00", ""])
    @pytest.mark.parametrize("row", [0, 500])
    def test_one_outlying_time_costs_nothing(self, slip, row):
        frame = hourly().astype({"t": str})
        clean = forecast(frame, *TIMED, "--horizon", 3).rows
        size = Path("m.json").stat().st_size
        frame.loc[row, "t"] = slip
        slipped = forecast(frame, *TIMED, "--horizon", 3).rows
        assert Path("m.json").stat().st_size < 1.3 * size
        for ours, theirs in zip(slipped, clean, strict=True):
            assert ours["time"] == theirs["time"]
            assert float(ours["prediction"]) == pytest.approx(float(theirs["prediction"]), abs=2)

    @pytest.mark.parametrize("days", [3, 10, 1000])
    def test_the_cycles_outlast_an_outage(self, days):
        first = hourly(6)
        second = hourly(1, seed=1, start=first["t"].iloc[-1] + timedelta(days, hours=5))
        table, result = predicted(pd.concat([first, second]), *TIMED, "--horizon", 24)
        assert result.final["clock"]["missing_steps"] == 24 * days + 4
        assert mse(table, -WEEK) < 60  # The cycles alone have a variance of 250.

    @pytest.mark.parametrize("with_offsets", [True, False])
    @pytest.mark.parametrize("start", ["2025-03-03", "2025-09-29"])
    def test_cycles_follow_the_wall_clock_through_daylight_saving(self, start, with_offsets):
        t = pd.date_range(start, periods=5 * WEEK, freq="h", tz=ZoneInfo("Europe/Berlin"))
        y = 100 * (t.hour == 8) + np.random.default_rng(0).normal(10, 1, len(t))
        frame = pd.DataFrame({"t": t if with_offsets else t.tz_localize(None), "y": y})
        table, result = predicted(frame, *TIMED, "--horizon", 6)
        assert mse(table, -10 * 24) < 3
        clock = result.final["clock"]
        assert clock["missing_steps"] + clock["repeated_times"] == (0 if with_offsets else 1)

    @pytest.mark.parametrize(
        ("frequency", "step", "cycles"),
        [
            ("10s", "10s", ["hour", "day"]),
            ("30min", "30min", ["day", "week"]),
            ("B", "1d", ["week", "year"]),
            ("W", "1w", ["year"]),
            ("MS", "1mo", ["year"]),
            ("ME", "1mo", ["year"]),
            ("QE", "3mo", ["year"]),
            ("YS", "1y", []),
        ],
    )
    def test_the_step_and_the_next_times_come_from_the_timestamps(self, frequency, step, cycles):
        t = pd.date_range("1969-02-03", periods=65, freq=frequency)
        frame = pd.DataFrame({"t": t[:62], "y": range(62)}).drop([1, 2, 30])
        rows = forecast(frame, *TIMED, "--horizon", 3).rows
        assert [pd.Timestamp(row["time"]) for row in rows] == list(t[62:])
        clock = cli("inspect", "m.json", "--json").reports[0]["clock"]
        assert (clock["step"], clock["cycles"], clock["off_step"]) == (step, cycles, 0)

    def test_jitter_and_two_columns_give_the_same_series(self):
        frame = hourly(2)
        clean = predicted(frame, *TIMED, "--horizon", 2)[0]
        jitter = pd.to_timedelta(np.random.default_rng(0).integers(-40, 40, len(frame)), "s")
        assert predicted(frame.assign(t=frame["t"] + jitter), *TIMED, "--horizon", 2)[0].equals(
            clean
        )
        split = pd.DataFrame({"d": frame["t"].dt.date, "t": frame["t"].dt.time, "y": frame["y"]})
        assert predicted(split, "--time", "d", *TIMED, "--horizon", 2)[0].equals(clean)

    def test_what_is_no_series_is_warned_of(self):
        frame = hourly(2)
        gaps = pd.to_timedelta(
            np.random.default_rng(0).exponential(600, len(frame)).cumsum().round(), "s"
        )
        irregular = frame.assign(t=frame["t"][0] + gaps)
        for table, advice in [
            (irregular, "too irregular to forecast well; give --step"),
            (frame.loc[frame.index.repeat(3)], "give --by"),
            (frame.assign(t=frame["t"][0]), "two different times"),
        ]:
            assert predicted(table, *TIMED, "--horizon", 1)[1].err.count(advice) == 1

        result = forecast(irregular, *TIMED, "--horizon", "2h", "--step", "1h", "--cycle", "12h")
        last = irregular["t"].iloc[-1].floor("h")
        assert [row["time"] for row in result.rows] == [
            str(last + timedelta(hours=k)) for k in (1, 2)
        ]
        assert "2 steps of 1h ahead; cycles: 12h." in cli("inspect", "m.json").out


class TestComingSteps:
    def test_a_near_step_is_about_as_good_as_a_run_at_that_horizon(self):
        frame = hourly(10)
        model, made = Forecaster(48), []
        for t, y in frame.itertuples(index=False):
            model.learn_one(y, {"t": t})
            made.append(model.forecast(48) if len(made) >= 4 * WEEK else [np.nan] * 48)
        made = pd.DataFrame(made)
        for step in (1, 2, 7, 30, 48):
            ours = (made[step - 1].shift(step) - frame["y"]).dropna() ** 2
            own_run = predicted(frame, *TIMED, "--horizon", step)[0]
            assert ours.mean() < 1.12 * mse(own_run, -len(ours))

    def test_each_key_is_its_own_series_however_the_file_is_sorted(self):
        shops = {"a": hourly(2), "=b": hourly(2, seed=1, start="2024-01-01")[::2]}
        both = pd.concat(frame.assign(shop=name) for name, frame in shops.items())
        options = *TIMED, "-t", "y", "--horizon", "6h"
        expected = [
            row | {"key": cell}
            for cell, frame in zip(["a", "'=b"], shops.values(), strict=True)
            for row in forecast(frame, *options).rows
        ]
        assert len(expected) == 6 + 3
        assert forecast(both, *options, "--by", "shop").rows == expected
        assert forecast(both.sort_index(kind="stable"), *options, "--by", "shop").rows == expected
        assert load("m.json", key="a").forecast(6) == [
            float(row["prediction"]) for row in expected[:6]
        ]

    def test_other_columns_come_from_a_file(self):
        frame = hourly()
        frame.insert(1, "price", np.random.default_rng(1).integers(10, size=len(frame)))
        frame.insert(1, "sky", np.random.default_rng(2).choice(["sun", "rain"], len(frame)))
        frame["y"] += 50 * (frame["sky"] == "sun") - 5 * frame["price"]
        past, future = frame[:-4], frame[-4:]
        known = "--known", "price", "--known", "SKY"
        assert "needs 'sky', 'price'" in forecast(past, *TIMED, *known, "--horizon", 4).error(2)

        def given(table):
            return cli("forecast", "m.json", "-", stdin=table.to_csv(index=False))

        rows = given(future[["t", "price", "sky"]][::-1]).rows
        assert [float(row["prediction"]) for row in rows] == pytest.approx(
            list(future["y"]), abs=10
        )
        assert given(future[["price", "sky"]]).rows == given(frame).rows == rows
        xs = future[["t", "price", "sky"]].to_dict("records")
        assert load("m.json").forecast(4, xs) == [float(row["prediction"]) for row in rows]
        assert "lacks 'sky', which the model needs" in given(future[["t", "price"]]).error()
        assert "no row for any" in given(past).error()
        assert given(future[:1]).rows == rows[:1]
        assert "no row for 3 coming steps" in given(future[:1]).err

    def test_times_keep_their_zone_and_rows_their_number(self):
        frame = hourly(1)
        zoned = frame.assign(t=frame["t"].dt.tz_localize("Asia/Kolkata"))
        assert (
            forecast(zoned, *TIMED, "--horizon", 1).rows[0]["time"] == "2025-01-13T00:00:00+05:30"
        )
        rows = forecast(frame[["y"]], "--horizon", 2).rows
        assert [row["time"] for row in rows] == ["169", "170"]
        assert list(rows[0]) == ["time", "prediction", "lower", "upper"]


class TestInterfaces:
    @pytest.mark.parametrize("solver", ["auto", "exact"])
    def test_it_is_batch_invariant(self, solver):
        frame = rough(hourly(3))
        frame.insert(1, "x", np.random.default_rng(1).choice(["p", "q", "r"], len(frame)))
        frame.loc[300:, "t"] += timedelta(days=40)
        frame.insert(1, "past", np.random.default_rng(2).integers(9, size=len(frame)))
        options = *TIMED, "--horizon", "8h", "--interval", 0.8, "--solver", solver, "--known", "x"
        _, whole = predicted(frame, *options, "--checkpoint", "whole.json")
        for end in (1, 3, 301, len(frame)):
            frame[:end].to_csv("a.csv", index=False, date_format="%Y-%m-%d %H:%M:%S")
            resumed = run("a.csv", *options, "--checkpoint", "c.json", "--predictions", "p.csv")
        assert Path("p.csv").read_text() == whole.out
        assert resumed.final == whole.final

        model = learned(
            frame[:200], horizon=timedelta(hours=8), interval=0.8, solver=solver, known="x"
        )
        model = pickle.loads(pickle.dumps(model))
        for row in frame[200:].to_dict("records"):
            y = row.pop("y")
            model.predict_one(row)
            model.forecast(3)
            model.learn_one(y, row)
        xs = [{"x": "p"}] * 8
        for other in load("whole.json"), load("c.json"):
            assert other.forecast(8, xs) == model.forecast(8, xs)
            assert other.forecast_interval(8, xs) == model.forecast_interval(8, xs)

    def test_predict_and_load_agree_and_change_nothing(self):
        frame = hourly(3)
        forecast(frame[:-30], *TIMED, "--horizon", 24)
        rows = cli("predict", "m.json", stdin=frame[-40:].to_csv(index=False)).rows
        model = load("m.json")
        before = pickle.dumps(model)
        ours = [model.predict_one({"t": t}) for t in frame["t"][-40:]]
        assert ours == [float(row["prediction"]) for row in rows]
        assert ours == pytest.approx(list(frame["y"][-40:]), abs=20)
        assert pickle.dumps(model) == before

    def test_river_evaluates_it_and_it_beats_holt_winters(self):
        def errors(model):
            scores = evaluate.evaluate(datasets.AirlinePassengers(), model, metrics.MAE(), 12)
            return np.mean(scores.get())

        model = Forecaster(horizon=12)
        assert isinstance(model, time_series.base.Forecaster)
        peer = time_series.HoltWinters(0.3, 0.1, 0.6, seasonality=12, multiplicative=True)
        assert errors(model) < errors(peer)
        twin = model.clone({"cycle": [4, "1y"]})
        assert (twin.horizon, twin.cycle, twin.forecast(2)) == (12, [4, "1y"], [0, 0])

    def test_compare_sets_solvers_side_by_side(self):
        text = hourly(2).to_csv(index=False)
        options = *TIMED, "--horizon", 2, "--interval", 0.9
        report = cli("compare", *options, "--json", "--plot", "c.png", stdin=text).final
        assert report["candidates"][0]["metrics"] == run(*options, stdin=text).final["metrics"]
        assert "(a cycle ago)" in cli("compare", *options, stdin=text).out

    def test_the_plot_draws_the_series_and_the_band(self):
        options = "--time", "time", "--horizon", 24, "--interval", 0.8, "--plot", "f.svg"
        assert run(ROOT / "streams/demand.csv", *options).final
        for label in ("forecast 24 steps before", "80% band", "forecast from now", "a cycle ago"):
            assert label in Path("f.svg").read_text()

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("--horizon 0", "1 to 100,000 steps"),
            ("--horizon 24h", "needs --time"),
            ("--horizon tomorrow", "such as 30min"),
            ("--cycle 7", "give --horizon"),
            ("--horizon 1 --step 5", "span of time"),
            ("--horizon 1 --delay 3", "not with late labels"),
            ("--horizon 1 --epochs 2", "--epochs"),
            ("--horizon 1 --model perceptron", "would ignore --horizon"),
        ],
    )
    def test_what_cannot_work_is_refused(self, options, message):
        Path("a.csv").write_text("y\n1\n")
        assert message in run("a.csv", *options.split()).error(2)

    def test_limits_and_other_models_are_refused(self):
        text = hourly(1).to_csv(index=False)
        assert "limit is 100,000" in run(*TIMED, "--horizon", "50y", stdin=text).error()
        assert "made without --horizon" in forecast(hourly(1)).error(2)
        with pytest.raises(SettingsError, match="holds labels back"):
            LateLabels(Forecaster())
        with pytest.raises(SettingsError, match="needs --time"):
            Forecaster("1d").learn_one(1, {"when": "tomorrow"})
        assert learned(pd.DataFrame({"t": [datetime(2025, 1, 1)], "y": 5})).forecast(2) == [5, 5]
