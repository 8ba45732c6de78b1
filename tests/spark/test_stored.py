"""Spark's checkpoints, as each release wrote them."""

import pytest
from stored.compare import VERSIONS, assert_same, expected
from stored.queries import QUERIES

pytestmark = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def each_query(queries):
    return pytest.mark.parametrize("query", queries, ids=lambda query: query.name)


@each_query(QUERIES)
def test_every_key_opens_whole(spark, folder, query):
    query.lay_out(folder)
    assert_same(query.opened(spark), expected(folder, query.name)["opened"])


@each_query([query for query in QUERIES if not query.auto_regression])
def test_a_query_goes_on(spark, folder, query):
    query.lay_out(folder)
    assert_same(query.went_on(spark), expected(folder, query.name)["went_on"])


@each_query([query for query in QUERIES if query.auto_regression])
def test_auto_regression_goes_on(spark, folder, query):
    """It may come to learn better. Its counts must still agree, and its error must not jump."""
    query.lay_out(folder)
    assert_same(query.went_on(spark), expected(folder, query.name)["went_on"])
