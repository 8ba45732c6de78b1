"""Spark's checkpoints, as each release wrote them."""

import numpy as np
from stored.compare import assert_same, each_stored, expected
from stored.queries import QUERIES


@each_stored(QUERIES)
def test_every_key_opens_whole(spark, folder, case):
    case.lay_out(folder)
    assert_same(case.opened(spark), expected(folder, case.name)["opened"])


@each_stored(QUERIES, outgrown=False)
def test_a_query_goes_on(spark, folder, case):
    case.lay_out(folder)
    now, then = case.went_on(spark), expected(folder, case.name)["went_on"]
    if None in now["predictions"].get(
        "mse", ()
    ):  # Up to version 2, a new key's warm-up was scored.
        del then["predictions"]["mse"]
    assert_same(now, then)


@each_stored(QUERIES, outgrown=True)
def test_auto_goes_on_with_its_counts_and_no_jump_in_its_error(spark, folder, case):
    case.lay_out(folder)
    now, then = (
        case.went_on(spark)["predictions"],
        expected(folder, case.name)["went_on"]["predictions"],
    )
    assert_same(
        now, {name: then[name] for name in then.keys() - {"prediction", "mse", "score", "accuracy"}}
    )
    if not case.auto_regression:
        wrong = [np.not_equal(each["prediction"], each["y"]).mean() for each in (now, then)]
        assert wrong[0] <= wrong[1] + 0.1
        return
    errors = [
        np.subtract(predicted["prediction"], predicted["y"])[1:] ** 2 for predicted in (now, then)
    ]
    assert errors[0][:30].mean() < 1.3 * errors[1][:30].mean()
    assert errors[0].mean() < 1.1 * errors[1].mean()
