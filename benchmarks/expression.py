"""Fitting the shape model beside scikit-learn's kernel PCA, and neutralising each kind of input."""

import multiprocessing
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh
from sklearn.decomposition import KernelPCA

import zoo
from benchmarks.timing import Comparison, beside, medians
from training.expression.clouds import face_scan
from training.expression.faces import FaceKit
from zoo.tasks.expression.fitting.kernel_model import COMPONENTS, Hyperparameters, Reduction
from zoo.tasks.expression.model import ExpressionKasm


def _peak_gigabytes() -> float:
    """Linux keeps `ru_maxrss` across exec, so it would be the parent's."""
    line = next(
        line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) * 1024 / 1e9


def _fit(folder: Path) -> tuple[float, float, float, float]:
    data = FaceKit.read(folder).people(50, 0, complete=True)[0]
    (ours,) = medians(lambda: Reduction.of(data).blind(Hyperparameters(0.5, 4, 1e-4)), repeats=2)
    (searching,) = medians(lambda: Reduction.of(data).fit(), repeats=1)
    peak, flat = _peak_gigabytes(), data.shapes.reshape(len(data.shapes), -1)
    (theirs,) = medians(
        lambda: KernelPCA(COMPONENTS, kernel="rbf", fit_inverse_transform=True).fit(flat), repeats=2
    )
    return ours, searching, theirs, peak


def scans(model: ExpressionKasm) -> Iterator[Comparison]:
    """Raw scans. trimesh's ICP is rigid, and must be started near the answer."""
    assert model.registrar
    face, triangles, rng = model.sample()[1] * 5.86, model.registrar.triangles, np.random.default_rng(0)
    scan = face_scan(face, triangles, rng)
    near = scan.back(scan.points) + 0.5
    ours, theirs = medians(
        lambda: model.predict(scan.points),
        lambda: trimesh.registration.icp(face, near, max_iterations=50),
        repeats=3,
    )
    yield beside("find, register and neutralise 30,000 points", ours, "trimesh's ICP alone", theirs)
    with tempfile.TemporaryDirectory() as folder:
        trimesh.PointCloud(face_scan(face, triangles, rng, 10**6).points).export(
            file := Path(folder, "a.ply")
        )
        (time,) = medians(lambda: model.predict(file), repeats=2)
    yield "the same for a PLY file of a million points", f"{time:,.1f} ms", "", ""


def run(arguments: Namespace) -> Iterator[Comparison]:
    """Our fit includes the alignment. It runs in a process of its own, whose peak memory is given."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        ours, searching, theirs, peak = pool.apply(_fit, [arguments.data / "shapes/ict-facekit/FaceXModel"])
    yield beside(f"fit 1,350 meshes, in {peak:.1f} GB", ours, "KernelPCA with its inverse", theirs)
    yield "the same, with the search for settings", f"{searching:,.1f} ms", "", ""
    model = zoo.load("expression-kasm")
    assert isinstance(model, ExpressionKasm)
    shape = model.sample()[1]
    flat = shape[model.settings.landmarks, :2]
    mesh, photo = medians(lambda: model.predict(shape), lambda: model.predict(flat), repeats=100)
    yield "neutralise an array of 6,706 points", f"{mesh:.1f} ms", "", ""
    yield "neutralise 68 landmarks in 2D", f"{photo:.1f} ms", "", ""
    yield from scans(model)
