"""Record stores from the command to the outputs."""

import gzip
import html
import json
import random
import re
import shlex
from functools import partial

import numpy
import pandas
import pyarrow.feather
import pyarrow.parquet
import pytest

import preflight
from tests.readers.support import read, read_table
from tests.storage import packing
from tests.storage.packing import example, framed, jpeg, samples
from tests.storage.remote.web_server import serving
from tests.support import REPOSITORY, SHARED, messages, needs_shared, read_csv, run, write_csv

IMAGE = {"_type": "Image"}


def errors(report):
    found = report.findings[report.findings["severity"] == "error"]
    return sorted(zip(found["rule"], found["path"], strict=True))


def rules_and_paths(dataset):
    return [(issue.rule, issue.path) for issue in dataset.issues]


def with_a_cut_picture(rows):
    return [
        (name, content[: -500 if n == 1 else None], label)
        for n, (name, content, label) in enumerate(rows)
    ]


@needs_shared
def test_the_raccoons_get_the_same_findings_in_every_store(tmp_path):
    photos = sorted((SHARED / "data/raccoon/images").iterdir())
    rows = [(path.name, path.read_bytes(), 0) for path in photos]

    def findings(manifest):
        report = preflight.check(manifest, cache=False, grid=1)
        found = report.findings.dropna(subset=["row"])
        assert report.summary["rows"]["total"] == len(rows)
        return sorted(zip(found["row"], found["rule"], found["severity"], strict=True))

    expected = findings(photos[0].parent)
    assert expected
    for kind in ("tar.gz", "wds.tar", "tfrec", "parquet", "arrow"):
        packing.PACKERS[kind](tmp_path / f"a.{kind}", rows)
        assert findings(tmp_path / f"a.{kind}") == expected, kind


@pytest.mark.parametrize("kind", ["tar.gz", "wds.tar", "parquet", "arrow"])
def test_the_summarys_lines_read_the_kept_records_which_can_be_checked_again(
    kind, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = with_a_cut_picture(samples(4))
    packing.PACKERS[kind](tmp_path / f"a.{kind}", rows)
    report = preflight.check(f"a.{kind}")
    report.write(".")
    scope = {}
    exec(code := report.summary["notes"][-1].partition("\n")[2], scope)
    for page in ((tmp_path / "report.html").read_text(), report._repr_html_()):
        assert html.unescape(re.search(r"<pre[^>]*>(.*?)</pre>", page, re.DOTALL)[1]) == code + "\n"
    pictures = {
        "tar.gz": list,
        "wds.tar": lambda records: [each["jpg"] for each in records],
        "parquet": lambda tables: [
            e["bytes"] for each in tables for e in each["image"].to_pylist()
        ],
        "arrow": lambda table: [each["bytes"] for each in table["image"].to_pylist()],
    }[kind](scope["records"])
    assert pictures == [rows[n][1] for n in (0, 2, 3)]
    again = preflight.check("cleaned.csv", image="path" if kind == "tar.gz" else None)
    assert again.ok and again.summary["scan"]["cached"] == again.summary["rows"]["kept"] == 3


def test_a_webdataset_with_mixed_endings_masks_and_json(tmp_path):
    members = []
    for n in range(5):
        members += [(f"./{n}.{'jpeg' if n == 1 else 'jpg'}", jpeg(n)), (f"./{n}.pkl", b"\x80")]
        members += [(f"./{n}.json", b"{" if n == 3 else json.dumps({"label": n % 2}).encode())]
        members += [(f"./{n}.seg.png", jpeg(9)[: 0 if n == 2 else None])]
    packing.tar_of(tmp_path / "a.tar", members)
    report = preflight.check(tmp_path / "a.tar")
    assert errors(report) == [("corrupt", "a.tar::3.json")]
    assert report.summary["flags"][:4] == ["--image", "jpg;jpeg", "--mask", "seg.png"]
    assert messages(report, "empty-file") and "'pkl'" in " ".join(report.summary["notes"])
    assert list(report.cleaned["label"]) == [0, 1, 0, 0]


def test_what_cannot_be_inferred_is_refused_with_the_choices(tmp_path):
    (tmp_path / "two").write_bytes(framed(example({"left": jpeg(0), "right": jpeg(1)})))
    (tmp_path / "none").write_bytes(framed(example({"pixels": bytes(300), "label": 1})))
    with pytest.raises(preflight.PreflightError, match=r"--image left\s+--image right"):
        read(tmp_path / "two")
    with pytest.raises(preflight.PreflightError, match="Its fields are: pixels, label"):
        read(tmp_path / "none")
    with pytest.raises(preflight.PreflightError, match=r"b-\*\.tar matches no store"):
        read(tmp_path / "b-*.tar")
    assert read(tmp_path / "two", target=["right"]).table.column(2) == ["left/0"]


def test_shards_come_in_order_and_without_what_lies_beside_them(tmp_path):
    for n in (10, 9):
        packing.webdataset(tmp_path / f"{n}.tar", samples(1, n))
        pandas.DataFrame({"url": ["x"]}).to_parquet(tmp_path / f"{n}.parquet")
        (tmp_path / f"{n}_stats.json").write_text("{}")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "11.tar").write_text("<html>")
    dataset = read(tmp_path)
    assert dataset.table.column(0) == ["9.tar", "10.tar"]
    assert rules_and_paths(dataset) == [("damaged-store", "11.tar")]


