"""What preflight says of a shard, beside what webdataset makes of it."""

import io
import tarfile

import numpy
import pytest

import preflight
from tests.storage.packing import jpeg, tar_of
from tests.support import messages, picture, write_csv
from tests.test_stores import errors


def members(keys, ending="cls", content=b"1"):
    pairs = (((f"{key}.jpg", jpeg(n)), (f"{key}.{ending}", content)) for n, key in enumerate(keys))
    return [member for pair in pairs for member in pair]


def apart(ending):
    return sorted(members("abc", ending), key=lambda member: member[0][2:])


def notes(report):
    return " ".join(report.summary["notes"])


def webdataset_reads(path, ending="cls"):
    """The number of samples, or None if it fails."""
    webdataset = pytest.importorskip("webdataset")
    with path.open("rb") as file:
        files = webdataset.tariterators.tar_file_expander([{"url": "", "stream": file}])
        samples = map(webdataset.Decoder([]), webdataset.tariterators.group_by_keys(files))
        try:
            return len([(each["jpg"], each[ending]) for each in samples])
        except (KeyError, ValueError, webdataset.autodecode.DecodingError):
            return None


@pytest.mark.parametrize(
    ("name", "ending"), [("a.tar", "cls"), ("train-000.tar", "txt"), ("shard1.tar", "json")]
)
def test_members_that_lie_apart_blame_the_shard_and_no_row(name, ending, tmp_path):
    tar_of(tmp_path / name, apart(ending))
    report = preflight.check(tmp_path / name)
    assert errors(report) == [("damaged-store", name)] and report.kept == [0, 1, 2]
    assert "--sort=name" in messages(report, "damaged-store")[0]
    assert "import" not in notes(report)
    assert webdataset_reads(tmp_path / name, ending) is None


@pytest.mark.parametrize(
    "name", ["photos.tar", "voc2007.tar", "sa_000020.tar", "shards/2024-01-05.tar"]
)
def test_a_tar_that_may_only_be_unpacked_gets_a_note(name, tmp_path):
    (tmp_path / "shards").mkdir()
    tar_of(tmp_path / name, [*apart("txt"), ("d.jpg", b""), ("d.txt", b"")])
    report = preflight.check(tmp_path / name)
    assert [rule for rule, _ in errors(report)] == ["empty-file"]
    assert "--sort=name" in notes(report) and "import" not in notes(report)


def test_order_matters_to_a_table_of_shards_but_not_to_one_of_members(tmp_path):
    tar_of(tmp_path / "a.tar", apart("cls"))
    write_csv(tmp_path / "shards.csv", ["path"], [["a.tar"]])
    write_csv(tmp_path / "members.csv", ["path"], [["a.tar::a.jpg"], ["a.tar::b.jpg"]])
    assert errors(preflight.check(tmp_path / "shards.csv")) == [("damaged-store", "a.tar")]
    assert preflight.check(tmp_path / "members.csv").ok


@pytest.mark.parametrize(("keys", "read"), [("abbc", None), ("abcb", 4)])
def test_a_repeated_key_blames_the_shard_and_no_row(keys, read, tmp_path):
    tar_of(tmp_path / "a.tar", members(keys))
    report = preflight.check(tmp_path / "a.tar")
    assert errors(report) == [("damaged-store", "a.tar")] and report.kept == [0, 1, 2]
    assert "b.jpg occurs twice" in messages(report, "damaged-store")[0]
    assert "import" not in notes(report)
    assert webdataset_reads(tmp_path / "a.tar") == read


def test_a_repeated_key_among_bare_pictures_counts_once_they_are_samples(tmp_path):
    tar_of(tmp_path / "a.tar", members("abb")[::2])
    assert preflight.check(tmp_path / "a.tar").ok
    assert errors(preflight.check(tmp_path / "a.tar", image="jpg")) == [("damaged-store", "a.tar")]


def test_what_webdataset_passes_over_may_repeat_and_lie_between(tmp_path):
    tar_of(tmp_path / "a.tar", [m for each in members("ab") for m in (each, ("LICENSE", b"?"))])
    with tarfile.open(tmp_path / "a.tar", "a") as archive:
        link = tarfile.TarInfo("a.jpg")
        link.type, link.linkname = tarfile.LNKTYPE, "a.jpg"
        archive.addfile(link)
    assert preflight.check(tmp_path / "a.tar").ok
    assert webdataset_reads(tmp_path / "a.tar") == 2


@pytest.mark.parametrize(
    ("ending", "content", "is_sound"),
    [
        ("txt", "café".encode("latin-1"), False),
        ("en.transcript", "café".encode("utf-16"), False),
        ("cls", b"\x01", False),
        ("jsn", b"{", False),
        ("txt", "café\x01".encode(), True),
        ("class", b"cat", True),
    ],
)
def test_a_value_is_corrupt_if_webdataset_fails_to_decode_it(ending, content, is_sound, tmp_path):
    tar_of(tmp_path / "a.tar", [*members("ab", ending)[:-1], (f"b.{ending}", content)])
    report = preflight.check(tmp_path / "a.tar", label=ending)
    corrupt = [path for rule, path in errors(report) if rule == "corrupt"]
    assert corrupt == ([] if is_sound else [f"a.tar::b.{ending}"])
    assert webdataset_reads(tmp_path / "a.tar", ending) == (2 if is_sound else None)


@pytest.mark.parametrize(
    ("endings", "flags"),
    [
        ("image.npy embedding.npy", "--image image.npy"),
        ("image.npy mask.npy", "--image image.npy --mask mask.npy"),
        ("img.npy segmentation.jpg", "--image img.npy --mask segmentation.jpg"),
        ("jpg image.npy embedding.npy mask.npy", "--image jpg"),
    ],
)
def test_an_array_is_the_image_only_where_no_picture_is(endings, flags, tmp_path):
    numpy.save(array := io.BytesIO(), numpy.asarray(picture(0, (96, 72))))
    contents = {"npy": array.getvalue(), "jpg": jpeg(0)}
    tar_of(tmp_path / "a.tar", [(f"a.{each}", contents[each[-3:]]) for each in endings.split()])
    found = preflight.check(tmp_path / "a.tar").summary["flags"]
    assert " ".join(found).partition(" --warn")[0] == flags


def test_a_text_that_is_no_label_keeps_its_row(tmp_path):
    tar_of(tmp_path / "a.tar", [*members("ab", "txt")[:-1], ("b.txt", "café".encode("latin-1"))])
    report = preflight.check(tmp_path / "a.tar")
    assert report.kept == [0, 1] and "not UTF-8" in messages(report, "loader-risk")[0]
