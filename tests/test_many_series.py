"""Under `--by` a series is kept in less room, and must still give what it gives alone."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from servers import serving
from support import cli, run

from streamlearn import DataError, load

COLUMNS = "--time", "t", "--target", "y"
KNOWN = "--known", "price", "--known", "promo"


def rough_series(random, n, step="D", max_lateness=6):
    """Each kind of irregularity is in some series, and not in others."""

    def some(share):
        return random.random(n) < share * random.integers(2)

    t = pd.date_range("2023-03-01", periods=n, freq=step, tz="Europe/Berlin")
    frame = pd.DataFrame({"t": t, "price": random.integers(1, 4, n), "x": random.normal(size=n)})
    frame["promo"] = [f"p{random.integers(1 + i // 100)}" for i in range(n)]
    frame["y"] = random.poisson(9 + t.day_of_week + 6 / frame["price"]) + 0.5
    frame.loc[random.integers(n) :, "y"] += random.choice([0, 300])
    frame.loc[random.integers(n) :, "t"] += random.choice([0, 0, 20, 150, 900]) * (t[1] - t[0])
    frame.loc[some(0.005), "t"] += pd.Timedelta(days=random.choice([-9000, 9000]))
    for column in "t", "price", "x", "y":
        frame[column] = frame[column].mask(some(0.03))
    closes, opens = random.choice([0, n // 3, n]), random.choice([n // 2, n])
    is_closed = (frame["t"].dt.day_of_week > 4) & frame.index.isin(range(closes, opens))
    delays = some(0.05) * random.integers(max_lateness + 1, size=n)
    order = np.argsort(np.arange(n) + delays, kind="stable")
    copies = (1 + some(0.05)) * ~(some(0.1) | is_closed.to_numpy())
    frame["t"] = frame["t"].map(lambda time: time.isoformat(), na_action="ignore")
    return frame.iloc[np.repeat(order, copies[order])].reset_index(drop=True)


def learn(frame, path, *options):
    result = run(*options, "--checkpoint", path, "--predictions", "-", stdin=as_text(frame))
    return [{name: row[name] for name in ("prediction", "lower", "upper")} for row in result.rows]


def as_text(frame):
    return frame.to_csv(index=False)


def alone_and_keyed(frame, *options):
    options = *options, "--interval", 0.8
    learn(frame, "alone.json", *options)
    learn(frame.assign(k="a"), "keyed.json", *options, "--by", "k")
    return load("alone.json"), load("keyed.json", key="a")


def events(frame):
    return [
        {name: value for name, value in row.items() if value == value}
        for row in frame.to_dict("records")
    ]


def outcome(method, *arguments):
    try:
        return method(*arguments)
    except DataError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(24))
def test_a_key_predicts_and_forecasts_as_a_lone_series_at_any_event(seed):
    random = np.random.default_rng(seed)
    step = random.choice(["D", "D", "D", "h", "6h", "7D"])
    frame = rough_series(random, 600, step, max_lateness=random.choice([6, 6, 7, 40]))
    horizon, known = random.choice([1, 3, 7, 10, 28]), ["price", "promo"][: random.integers(3)]
    options = ["--target", "y", "--horizon", horizon, *(f"--known={name}" for name in known)]
    options += ["--loss", random.choice(["squared", "squared", "poisson", "quantile"])]
    if seed % 8 == 7:
        frame = frame.drop(columns="t")
    else:
        options += ["--time", "t", "--gaps", random.choice(["missing", "zero"])]
    if random.integers(2):
        frame = frame.drop(columns=[name for name in ("price", "promo", "x") if name not in known])
    alone, keyed = alone_and_keyed(frame[:3], *options)

    rows = events(frame)
    xs = [{name: {"price": 2, "promo": "p1"}[name] for name in known}] * (horizon + 2)
    for i, row in enumerate(rows[3:]):
        y = row.pop("y", None)
        assert keyed.predict_one(row) == alone.predict_one(row)
        assert outcome(keyed.learn_one, y, row) == outcome(alone.learn_one, y, row)
        if random.random() < 0.03:
            keyed = pickle.loads(pickle.dumps(keyed))
        if random.random() < 0.03:
            past = rows[3 + random.integers(i + 1)]
            assert keyed.predict_one(past) == alone.predict_one(past)
        if random.random() < 0.03 or row is rows[-1]:
            assert keyed.forecast(len(xs), xs) == alone.forecast(len(xs), xs)
            assert keyed.forecast_interval(len(xs), xs) == alone.forecast_interval(len(xs), xs)
    assert keyed.weights == alone.weights


@pytest.mark.parametrize("seed", range(3))
def test_the_commands_and_the_server_give_each_key_its_own_results(seed):
    """The band's coverage and the meaning of gaps change on resuming."""
    random = np.random.default_rng(seed)
    series = {key: rough_series(random, 450) for key in "ab"}
    panel = pd.concat(frame.assign(k=key) for key, frame in series.items()).sort_index()
    options = *COLUMNS, *KNOWN, "--horizon", 9
    for start, gaps, coverage in (0, "missing", 0.9), (120, "zero", 0.6), (240, "missing", 0.8):
        part = panel.loc[start : start + 119]
        settings = *options, "--gaps", gaps, "--interval", coverage
        said = pd.Series(learn(part, "keyed.json", *settings, "--by", "k"))
        for key in series:
            is_own = (part["k"] == key).to_numpy()
            own = learn(part[is_own].drop(columns="k"), f"{key}.json", *settings)
            assert said[is_own].tolist() == own

    future, saved = (
        pd.DataFrame({"price": range(9), "promo": "p1"}),
        Path("keyed.json").read_bytes(),
    )
    expected = {}
    for key, frame in series.items():
        rows = cli("forecast", f"{key}.json", "-", stdin=as_text(future)).rows
        expected[key] = [row | {"key": key} for row in rows]
        result = cli("forecast", "keyed.json", "-", stdin=as_text(future.assign(k=key)))
        assert result.rows == expected[key]
        alone = cli("predict", f"{key}.json", stdin=as_text(frame)).rows
        keyed = cli("predict", "keyed.json", stdin=as_text(frame.assign(k=key))).rows
        assert keyed == [row | {"key": key} for row in alone]
    assert Path("keyed.json").read_bytes() == saved

    with serving(checkpoint="keyed.json") as server:
        for key in "abba":
            rows = server.ok("/forecast", {"key": key, "future": future.to_dict("records")})
            assert [{name: str(row[name]) for name in row} for row in rows] == expected[key]