def test_no_shard_is_passed_over_in_silence(tmp_path):
    packing.webdataset(tmp_path / "a-0.tar", samples(2))
    packing.tar_of(tmp_path / "a-1.tar", [("7.jpg", jpeg(7))])
    packing.tar_of(tmp_path / "a-2.tar", [("7.mp4", b"?")])
    dataset = read(tmp_path / "a-*")
    assert dataset.table.column(2) == ["000.jpg", "001.jpg", "7.jpg"]
    assert list(map(str, dataset.notes)) == ["No picture was found in 'a-2.tar'."]
    assert read(tmp_path / "a-1.tar", image=["jpg"]).table.columns[2] == "jpg"
    packing.parquet(tmp_path / "b", samples(2))
    content = (tmp_path / "b").read_bytes()
    (tmp_path / "b").write_bytes(content[:999] + b"???" + content[1002:])
    assert read(tmp_path / "b").table.column(2) == ["image/0", "image/1"]


@pytest.mark.parametrize(
    ("pattern", "found", "lacking"),
    [
        ("a-{08..11}.tar", ["a-08.tar", "a-10.tar"], ["a-09.tar", "a-11.tar"]),
        ("a-{00..08}.tar", ["a-08.tar"], [f"a-0{n}.tar" for n in range(8)]),
        ("a-{9..10}.tar", ["a-10.tar"], ["a-9.tar"]),
        ("a-{0..1}{0..0}.tar", ["a-10.tar"], ["a-00.tar"]),
    ],
)
def test_a_range_names_its_shards_and_those_that_are_absent(tmp_path, pattern, found, lacking):
    for name in ("a-08.tar", "a-10.tar"):
        packing.webdataset(tmp_path / name, samples(1))
    dataset = read(tmp_path / pattern)
    assert dataset.table.column(0) == found
    assert rules_and_paths(dataset) == [("missing-file", n) for n in lacking]


@pytest.mark.parametrize("has_root", [False, True])
def test_a_range_reaches_shards_on_the_web(tmp_path, has_root):
    for n in (0, 2):
        packing.webdataset(tmp_path / f"a {n}.tar", samples(2, 2 * n))
    with serving(tmp_path) as server:
        server.scripts["a 3.tar"] = [(403,)] * 9
        root = f"{server.url}?key=SECRET" if has_root else None
        report = preflight.check(f"{server.url}/a%20{{0..3}}.tar?key=SECRET", root=root)
    assert errors(report) == [("missing-file", "a 1.tar")]
    assert "403" in messages(report, "storage-error")[0]
    assert set(report.cleaned["store"]) == {"a 0.tar", "a 2.tar"}
    assert len(report.cleaned) == 4 and "SECRET" not in str(report.summary)


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("a-{0..999}-{0..999}.tar", "more than 100,000 shards"),
        ("a-{0..3}.tar", "a-0.tar.*no such store"),
        ("*-{0..3}.tar", "mixes a range"),
        ("{a,b}-{0..3}.tar", "mixes a range"),
    ],
)
def test_a_range_that_cannot_be_read_is_refused(tmp_path, pattern, words):
    with pytest.raises(preflight.PreflightError, match=words):
        read(tmp_path / pattern)


def test_brackets_in_a_real_name_make_no_glob(tmp_path):
    (folder := tmp_path / "[a]").mkdir()
    packing.tar_of(folder / "b[1].tar", [("train.csv", b"path\na.jpg\n"), ("a.jpg", b"")])
    assert read(f"{folder}/b[1].tar::train.csv").table.columns == ["path"]
    with pytest.raises(preflight.PreflightError, match="does not exist"):
        read(folder / "typo.csv")


