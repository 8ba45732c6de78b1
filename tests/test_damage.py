"""Saved state is not trusted: it gives a clear error or a working model, and never a crash."""

import base64
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from damage import write
from support import (
    ROOT,
    SOLVERS,
    as_csv,
    cli,
    features,
    late_rows,
    make,
    mixed_rows,
    progressive,
    run,
)

from streamlearn import CheckpointError, LateLabels, load

ROUNDS = os.environ.get("DAMAGE_ROUNDS", "1")
OUTPUTS = "--predictions", "out.csv", "--rejects", "rejects.csv"
RUNS = [
    "--drift --weight a --missing -1 --categorical colour",
    "--solver exact --l2 0.1 --by shop --delay 3",
    "--solver minibatch --id id --join-labels",
    "--model perceptron --by shop --id id --join-labels",
    "--model perceptron --solver averaged --delay 2 --positive ham",
    "--model logistic --target colour --by shop --delay 3",
    "--model logistic --target colour --solver sgd --threshold 0.3",
    "--nonlinear --interval 0.9 --delay 2",
    "--model logistic --target shop --nonlinear --text colour --cross a,colour --hash 4",
    "--horizon 3 --cycle 7 --interval 0.9",
    "--horizon 3 --cycle 7 --by shop --known a",
]


def try_edits(checkpoint, *options):
    command = [sys.executable, ROOT / "tests/damage.py", checkpoint, "a.csv", ROUNDS, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600 * int(ROUNDS))
    last = done.stdout.splitlines()[-1]
    assert done.returncode == 0, f"{last}\n{done.stderr[-3000:]}"
    assert "Traceback" not in done.stderr
    refused, worked = map(int, last.split())
    assert refused > 20 and worked > 5


@pytest.mark.parametrize("options", RUNS)
def test_each_field_of_a_checkpoint(options):
    rows = mixed_rows(260, "perceptron" if "perceptron" in options else "linear", keys=2)
    records = as_csv(late_rows(rows) if "join" in options else rows).splitlines(keepends=True)
    Path("a.csv").write_text("".join([*records[:-20], "bad\n"]))
    assert run("a.csv", "--window", 5, *options.split(), "--checkpoint", "run.json", *OUTPUTS).final
    Path("a.csv").write_text("".join([*records[:-20], "bad\n", *records[-20:]]))
    try_edits("run.json", *OUTPUTS)


@pytest.mark.parametrize("name", ["run-delay-auto", "run-joined", "linear-exact"])
def test_each_field_of_a_version_1_file(name):
    rows = mixed_rows(20, "perceptron" if name == "run-joined" else "linear", keys=2)
    Path("a.csv").write_text(as_csv(late_rows(rows) if name == "run-joined" else rows))
    try_edits(shutil.copy(ROOT / f"tests/stored/version-1/{name}.json", "old.json"))


@pytest.mark.parametrize("part", ["ridge", "settings"])
def test_a_wild_count_and_wild_settings(part):
    document = json.loads((ROOT / "tests/stored/version-1/linear-auto.json").read_text())
    model = document["content"]["model"]
    if part == "ridge":
        ridge = np.frombuffer(base64.b64decode(model["arrays"]["ridge"]["$float64"])).copy()
        ridge[0] = 1e9
        model["arrays"]["ridge"]["$float64"] = base64.b64encode(ridge.tobytes()).decode()
    else:
        model["settings"] = "x"
    write(document, document["content"], "bad.json")
    assert "damaged" in cli("inspect", "bad.json").error()
    with pytest.raises(CheckpointError, match="damaged"):
        load("bad.json")


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_a_flipped_bit_in_a_pickle_never_gives_another_model(kind, solver):
    rows, late = mixed_rows(50, kind), LateLabels(make(kind, solver))
    progressive(late.model, map(features, rows), [row["y"] for row in rows])
    late.predict_one("e1", {"a": 1, "new": 2})
    chance = random.Random(0)
    for whole in late.model, late:
        data = pickle.dumps(whole)
        # The few bytes around our own are pickle's, and it has its own errors for those.
        ours = [late.model.__getstate__(), *([late.__getstate__()[1]] if whole is late else [])]
        spans = [range(data.index(part), data.index(part) + len(part)) for part in ours]
        assert sum(map(len, spans)) > len(data) - 120
        for span in spans * 100:
            flipped = bytearray(data)
            flipped[chance.choice(span)] ^= 1 << chance.randrange(8)
            with pytest.raises(CheckpointError, match="checksum"):
                pickle.loads(flipped)


def test_a_flipped_bit_in_a_file_with_keys_is_noticed():
    run("--by", "shop", "--checkpoint", "run.json", stdin=as_csv(mixed_rows(50, keys=3)))
    data, chance = Path("run.json").read_bytes(), random.Random(0)
    for _ in range(500):
        flipped = bytearray(data)
        flipped[chance.randrange(len(data) - 1)] ^= 1 << chance.randrange(8)
        Path("bad.json").write_bytes(flipped)
        with pytest.raises(CheckpointError):
            load("bad.json", "s0")
