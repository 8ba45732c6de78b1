"""What importing the package does, and which way its imports point."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, lines

LAYERS = [
    *("_storage", "_kernel", "_sources", "_learner", "_estimators"),
    *("_evaluation", "_output", "_running", "_serving", "_cli"),
]


def python(*arguments, stdin=""):
    command = [sys.executable, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def test_an_unbuilt_source_folder_says_how_to_build():
    shutil.copytree(ROOT / "streamlearn", "streamlearn", ignore=shutil.ignore_patterns("*.so"))
    assert "make setup" in python("-S", "-c", "import streamlearn").stderr


def test_the_script_is_installed():
    script = Path(sys.executable).with_name("streamlearn")
    assert "version" in subprocess.check_output([script, "--version"], text=True)


def test_a_plain_run_leaves_the_slow_imports_alone():
    log = python("-X", "importtime", "-m", "streamlearn", "run", stdin=lines("a,y / 1,2")).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"river", "numpy.ma", "polars", "pandas", "rich", "pyspark", "matplotlib"}
    assert not imported & {"uvicorn", "prometheus_client", "confluent_kafka"}
    assert not imported & {"logging", "tempfile", "shutil", "difflib", "portalocker"}
    others = r"streamlearn\..*\.(compare|predict|reorder|initial_weights|version_\w+)|.*_serving.*"
    assert not [name for name in imported if re.fullmatch(others, name)]


def test_imports_point_one_way():
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / "streamlearn" / layer).rglob("*.p[xy]*"):
            if path.suffix == ".pyc":
                continue
            imported = set(
                re.findall(r"^ *(?:from|import) (?:streamlearn\.)?(\w+)", path.read_text(), re.M)
            )
            later = {*LAYERS[rank + 1 :], "spark", "pyspark", "sklearn"}
            assert not imported & (later if layer == "_cli" else later | {"click"}), path
