"""Seeded damage to every form of walk file: the reader gives frames or an InputError, and nothing else."""

import io

import numpy as np
import pytest

import zoo
from tests.gait.forms import SDK, WALK, flat, long_rows, text, timed, titles
from tests.support import loaded, write
from zoo.inference.results import Failure
from zoo.tasks.gait.data import read_walk
from zoo.tasks.gait.skeletons.layouts import LAYOUTS

SHORT = WALK[:24]
FORMS = {
    "KGBD": text([(SDK[j], *xyz) for _, j, *xyz in long_rows(SHORT)], ";"),
    "long": text(
        [(f, f"{f / 60:.3f}", 1, *row) for f, *row in long_rows(SHORT)],
        header=[["frame", "time", "body", "joint", *"xyz"]],
    ),
    "wide": text([(1, *row) for row in timed(flat(SHORT), 15)], header=[["body_id", "time", *titles(SDK)]]),
    "times of day": text(
        [(f"10:00:{n / 15:06.3f}", *row) for n, row in enumerate(flat(SHORT))], "\t", [["Time", *titles(SDK)]]
    ),
    "two header rows": text(flat(SHORT), ";", [[c for j in SDK for c in (j, "", "")], list("xyz" * 20)]),
    "numbered": text(timed([v for j, xyz in enumerate(f) for v in (j, *xyz)] for f in SHORT), "\t"),
    "bare": text(timed(flat(SHORT), 60), " "),
}
JUNK = [
    *',;\t\n\r" -.#\0',
    "",
    "\n\n",
    "nan",
    "inf",
    "-inf",
    "1e308",
    "1e-320",
    "9" * 30,
    "Head",
    "x",
    "\u0663",
    "0",
]


def damaged(content, rng):
    """The text with one to three faults."""
    for _ in range(rng.integers(1, 4)):
        lines, junk = content.split("\n"), JUNK[rng.integers(len(JUNK))]
        at, line = int(len(content) * rng.random() ** 3), int(len(lines) * rng.random() ** 3)
        separator = max(",;\t ", key=content.count)
        cells = [row.split(separator) for row in lines]
        column = int(len(cells[line]) * rng.random() ** 2)
        content = [
            content[:at],
            content[at:],
            content[:at] + junk + content[at + rng.integers(12) :],
            content.replace(content[at : at + 1] or "1", junk),
            "\n".join(lines[:line] + lines[line + 1 :]),
            "\n".join(lines[: line + 1] + lines[line:]),
            "\n".join(rng.permutation(lines)),
            text([row[:column] + row[column + 1 :] for row in cells], separator),
            text([cells[0], *([*row[:column], junk, *row[column + 1 :]] for row in cells[1:])], separator),
        ][rng.integers(9)]
    return content


def is_read_or_refused(file):
    try:
        frames, places = read_walk(file)
    except zoo.InputError as error:
        return 0 < len(str(error)) < 400
    sound = frames.dtype == np.float32 and np.isfinite(frames).all()
    return sound and frames.shape[1] in LAYOUTS and (places is None or len(places) == len(frames))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_table_is_read_or_refused(form, tmp_path):
    for seed in range(60):
        file = write(tmp_path / "walk.csv", damaged(FORMS[form], np.random.default_rng(seed)))
        assert is_read_or_refused(file), seed


def test_a_damaged_array_file_is_read_or_refused(tmp_path):
    np.save(content := io.BytesIO(), SHORT)
    for seed in range(100):
        rng, changed = np.random.default_rng(seed), np.frombuffer(content.getvalue(), np.uint8).copy()
        changed[rng.integers(0, 128 if seed % 2 else len(changed), 3)] = rng.integers(0, 256, 3)
        kept = changed[: rng.integers(len(changed))] if seed % 5 == 0 else changed
        assert is_read_or_refused(write(tmp_path / "walk.npy", kept.tobytes())), seed


def test_every_damaged_walk_gets_one_answer_and_spoils_no_other(tmp_path):
    whole, model = text(timed(flat(WALK), 20), header=[["time", *titles(SDK)]]), loaded("gait-embed")
    files = [
        write(tmp_path / f"{seed}.csv", damaged(whole, np.random.default_rng(seed))) for seed in range(20)
    ]
    *results, last = model.stream([*files, good := write(tmp_path / "good.csv", whole)])
    assert [result.input for result in results] == [str(file) for file in files]
    assert last == model.predict(good)[0] and 0 < sum(isinstance(r, Failure) for r in results) < len(files)
