"""Text, crosses and hashing: the terms that they make, and that every interface makes the same."""

import json
import pickle
import re
import warnings
from datetime import datetime
from itertools import combinations_with_replacement, pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    ROOT,
    SOLVERS,
    as_csv,
    cli,
    features,
    late_rows,
    lines,
    make,
    mixed_rows,
    predictions,
    progressive,
    replay,
    replayed,
    run,
)
from test_batch_invariance import learned_by, state_of

from streamlearn import DataError, LateLabels, LinearRegression, SettingsError, load, read_events

WORDS = ["Free", "call", "now", "£5", "été", "免费", "ok,", "हिन्दी"]
STEPS = {"text": "note", "cross": ["note,colour", "a,b,colour"]}
FLAGS = ["--text", "note", "--cross", "note,colour", "--cross", "a,b,colour"]


def terms(x, **options):
    """With a rate of 1, an error of 1 leaves each term's value as its weight."""
    model = LinearRegression(learning_rate=1, **options)
    model.learn_one(x, 1)
    return model.weights


def words(text):
    found = terms({"t": text}, text="t")
    return {name.removeprefix("t:") for name, value in found.items() if value == 1}


def noted_rows(count, kind="linear", keys=0, vocabulary=WORDS):
    random = np.random.default_rng(1)
    return [
        {"note": " ".join(random.choice(vocabulary, random.integers(3))) or None} | row
        for row in mixed_rows(count, kind, keys=keys)
    ]


def hashing(bits):
    return (["--hash", bits], {"hash": bits}) if bits else ([], {})


class TestText:
    def test_words_count_once_and_pairs_half(self):
        assert terms({"t": "Win £5, win £", "n": 3}, text="t") == {
            **{"n": 3, "t:win": 1, "t:£": 1, "t:5": 1, "t:,": 1},
            **{"t:win £": 0.5, "t:£ 5": 0.5, "t:5 ,": 0.5, "t:, win": 0.5},
        }

    @given(st.text("abÉж9_ \t\n.,=:£€😀𐐨", max_size=30))
    def test_as_a_regular_expression_finds_them(self, text):
        found = re.findall(r"\w+|[^\w\s]", f"x {text}".casefold())
        expected = {f"t:{a} {b}": 0.5 for a, b in pairwise(found)} | {f"t:{a}": 1 for a in found}
        model = LinearRegression(learning_rate=1, text="t")
        model.learn_one({"t": f"x {text}"}, 1)
        assert model.weights == expected
        # Each is found again, so its id is that of its name.
        assert model.predict_one({"t": f"x {text}"}) == 1 + sum(v * v for v in expected.values())

    @pytest.mark.parametrize(
        ("text", "expected"),
        [
            ("नमस्ते दुनिया", "नमस्ते दुनिया"),
            ("مَرْحَبًا بك", "مَرْحَبًا بك"),
            ("می\u200cروم", "می\u200cروم"),
            ("免费iPhone15领取。", "免 费 iphone15 领 取 。"),
            ("ｶﾞイドです", "ガ イ ド で す"),
            ("ที่นี่๑๒", "ที่ นี่ ๑๒"),
            ("한국어 문장", "한국어 문장"),
            ("Cafe\u0301 CAFÉ", "café"),
            ("STRASSE Straße İyi", "strasse iyi"),
            ("ＦＲＥＥ\xa0ﬁt\u200bin\xadto", "free fit into"),  # noqa: RUF001
            ("don\u2019t don't", "don ' t"),
            ("x" * 5000, "x" * 100),
            ("e\u0301e\u0301e\u0301 " * 999, "ééé"),
        ],
        ids=lambda text: text[:9],
    )
    def test_any_script(self, text, expected):
        assert words(text) == set(expected.split())

    def test_a_cell_is_text_whatever_it_looks_like(self):
        rows = lines("t=,y / 2024-01-02,1 / 007,2 / ,3 / true,4 / a=b,5")
        run("--text", "T=", "--checkpoint", "m.json", "--solver", "sgd", stdin=rows)
        found = {name for name in load("m.json").weights if " " not in name}
        assert found == {
            f"t=:{word}" for word in ["2024", "-", "01", "02", "007", "true", "a", "=", "b"]
        }
        assert words(7) == words(7.0) == {"7"}
        assert words(None) == words(float("nan")) == words(" ") == set()

    def test_the_library_reader_keeps_it_text(self):
        Path("a.csv").write_text(lines("t,y / 2024-01-02,1 / 007,2"))
        assert [x for x, _ in read_events("a.csv", text="t")] == [{"t": "2024-01-02"}, {"t": "007"}]

    def test_it_is_not_the_default_target(self):
        rows = lines("y,t / 1,a b / 2,c d")
        assert run("--text", "t", stdin=rows).final["target"] == "y"

    @pytest.mark.parametrize("vocabulary", [["see", "you", "at", "Ok", "ok."], list("今天气很好")])
    def test_prose_earns_a_hint(self, vocabulary):
        random, gap = np.random.default_rng(0), " " * vocabulary[0].isascii()
        rows = [{"t": gap.join(random.choice(vocabulary, 8)), "y": i} for i in range(300)]
        rows[0]["t"], rows[1]["t"], rows[2]["t"] = "Ok", "ok.", "12"
        (warning,) = run(stdin=as_csv(rows)).err.splitlines()
        assert "'t' looks like free text; give it to --text" in warning
        assert not run("--text", "t", stdin=as_csv(rows)).err

    def test_ids_and_long_categories_earn_none(self):
        rows = [{"u": f"u{i}", "sky": f"rain and wind {i % 9}", "y": i} for i in range(300)]
        (warning,) = run(stdin=as_csv(rows)).err.splitlines()
        assert "'u' looks like an id" in warning