def test_the_boxes_of_the_detection_tools_are_checked(tmp_path):
    def record(n, **corners):
        box = {"xmin": [0.1, 0.2], "ymin": [0.1, 0.2], "xmax": [0.5, 0.9], "ymax": [0.6, 0.8]}
        features = {f"image/object/bbox/{name}": each for name, each in (box | corners).items()}
        features |= {"image/encoded": jpeg(n), "image/object/class/text": [b"cat", b"dog"]}
        return framed(example(features))

    records = [*map(record, range(4)), record(4, xmax=[0.5, 0.2]), record(5, ymin=[0.1])]
    (tmp_path / "a").write_bytes(b"".join(records))
    report = preflight.check(tmp_path / "a")
    assert errors(report) == [
        ("bad-annotation", "a::image/encoded/5"),
        ("empty-box", "a::image/encoded/4"),
    ]
    assert report.summary["objects"]["total"] == 12 and "dog" in str(report.summary["objects"])


def test_a_parquet_file_whose_paths_resolve_stays_a_table(tmp_path):
    pandas.DataFrame({"file": ["a.jpg"], "thumb": [jpeg(0)]}).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").table.columns == ["store", "index", "thumb", "file"]
    (tmp_path / "a.jpg").touch()
    assert read(tmp_path / "a.parquet").table.columns == ["file", "thumb"]
    assert read(tmp_path / "a.parquet", image=["thumb"]).table.columns[0] == "store"


def with_lists(path, write, feature, content, **columns):
    kind = pyarrow.list_(pyarrow.struct({"bytes": pyarrow.binary()}))
    table = pyarrow.table(
        {"pages": pyarrow.array([[{"bytes": content}]], kind), "id": ["a"], **columns}
    )
    described = json.dumps({"info": {"features": {"pages": feature}}})
    write(table.replace_schema_metadata({"huggingface": described}), path)
    return path


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
@pytest.mark.parametrize("feature", [[IMAGE], {"_type": "List", "feature": IMAGE}])
def test_a_declared_list_of_pictures_is_the_image(tmp_path, write, feature):
    path = with_lists(tmp_path / "shard", write, feature, b"<html>")
    assert read(path).table.column(2) == ["pages/0"]


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_nested_pictures_are_named_as_unread(tmp_path, write):
    table = pyarrow.table({"cover": [jpeg(0)], "views": [{"left": {"bytes": jpeg(1)}}]})
    described = json.dumps({"info": {"features": {"views": {"left": IMAGE}}}})
    write(table.replace_schema_metadata({"huggingface": described}), tmp_path / "a")
    (fault,) = read(tmp_path / "a").issues
    assert fault.rule == "unread-data" and "'views'" in str(fault.message)


@pytest.mark.parametrize(("item", "content"), [({"_type": "Audio"}, b"RIFF"), (IMAGE, None)])
def test_other_lists_leave_a_table_a_table(tmp_path, item, content):
    path = with_lists(tmp_path / "a.parquet", pyarrow.parquet.write_table, [item], content)
    assert read(path, image="{id}.jpg").table.columns == ["pages", "id"]


def test_stores_that_pair_by_position_must_agree_in_length(tmp_path):
    packing.tfrecord(tmp_path / "small.tfrec", samples(7))
    packing.parquet(tmp_path / "large.parquet", samples(6))
    report = preflight.check(tmp_path / "small.tfrec", target="large.parquet", batch_size=4)
    assert errors(report) == [("count-mismatch", "large.parquet::image/6")]
    assert "7 rows, but large.parquet::image has 6" in messages(report, "count-mismatch")[0]
    assert "pairs 3 with 2" in messages(report, "count-mismatch")[0]
    assert report.kept == list(range(6))


def test_a_table_that_pairs_by_number_keeps_its_numbers(tmp_path):
    packing.arrow(tmp_path / "a.arrow", with_a_cut_picture(samples(4)))
    (tmp_path / "train.csv").write_bytes(b'label;note\r\na;"x\r\ny"\r\nb;\r\na')
    report = preflight.check(tmp_path / "train.csv", image="a.arrow::image/{#}")
    assert errors(report) == [("count-mismatch", "a.arrow"), ("truncated", "a.arrow::image/1")]
    report.write(tmp_path / "out")
    cleaned = b'label;note;preflight_index\r\na;"x\r\ny";0\r\na;;2'
    assert (tmp_path / "out/cleaned.csv").read_bytes() == cleaned
    assert list(report.cleaned["preflight_index"]) == [0, 2]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ""])
