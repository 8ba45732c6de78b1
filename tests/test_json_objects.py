"""The compiled reader of flat objects gives what Python's `json` gives, or leaves them to it."""

import json
import random

import numpy as np
import pytest
from support import mixed_rows, run

from streamlearn._sources.formats._parsers import items_as_lines, split_objects

SPELLINGS = [
    *("0", "-0", "-0.0", "12", "-1.5", "1e5", "1E-7", "2.5e+3", "1e999", "0.1234567890123456789"),
    *("123456789012345678901234567890", "01", "1.", ".5", "+1", "1e", "0x10", "1_0", "-", "--1"),
    *(
        "NaN",
        "-Infinity",
        "nan",
        "inf",
        "true",
        "null",
        "True",
        '"a"',
        '"a\\"b"',
        '"\\\\"',
        '"é,}"',
    ),
    *('"\\u00e9"', '"\\x"', '"a', "[1]", '{"a":1}', "", "1 2"),
]


def split(text):
    """Return one object as the compiled reader has it, or None."""
    data = text.encode()
    found = split_objects(data, np.array([0]), np.array([len(data)]), 50, lambda _: True)
    if found is None:
        return None
    try:
        return {
            json.loads(m.key): numbers[0] if m.has_numbers else json.loads(*m.spellings)
            for m, numbers in zip(found[0], found[1], strict=False)
        }
    except ValueError:
        return None


def exactly(event):
    numbers = int | float
    return {k: float(v).hex() if isinstance(v, numbers) else v for k, v in event.items()}


def test_whatever_it_reads_json_reads_alike():
    chance, read = random.Random(0), 0
    for _ in range(20_000):
        members = (f'"{key}": {chance.choice(SPELLINGS)}' for key in chance.choices("abcd", k=2))
        text = "{" + ",".join(members) + "}"
        if chance.random() < 0.5:
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(['"', *"{}[],: \\0.e-\t\0", ""]) + text[at + 1 :]
        if (event := split(text)) is not None:
            read += 1
            assert exactly(event) == exactly(json.loads(text)), text
    assert read > 1000


@pytest.mark.parametrize("model", ["linear", "perceptron"])
def test_one_nested_object_in_the_block_changes_nothing(model):
    rows = mixed_rows(300, model, keys=3)
    for i, row in enumerate(rows):
        row |= {"id": i * 10**17, "code": [9, 9.0, 1.10, "09"][i % 4], " é": [1, "2", True][i % 3]}
        row |= {"w": [1, 0.5, "2", None][i % 4], "gap": [-999, 3][i % 2]}
        rows[i] = dict(random.Random(i).sample(list(row.items()), len(row) - 1))
    options = "-t y --by shop --id id --categorical code --weight w --missing -999 --drop extra"

    def said(extra):
        text = "".join(json.dumps(row | {"extra": extra}) + "\n" for row in rows)
        done = run("--model", model, *options.split(), "--predictions", "-", stdin=text)
        return done.rows, done.final

    assert said(0) == said({})


def test_an_array_is_cut_at_its_own_commas_only():
    items = [{"a": [1, 2], "b": 'x,"y\\'}, {"c": {"d": "]}", "e": 1}}, 3]
    lines = items_as_lines(json.dumps(items).encode()[1:-1])
    assert list(map(json.loads, lines.split(b"\n"))) == items
