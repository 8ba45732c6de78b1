"""Sets what a stored file gives now against what it gave when it was written."""

import json

import pytest
from support import ROOT

VERSIONS = sorted((ROOT / "tests/stored").glob("version-*"))

# `auto` has been redesigned since these versions, and so it goes on differently.
OUTGROWN = VERSIONS[:2]


def each_stored(cases, outgrown=None):
    """Parametrize by the cases that each version has, or by those that are outgrown, or are not."""
    pairs = [
        pytest.param(folder, case, id=f"{folder.name}/{case.name}")
        for version, folder in enumerate(VERSIONS, 1)
        for case in cases
        if case.since <= version and outgrown in (None, case.is_auto and folder in OUTGROWN)
    ]
    return pytest.mark.parametrize(("folder", "case"), pairs)


def expected(folder, name):
    found = json.loads((folder / "expected.json").read_text(), object_hook=_times_as_lists)[name]
    if folder in OUTGROWN:
        _clear_unknown_keys(found.get("opened", {}))
    settings = found.get("opened", {}).get("report", {}).get("settings", {})
    if folder == VERSIONS[0] and "missing" in settings:
        settings["missing"].append("NA")  # Version 1 took this for missing too, and did not say so.
    return found


def _clear_unknown_keys(opened):
    """Up to version 2, `predict` gave a key without a model a score of 0, and not an empty one."""
    for columns in (opened[name] for name in opened if name.split()[0] == "predict"):
        for i, key in enumerate(columns.get("key", ())):
            if key not in opened["report"]["by_key"]:
                for field in columns.keys() & {"prediction", "score"}:
                    columns[field][i] = ""


def _times_as_lists(fields):
    """Up to version 2, `inspect` gave a single one of these settings as text."""
    names = [name for name in ("time", "time_format") if isinstance(fields.get(name), str)]
    return fields | {name: [fields[name]] for name in names}


def assert_same(now, then, where="it"):
    """Mappings may have gained fields since. Numbers may differ as processors' rounding does."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for field in then:
            assert_same(now[field], then[field], f"{where}[{field!r}]")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for i, pair in enumerate(zip(now, then, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-9, abs=1e-11), where
    else:
        assert now == then, where