def steady_series(n):
    random = np.random.default_rng(0)
    t = pd.date_range("2020", periods=n)
    return pd.DataFrame({"t": t, "price": random.integers(1, 4, n), "y": random.poisson(6, n)})


@pytest.mark.parametrize(("days", "share"), [(365, 0.4), (1100, 0.5)])
def test_a_key_takes_far_less_room_than_a_lone_series(days, share):
    frame, options = steady_series(days), (*COLUMNS, "--known", "price", "--horizon", 28)
    alone_and_keyed(frame, *options)
    one_key = Path("keyed.json").stat().st_size
    learn(frame.assign(k="b"), "keyed.json")
    assert Path("keyed.json").stat().st_size - one_key < share * Path("alone.json").stat().st_size


def test_a_long_series_stops_growing():
    frame, options = steady_series(4000), (*COLUMNS, "--known", "price", "--horizon", 28)
    alone_and_keyed(frame[:1900], *options)
    assert learn(frame[1900:].assign(k="a"), "keyed.json", "--interval", 0.5) == learn(
        frame[1900:], "alone.json", "--interval", 0.5
    )
    sizes = [Path(name).stat().st_size for name in ("keyed.json", "alone.json")]
    assert sizes[0] < 1.05 * sizes[1]
    xs = [{"price": 2}] * 28
    alone, keyed = load("alone.json"), load("keyed.json", key="a")
    assert keyed.forecast_interval(28, xs) == alone.forecast_interval(28, xs)
