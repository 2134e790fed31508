"""The faces that the age models learn from, their fixed split, and what is no upright human face."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from training.accelerated.plan import TRAINING, Plan, joined, plan_of, rows_of
from training.face.people import fiw_photos
from training.sightings import sight, subjects
from zoo.data.examples import Example
from zoo.data.splits import join_groups, near_duplicates, stable_fraction
from zoo.tasks.age.architecture import TEMPLATE
from zoo.vision.detect import LENIENT, THRESHOLDS

SPLIT_AT = (0.11, 0.18)  # test, then validation
FAIRFACE_SPLIT_AT = (0.1, 0.17)
PETS_SPLIT_AT = (0.35, 0.5)
DUPLICATE_LIKENESS = 0.78  # low enough to join many pairs of different people too
TURNED = 1200  # photos of each labelled source, for each quarter turn
PET_CROPS = 12


def utkface_parts(examples: Sequence[Example]) -> np.ndarray:
    """Each example's part, fixed by a hash of the first name among its near-duplicates."""
    pictures = (np.asarray(Image.open(example.path)) for example in examples)
    groups = join_groups([None] * len(examples), near_duplicates(pictures, DUPLICATE_LIKENESS))
    return np.digitize([stable_fraction(examples[first].path.name) for first in groups], SPLIT_AT)


def named_parts(paths: Sequence[Path], split_at: Sequence[float]) -> np.ndarray:
    """The parts of files that each show someone else, fixed by a hash of their names."""
    return np.digitize([stable_fraction(f"{path.parent.name}/{path.name}") for path in paths], split_at)


def _faces(
    data: Path, work: Path, source: str, paths: list[Path], spans: np.ndarray, parts: np.ndarray
) -> Plan:
    """A row for each photo. A face that the detector misses gets a more lenient look, to be learnt from."""
    landmarks, found = subjects(paths, work)
    if not np.isnan(spans).all():
        landmarks[~found] = subjects([paths[row] for row in np.flatnonzero(~found)], work, LENIENT)[0]
    usable = ~np.isnan(landmarks[:, 0, 0])
    landmarks[~usable] = 100 * np.array(TEMPLATE)
    return plan_of(
        data,
        paths,
        source=source,
        span=np.float32(spans),
        part=parts,
        landmarks=landmarks,
        turns=0,
        found=found,
        usable=usable,
    )


def _mistaken(data: Path, work: Path, source: str, photos: Plan, turns: int) -> Plan:
    """What the detector takes for upright faces in photos that have none."""
    faces = sight(
        [data / path for path in photos["path"]], work, LENIENT if source == "pets" else THRESHOLDS, turns
    )
    across = (faces["landmarks"][:, 1] - faces["landmarks"][:, 0]).T
    kept = across[0] > np.abs(across[1])  # or else the alignment may have turned the face upright
    rows = rows_of(photos, faces["photo"][kept])
    count = len(rows["path"])
    return rows | {
        "source": np.full(count, source),
        "landmarks": faces["landmarks"][kept],
        "turns": np.full(count, turns),
        "found": np.ones(count, bool),
        "span": np.full((count, 2), np.nan, np.float32),
    }


def _pets(data: Path, work: Path, step: int) -> list[Plan]:
    paths = sorted((data / "negatives" / "pets").glob("*.jpg"))[::step]
    sizes, rng = np.repeat([Image.open(path).size for path in paths], PET_CROPS, 0), np.random.default_rng(0)
    sides = sizes.min(axis=1, keepdims=True) * rng.uniform(0.12, 0.8, (len(sizes), 1))
    landmarks = ((sizes - sides) * rng.random(sizes.shape))[:, None] + sides[:, None] * np.array(TEMPLATE)
    anywhere = plan_of(
        data,
        [path for path in paths for _ in range(PET_CROPS)],
        source="pets",
        span=np.full((len(sizes), 2), np.nan, np.float32),
        part=np.repeat(named_parts(paths, PETS_SPLIT_AT), PET_CROPS),
        landmarks=np.float32(landmarks),
        turns=0,
        found=False,
        usable=True,
    )
    photos = rows_of(anywhere, np.arange(0, len(sizes), PET_CROPS))
    return [anywhere, *(_mistaken(data, work, "pets", photos, turns) for turns in range(4))]


def make_plan(data: Path, work: Path, labelled: dict[str, list[Example]], quick: bool) -> Plan:
    """The labelled faces, others for the teacher to label, and the pets and turned faces."""
    plans = []
    for source, examples in labelled.items():
        paths = [example.path for example in examples]
        parts = utkface_parts(examples) if source == "utkface" else named_parts(paths, FAIRFACE_SPLIT_AT)
        order = np.array(sorted(range(len(paths)), key=paths.__getitem__))
        spans = np.array([example.label for example in examples])
        plans.append(faces := _faces(data, work, source, sorted(paths), spans[order], parts[order]))
        for turns in (1, 2, 3):
            chosen = np.random.default_rng(turns).permutation(len(paths))[: 8 if quick else TURNED]
            plans.append(_mistaken(data, work, "turned", rows_of(faces, chosen), turns))
    for source, photos in {
        "lfw": sorted(data.glob("lfw/*/*.jpg")),
        "fiw": list(fiw_photos(data / "fiw")),
    }.items():
        paths = photos[: 8 if quick else None]
        plans.append(
            _faces(data, work, source, paths, np.full((len(paths), 2), np.nan), np.full(len(paths), TRAINING))
        )
    return joined([*plans, *_pets(data, work, 30 if quick else 1)])
