"""Writes the files that this format version lacks, with what they should give. None is changed.

Run it from tests/, as `python -m stored.make`, with Spark and the right to create `HOME`.
"""

import json
import pickle
import shutil
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stored.cases import CASES, HOME
from stored.queries import QUERIES, local_spark
from stored.streams import LEARNED, rows_of
from support import SOLVERS, as_csv, features, late_rows, make, progressive, run

from streamlearn import LateLabels, LinearRegression
from streamlearn._storage import VERSION

RUNS = {
    "run-plain": (rows_of("linear"), "--window 20 --drop shop --drift"),
    "run-delayed": (rows_of("linear"), "--window 20 --solver exact --delay 3"),
    "run-joined": (
        late_rows(rows_of("perceptron")),
        "--window 20 --model perceptron --by shop --id id --join-labels",
    ),
}


@contextmanager
def at_home():
    HOME.mkdir()
    try:
        with chdir(HOME):
            yield
    finally:
        shutil.rmtree(HOME)


def store(case, folder):
    """Write a case's files, and return what they give."""
    with at_home():
        case.write()
        for path in HOME.glob(f"{case.name}.*"):
            shutil.copy(path, folder)
        case.lay_out(folder)
        return {"opened": case.opened(), "went_on": case.went_on()}


def store_query(query, folder, spark):
    with at_home():
        query.write(spark)
        shutil.copy(f"{query.name}.json", folder)
        shutil.copytree(query.state, folder / Path(query.state).name)
        opened = {"key_opened": query.key_opened(), "opened": query.opened(spark)}
        return opened | {"went_on": query.went_on(spark)}


def main():
    folder = Path(__file__).resolve().with_name(f"version-{VERSION}")
    folder.mkdir(exist_ok=True)
    record = folder / "expected.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for kind, solver in SOLVERS:
        model, name, rows = make(kind, solver), f"{kind}-{solver}", rows_of(kind)
        if name in expected:
            continue
        xs, ys = list(map(features, rows)), [row["y"] for row in rows]
        progressive(model, xs[:100], ys[:100])
        model.end_epoch()
        progressive(model, xs[100:LEARNED], ys[100:LEARNED])
        model.save(folder / f"{name}.json")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected[name] = {"weights": model.weights}
        expected[name]["predictions"] = progressive(model, xs[LEARNED:], ys[LEARNED:])

    for name, (rows, options) in RUNS.items():
        if name in expected:
            continue
        path, scratch = folder / f"{name}.json", folder / "scratch"
        run(*options.split(), "--checkpoint", path, stdin=as_csv(rows[:LEARNED]))
        shutil.copy(path, scratch)
        final = run("--checkpoint", scratch, stdin=as_csv(rows[LEARNED:])).final
        expected[name] = {field: final[field] for field in ("events", "labelled", "metrics")}
        scratch.unlink()

    late = LateLabels(LinearRegression(learning_rate=0.5))
    late.predict_one("first", {"a": 1})
    late.learn_one("first", 2)
    late.predict_one("second", {"a": 2})
    if not (path := folder / "late-labels.pickle").exists():
        path.write_bytes(pickle.dumps(late))

    for case in CASES:
        if case.name not in expected:
            expected[case.name] = store(case, folder)
    if queries := [query for query in QUERIES if query.name not in expected]:
        with TemporaryDirectory() as scratch, chdir(scratch), local_spark() as spark:
            for query in queries:
                expected[query.name] = store_query(query, folder, spark)
    record.write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
