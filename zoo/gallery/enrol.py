"""Adding people to a model's gallery, and removing them."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from zoo.data.examples import Example, fingerprints
from zoo.errors import DataError
from zoo.gallery.probes import ProbeScores
from zoo.gallery.store import Gallery, person_key
from zoo.metrics.evaluation import report_failures
from zoo.store.folder import GALLERY
from zoo.store.manifest import Measurement

if TYPE_CHECKING:
    from zoo.gallery.model import Enrolling

log = logging.getLogger(__name__)

M = TypeVar("M", bound="Enrolling[Any]")

TITLE = "The enrolled people"
_OLD_PROBES = 3000  # earlier templates that are tried again, beside all new ones


def distinct(examples: Sequence[Example], gallery: Gallery) -> tuple[list[Example], np.ndarray]:
    """The examples that are neither in the gallery nor copies of each other, and their fingerprints."""
    owners = dict(zip(gallery.prints.tolist(), gallery.owners, strict=True))
    prints, kept = fingerprints(examples)[:, 0], []
    for row, (example, mark) in enumerate(zip(examples, prints.tolist(), strict=True)):
        if mark not in owners:
            owners[mark] = str(example.person)
            kept.append(row)
        elif person_key(owners[mark]) != person_key(str(example.person)):
            log.warning("Left out %s: the same file is filed under %s.", example.path, owners[mark])
    return [examples[row] for row in kept], prints[kept]


def gather(model: "Enrolling[Any]", examples: Sequence[Example], old: Gallery) -> tuple[Gallery, list[Path]]:
    """`old` and the usable new examples as one gallery, and the files of the new ones, which come last."""
    examples, prints = distinct(examples, old)
    if not examples:
        return old, []
    templates, usable = model.templates([example.path for example in examples])
    new = Gallery([str(example.person) for example in examples], templates, prints)
    gallery = old.joined(new.take(rows := np.flatnonzero(usable)))
    present = set(map(person_key, gallery.names))
    report_failures(
        [f"{name} has no usable {model.item}." for name in new.names if person_key(name) not in present]
    )
    return gallery, [examples[row].path for row in rows.tolist()]


def _misfiled(gallery: Gallery, trial: ProbeScores, threshold: float, files: Sequence[Path]) -> list[str]:
    """Warnings about the new files, which are the trial's last probes."""
    flags, known = [], trial.own[trial.known]
    middle = np.median(known) if len(known) else -np.inf
    outlying = min(middle - 4.5 * np.median(np.abs(known - middle)), threshold) if len(known) > 4 else -np.inf
    for file, probe in zip(files, range(len(trial.own) - len(files), len(trial.own)), strict=True):
        own, other = trial.own[probe], trial.other[probe]
        name, rival = (gallery.names[place] for place in (trial.people[probe], trial.rival[probe]))
        # Among many people, someone else often comes first by chance.
        if other > own and (other >= threshold or (np.isfinite(own) and len(gallery.names) <= 10)):
            flags.append(f"{file} may be misfiled under {name}: it is more like {rival}.")
        elif np.isfinite(own) and own < outlying:
            flags.append(f"{file} may be misfiled under {name}: it is unlike their other files.")
    return flags


def enroll(parent: M, examples: Sequence[Example], remove: Collection[str]) -> M:
    """A new model: `parent` with the people in `remove` gone, then the examples added."""
    gallery, files = gather(parent, examples, parent.gallery.without(remove))
    if len(gallery.names) > parent.max_people:
        raise DataError(
            f"{parent.name} holds up to {parent.max_people:,} people; got {len(gallery.names):,}."
        )
    kept = {name: content for name, content in parent.files.items() if not name.startswith(GALLERY)}
    model = type(parent)(parent.manifest, kept | gallery.pack())
    model.stored = parent.stored
    notes = [f"Enrolled: {len(gallery.names):,} people, from {len(gallery.owners):,} {model.item}s."]
    measurements = [part for part in parent.manifest.measurements if part.title != TITLE]
    if gallery.names:
        old = len(gallery.owners) - len(files)
        rows = np.r_[0 : old : max(old // _OLD_PROBES, 1), old : old + len(files)]
        trial = model.held_out_scores(gallery, rows)
        notes.append(model.calibrate_gallery(trial))
        model.flags = _misfiled(gallery, trial, model.stranger_threshold, files)
        if figures := trial.figures(model.stranger_threshold):
            method = (
                f"Each {model.item} against the rest. As a stranger, it is tried with its person left out. "
                f"{model.item.capitalize()}s taken on one day flatter these figures."
            )
            measurements.insert(0, Measurement(title=TITLE, method=method, figures=figures))
        if not any(figure.name == "rank-1" for figure in figures):
            notes.append(
                f"Recognition was not measured: that takes two people, and two {model.item}s of one."
            )
    model.store_weights()
    enrolled = bool(parent.manifest.enrolment)
    model.revise(
        name=parent.name if enrolled else f"{parent.name}-enrolled",
        personal=True,
        enrolment=notes,
        measurements=measurements,
    )
    return model