def test_every_kind_of_table_can_gain_the_numbers(suffix, tmp_path):
    frame, path = pandas.DataFrame({"label": ["a", "b}", "c"]}), tmp_path / f"a{suffix}"
    frame.to_parquet(path) if suffix == ".parquet" else frame.to_json(
        path, orient="records", lines=True
    )
    with (tmp_path / "cleaned").open("wb") as handle:
        read_table(path if suffix else frame).write_numbered_rows(numpy.array([1, 2]), "n", handle)
    assert list(read_table(tmp_path / "cleaned").cells(numpy.arange(2))) == [
        ["b}", "1"],
        ["c", "2"],
    ]


def test_every_record_of_a_listed_shard_is_held_to_the_expectations(tmp_path):
    packing.tfrecord(tmp_path / "a", samples(3))
    packing.webdataset(tmp_path / "b", [*samples(2, 3), ("odd.jpg", jpeg(5, (50, 50)), 0)])
    packing.parquet(tmp_path / "c", samples(2, 6))
    (tmp_path / "d.parquet").write_bytes((tmp_path / "c").read_bytes()[:-9])
    write_csv(tmp_path / "shards.csv", ["path"], [["a"], ["b"], ["c"], ["d.parquet"]])
    report = preflight.check(tmp_path / "shards.csv", image="{path}", size="96x72")
    assert errors(report) == [("damaged-store", "d.parquet"), ("wrong-size", "b::odd.jpg")]
    assert report.kept == [0, 2]
    report.write(tmp_path / "out")


def test_a_crash_on_one_record_costs_no_other(tmp_path):
    def crash(path):
        import os

        if os.path.getsize(path) == size:
            os.abort()
        return path

    rows = samples(6)
    size = len(rows[2][1])
    packing.PACKERS["tfrec.gz"](tmp_path / "a", rows)
    assert errors(preflight.check(tmp_path / "a", loader=crash)) == [
        ("decoder-crash", "a::image/2")
    ]


def test_shards_behind_a_url_and_on_a_cluster(tmp_path):
    from distributed import Client

    packing.PACKERS["tfrec.gz"](tmp_path / "a.tfrec", with_a_cut_picture(samples(5)))
    with serving(tmp_path) as server:
        cold, warm = (preflight.check(f"{server.url}/a.tfrec?key=SECRET") for _ in range(2))
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, threads_per_worker=2, **local) as client:
        spread = preflight.check(tmp_path / "a.tfrec", scheduler=client)
    assert errors(cold) == errors(warm) == errors(spread) == [("truncated", "a.tfrec::image/1")]
    assert warm.summary["scan"]["cached"] == 5 and "SECRET" not in str(cold.summary)


