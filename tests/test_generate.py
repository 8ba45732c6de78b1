"""`streamlearn generate`, and the samples in streams/."""

import re
from pathlib import Path

import numpy as np
import pytest
from river import datasets
from support import ROOT, cli, live, run

SAMPLES = re.findall(
    r"`streamlearn (generate [^`>]+) > (streams/\S+)`", (ROOT / "streams/README.md").read_text()
)


def test_each_sample_is_what_its_command_makes():
    assert {ROOT / path for _, path in SAMPLES} == set(ROOT.glob("streams/*.csv"))
    for command, path in SAMPLES:
        assert cli(*command.split()).out == (ROOT / path).read_text()


def test_the_seed_picks_the_stream_and_the_length_cuts_it():
    first, longer, other = (
        cli("generate", "linear", "-n", count, "--seed", seed).rows
        for count, seed in ((300, 1), (400, 1), (300, 2))
    )
    assert first == longer[:300] != other
    a, b, y = np.array([list(row.values()) for row in first], float).T
    assert np.linalg.lstsq(np.column_stack([a, b, a**0]), y)[0] == pytest.approx([3, -2, 1], 0.05)


@pytest.mark.parametrize(("name", "converged"), [("separable", True), ("xor", False)])
def test_only_one_is_separable(name, converged):
    Path("a.csv").write_text(cli("generate", name).out)
    options = "--model", "perceptron", "--solver", "sgd", "--epochs", 50
    assert run("a.csv", *options).final["converged"] == converged


@pytest.mark.parametrize(
    ("name", "dataset", "model"),
    [
        ("trump-approval", datasets.TrumpApproval(), "linear"),
        ("chick-weights", datasets.ChickWeights(), "linear"),
        ("water-flow", datasets.WaterFlow(), "linear"),
        ("phishing", datasets.Phishing(), "perceptron"),
        ("bananas", datasets.Bananas(), "perceptron"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bundled_data_is_whole_and_clean(name, dataset, model):
    result = run("--model", model, "--predictions", "-", stdin=cli("generate", name).out)
    assert [float(row["y"]) for row in result.rows] == [y for _, y in dataset]
    assert "warning" not in result.err


def test_a_paced_stream_is_flushed_row_by_row():
    with live("generate", "xor", "--rate", 0.001) as program:
        assert program.line() == "a,b,label"
        assert program.line().count(",") == 2
        assert program.process.poll() is None
