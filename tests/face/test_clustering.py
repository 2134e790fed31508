import csv

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score

import zoo
from tests.support import face, json_lines, loaded, write
from zoo.tasks.face.clustering.linkage import average_linkage
from zoo.tasks.face.clustering.results import Clustering, Member


def people(seed, sizes, noise):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    faces = rng.normal(size=(len(sizes), 128))[truth] + rng.normal(0, noise, (len(truth), 128))
    return (faces / np.linalg.norm(faces, axis=1, keepdims=True)).astype(np.float32), truth


@pytest.mark.parametrize("seed", range(5))
def test_no_two_clusters_are_left_that_should_have_joined(seed):
    faces, _ = people(seed, [9, 6, 3, 1, 1], noise=1.5)
    labels = average_linkage(faces, faces, 0.3)
    means = np.array([faces[labels == n].mean(0) for n in range(labels.max() + 1)])
    sizes = np.bincount(labels).tolist()
    assert np.triu(means @ means.T, 1).max() <= 0.3 and sizes == sorted(sizes, reverse=True) and sizes[0] > 2


@pytest.mark.parametrize("seed", range(3))
def test_blocks_that_are_smaller_than_a_person_give_the_same_people(seed):
    faces, truth = people(seed, [90, 30, 8, 3, 2, 2, *[1] * 30], noise=0.6)
    faces, truth = np.repeat(faces, 6, 0), np.repeat(truth, 6)  # bursts, which are all their own neighbours
    labels = average_linkage(faces, faces, 0.5, block=40)
    assert adjusted_rand_score(truth, labels) == 1


def test_none_one_and_all_apart():
    apart = np.eye(9, dtype=np.float32)
    assert [average_linkage(apart[:n], apart[:n], 0.5, 4).tolist() for n in (0, 1, 9)] == [
        [],
        [0],
        [*range(9)],
    ]


def test_from_a_folder_to_a_gallery(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "photos" / "=two.png", np.hstack([face(0), face(1)]))
    write(tmp_path / "photos" / "z\u00e9" / "one.png", face(2))
    write(tmp_path / "photos" / "blank.png", np.zeros((90, 90), np.uint8))
    write(tmp_path / "photos" / "cut.jpg", b"\xff\xd8\xff")
    outcome = command("cluster", "face-embed", "photos", "--out", "groups", "--json")
    lines = json_lines(outcome.out)
    assert outcome.status == 1 and ["error" in line for line in lines] == [False, False, True, False]
    assert [[found["cluster"] for found in line.get("faces", ())] for line in lines] == [[1, 1], [], [], [1]]
    groups = tmp_path / "groups"
    assert sorted(file.name for file in groups.iterdir()) == ["cluster-1.jpg", "faces.csv"]
    assert groups.stat().st_mode & 0o777 == 0o700

    header, *rows = csv.reader((groups / "faces.csv").read_text("utf-8-sig").splitlines())
    assert header[:6] == ["path", "person", "x0", "y0", "x1", "y1"] and [row[1] for row in rows] == [""] * 3
    with (groups / "faces.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([header, *([row[0], "Grace", *row[2:]] for row in rows)])
    gallery = loaded("face-embed").enroll(groups / "faces.csv").gallery
    assert list(gallery.owners) == ["Grace"] * 3

    again = command("cluster", "face-embed", "photos", "--out", "groups")
    assert again.status == 1 and "never overwritten" in again.err


def test_every_face_is_on_a_sheet_and_an_array_cannot_go_in_the_table(tmp_path):
    clustering = loaded("face-embed").cluster([face(0), face(1)], threshold=1e6)
    assert [len(members) for members in clustering.clusters] == [1, 1]
    with pytest.raises(zoo.InputError, match=r"input \d is not a file"):
        clustering.write(tmp_path / "a")
    member = Member(__file__, *clustering.clusters[0][0][1:])
    Clustering([], [[member] * 121, [member] * 2, [member], [member]], 0.5).write(tmp_path / "b")
    sizes = {file.name: Image.open(file).size for file in (tmp_path / "b").glob("*.jpg")}
    assert sizes == {
        "cluster-1.jpg": (1204, 1164),
        "cluster-1-page-2.jpg": (104, 120),
        "cluster-2.jpg": (204, 120),
        "alone.jpg": (204, 120),
    }


def test_a_model_without_embeddings_says_so(command, tmp_path):
    assert "cannot group faces" in command("cluster", "age-fast", tmp_path).err
