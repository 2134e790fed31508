"""Our TensorFlow ops against independent implementations."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter
from scipy.stats import ortho_group
from sklearn.decomposition import PCA, KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC

from zoo.ops.kernel_pca import KernelPca, principal_axes
from zoo.ops.kernels import Kernel
from zoo.ops.ols import error_reduction
from zoo.ops.procrustes import align
from zoo.ops.signals import cubic_spline, fill_gaps, savitzky_golay
from zoo.ops.svm import Svm


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize(("window", "order"), [(9, 2), (11, 3)])
def test_the_filter_matches_scipy(rng, window, order):
    signal = rng.normal(size=rng.integers(window, 60))
    got = savitzky_golay(tf.constant(signal), window, order)
    np.testing.assert_allclose(got, savgol_filter(signal, window, order), atol=1e-9)


def test_the_spline_matches_scipy(rng):
    values, times = rng.normal(size=(30, 4)), np.r_[0, 29, rng.uniform(0, 29, 50)]
    wanted = CubicSpline(np.arange(30), values, bc_type="natural")(times)
    np.testing.assert_allclose(cubic_spline(tf.constant(values), tf.constant(times)), wanted, atol=1e-9)


def test_gaps_are_filled_as_numpy_interpolates(rng):
    values, known = rng.normal(size=(5, 20, 1)), rng.random((5, 20)) < 0.4
    wanted = [
        np.interp(np.arange(20), np.flatnonzero(k), v[k, 0]) for v, k in zip(values, known, strict=True)
    ]
    got = fill_gaps(tf.constant(np.where(known[..., None], values, np.nan)), tf.constant(known))
    np.testing.assert_allclose(got[..., 0], wanted, atol=1e-9)


def forward_selection(columns, targets):
    def error(chosen):
        design = np.column_stack([np.ones(len(columns)), columns[:, chosen]])
        return np.sum((targets - design @ np.linalg.lstsq(design, targets)[0]) ** 2)

    order, ratios = [], np.zeros(columns.shape[1])
    for _ in ratios:
        best = min((c for c in range(len(ratios)) if c not in order), key=lambda c: error([*order, c]))
        ratios[best] = (error(order) - error([*order, best])) / error([])
        order.append(best)
    return ratios, order


def people_and_columns(rng):
    people = rng.integers(0, 6, 80)
    return people, rng.normal(size=(6, 9))[people] @ rng.normal(size=(9, 9)) + rng.normal(3, 2, (80, 9))


def test_ols_is_forward_selection_by_least_squares(rng):
    people, columns = people_and_columns(rng)
    (ratios,), (order,) = error_reduction(columns[None], np.eye(6)[people])
    wanted_ratios, wanted_order = forward_selection(columns, np.eye(6)[people])
    assert list(order) == wanted_order
    np.testing.assert_allclose(ratios, wanted_ratios, atol=1e-9)


def test_ols_gives_nothing_to_constant_duplicated_and_collinear_columns(rng):
    people, columns = people_and_columns(rng)
    extra = np.column_stack(
        [columns, np.zeros(80), np.full(80, 0.1), columns[:, 0], columns[:, 1] - 2 * columns[:, 2]]
    )
    plain, padded = (error_reduction(c[None], np.eye(6)[people])[0][0].numpy() for c in (columns, extra))
    assert np.count_nonzero(padded) == 9 and not padded[9:11].any() and min(padded[[0, 11]]) == 0
    assert padded.sum() == pytest.approx(plain.sum())


def test_renumbering_people_does_not_change_the_ranking(rng):
    people, columns = people_and_columns(rng)
    first, second = (
        error_reduction(columns[None], np.eye(6)[p]) for p in (people, rng.permutation(6)[people])
    )
    np.testing.assert_allclose(first[0], second[0], atol=1e-12)
    np.testing.assert_array_equal(first[1], second[1])


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("kind", ["linear", "poly", "rbf"])
def test_the_svm_matches_scikit_learn(kind, classes):
    rng = np.random.default_rng(classes)
    labels = np.arange(100) % classes
    inputs, probes = np.split(
        np.float32(rng.normal(size=(classes, 6))[labels] + rng.normal(size=(100, 6))), [60]
    )
    ours = Svm.fit(Kernel(kind=kind, gamma=0.2, degree=3), 2.0, inputs, labels[:60])
    theirs = SVC(C=2, kernel=kind, gamma=0.2, coef0=1, decision_function_shape="ovo").fit(inputs, labels[:60])
    wanted = theirs.decision_function(probes).reshape(40, -1) * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(ours(probes), wanted, atol=5e-3)
    np.testing.assert_array_equal(ours.classify(probes), theirs.predict(probes))


@pytest.mark.parametrize("count", [60, 700])
@pytest.mark.parametrize("kind", ["linear", "rbf"])
def test_kernel_pca_matches_scikit_learn_up_to_sign(kind, count):
    points, probes = np.split(np.random.default_rng(0).normal(1, (5, 3, 2, 1), (count + 20, 4)), [count])
    got = KernelPca.fit(Kernel(kind=kind, gamma=0.005), tf.constant(points), 4).project(probes).numpy()
    wanted = KernelPCA(4, kernel=kind, gamma=0.005).fit(points).transform(probes)
    np.testing.assert_allclose(got * np.sign((got * wanted).sum(axis=0)), wanted, atol=1e-4)


def test_the_pre_image_is_kernel_ridge_regression(rng):
    points, kernel = rng.normal(size=(40, 3)), Kernel(kind="rbf", gamma=0.5)
    pca = KernelPca.fit(kernel, tf.constant(points), 40)
    matrix, shift = pca.pre_image(tf.constant(points), 0.1)
    gram = KernelCenterer().fit_transform(kernel(points, points).numpy())
    ridge = KernelRidge(0.1 * np.mean(pca.eigenvalues), kernel="precomputed").fit(
        gram, points - points.mean(0)
    )
    np.testing.assert_allclose(
        pca.project(points) @ matrix + shift, ridge.predict(gram) + points.mean(0), atol=1e-4
    )


def test_principal_axes_match_scikit_learn(rng):
    rows = rng.normal(size=(600, 5)) * (9, 7, 5, 3, 2) @ rng.normal(size=(5, 300)) + rng.normal(
        0, 0.01, (600, 300)
    )
    axes = principal_axes(tf.constant(np.float32(rows - rows.mean(axis=0))), 5).numpy()
    np.testing.assert_allclose(np.abs(PCA(5).fit(rows).components_ @ axes), np.eye(5), atol=1e-3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_procrustes_undoes_any_similarity_and_ignores_weightless_points(rng, dimensions):
    target, weights = (
        rng.normal(size=(1, 30, dimensions)),
        rng.random((1, 30, 1)) * (np.arange(30) > 4)[:, None],
    )
    points = 25 * target @ ortho_group.rvs(dimensions, random_state=rng) + 100
    spoilt = points + 50 * (weights == 0)
    pose = align(tf.constant(spoilt), tf.constant(target), tf.constant(weights))
    np.testing.assert_allclose(pose.apply(points), target, atol=1e-9)
    np.testing.assert_allclose(
        pose.unturn(target[:, 1:] - target[:, :1]), points[:, 1:] - points[:, :1], atol=1e-9
    )