class TestCross:
    def test_of_each_kind_of_term(self):
        x = {"n": 3, "m": -2, "c": "red", "t": "a b", "at": datetime(2024, 1, 1, 8)}
        crosses = ["n,m", "c,N", "t,c", "at.hour,at.weekday", "n,c,m", "m,n", "n,n", "n,gone"]
        found = terms(x | {"gone": None}, text="t", cross=crosses)
        assert {name: value for name, value in found.items() if "×" in name} == {
            **{"n × m": -6, "c=red × n": 3, "t:a × c=red": 1, "t:b × c=red": 1, "n × n": 9},
            **{"at.hour=08 × at.weekday=Mon": 1, "n × c=red × m": -6},
        }

    @pytest.mark.parametrize(("cross", "count"), [("t,t", 2), ("t,t,t", 3), ("t,n,t", 2)])
    def test_a_repeated_column_gives_each_choice_once(self, cross, count):
        one, other = (terms({"t": t, "n": 1}, text="t", cross=cross) for t in ("a b c", "c b a"))
        products = [name for name in one if "×" in name]
        assert products == [name for name in other if "×" in name]
        chosen = sorted(tuple(sorted(re.findall(r"t:(\w)", name))) for name in products)
        assert chosen == list(combinations_with_replacement("abc", count))

    @pytest.mark.parametrize("cross", ["a,b", ["a,b"], ("a", "b"), [("a", "b")], " a, b"])
    def test_ways_to_write_one(self, cross):
        assert terms({"a": 2, "b": 3}, cross=cross)["a × b"] == 6

    def test_names_with_commas_or_that_are_no_text(self):
        assert terms({"a, cm": 2, 7: 3}, cross=[("a, cm", 7)])["a, cm × 7"] == 6
        rows = lines('"a, cm",b,y / 2,3,1')
        run("--cross", '"a, cm",b', "--learning-rate", 1, "--checkpoint", "m.json", stdin=rows)
        assert load("m.json").weights["a, cm × b"] == 6

    def test_it_is_least_squares_on_the_products(self):
        random = np.random.default_rng(0)
        (a, b), model = random.normal(size=(2, 50)), LinearRegression(solver="exact", cross="a,b")
        y = a * b + random.normal(size=50)
        model.learn_many(pd.DataFrame({"a": a, "b": b}), y)
        expected = np.linalg.lstsq(np.c_[a, b, a * b, np.ones(50)], y)[0]
        found = [model.weights[name] for name in ("a", "b", "a × b")]
        assert [*found, model.intercept] == pytest.approx(expected)

    def test_the_classical_perceptron_learns_xor(self):
        options = ROOT / "streams/xor.csv", "--model", "perceptron", "--solver", "sgd"
        assert run(*options, "--epochs", 50).final["metrics"]["accuracy"] < 0.6
        assert run(*options, "--epochs", 50, "--cross", "a,b").final["metrics"]["accuracy"] == 1

    def test_namespaces(self):
        Path("a.vw").write_text("1 |u:2 p q |item r:3 |U s\n")
        options = "a.vw", "--learning-rate", 1, "--cross", "u,item", "--checkpoint", "m.json"
        assert not run(*options).err
        products = {name: w for name, w in load("m.json").weights.items() if "×" in name}
        assert products == {"u^p × item^r": 6, "u^q × item^r": 6}
        assert "'iten' for --cross" in run("a.vw", "--cross", "u,iten").err

    @pytest.mark.parametrize("bits", [None, 4])
    def test_sparse_features_are_the_same_from_python(self, bits):
        rows = [f"{i % 3} |u p{i % 4} q:{i % 5} |item r{i % 3} | 7:2 c:x{i % 2}" for i in range(40)]
        Path("a.vw").write_text("\n".join(rows))
        crosses = "--cross", "u,item", "--cross", "7,c"
        predicted = predictions("a.vw", *crosses, *hashing(bits)[0], "--checkpoint", "m.json")
        xs, ys = zip(*read_events("a.vw"), strict=True)
        model = make("linear", "auto", cross=["u,item", "7,c"], hash=bits, sparse=True)
        assert progressive(model, xs, ys) == list(map(float, predicted))
        assert load("m.json").predict_one(xs[0]) == model.predict_one(xs[0])


