import json

import pytest

import preflight
from tests.readers.annotations.support import column, lay_out, rules_of
from tests.readers.support import read
from tests.support import rows_by_rule

REGION = {"transcription": "猫 a", "points": [[10, 10], [40, 10], [40, 30], [10, 30]]}
OUTSIDE = REGION | {"points": [[200, 200], [220, 200], [220, 220], [200, 220]]}


def line(name, *regions, separator="\t"):
    return f"{name}{separator}{json.dumps(regions or [REGION], ensure_ascii=False)}\n"


def pictures(count, top=""):
    return {f"{top}{n}.jpg": None for n in range(count)}


def check(source, **options):
    return preflight.check(source, grid=0, workers=1, **options)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize(
    ("path", "written", "top"),
    [
        ("Label.txt", "", ""),
        ("Label.txt", "pages/", ""),
        ("pages/Label.txt", "pages/", "pages/"),
        ("train.txt", "", "images/"),
        ("lists/train.txt", "images/", "images/"),
        ("Label.txt", "D:\\work\\set\\images\\", "images/"),
    ],
)
def test_where_the_images_lie(tmp_path, path, written, top, is_named):
    lay_out(tmp_path, pictures(2, top) | {path: line(f"{written}0.jpg") + line(f"{written}1.jpg")})
    dataset = read(tmp_path / path if is_named else tmp_path)
    found = [f"{dataset.root}/{each}" for each in dataset.path_columns[0].paths]
    assert (dataset.kind, len(dataset.samples.objects)) == ("PaddleOCR", 2)
    assert (tmp_path / f"{top}0.jpg").samefile(found[0])
    assert [issue.rule for issue in dataset.issues] == ["annotation-risk"] * ("D:" in written)


def test_each_fault_is_on_its_own_row(tmp_path):
    lines = [
        line("0.jpg", separator=" "),
        line("1.jpg").replace('"', "'"),
        line("2.jpg", {"points": REGION["points"]}),
        line("3.jpg", REGION | {"points": [1, 2, 3, 4]}),
        line("4.jpg", OUTSIDE),
        "5.jpg\t[]\n\n",
    ]
    lay_out(tmp_path, pictures(7) | pictures(1, "crops/") | {"Label.txt": "".join(lines)})
    report = check(tmp_path)
    assert rows_by_rule(report) == {
        "bad-annotation": [0, 1, 2, 3],
        "outside-image": [4],
        "missing-annotation": [6],
    }
    assert report.kept == [5, 6, 7]


def test_a_list_of_all_images_adds_only_what_the_splits_lack(tmp_path):
    lines = [line(f"{n}.jpg") for n in range(3)]
    lists = {"Label.txt": "".join(lines), "train.txt": lines[0], "val.txt": lines[1]}
    state = {"fileState.txt": "E:\\set\\0.jpg\t1\nE:\\set\\1.jpg\t1\n"}
    dataset = read(lay_out(tmp_path, pictures(3) | lists | state))
    assert (column(dataset, "split"), dataset.issues) == (["train", "val", ""], [])
    assert {"cleaned.train.txt", "cleaned.Label.txt"} < set(dataset.cleaned_outputs())


def test_several_images_may_share_a_line(tmp_path):
    folder = lay_out(tmp_path / "set", pictures(2))
    lay_out(folder, {"Label.txt": line("0.jpg") + line('["1.jpg", "gone.jpg"]')})
    check(folder).write(tmp_path / "out")
    assert (tmp_path / "out/cleaned.txt").read_text("utf-8") == line("0.jpg") + line("1.jpg")


@pytest.mark.parametrize(
    ("encoding", "rule"), [("utf-8-sig", "annotation-risk"), ("utf-16", "bad-annotation")]
)
def test_the_loader_reads_only_plain_utf8(tmp_path, encoding, rule):
    lay_out(tmp_path, pictures(1) | {"Label.txt": line("0.jpg").encode(encoding)})
    assert ([issue.rule for issue in read(tmp_path).issues], rules_of(tmp_path)) == ([rule], [])


def test_cleaning_loses_only_what_is_bad(tmp_path):
    lines = [line("set/0.jpg", REGION, OUTSIDE), line("set/1.jpg"), line("set/gone.jpg")]
    folder = lay_out(tmp_path / "set", pictures(2) | {"Label.txt": "".join(lines)})
    report = check(folder, drop="object")
    report.write(tmp_path / "out")
    report.export(tmp_path / "clean")
    first, second = (tmp_path / "out/cleaned.txt").read_text("utf-8").splitlines(keepends=True)
    assert (json.loads(first.partition("\t")[2]), second) == ([REGION], lines[1])
    assert (tmp_path / "clean/Label.txt").read_text("utf-8").endswith("\n" + line("1.jpg"))
    again = check(tmp_path / "clean")
    assert (again.kept, again.findings.empty) == ([0, 1], True)
