"""The saved format, and the files that every release must open."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from stored.cases import CASES
from stored.compare import OUTGROWN, VERSIONS, assert_same, each_stored, expected
from stored.make import RUNS
from stored.queries import QUERIES
from stored.streams import LEARNED, rows_of
from support import ROOT, SOLVERS, as_csv, cli, features, lines, make, progressive, run

from streamlearn import CheckpointError, LinearRegression, Perceptron, load
from streamlearn._estimators.base import learner_of
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._kernel.solver import MAX_FEATURES
from streamlearn._storage import VERSION, document, files
from streamlearn._storage.upgrades import version_2_solvers

MODELS = sorted(
    path for pair in SOLVERS for path in ROOT.glob(f"tests/stored/*/{'-'.join(pair)}.*")
)
OUTGROWN_MODELS = [p for p in MODELS if p.stem.endswith("-auto") and p.parent in OUTGROWN]
each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def each_model(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def open_model(path):
    return load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())


def check_model_goes_on(path):
    rows = rows_of(path.stem.split("-")[0])[LEARNED:]
    predicted = progressive(open_model(path), map(features, rows), [row["y"] for row in rows])
    assert_same(predicted, expected(path.parent, path.stem)["predictions"])


def resumed(folder, name):
    shutil.copy(folder / f"{name}.json", "run.json")
    return run("--checkpoint", "run.json", stdin=as_csv(RUNS[name][0][LEARNED:])).final


def went_on(folder, case):
    """Return what happens now, and what happened then."""
    case.lay_out(folder)
    now, then = case.went_on(), expected(folder, case.name)["went_on"]
    # Up to version 2, a model and a baseline were also scored before their first label.
    report = now.get("report", {})
    rescored = ["baselines"] if "warm_up" in report and report["epoch"] > 1 else []
    rescored += ["baselines", "metrics", "recent", "worst_keys"] if report.get("warm_up") else []
    for field in rescored if folder in VERSIONS[:2] else ():
        then["report"].pop(field, None)
    return now, then


def test_every_solver_is_stored_in_the_current_version():
    stored = {path.name for path in MODELS if path.parent.name == f"version-{VERSION}"}
    assert stored == {f"{k}-{solver}.{end}" for k, solver in SOLVERS for end in ("json", "pickle")}


@each_model(MODELS)
def test_stored_models_open_whole(path):
    assert open_model(path).weights == pytest.approx(expected(path.parent, path.stem)["weights"])


@each_model([path for path in MODELS if path not in OUTGROWN_MODELS])
def test_stored_models_go_on(path):
    check_model_goes_on(path)


@each_version
def test_a_stored_checkpoint_goes_on(folder):
    assert_same(resumed(folder, "run-delayed"), expected(folder, "run-delayed"))


@each_stored(CASES)
def test_stored_files_open_whole(folder, case):
    case.lay_out(folder)
    assert_same(case.opened(), expected(folder, case.name)["opened"])


@each_stored(CASES, outgrown=False)
def test_stored_files_go_on(folder, case):
    assert_same(*went_on(folder, case))


@each_stored(QUERIES)
def test_what_spark_stores_for_a_key_opens_whole(folder, case):
    case.lay_out(folder)
    assert_same(case.key_opened(), expected(folder, case.name)["key_opened"])


class TestAutoGoesOn:
    """It has been redesigned since version 2. Its counts agree, and its error does not jump."""

    COUNTS = "events", "labelled", "skipped", "pending", "expired", "unmatched", "repeated", "keys"

    def check_counts(self, now, then):
        assert_same(now, {name: then[name] for name in self.COUNTS if name in then})

    def check_error(self, ys, now, then):
        pairs = [(y, *both) for y, *both in zip(ys, now, then, strict=True) if y not in ("", None)]
        if isinstance(pairs[0][0], str):
            y, now, then = np.array(pairs, str).T
            assert np.sum(now != y) <= np.sum(then != y) + 0.1 * len(y)
            return
        y, now, then = np.array(pairs, float).T
        assert np.mean((now - y)[:30] ** 2) < 1.3 * np.mean((then - y)[:30] ** 2)
        assert len(y) <= 30 or np.mean((now - y) ** 2) < 1.15 * np.mean((then - y) ** 2)

    @each_stored(CASES, outgrown=True)
    def test_files(self, folder, case):
        now, then = went_on(folder, case)
        self.check_counts(now.get("report", {}), then.get("report", {}))
        ys = [row["y"] for row in case.rows[case.stop :]]
        self.check_error(ys, now["predictions"]["prediction"], then["predictions"]["prediction"])

    @each_model(OUTGROWN_MODELS)
    def test_models(self, path):
        rows = rows_of(path.stem.split("-")[0])[LEARNED:]
        ys = [row["y"] for row in rows]
        predicted = progressive(open_model(path), map(features, rows), ys)
        self.check_error(ys, predicted, expected(path.parent, path.stem)["predictions"])

    @each_version
    def test_the_plain_run(self, folder):
        now, then = resumed(folder, "run-plain"), expected(folder, "run-plain")
        self.check_counts(now, then)
        assert now["metrics"]["mse"] < 1.01 * then["metrics"]["mse"]

    @each_version
    def test_the_joined_run(self, folder):
        now, then = resumed(folder, "run-joined"), expected(folder, "run-joined")
        self.check_counts(now, then)
        assert now["metrics"]["accuracy"] > then["metrics"]["accuracy"] - 0.02


@each_version
def test_stored_late_labels_open(folder):
    late = pickle.loads((folder / "late-labels.pickle").read_bytes())
    assert (late.learn_one("second", 1), late.model.weights) == (3, {"a": -1})


def test_the_keys_of_an_old_checkpoint_are_read_a_line_at_a_time():
    path = ROOT / "tests/stored/version-2/run-by-exact.json"
    with path.open("rb") as file:
        keyed = document.read(file, path)["keyed"]
        assert next(keyed)[1]["solver"]["tag"] == "exact/1"
        assert file.tell() == sum(map(len, path.read_bytes().splitlines(keepends=True)[:2]))


@pytest.mark.parametrize("name", ["run-series", "run-bends", "run-delay-auto"])
def test_stored_expert_scores_of_another_length_are_left_out(name, monkeypatch):
    """Too few and too many must both mean none, so neither is read out of its bounds."""
    (case,) = [case for case in CASES if case.name == name]
    results = []
    for length in 1, 500:
        monkeypatch.setattr(version_2_solvers, "expert_scores", lambda *_, n=length: np.ones(n))
        case.lay_out(ROOT / "tests/stored/version-2")
        with files.opened(Path(case.file)) as content:
            files.write(Path(case.file), Checkpoint.resumed(content, case.file).content())
        results.append(case.went_on()["predictions"])
    assert results[0] == results[1]


def test_it_is_json_with_a_version_and_pickles_name_only_public_classes():
    LinearRegression().save("model.json")
    assert json.loads(Path("model.json").read_text())["version"] == len(VERSIONS)
    assert b"streamlearn._" not in pickle.dumps(Perceptron())


def test_names_and_labels_keep_their_types():
    model = Perceptron(positive=("a", 1))
    progressive(model, [{1: 1, "1": 2, (0, "x"): 3}] * 2, [("a", 1), 2.5])
    model.save("model.json")
    loaded = load("model.json")
    assert loaded.weights == {1: -1, "1": -2, (0, "x"): -3}
    assert (loaded.predict_one({1: -5}), loaded.predict_one({})) == (("a", 1), 2.5)


def test_a_state_with_more_features_than_the_solver_holds_is_refused():
    model = learner_of(make("linear", "sgd")).model
    state = model.state() | {"features": list(range(MAX_FEATURES + 1))}
    state["solver"]["arrays"]["weights 0"] = np.ones(MAX_FEATURES + 1)
    with pytest.raises(ValueError, match=str(MAX_FEATURES)):
        model.restore(state)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"a"', '"b"'), "checksum"),
        (lambda text: text.replace(f'"version":{VERSION}', '"version":99'), "upgrade streamlearn"),
        (lambda _: '{"my": "notes"}', "not a streamlearn file"),
        (lambda _: "a,y\n1,2\n", "not a streamlearn file"),
    ],
    ids=["truncated", "altered", "newer", "foreign", "not JSON"],
)
def test_a_bad_file_gets_a_clear_error_and_is_never_overwritten(spoil, cause):
    path, events = Path("run.json"), lines("a,y / 1,2")
    run("--checkpoint", path, stdin=events)
    path.write_text(spoiled := spoil(path.read_text()))
    for command in "run --checkpoint", "predict", "inspect":
        assert cause in cli(*command.split(), path, stdin=events).error()
    for action in load, make("linear", "sgd").save:
        with pytest.raises(CheckpointError, match=cause):
            action(path)
    assert path.read_text() == spoiled