class TestHash:
    def test_numbers_keep_their_own_weights(self):
        model = LinearRegression(hash=3, text="t", cross="id,n")
        for i in range(500):
            model.learn_one({"id": f"u{i}", "t": f"w{i}", "n": i % 7}, i % 7)
        assert set(model.weights) == {"n", *(f"#{i}" for i in range(8))}

    def test_terms_that_collide_add_up(self):
        x = {"t": "a b c d", "c": "red", "n": 5}
        plain, hashed = (terms(x, text="t", cross="c,n", hash=bits) for bits in (None, 1))
        assert len(hashed) == 3
        assert sum(hashed.values()) == sum(plain.values())

    def test_without_collisions_it_changes_nothing(self):
        rows = noted_rows(300)
        plain, hashed = (
            replay(make("linear", "sgd", **STEPS, hash=bits), rows) for bits in (None, 30)
        )
        assert hashed == pytest.approx(plain)

    def test_buckets_never_change(self):
        """They are in saved models. These are worked from the ids' definition in names.pxd."""

        def scrambled(bits):
            for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
                bits = (bits ^ bits >> shift) * factor % 2**64
            return bits ^ bits >> 31

        def id_of(name):
            bits = 0xCBF29CE484222325 if isinstance(name, str) else 0
            for each in name.encode() if isinstance(name, str) else name:
                if isinstance(name, str):
                    bits = (bits ^ each) * 0x100000001B3 % 2**64
                else:
                    bits = scrambled((3 * bits + scrambled(id_of(each) + 1)) % 2**64)
            return scrambled(bits) if isinstance(name, str) else bits

        names = ["c=red", (":", "t", "é"), ("×", "c=red", (":", "t", "é"))]
        found = terms({"c": "red", "t": "É"}, text="t", cross="c,t", hash=18)
        assert set(found) == {f"#{id_of(name) % 2**18}" for name in names}

    def test_predict_asks_about_codes_that_python_gave_as_strings(self):
        model, rows = LinearRegression(hash=9), lines("zip,n / 01234,1")
        progressive(model, [{"zip": f"0123{i % 5}", "n": i} for i in range(30)], range(30))
        model.save("m.json")
        assert "numbers in 'zip'; if" in cli("predict", "m.json", stdin=rows).err
        told = cli("predict", "m.json", "--categorical", "zip", "--recent", stdin=rows)
        assert float(told.rows[0]["prediction"]) == model.predict_one({"zip": "01234", "n": 1})
        assert not told.err

    def test_the_feature_limit_names_it(self):
        model = LinearRegression(solver="exact")
        with pytest.raises(DataError, match=r"--hash (\d+)") as refusal:
            model.learn_one({f"c{i}": "a" for i in range(20_000)}, 1)
        bits = int(re.search(r"--hash (\d+)", str(refusal.value))[1])
        LinearRegression(solver="exact", hash=bits).learn_one({f"c{i}": "a" for i in range(99)}, 1)


