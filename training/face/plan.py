"""The faces that the verifiers learn from: who each is, their part of the split, and their landmarks."""

from itertools import islice
from pathlib import Path

import numpy as np

from training.accelerated.plan import (
    PARTS,
    TEST,
    TRAINING,
    VALIDATION,
    Plan,
    joined,
    plan_of,
    rows_of,
    write_arrays,
)
from training.face.lfw import Lfw
from training.face.people import fairface_part, fiw_part, fiw_photos
from training.sightings import subjects
from zoo.data.examples import Example, fingerprints, pack_seen
from zoo.tasks.face.data import with_public_name


def make_plan(data: Path, lfw: Lfw, test: int, work: Path) -> Plan:
    """The faces that are not for testing. The pairs of `pairs.txt` among them go to `work / "pairs.npz"`.

    FairFace and UTKFace name no one, so each of their photos counts as a person. UTKFace's toddlers are
    left out: they measure the threshold.
    """

    def faces(source: str, paths: list[Path], people: list[str] | None, parts: list[int]) -> Plan:
        landmarks, found = subjects(paths, lfw.work)
        people = people or [path.name for path in paths]
        plan = plan_of(
            data,
            paths,
            source=source,
            person=[f"{source}/{name}" for name in people],
            part=parts,
            landmarks=landmarks,
            turns=0,
        )
        return rows_of(plan, found & (plan["part"] != TEST))

    most = 120 if lfw.quick else None
    _, validation = lfw.others(test)
    parts = np.select([lfw.photo_folds == test, lfw.photo_folds == validation], [TEST, VALIDATION], TRAINING)
    fiw = dict(islice(fiw_photos(data / "fiw").items(), most))
    fairface, utkface = (
        sorted(data.glob(f"{folder}/*.jpg"))[:most] for folder in ("fairface/train", "utkface")
    )
    plan = joined(
        [
            faces(
                "lfw",
                [photo.path for photo in lfw.photos],
                [str(photo.person) for photo in lfw.photos],
                parts.tolist(),
            ),
            faces(
                "fiw",
                list(fiw),
                list(fiw.values()),
                [PARTS[fiw_part(member.split("-")[0])] for member in fiw.values()],
            ),
            faces(
                "fairface", fairface, None, [PARTS[fairface_part(f"train/{path.name}")] for path in fairface]
            ),
            faces(
                "utkface",
                utkface,
                None,
                [TEST if path.name.startswith(("1_", "2_")) else TRAINING for path in utkface],
            ),
        ]
    )
    plan["person"] = np.unique(plan["person"], return_inverse=True)[1]
    places = {data / path: row for row, path in enumerate(plan["path"]) if plan["part"][row] == TRAINING}
    rows = np.array([places.get(photo.path, -1) for photo in lfw.photos])[lfw.pairs.rows]
    write_arrays(work / "pairs.npz", rows_of({"rows": rows, "same": lfw.pairs.same}, (rows >= 0).all(axis=1)))
    return plan


def seen(data: Path, plan: Plan, *sources: str) -> bytes:
    """The record of the photos that a model learnt from or was tuned on."""
    paths = plan["path"][np.isin(plan["source"], sources)].tolist()
    return pack_seen(fingerprints([with_public_name(Example(data / path, None)) for path in paths]))