def test_all_previews_take_one_pass_over_a_shard(tmp_path):
    """The page shows more of the copies than the grid does."""
    padded = [jpeg(n, (256, 256)) + random.Random(n).randbytes(100_000) for n in range(40)]
    rows = [(f"{n}.jpg", padded[n // 2], 0) for n in range(80)]
    packing.tfrecord(shard := tmp_path / "a.tfrec", rows, partial(gzip.compress, compresslevel=0))
    with serving(tmp_path) as server:
        flags = "--no-cache", "--workers", "1", "--grid", "8"
        done = run("check", f"{server.url}/a.tfrec", *flags, cwd=tmp_path)
    assert "duplicate" in done.stdout
    assert sum(server.sent) < 3.3 * shard.stat().st_size  # The list, the scan and the previews.


def follow(heading, folder):
    section = (REPOSITORY / "docs/stores.md").read_text().partition(f"## {heading}")[2]
    command = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    done = run(*shlex.split(command)[1:], cwd=folder)
    assert done.returncode == 1, done.stderr
    findings = read_csv(folder / "preflight-report/findings.csv")
    return done.stdout, {
        (row["rule"], row["path"]) for row in findings if row["severity"] == "error"
    }


def test_the_recipe_for_tfrecords(tmp_path):
    (folder := tmp_path / "tfrecords").mkdir()
    records = [framed(example({"image": jpeg(n, (192, 192)), "class": n % 2})) for n in range(6)]
    (folder / "train-0.tfrec").write_bytes(
        b"".join(records[:3]) + framed(example({"image": jpeg(7)}))
    )
    (folder / "train-1.tfrec").write_bytes(records[3] + records[4][:-1] + b"?" + records[5])
    (folder / "train-2.tfrec").touch()
    printed, found = follow("TFRecords before a TPU run", tmp_path)
    assert found == {
        ("missing-file", "train-0.tfrec::class/3"),
        ("wrong-size", "train-0.tfrec::image/3"),
        ("damaged-store", "train-1.tfrec::image/1"),
        ("damaged-store", "train-1.tfrec::image/2"),
        ("empty-file", "train-2.tfrec"),
    }
    assert "a damaged store still fails" in printed and "\n    records = tf.data." in printed


def test_the_recipe_for_hugging_face(tmp_path):
    (folder := tmp_path / "beans/data").mkdir(parents=True)
    (tmp_path / "beans/README.md").write_text("Beans")
    packing.parquet(folder / "train-00000-of-00001.parquet", samples(4))
    packing.parquet(folder / "test-00000-of-00001.parquet", samples(2, 3))
    _, found = follow("A Hugging Face dataset", tmp_path)
    assert found == {("split-leak", "data/train-00000-of-00001.parquet::image/3")}


def test_what_hugging_face_caches_beside_the_shards_is_passed_over(tmp_path):
    for name in ("data-00000-of-00001.arrow", "cache-159c19041a707e87_00000_of_00002.arrow"):
        packing.arrow(tmp_path / name, samples(1))
    assert read(tmp_path).table.column(0) == ["data-00000-of-00001.arrow"]


def test_hugging_face_may_give_paths_in_place_of_bytes(tmp_path):
    rows = [("cats/1.jpg", None, 0), (None, None, 1), ("", b"", 0)]  # The last gives the types.
    pyarrow.parquet.write_table(packing.table(rows)[:2], tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").column(0) == ["cats/1.jpg", ""]


def test_a_test_set_may_withhold_its_labels(tmp_path):
    for name, labels in {"test-0": [-1, -1], "test-1": [-1, 1], "train": [-1]}.items():
        packing.parquet(tmp_path / f"{name}.parquet", [("a", jpeg(0), each) for each in labels])
    dataset = read(tmp_path)
    assert dataset.table.column(dataset.table.find_column("label")) == ["", "", "-1", "1", "-1"]
    assert dataset.samples.unlabelled_rows.tolist() == [0, 1]


@pytest.mark.frameworks
@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tensorflow_reads_exactly_the_records_that_are_kept(compression, tmp_path, monkeypatch):
    import tensorflow as tf

    monkeypatch.chdir(tmp_path)
    for shard in range(4):
        # Several of TensorFlow's buffers long.
        pictures = [jpeg(10 * shard + n) + random.Random(n).randbytes(90_000) for n in range(8)]
        if shard == 0:
            pictures[1], pictures[4], pictures[5] = jpeg(1)[:-500], b"<html>", b""
        with tf.io.TFRecordWriter(f"{shard}.tfrec", compression) as writer:
            for content in pictures:
                image = tf.train.Feature(bytes_list=tf.train.BytesList(value=[content]))
                features = tf.train.Features(feature={"image": image})
                writer.write(tf.train.Example(features=features).SerializeToString())
    content = (tmp_path / "1.tfrec").read_bytes()
    (tmp_path / "1.tfrec").write_bytes(content[: len(content) * 2 // 3])
    content = bytearray((tmp_path / "2.tfrec").read_bytes())
    content[len(content) * 4 // 9] ^= 1
    (tmp_path / "2.tfrec").write_bytes(content)
    content = bytearray((tmp_path / "3.tfrec").read_bytes())
    content[-1] ^= 1
    (tmp_path / "3.tfrec").write_bytes(content)

    def decodable(records):
        def load(record):
            image = tf.io.parse_single_example(
                record, {"image": tf.io.FixedLenFeature([], tf.string)}
            )
            return record, tf.io.decode_jpeg(image["image"])

        return [record.numpy() for record, _ in records.map(load).ignore_errors()]

    report = preflight.check("*.tfrec")
    report.write(".")
    code, kept = report.summary["notes"][-1].partition("\n")[2], []
    exec(f"{code}\n    kept += [each.numpy() for each in records]", {"kept": kept})
    shards = [tf.data.TFRecordDataset(f"{shard}.tfrec", compression) for shard in range(4)]
    assert kept == [record for each in shards for record in decodable(each)]
    assert 13 < len(kept) == len(report.kept) < 24
