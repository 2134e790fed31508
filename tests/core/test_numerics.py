import numpy as np
import pytest
import tensorflow as tf
from scipy.stats import binomtest

from tests.support import face
from zoo.data.splits import join_groups, near_duplicates, stratified_split
from zoo.metrics.intervals import bootstrap, share
from zoo.ops.batches import in_chunks, pad_rows

seeds = pytest.mark.parametrize("seed", range(5))


@seeds
def test_wilsons_interval_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    hits = rng.random(rng.integers(1, 200)) < rng.choice([0, 0.3, 0.9, 1])
    (figure,) = share("x", hits)
    wanted = binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
    assert (figure.low, figure.high) == pytest.approx(wanted, abs=1e-6)


def test_copies_within_a_group_do_not_narrow_a_bootstrap_interval():
    values = np.random.default_rng(0).normal(size=100)
    (plain,) = bootstrap("x", np.mean, values)
    (grouped,) = bootstrap("x", np.mean, np.repeat(values, 5), groups=np.repeat(np.arange(100), 5))
    assert (grouped.low, grouped.high) == pytest.approx((plain.low, plain.high))
    assert plain.high - plain.low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.15)


@seeds
def test_a_deal_keeps_groups_whole_and_strata_in_proportion(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, 200, 600)
    strata = groups % 3 == 0
    parts = stratified_split(groups, strata, (0.6, 0.2, 0.2), seed)
    assert all(len(set(parts[groups == group])) <= 1 for group in range(200))
    for stratum in (0, 1):
        shares = np.bincount(parts[strata == stratum]) / (strata == stratum).sum()
        assert shares == pytest.approx((0.6, 0.2, 0.2), abs=0.02)


def test_people_and_copies_join_into_groups():
    assert join_groups(["a", None, "b", "a", None, "b"], [(1, 5)]).tolist() == [0, 1, 1, 0, 4, 1]


def test_a_resized_mirrored_copy_is_a_near_duplicate():
    other = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8)
    pairs = near_duplicates([face(1), other, face(1, side=80)[:, ::-1] // 2], 0.9)
    assert {frozenset(pair) for pair in pairs} == {frozenset((0, 2))}


@pytest.mark.parametrize("count", [0, 1, 4, 9])
def test_chunks_cover_every_row(count):
    rows = tf.reshape(tf.range(count * 2.0), [count, 2])
    doubled = tf.function(lambda x: in_chunks(lambda part: part * 2, x, 4, tf.zeros([0, 2])), autograph=False)
    np.testing.assert_array_equal(doubled(rows), rows * 2)


def test_rows_are_padded_with_blanks():
    assert pad_rows(tf.constant([1, 2, 3]), tf.constant([2, 0, 1])).numpy().tolist() == [
        [1, 2],
        [0, 0],
        [3, 0],
    ]
