"""One film scores the same however it is stored, and what is no film is refused."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import zoo
from tests.support import PORTRAIT, encoded, film, json_lines, loaded, write
from tests.tb.dicoms import dicom
from zoo.inference.results import Failure
from zoo.tasks.tb.films.views import decode_film, view
from zoo.vision.header import read_header


def twelve_bits(pixels):
    return np.rint(pixels * (4095 / 255))


FORMS = {
    "16-bit PNG": lambda p: encoded(p.astype(np.uint16) * 257),
    "12 bits in 16": lambda p: encoded(twelve_bits(p).astype(np.uint16)),
    "RGB JPEG": lambda p: encoded(np.dstack([p] * 3), "JPEG", quality=95),
    "DICOM": lambda p: dicom(twelve_bits(p)),
    "MONOCHROME1": lambda p: dicom(4095 - twelve_bits(p), polarity="MONOCHROME1"),
    "rescaled": lambda p: dicom(4095 - twelve_bits(p), RescaleSlope=-2, RescaleIntercept=9000),
    "windowed": lambda p: dicom(
        np.pad(p[1:] * 4.0 + 1000, ((1, 0), (0, 0)), constant_values=1000),
        WindowCenter=1510,
        WindowWidth=1021,
    ),
    "JPEG DICOM": lambda p: dicom(p, 8, compression="JPEG"),
    "JPEG 2000 DICOM": lambda p: dicom(p * 257.0, 16, compression="JPEG2000"),
    "4,900 px": lambda p: cv2.resize(p, (4020, 4900), interpolation=cv2.INTER_CUBIC),
    "black border": lambda p: np.pad(p, ((20, 90), (60, 35))),
    "white border": lambda p: np.pad(p, ((70, 0), (45, 45)), constant_values=255),
}
NO_FILMS = {
    "portrait": lambda: PORTRAIT,
    "blank": lambda: np.full((512, 512), 128, np.uint8),
    "noise": lambda: np.random.default_rng(0).integers(0, 256, (512, 512), np.uint8),
    "sideways": lambda: np.rot90(film(1)),
    "upside down": lambda: np.rot90(film(1), 2),
    "negative": lambda: 255 - film(1),
}


def probability(source):
    return loaded("tb-fast").predict([source])[0].tb_probability


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_film_scores_the_same(form):
    pixels = film(3, spots=True)
    assert probability(FORMS[form](pixels)) == pytest.approx(probability(pixels), abs=0.03)


def test_every_form_of_real_films_scores_the_same(data):
    for file in sorted((data / "tb").glob("*/images/*"))[::175]:
        pixels, wanted = np.asarray(Image.open(file).convert("L")), probability(file)
        got = {form: probability(FORMS[form](pixels)) for form in FORMS}
        assert got == pytest.approx(dict.fromkeys(FORMS, wanted), abs=0.04)


@pytest.mark.parametrize("kind", NO_FILMS)
def test_what_is_no_upright_film_is_refused_here_and_when_served(kind, served):
    for url in (None, served("tb-fast")[0].grpc_url):
        bad, good = loaded("tb-fast").stream([NO_FILMS[kind](), film()], url)
        assert "not an upright chest film" in bad.error
        assert good.label in ("tb", "not_tb")


@pytest.mark.parametrize("half", [np.s_[:256], np.s_[256:], np.s_[:, :256], np.s_[:, 256:]])
def test_half_a_film_is_refused(half):
    with pytest.raises(zoo.InputError, match="part of a lung is outside the picture"):
        probability(film(1)[half])


def test_a_screenshot_is_refused():
    screen = np.full((640, 960), 45, np.uint8)
    screen[:50], screen[50:, :170], screen[80:592, 300:812] = 200, 150, film(1)
    for n in range(10):
        cv2.putText(screen, f"Series {n}", (10, 100 + 50 * n), 0, 0.8, 0, 2)
        cv2.rectangle(screen, (10 + 60 * n, 8), (50 + 60 * n, 42), 90, -1)
    with pytest.raises(zoo.InputError, match="viewer's window"):
        probability(screen)


def test_any_disease_is_at_least_as_likely_as_tb_and_goes_with_the_weights():
    clear, spotted = loaded("tb-fast").predict([film(), film(3, spots=True)])
    assert clear.tb_probability <= clear.abnormal_probability < spotted.abnormal_probability <= 1
    (model := loaded("tb-fast").copy()).network.get_layer("layernorm").beta.assign_add(
        np.full(384, 0.01, np.float32)
    )
    assert model.predict(film())[0].abnormal_probability is None


def test_a_refused_row_carries_no_score():
    model = loaded("tb-fast")
    outputs = model.run(model.signatures()["serving_default"])(
        {"image_bytes": np.array([PORTRAIT.read_bytes()], object)}
    )
    assert (outputs["label"][0], outputs["tb_probability"][0]) == (b"refused", -1)


def test_real_films_get_through(data):
    films = [*sorted((data / "tb").glob("*/images/*_1.*"))[::2], *(data / "samples").glob("*.dcm")]
    refused = [r.input for r in loaded("lung-segmenter").stream(films) if isinstance(r, Failure)]
    assert len(refused) <= len(films) / 100 and not any(name.endswith(".dcm") for name in refused)


def test_a_converted_dicom_scores_the_same_and_no_patient_field_gets_out(command, tmp_path):
    file = write(tmp_path / "in" / "IM0001", dicom(4095 - twelve_bits(film(2)), polarity="MONOCHROME1"))
    converted = command("convert", tmp_path / "in", "--out", tmp_path / "out")
    done = command(
        "predict", "tb-fast", file, tmp_path / "out", "--json", "--plot", tmp_path / "out" / "plots"
    )
    original, copy = json_lines(done.out)
    assert original["tb_probability"] == copy["tb_probability"]
    assert "not a medical device" in command("info", "tb-fast").out
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*.png"))
    assert b"Roe^" not in written + (done.out + done.err + converted.out).encode()


def test_a_cut_off_dicom():
    with pytest.raises(zoo.InputError, match="truncated"):
        probability(dicom(film())[:-5000])


def test_the_mask_has_the_images_size_and_place(command, tmp_path):
    (plain,) = loaded("lung-segmenter").predict(film())
    file = write(tmp_path / "a.png", FORMS["black border"](film()))
    command("predict", "lung-segmenter", file, "--out", tmp_path, "--plot", tmp_path)
    mask = np.asarray(Image.open(tmp_path / "a.mask.png")) > 0
    assert np.mean(mask != FORMS["black border"](plain.mask)) < 0.003
    assert 0.15 < plain.lung_fraction < 0.45 and (tmp_path / "a.plot.png").exists()


@pytest.mark.parametrize(("height", "width", "channels"), [(2900, 2400, 1), (1500, 2200, 3)])
def test_a_large_film_is_cut_at_its_border_and_reduced(height, width, channels):
    inner = np.asarray(Image.fromarray(film(1)).resize((width, height)))
    inner = np.uint8(inner.clip(0, 230) + np.random.default_rng(0).integers(0, 25, inner.shape))
    stored = np.pad(inner, [(131, 17), (0, 250)])[..., None].repeat(channels, 2).squeeze()
    data = tf.constant(encoded(stored, "PNG" if channels == 1 else "BMP"))
    got = decode_film(data, read_header(data))
    assert got.frame.numpy().tolist() == [131, 0, 131 + height, width]
    wanted = tf.nn.avg_pool2d(tf.image.resize(inner[None, ..., None], [1344, 1344]), 2, 2, "VALID")[0]
    np.testing.assert_allclose(got.pixels, wanted, atol=0.1)


def test_the_chest_view_keeps_a_rim_that_the_lungs_view_blanks():
    lungs = np.zeros((160, 160, 1), np.float32)
    lungs[20:140, 20:60] = lungs[20:140, 100:140] = 1
    pixels = tf.constant(np.random.default_rng(0).uniform(100, 200, (320, 320, 1)), tf.float32)
    lungs_only, chest = (
        view(pixels, lungs, 224, region, "standard")[112, :, 0] for region in ("lungs", "chest")
    )
    assert not lungs_only[86:138].numpy().any()
    assert chest[70:86].numpy().all() and not chest[94:130].numpy().any()
