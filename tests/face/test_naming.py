"""Naming in video."""

import numpy as np
import pytest
from PIL import Image

import zoo
from tests.age.test_video import clip, scene
from tests.support import face, json_lines, loaded, write
from zoo.gallery.metric import Cosine
from zoo.tasks.face.video.pooling import NamedPerson, Roster
from zoo.tasks.face.video.results import Named
from zoo.vision.looks import Look
from zoo.vision.video import Video
from zoo.vision.watching import FrameResult

NAME = "Gr\u00e2ce"


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@pytest.fixture(scope="module")
def staff(tmp_path_factory):
    folder = tmp_path_factory.mktemp("naming")
    write(folder / "people" / NAME / "a.png", face(0, 160))
    return loaded("face-embed").enroll(folder / "people").save(folder / "staff")


def test_a_track_gets_one_name_and_one_event(staff, command, tmp_path):
    there = [scene((face(0, 120), 40 + 2 * n, 60)) for n in range(15)]
    video = clip(tmp_path / "a.avi", there + [scene()] * 45 + there)
    outcome = command("predict", staff, video, "--json", "--out", tmp_path / "out")
    *lines, counts = json_lines(outcome.out)
    events = [(line["event"], line["track"], line["identity"]) for line in lines if "event" in line]
    assert outcome.status == 0 and events == [("named", 1, NAME), ("returned", 2, NAME)]
    names = [found["identity"] for line in lines[:16] for found in line.get("faces", ())]
    assert names == [None] * names.index(NAME) + [NAME] * (15 - names.index(NAME)) and names.index(NAME) < 8
    assert (counts["counts"], counts["strangers"], counts["unknown"]) == ({NAME: 2}, 0, 0)
    assert len(list(Video(tmp_path / "out" / "a.annotated.mp4"))) == 75


def test_a_mistake_gets_a_sentence(staff, tmp_path):
    with pytest.raises(zoo.ModelError, match="no one to name"):
        loaded("face-embed").watch(tmp_path / "a.mp4")
    with pytest.raises(zoo.ModelError, match="no option 'child_age'"):
        zoo.load(staff).watch(tmp_path / "a.mp4", child_age=5)
    with pytest.raises(zoo.InputError, match=r"^To watch the camera rtsp://door/live, give it as Camera"):
        zoo.load(staff).watch("rtsp://ann:sesame@door/live")


@pytest.mark.parametrize("noise", [0.3, 1.0])
def test_pooling_names_no_more_strangers_than_one_look_and_all_the_known(noise):
    rng = np.random.default_rng(0)
    faces = unit(rng.normal(size=(140, 32)))
    looks = unit(faces[:, None] + noise * unit(rng.normal(size=(140, 8, 32))))
    best = (looks @ faces[:20].T).max(2)
    threshold = np.quantile(best[20:], 0.8)
    roster = Roster([str(n) for n in range(20)], faces[:20], Cosine(), threshold, (-1, -1))
    people = [NamedPerson(0, roster) for _ in faces]
    for person, own in zip(people, looks, strict=True):
        for time, values in enumerate(own):
            person.add(Look(values, rng.uniform(0.5, 1), time))
    assert [person.identity for person in people[:20]] == roster.names
    assert np.mean([person.identity is not None for person in people[20:]]) <= 0.2


def test_a_name_does_not_pass_to_someone_who_takes_the_place():
    ann, other = np.eye(2, dtype=np.float32)
    person = NamedPerson(1, Roster(["Ann"], ann[None], Cosine(), 0.5, (0.1, 0.3)))
    assert all(person.add(Look(ann, 1.0, time)) for time in range(3)) and person.identity == "Ann"
    assert person.add(Look(other, 1.0, 3)) and person.add(Look(ann, 1.0, 4)) and person.score == 1
    person.jump()
    assert person.due == 0 and not person.add(Look(other, 0.01, 5))


def test_a_stranger_in_a_known_persons_place(data, tmp_path):
    def head(name, number):
        return np.asarray(Image.open(data / "lfw" / name / f"{name}_{number:04}.jpg"))[15:235, 15:235]

    write(tmp_path / "people" / "Tony" / "a.png", head("Tony_Blair", 1))
    heads = [head("Tony_Blair", 2)] * 20 + [head("Bill_Clinton", 1)] * 20
    model = loaded("face-sface").enroll(tmp_path / "people")
    results = list(model.watch(clip(tmp_path / "a.avi", [scene((each, 90, 10)) for each in heads])))
    named = [r.frame for r in results if isinstance(r, FrameResult) and any(f.identity for f in r.faces)]
    assert [r.identity for r in results if isinstance(r, Named)] == ["Tony"] and named[-1] == 19
