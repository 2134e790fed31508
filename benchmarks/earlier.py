"""The retrained models beside the folders of soma-zoo 0.1.0, both run by the present code."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import zoo
from benchmarks.timing import Comparison, beside, medians


def run(arguments: Namespace) -> Iterator[Comparison]:
    """From file to answer. It takes `--earlier`."""
    if not arguments.earlier:
        return
    data = arguments.data
    photos = {name: data / "samples" / name for name in ("family.jpg", "crowd.jpg")}
    portrait, film = min((data / "lfw").glob("*/*.jpg")), min((data / "tb").glob("*/images/*"))
    jobs = [
        ("age-fast", {"detector": "yunet"}, photos),
        ("age-fast", {}, photos),
        ("face-embed", {}, {"an LFW photo": portrait, **photos}),
        ("face-hybrid", {}, {"two LFW photos": (portrait, portrait)}),
        ("tb-fast", {}, {"a 512 px film": film}),
    ]
    for name, options, inputs in jobs:
        models = zoo.load(name, **options), zoo.load(arguments.earlier / name)
        for title, source in inputs.items():
            ours, theirs = medians(*(partial(model.predict, [source]) for model in models), repeats=9)
            yield beside(f"{name}{' with YuNet' * bool(options)}, {title}", ours, "0.1.0's", theirs)
