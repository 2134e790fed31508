"""Checks on files that are being enrolled: copies, and files under the wrong name."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zoo.data.examples import Example, Region, fingerprints, name_key
from zoo.gallery.probes import ProbeScores
from zoo.gallery.store import Gallery

log = logging.getLogger(__name__)

TITLE = "The enrolled people"


def distinct(examples: Sequence[Example], gallery: Gallery) -> tuple[list[Example], np.ndarray]:
    """The examples that are neither in the gallery nor copies of each other, and their fingerprints."""
    owners = dict(zip(gallery.prints.tolist(), gallery.owners, strict=True))
    prints, kept = fingerprints(examples)[:, 0], []
    for row, (example, mark) in enumerate(zip(examples, prints.tolist(), strict=True)):
        if mark not in owners:
            owners[mark] = str(example.person)
            kept.append(row)
        elif name_key(owners[mark]) != name_key(str(example.person)):
            log.warning("Left out %s: the same file is filed under %s.", example.source, owners[mark])
    return [examples[row] for row in kept], prints[kept]


def misfiled(
    gallery: Gallery, probes: ProbeScores, threshold: float, files: Sequence[Path | Region]
) -> list[str]:
    """Warnings about the new files, which are the trial's last probes."""
    flags, known = [], probes.own[probes.known]
    middle = np.median(known) if len(known) else -np.inf
    outlying = min(middle - 4.5 * np.median(np.abs(known - middle)), threshold) if len(known) > 4 else -np.inf
    for file, probe in zip(files, range(len(probes.own) - len(files), len(probes.own)), strict=True):
        own, other = probes.own[probe], probes.other[probe]
        name, rival = (gallery.names[place] for place in (probes.people[probe], probes.rival[probe]))
        # Among many people, someone else often comes first by chance.
        is_beaten = other > own and not probes.right[probe]
        if is_beaten and (other >= threshold or (np.isfinite(own) and len(gallery.names) <= 10)):
            flags.append(f"{file} may be misfiled under {name}: it is more like {rival}.")
        elif np.isfinite(own) and own < outlying:
            flags.append(f"{file} may be misfiled under {name}: it is unlike their other files.")
    return flags
