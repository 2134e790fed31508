import numpy as np
import pytest

from tests.support import film, loaded, write
from tests.tb.dicoms import dicom
from zoo import DataError
from zoo.data.examples import read_examples
from zoo.tasks.tb.data import labelled_films, masked_films


def read(data, name="tb-fast"):
    return {example.path.name: example for example in loaded(name).read_data(data)}


def test_the_nlm_layouts_as_published(tmp_path):
    for name in (
        "MontgomerySet/CXR_png/MCUCXR_0104_1.png",
        "MontgomerySet/ManualMask/leftMask/MCUCXR_0104_1.png",
        "MontgomerySet/ManualMask/rightMask/MCUCXR_0104_1.png",
        "ChinaSet/CXR_png/CHNCXR_0001_0.png",
        "ChinaSet/mask/CHNCXR_0001_0_mask.png",
    ):
        write(tmp_path / name, b"")
    write(
        tmp_path / "MontgomerySet/ClinicalReadings/MCUCXR_0104_1.txt",
        "Patient's Sex: F \nPatient's Age: 027Y\n",
    )
    write(tmp_path / "ChinaSet/ClinicalReadings/CHNCXR_0001_0.txt", "male 45yrs\nnormal")
    shenzhen, montgomery = read(tmp_path).values()
    assert (montgomery.label, montgomery.attributes) == (
        1,
        {"site": "Montgomery", "sex": "female", "age": "18-34"},
    )
    assert (shenzhen.label, shenzhen.attributes) == (0, {"site": "Shenzhen", "sex": "male", "age": "35-54"})
    assert [len(example.label) for example in read(tmp_path, "lung-segmenter").values()] == [1, 2]


@pytest.mark.parametrize(
    ("sick", "well"),
    [("tb", "not_tb"), ("Tuberculosis", "NORMAL"), ("TB+", "TB-"), ("1", "0"), ("pos", "Non-TB")],
)
def test_a_folder_a_class(tmp_path, sick, well):
    write(tmp_path / sick / "a.png", b"")
    write(tmp_path / well / "2024" / "b.dcm", b"")
    assert {name: example.label for name, example in read(tmp_path).items()} == {"a.png": 1, "b.dcm": 0}


def classes(root, names):
    for name in names.split():
        write(root / name, b"")
    return " ".join(f"{e.path.stem}={e.label}" for e in read_examples(root, labelled_films))


WELL, SICK = "MCUCXR_0001_0", "MCUCXR_0002_1"


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        ("TB/normal/a.png TB/tb/b.png TB/unsorted/x.png TB/y.png", "a=0 b=1"),
        (f"tb/images/{WELL}.png tb/images/{SICK}.png tb/unsorted/x.png", f"{WELL}=0 {SICK}=1"),
        (f"tb/{WELL}.png tb/{SICK}.png", f"{WELL}=0 {SICK}=1"),
        (f"normal/{WELL}.png tb/{SICK}.png tb/x.png", f"{WELL}=0 {SICK}=1 x=1"),
        ("normal/1/a.png tb/0/b.png tb/1/c.png", "a=0 b=1 c=1"),
        ("0/tb/a.png 1/normal/b.png", "a=1 b=0"),
        ("tb/0/a.png tb/1/b.png tb/2/c.png", "a=1 b=1 c=1"),
        ("-/x.png tb/a.png", "a=1"),
    ],
)
def test_which_folders_are_classes(tmp_path, names, wanted):
    assert classes(tmp_path, names) == wanted


@pytest.mark.parametrize(
    "names",
    [
        f"tb/{WELL}.png normal/a.png",
        f"normal/{SICK}.png",
        f"tb/{WELL}.png",
        f"tb/{WELL}.png tb/{SICK}.png images/MCUCXR_0003_0.png",
        f"tb/normal/{SICK}.png tb/tb/a.png",
        "tb/negative/a.png tb/positive/b.png normal/c.png",
        "tb/0/a.png tb/1/b.png",
    ],
)
def test_two_readings_stop_the_work(tmp_path, names):
    with pytest.raises(DataError, match="has two labels") as error:
        classes(tmp_path, names)
    assert all(part in str(error.value) for part in (names.split()[0], "says tb", "says not_tb"))


def test_a_dash_is_no_label_and_the_labels_are_counted(tmp_path, caplog):
    for name in ("a", "b", f"{WELL}.png"):
        write(tmp_path / name, b"")
    table = write(tmp_path / "t.csv", f"path,Label,Age (months)\na,normal,30\nb,-,\n{WELL}.png,tb,\n")
    with caplog.at_level("INFO"):
        first, second = read_examples(table, labelled_films)
    assert (first.label, first.attributes, second.label) == (0, {"age": "0-17"}, 1)
    for part in ("such as line 3", "overrules", "not_tb (1), tb (1)", "the column 'Label' (2)"):
        assert part in caplog.text
    with pytest.raises(DataError, match="line 3: beside"):
        read_examples(write(table, "path,tb\na,+\nb,-\n"), labelled_films)


def test_a_table_with_patients(tmp_path):
    for name in "abc":
        write(tmp_path / name, b"")
    examples = read(
        write(tmp_path / "t.csv", "File;Label;Patient ID\na;Yes;P1\nb;0.0;p1\nc;not TB;\n")
    ).values()
    assert [(example.label, example.person) for example in examples] == [(1, "p1"), (0, "p1"), (0, None)]


@pytest.mark.parametrize("label", ["", "-", "+/-", "TB?", "-1", "0.5", "pneumonia"])
def test_an_unclear_label_is_refused(tmp_path, label):
    write(tmp_path / "a", b"")
    with pytest.raises(DataError, match="line 2: a label is"):
        read(write(tmp_path / "t.csv", f"path,label\na,{label}\n"))


def test_dicom_films_of_one_patient_stay_together_without_naming_them(tmp_path):
    for name, patient in zip("abc", ("A17", "A17", "B23"), strict=True):
        write(tmp_path / "tb" / name, dicom(film(), PatientID=patient))
    a, b, c = (example.person for example in read(tmp_path).values())
    assert a == b != c and "A17" not in a


def test_a_bad_mask_costs_only_its_own_film(tmp_path, caplog):
    for name, mask in (("a", np.pad(np.full((4, 4), 255, np.uint8), 4)), ("b", b"\x89PNG")):
        write(tmp_path / f"{name}.png", b"")
        write(tmp_path / "masks" / f"{name}.png", mask)
    assert [example.path.name for example in masked_films(tmp_path)] == ["a.png"]
    assert f"Left out {tmp_path / 'b.png'}" in caplog.text


def test_the_research_copy(data):
    examples = read(data / "tb").values()
    assert (len(examples), sum(example.label for example in examples)) == (700, 345)
    assert sum({"site", "sex", "age"} <= example.attributes.keys() for example in examples) > 690
    assert len(read(data / "tb", "lung-segmenter")) == 615