class TestRefusals:
    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ("--text mesage", "no column 'mesage' for --text.*Did you mean 'message'"),
            ("--cross n,mesage", "no column 'mesage' for --cross.*Did you mean 'message'"),
            ("--cross n,when.hours", "no column 'when.hours' for --cross.*mean 'when.hour'"),
            ("--cross n", "two or three columns"),
            ("--cross n,n,n,n", "two or three columns"),
            ("--cross n,", "two or three columns"),
            ("--cross n,y -t y", "'y' is given to both --cross and --target"),
            ("--cross n,message --drop N", "'n' is given to both --cross and --drop"),
            ("--text message --id message", "both --text and --id"),
            ("--hash 0", "from 1 up, and at most 30"),
        ],
    )
    def test_settings_that_cannot_work(self, options, message):
        rows = lines("message,n,when,y / hi,1,2024-01-02,3")
        assert re.search(message, run(*options.split(), stdin=rows).error(2))

    def test_a_part_that_a_time_lacks(self):
        rows = lines("n,when,y / 1,2024-01-02,3")
        assert "'when.hour' for --cross" in run("--cross", "n,when.hour", stdin=rows).err
        assert "name a part: 'when.weekday'" in run("--cross", "n,when", stdin=rows).err

    def test_a_misspelt_key_of_json(self):
        result = run("--cross", "a,colur", stdin='{"a": 1, "colour": "red", "y": 2}\n')
        assert "Did you mean 'colour'" in result.error(2)

    @pytest.mark.parametrize("many", [False, True])
    def test_python_warns_once(self, many):
        model, x = LinearRegression(text="mesage", cross="N,n"), {"message": "hi", "n": 1}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(150):
                model.learn_many(pd.DataFrame([x]), [1]) if many else model.learn_one(x, 1)
        (warning,) = caught
        assert "'mesage' for --text. Did you mean 'message'?" in str(warning.message)

    @pytest.mark.parametrize(
        ("count", "cross", "message"),
        [(50_001, None, "limit of 50,000 words"), (9000, "t,t,t", "limit of 100,000 products")],
    )
    def test_an_event_that_would_explode(self, count, cross, message):
        text, model = " ".join(map(str, range(count))), LinearRegression(text="t", cross=cross)
        with pytest.raises(DataError, match=message):
            model.learn_one({"t": text}, 1)
        assert not model.weights
        options = "--text", "t", *(["--cross", cross] if cross else [])
        assert message in run(*options, stdin=lines(f"t,y / {text},1")).error()
        late = run(*options, stdin=lines("t,y" + " / a,1" * 100 + f" / {text},1 / b,2"))
        assert (late.final["events"], late.final["skipped"]) == (101, 1)

    def test_a_product_that_overflows(self):
        with pytest.raises(DataError, match="'a × b' is inf"):
            LinearRegression(cross="a,b").learn_one({"a": 1e200, "b": 1e200}, 1)

    def test_a_saved_model_keeps_its_transformers(self):
        rows = as_csv(noted_rows(9))
        run(*FLAGS, "--checkpoint", "m.json", stdin=rows)
        for options in ["--hash", 9], ["--cross", "a,b"], ["--text", "colour"]:
            assert "contradicts" in run(*options, "--checkpoint", "m.json", stdin=rows).error(2)
            assert "contradicts" in cli("predict", "m.json", *options, stdin=rows).error(2)
        with pytest.raises(SettingsError, match="cross"):
            make("linear", "exact", cross="a,b").merge(make("linear", "exact"))


