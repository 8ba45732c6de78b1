"""`--drift`."""

from pathlib import Path

import numpy as np
import pytest
from river.drift import ADWIN
from support import cli, read_rows, run

from streamlearn._reporting import ADWIN_SIZE, adwin_update


def stream(name, kind):
    text = cli("generate", name, "-n", 6000).out
    if kind == "linear":
        return text
    return "a,b,y\n" + "".join(
        f"{row['a']},{row['b']},{float(row['y']) > 1}\n" for row in read_rows(text)
    )


@pytest.mark.parametrize("solver", ["auto", "sgd"])
@pytest.mark.parametrize("kind", ["linear", "perceptron"])
def test_a_change_raises_an_alarm_and_a_steady_stream_does_not(kind, solver):
    options = "--drift", "--model", kind, "--solver", solver
    assert run(*options, stdin=stream("linear", kind)).final["drift_alarms"] == []
    result = run(*options, stdin=stream("drifting", kind))
    alarms = [report["event"] for report in result.reports if report.get("drift")]
    assert 3000 < alarms[0] < 3200
    assert result.final["drift_alarms"] == alarms


def test_alarms_are_the_same_across_a_restart():
    text = stream("drifting", "linear")
    Path("a.csv").write_text("".join(text.splitlines(keepends=True)[:3003]))
    run("a.csv", "--drift", "--checkpoint", "run.json")
    Path("a.csv").write_text(text)
    assert run("a.csv", "--checkpoint", "run.json").final == run("a.csv", "--drift").final
    assert "Drift at event 3,0" in cli("run", "a.csv", "--drift").out


@pytest.mark.parametrize("seed", range(20))
def test_adwin_finds_a_change_where_rivers_does(seed):
    random = np.random.default_rng(seed)
    shift = random.choice([-1, 1]) * random.uniform(0.2, 2)
    values = np.append(
        random.normal(3, 1, random.integers(50, 5000)), random.normal(3 + shift, 1, 9000)
    )
    reference, count = ADWIN(), 0
    while not reference.drift_detected:
        reference.update(values[count])
        count += 1
    added, change = adwin_update(np.zeros(ADWIN_SIZE), values)
    assert (added, np.sign(change)) == (count, np.sign(shift))
