import json
import re

import numpy as np
import pytest

import zoo
from tests.support import assert_same, face, film, json_lines, loaded, write
from zoo.data.classes import classed_files
from zoo.serving.scan import faults


def striped(pixels):
    return np.uint8(0.9 * pixels + 8 * (np.arange(len(pixels)) // 12 % 2)[:, None])


def test_films_get_labels_that_evaluate_export_and_serve(small_tb, command, tmp_path, served):
    for seed in range(1, 10):
        pixels = striped(film(seed)) if seed % 3 == 2 else film(seed, spots=seed % 3 == 1)
        write(tmp_path / "data" / ("Zoë", "spotted", "=striped")[seed % 3] / f"{seed}.png", pixels)
    assert (
        command("finetune", small_tb, tmp_path / "data", "--new-labels", "--out", tmp_path / "mine").status
        == 0
    )
    done = command(
        "predict", tmp_path / "mine", sample := write(tmp_path / "new.png", striped(film(50))), "--json"
    )
    (answer,) = json_lines(done.out)
    assert answer.keys() == {"input", "model", "label", "probabilities"} and answer["label"] == "=striped"
    assert sum(answer["probabilities"].values()) == pytest.approx(1, abs=1e-4)
    assert not re.search(
        r"\btb|_tb", json.dumps([answer["model"], answer["probabilities"], done.err]), re.IGNORECASE
    )

    model = zoo.load(tmp_path / "mine")
    assert model.evaluate(tmp_path / "data", tmp_path / "report").figure("accuracy").value == 1
    assert model.manifest.terms == loaded("tb-fast").manifest.terms and "Zoë" in model.card
    server, folder = served("mine", model)
    good, bad = model.stream([sample, np.zeros((300, 300))], server.rest_url)
    assert_same(good, model.predict(sample)[0])
    assert "blank" in bad.error and not list(faults(folder))
    write(tmp_path / "data" / "other" / "x.png", film())
    with pytest.raises(zoo.DataError, match="'other', and mine knows only"):
        model.evaluate(tmp_path / "data")


def test_faces_get_labels_from_a_table_and_the_whole_network_trains(tmp_path):
    def rows(seeds):
        for seed in seeds:
            pixels = face(seed, 64)
            file = write(tmp_path / f"{seed}.png", pixels[..., 0] if seed % 2 else pixels)
            yield f"{file.name};{('colour', 'Grey', 'COLOUR ', 'grey')[seed % 4]}"

    data, more = (
        write(tmp_path / f"{s}.csv", "\n".join(["File;Class", *rows(range(s, s + 6))])) for s in (1, 7)
    )
    parent = loaded("age-fast")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("zoo.tasks.age.train.FaceClassifierTrainer.duplicate_likeness", 0.999)
        model = parent.finetune(data, new_labels=True, validation_data=more, epochs=1)
    assert model.manifest.labels == ["COLOUR", "Grey"] and model.history["epoch"] == [1]
    assert "Trained from the parent's weights" in model.card
    (result,) = zoo.load(model.save(tmp_path / "mine")).predict([face(40)[..., 0]])
    assert result.label == "Grey" and set(result.to_dict()) == {"input", "model", "label", "probabilities"}


def test_what_cannot_be_learnt_is_named(tmp_path):
    write(tmp_path / "a" / "one" / "x.png", face())
    with pytest.raises(zoo.DataError, match="New labels are 2 to"):
        loaded("age-fast").finetune(tmp_path / "a", new_labels=True)
    with pytest.raises(zoo.ModelError, match="cannot learn new labels"):
        loaded("gait-embed").finetune(tmp_path / "a", new_labels=True)
    for part in ("train", "test"):
        write(tmp_path / "b" / part / "cat" / "x.png", b"")
    with pytest.raises(zoo.DataError, match="parts of a split"):
        list(classed_files(tmp_path / "b", lambda _: True))
