import cv2
import huggingface_hub
import keras
import numpy as np
import pytest

import zoo
from tests.support import PORTRAIT, face, loaded, need_hub, write
from zoo.store.folder import WEIGHTS
from zoo.tasks.face.published.sface import SFACE
from zoo.vision import yunet


def test_the_network_is_opencvs():
    model = loaded("face-sface")
    theirs = cv2.FaceRecognizerSF.create(str(SFACE.file.fetch()), "")
    crops = np.stack([face(1, 112), np.random.default_rng(0).integers(0, 256, (112, 112, 3), np.uint8)])
    wanted = np.concatenate([theirs.feature(crop[..., ::-1].copy()) for crop in crops])
    np.testing.assert_allclose(model.networks()[0](crops.astype(np.float32)), wanted, atol=1e-4)


def test_from_file_to_embedding_it_agrees_with_opencvs_recipe():
    (found,) = loaded("face-sface").predict(PORTRAIT)[0].faces
    photo, theirs = cv2.imread(str(PORTRAIT)), cv2.FaceRecognizerSF.create(str(SFACE.file.fetch()), "")
    (row,) = cv2.FaceDetectorYN.create(str(yunet.FILE.fetch()), "", photo.shape[1::-1]).detect(photo)[1]
    (wanted,) = theirs.feature(theirs.alignCrop(photo, row))
    assert found.embedding @ wanted / np.linalg.norm(wanted) > 0.9


def test_a_gallerys_folder_leaves_opencvs_weights_out(tmp_path):
    write(tmp_path / "people" / "Grace" / "1.png", face())
    folder = loaded("face-sface").enroll(tmp_path / "people").save(tmp_path / "staff")
    assert (folder / WEIGHTS).stat().st_size < 100
    assert zoo.load(folder).predict(PORTRAIT)[0].faces[0].identity == "Grace"


def test_without_the_files_the_error_says_what_to_do(command, monkeypatch, tmp_path):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setenv("ZOO_BACKBONES", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    done = command("verify", "face-sface", PORTRAIT, PORTRAIT)
    assert done.status and "ZOO_BACKBONES" in done.err and ".onnx" in done.err and "Traceback" not in done.err


def test_options_that_sface_lacks(tmp_path):
    write(tmp_path / "Grace" / "1.png", face())
    with pytest.raises(zoo.ModelError, match="detector of face-sface is yunet"):
        zoo.load("face-sface", detector="mtcnn")
    with pytest.raises(zoo.ModelError, match="from scratch"):
        zoo.load("face-sface").finetune(tmp_path, from_scratch=True)


def test_yunet_survives_a_keras_file(tmp_path):
    (network := need_hub(yunet.published_yunet)).save(tmp_path / "yunet.keras")
    image = face(side=64)[None].astype(np.float32)
    np.testing.assert_array_equal(
        keras.models.load_model(tmp_path / "yunet.keras")(image)[0], network(image)[0]
    )


def test_face_embed_behind_yunet_keeps_that_detector_when_saved(tmp_path):
    model = need_hub(lambda: zoo.load("face-embed", detector="yunet"))
    result, usual = (each.predict([(PORTRAIT, face(1))])[0] for each in (model, loaded("face-embed")))
    assert result.same and result.a_box != usual.a_box
    assert zoo.load(model.save(tmp_path / "m")).framing.detector == "yunet"
