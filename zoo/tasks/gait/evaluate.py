"""How well walks of held-out people are told apart."""

from zoo.gallery.probes import ProbeScores
from zoo.learning.comparison import Scores


def walk_scores(probes: ProbeScores) -> Scores:
    """Rank-1 and the strangers rejected, with each walk tried against the others."""
    right, people = probes.right[probes.known], probes.people[probes.known]
    about = f"{len(right):,} walks of {len(set(probes.people))} people whom neither model was trained on"
    return Scores(probes.figures() + probes.open_set(), right.astype(float), people, about)
