import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import preflight
from tests.readers.annotations.support import HEIGHT, WIDTH, column, lay_out
from tests.readers.support import paths_by_role, read, refusal
from tests.support import rows_by_rule

NNUNET = {
    "channel_names": {"0": "T1", "1": "T2"},
    "labels": {"background": 0, "whole": [1, 2], "core": 2},
    "numTraining": 3,
    "file_ending": ".png",
}
V1 = {
    "modality": {"0": "T1", "1": "T2"},
    "labels": {"0": "background", "1": "rim", "2": "core"},
    "numTraining": 3,
    "numTest": 1,
    "training": [
        {"image": f"./imagesTr/c{n}.png", "label": f"./labelsTr/c{n}.png"} for n in range(3)
    ],
    "test": ["./imagesTs/t.png"],
}
MONAI = {
    "labels": V1["labels"],
    "training": [
        {
            "fold": n % 2,
            "image": [f"imagesTr/c{n}_000{channel}.png" for channel in (0, 1)],
            "label": f"labelsTr/c{n}.png",
        }
        for n in range(3)
    ],
    "testing": [{"image": ["imagesTs/t_0000.png", "imagesTs/t_0001.png"]}],
}
FORMS = pytest.mark.parametrize("document", [NNUNET, V1, MONAI], ids=["v2", "v1", "MONAI"])


def save_mask(path, value):
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8)
    pixels[10:40, 10:40] = value
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)


def cases(folder, document, name="dataset.json"):
    stems = ["imagesTr/c0", "imagesTr/c1", "imagesTr/c2", "imagesTs/t"]
    files = {f"{stem}_000{channel}.png": None for stem in stems for channel in (0, 1)}
    lay_out(folder, files | {name: json.dumps(document)})
    for n in range(3):
        save_mask(folder / f"labelsTr/c{n}.png", 2)
    return folder


def check(source, **options):
    return preflight.check(source, grid=0, workers=1, **options)


def issues(source):
    return [(issue.rule, issue.row) for issue in read(source).issues]


@FORMS
@pytest.mark.parametrize("name", ["", "dataset.json"])
def test_a_case_is_one_row(tmp_path, document, name):
    dataset = read(cases(tmp_path, document) / name)
    paths = paths_by_role(dataset)
    assert list(paths) == ["image", "image2", "mask"]
    assert paths["image2"][::3] == ["imagesTr/c0_0001.png", "imagesTs/t_0001.png"]
    assert paths["mask"][::3] == ["labelsTr/c0.png", ""]
    assert column(dataset, "split")[1::2] == ["fold1" if document is MONAI else "train", "test"]
    assert (dataset.samples.mask_values, dataset.issues) == ((0, 1, 2), [])


@FORMS
def test_faulty_cases_leave_the_export(tmp_path, document):
    folder = cases(tmp_path / "set", document)
    (folder / "imagesTr/c0_0001.png").unlink()
    save_mask(folder / "labelsTr/c1.png", 3)
    report = check(folder)
    assert rows_by_rule(report) == {"missing-file": [0], "mask-values": [1]}
    report.export(tmp_path / "clean")
    assert json.loads((tmp_path / "clean/dataset.json").read_text()).get("numTraining", 1) == 1
    again = check(tmp_path / "clean")
    assert (len(again.kept), again.findings.empty) == (2, True)


def test_stated_values_win(tmp_path):
    save_mask(cases(tmp_path, NNUNET) / "labelsTr/c1.png", 3)
    assert rows_by_rule(check(tmp_path, mask_values="0,3"))["mask-values"] == [0, 2]


def test_the_cleaned_file_names_the_kept_cases_to_nnunet(tmp_path):
    folder = cases(tmp_path / "set", NNUNET)
    (folder / "labelsTr/c1.png").unlink()
    check(folder).write(tmp_path / "out")
    cleaned = (tmp_path / "out/cleaned.json").read_text()
    assert list(json.loads(cleaned)["dataset"]) == ["c0", "c2"]
    (folder / "dataset.json").write_text(cleaned)
    assert (len(read(folder).table), issues(folder)) == (3, [])


def test_a_mask_without_its_images_is_a_case(tmp_path):
    for path in cases(tmp_path, NNUNET).glob("imagesTr/c1*"):
        path.unlink()
    assert (len(read(tmp_path).table), issues(tmp_path)) == (4, [])


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ({"numTraining": 4}, [-1]),
        ({"labels": V1["labels"]}, [-1]),
        ({"labels": {"background": 0, "core": 2}}, [-1]),
        ({"labels": {"background": 0.0, "core": 1.0}}, []),
        ({"channel_names": {}}, [-1]),
        ({"file_ending": ".nii.gz"}, [-1]),
        ({"channel_names": {"0": "T1"}}, [0, 1, 2, 3]),
    ],
)
def test_what_stops_nnunet_is_an_error(tmp_path, change, rows):
    found = issues(cases(tmp_path, NNUNET | change))
    assert [row for rule, row in found if rule == "bad-annotation"] == rows


def test_labels_may_be_classes_and_boxes_are_unread(tmp_path):
    entries = [{"image": f"imagesTr/c{n}_0000.png", "label": n % 2} for n in range(3)]
    path = cases(tmp_path, {"training": entries}, "list.json") / "list.json"
    assert read(path).samples.labels.names == ["0", "1"]
    path.write_text(json.dumps({"training": [each | {"box": [[1] * 6]} for each in entries]}))
    assert (read(path).samples.labels, issues(path)) == (None, [("unread-labels", -1)])


def test_a_training_case_needs_its_label(tmp_path):
    entries = [*MONAI["training"][:2], {"image": MONAI["training"][2]["image"]}]
    assert issues(cases(tmp_path, MONAI | {"training": entries})) == [("empty-path", 2)]


def test_a_list_with_a_root_and_absolute_paths_is_exported(tmp_path):
    folder = cases(tmp_path / "set", {})
    text = json.dumps(MONAI).replace('"labelsTr', f'"{folder.as_posix()}/labelsTr')
    lay_out(tmp_path, {"folds.json": text})
    check(tmp_path / "folds.json", root=folder).export(tmp_path / "clean")
    masks = paths_by_role(read(tmp_path / "clean/folds.json"))["mask"]
    assert masks[0] == str(tmp_path / "clean/labelsTr/c0.png")


def test_a_zip_with_a_top_folder(tmp_path):
    folder = cases(tmp_path / "Task01", V1)
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for path in folder.rglob("*.*"):
            archive.write(path, path.relative_to(tmp_path))
    report = check(tmp_path / "set.zip")
    assert (len(report.kept), report.findings.empty) == (4, True)
    report.export(tmp_path / "clean")
    assert (len(read(tmp_path / "clean").table), issues(tmp_path / "clean")) == (4, [])


def test_urls_are_not_followed_unasked(tmp_path):
    lay_out(tmp_path, {"a.json": '{"training": [{"image": "https://example.invalid/a.png"}]}'})
    assert "holds URLs" in refusal(read, tmp_path / "a.json")
