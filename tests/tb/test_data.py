import pytest

from tests.support import film, loaded, write
from tests.tb.dicoms import dicom
from zoo import DataError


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


def test_a_table_with_patients(tmp_path):
    for name in "abc":
        write(tmp_path / name, b"")
    examples = read(
        write(tmp_path / "t.csv", "File;Label;Patient ID\na;Yes;P1\nb;0.0;p1\nc;not TB;\n")
    ).values()
    assert [(example.label, example.person) for example in examples] == [(1, "p1"), (0, "p1"), (0, None)]


@pytest.mark.parametrize("label", ["", "TB?", "-1", "0.5", "pneumonia"])
def test_an_unclear_label_is_refused(tmp_path, label):
    write(tmp_path / "a", b"")
    with pytest.raises(DataError, match="line 2: a label is"):
        read(write(tmp_path / "t.csv", f"path,label\na,{label}\n"))


def test_dicom_films_of_one_patient_stay_together_without_naming_them(tmp_path):
    for name, patient in zip("abc", ("A17", "A17", "B23"), strict=True):
        write(tmp_path / "tb" / name, dicom(film(), PatientID=patient))
    a, b, c = (example.person for example in read(tmp_path).values())
    assert a == b != c and "A17" not in a


def test_the_research_copy(data):
    examples = read(data / "tb").values()
    assert (len(examples), sum(example.label for example in examples)) == (700, 345)
    assert sum({"site", "sex", "age"} <= example.attributes.keys() for example in examples) > 690
    assert len(read(data / "tb", "lung-segmenter")) == 615
