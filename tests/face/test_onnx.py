import cv2
import numpy as np
import onnxruntime
import pytest

import zoo
from tests import tiny
from tests.face import onnx_models
from tests.support import face, loaded, write
from zoo.serving.scan import repeated_bytes
from zoo.tasks.face.published.onnx_import import convert


def agree(content, side, pixels="BGR, -1 to 1"):
    images = np.random.default_rng(0).uniform(0, 255, (2, side, side, 3)).astype(np.float32)
    given = images if pixels == "RGB, 0 to 255" else (images[..., ::-1] - 127.5) / 128
    session = onnxruntime.InferenceSession(content)
    wanted = [
        session.run(None, {session.get_inputs()[0].name: i.transpose(2, 0, 1)[None]})[0][0] for i in given
    ]
    np.testing.assert_allclose(convert(content, pixels)[1](images), wanted, atol=1e-4)


def some_people(data, folder, count):
    for person in [p for p in sorted((data / "lfw").glob("*/")) if len(list(p.iterdir())) == 3][:count]:
        folder.mkdir(exist_ok=True)
        (folder / person.name).symlink_to(person)
    return folder


@pytest.mark.parametrize("family", ["arcface", "mobilefacenet", "sface"])
def test_each_family_matches_onnxruntime(family):
    agree(
        getattr(onnx_models, family)(),
        onnx_models.SIDE,
        "RGB, 0 to 255" if family == "sface" else "BGR, -1 to 1",
    )


def test_the_real_mobilefacenet_matches_onnxruntime(data):
    agree((data / "samples" / "mobilefacenet.onnx").read_bytes(), 112)


def test_the_real_sface_matches_opencv_and_yunet_is_no_embedder(data):
    file = data / "samples" / "face_recognition_sface_2021dec_int8bq.onnx"
    crop = face(0, 112)
    wanted = cv2.FaceRecognizerSF.create(str(file), "").feature(np.ascontiguousarray(crop[..., ::-1]))
    np.testing.assert_allclose(convert(file.read_bytes(), "RGB, 0 to 255")[1](crop[None]), wanted, atol=1e-3)
    with pytest.raises(zoo.ModelError, match=r"^a face embedder gives one vector; this has 12 outputs$"):
        convert(file.with_name("face_detection_yunet_2023mar_int8bq.onnx").read_bytes(), "RGB, 0 to 255")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (onnx_models.with_operator("Softplus"), r"operator\(s\) Softplus"),
        (onnx_models.with_operator("Relu"), "gives one vector"),
        (onnx_models.with_operator("Transpose"), "at its Transpose node"),
        (onnx_models.sface()[:900], "not an ONNX file"),
        (b"", "not an ONNX file"),
    ],
    ids=["operator", "output", "use", "cut", "empty"],
)
def test_what_cannot_be_converted_says_why(content, message, tmp_path):
    with pytest.raises(zoo.ModelError, match=message):
        loaded("face-embed").finetune(tmp_path, backbone=write(tmp_path / "net.onnx", content))


def test_a_backbone_never_gets_the_parents_threshold(tmp_path):
    tiny.photos(tmp_path / "data")
    with pytest.raises(zoo.DataError, match="needs its own threshold"):
        loaded("face-embed").finetune(
            tmp_path / "data", backbone=write(tmp_path / "n.onnx", onnx_models.sface())
        )


def test_a_converted_network_trains(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.tasks.face.published.backbone.PIXELS", ["RGB, -1 to 1", "BGR, ImageNet"])
    for seed in range(1, 11):
        write(tmp_path / "data" / f"p{seed % 5}" / f"{seed}.png", face(seed))
    backbone = write(tmp_path / "n.onnx", onnx_models.mobilefacenet())
    calibrated = zoo.load(
        loaded("face-embed").finetune(tmp_path / "data", backbone=backbone).save(tmp_path / "m")
    )
    assert "EXTRAPOLATED" in calibrated.card and calibrated.verify(face(), face(1)).extrapolated
    assert (
        calibrated.finetune(tmp_path / "data", epochs=1).files["weights.safetensors"]
        != calibrated.files["weights.safetensors"]
    )
    assert not repeated_bytes(calibrated.export(tmp_path / "repo"))


def test_the_real_mobilefacenet_behind_our_detector(command, data, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "zoo.tasks.face.published.backbone.PIXELS", ["RGB, 0 to 255", "RGB, -1 to 1", "RGB, 0 to 1"]
    )
    people, backbone = some_people(data, tmp_path / "people", 24), data / "samples" / "mobilefacenet.onnx"
    done = command("finetune", "face-embed", people, "--backbone", backbone, "--out", tmp_path / "m")
    model = zoo.load(tmp_path / "m")
    assert "pixels as RGB, -1 to 1" in done.out and "NonCommercial" not in model.card

    lines = (data / "lfw" / "pairs.txt").read_text().splitlines()
    (tmp_path / "lfw").symlink_to(data / "lfw")
    evaluation = model.evaluate(write(tmp_path / "pairs.txt", "\n".join(["10 10", *lines[1::30]])))
    assert evaluation.figure("accuracy over the folds").value >= 0.95