@pytest.mark.parametrize("bits", [None, 3])
class TestEveryInterface:
    @pytest.mark.parametrize(("kind", "solver"), SOLVERS)
    def test_the_command_line_equals_learn_one(self, kind, solver, bits):
        rows, (flags, options) = noted_rows(200, kind), hashing(bits)
        model = make(kind, solver, **STEPS, **options)
        assert len(set(replay(model, rows))) > 1
        solving = "--model", kind, "--solver", solver, "--checkpoint", "run.json"
        assert run(*replayed(rows, solver), *solving, *FLAGS, *flags).final
        assert learned_by(load("run.json")) == learned_by(model)

    @settings(max_examples=15)
    @given(st.sets(st.integers(0, 60), max_size=5), st.randoms(use_true_random=False))
    def test_any_mix_of_dicts_frames_and_restarts(self, bits, cuts, random):
        rows = [row for row in noted_rows(70) if row["y"] is not None][:60]
        xs, ys = list(map(features, rows)), [row["y"] for row in rows]
        whole = LinearRegression(**STEPS, hash=bits)
        model, expected = whole.clone(), progressive(whole, xs, ys)
        for start, stop in pairwise(sorted(cuts | {0, 60})):
            shuffled = [dict(random.sample(list(x.items()), len(x))) for x in xs[start:stop]]
            if random.random() < 0.5:
                assert progressive(model, shuffled, ys[start:stop]) == expected[start:stop]
            else:
                model.learn_many(pd.DataFrame(shuffled), ys[start:stop])
            model = pickle.loads(pickle.dumps(model))
        assert state_of(model) == state_of(whole)

    @pytest.mark.parametrize("late", [[], ["--delay", 7], ["--join-labels", "--id", "id"]])
    def test_a_resume_with_keys_and_late_labels(self, bits, late):
        rows = noted_rows(150, keys=3, vocabulary=[f"w{i}" for i in range(60)])
        rows = late_rows(rows) if "--id" in late else rows
        texts = [json.dumps(row) + "\n" for row in rows]
        options = *FLAGS, *hashing(bits)[0], *late, "--by", "shop", "-t", "y"
        whole = predictions(*options, "--checkpoint", "whole.json", stdin="".join(texts))
        predicted = predictions(*options, "--checkpoint", "cut.json", stdin="".join(texts[:70]))
        predicted += predictions("--checkpoint", "cut.json", stdin="".join(texts[70:]))
        assert predicted == whole
        assert state_of(load("cut.json", "s1")) == state_of(load("whole.json", "s1"))

    def test_late_labels_in_python(self, bits):
        rows, late = (
            late_rows(noted_rows(80)),
            LateLabels(make("linear", "auto", **STEPS, hash=bits)),
        )
        for row in rows:
            if "a" in row:
                late.predict_one(row["id"], features(row))
            else:
                late.learn_one(row["id"], row["y"])
        options = *FLAGS, *hashing(bits)[0], "--join-labels", "--id", "id", "-t", "y"
        run(*options, "--checkpoint", "m.json", stdin=as_csv(rows))
        assert learned_by(load("m.json")) == learned_by(late.model)

    def test_predicting_agrees_and_changes_nothing(self, bits):
        model = LinearRegression(**STEPS, hash=bits)
        replay(model, noted_rows(100))
        model.save("m.json")
        before, xs = state_of(model), list(map(features, noted_rows(30, vocabulary=["new", "now"])))
        expected = list(map(model.predict_one, xs))
        assert model.predict_many(pd.DataFrame(xs)).tolist() == expected
        assert state_of(model) == before
        predicted = cli("predict", "m.json", "--text", "note", "--recent", stdin=as_csv(xs)).rows
        assert [float(row["prediction"]) for row in predicted] == expected


def test_each_candidate_has_its_own_transformers():
    rows, specs = as_csv(noted_rows(200)), {"linear": []}
    specs["linear,text=note,cross=note,colour,cross=a,b,colour"] = FLAGS
    specs["linear,text=note,hash=2"] = "--text", "note", "--hash", 2
    candidates = [word for pair in product(["-c"], specs) for word in pair]
    report = cli("compare", "--json", "--cross", "a,a", *candidates, stdin=rows).reports[-1]
    alone = [run("--cross", "a,a", *flags, stdin=rows).final for flags in specs.values()]
    errors = [each["metrics"]["mse"] for each in report["candidates"]]
    assert errors == pytest.approx([each["metrics"]["mse"] for each in alone])
    assert len(set(errors)) == 3
    assert "'colur' for --cross" in cli("compare", "-c", "linear,cross=a,colur", stdin=rows).error(
        2
    )


def test_terms_are_named_readably():
    rows = lines("t,c,y / Free,red,1 / ok,blue,0")
    options = "--text", "t", "--cross", "t,c", "--solver", "sgd", "--checkpoint", "m.json"
    shown = [cli("run", *options, "--trace", stdin=rows).out, cli("inspect", "m.json").out]
    for text in [*shown, load("m.json").debug_one({"t": "free", "c": "red"})]:
        assert "t:free × c=red" in text
    assert "--text t --cross t,c" in shown[1]
