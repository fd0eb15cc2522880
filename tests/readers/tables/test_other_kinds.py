"""DataFrames, Parquet, JSON Lines, workbooks and folders as manifests."""

import datetime
import io
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import preflight
from tests.readers.support import all_cells, read, read_table, refusal, saved, touch, written
from tests.support import messages, save_picture


def test_dataframe_cells_of_every_type():
    frame = pd.DataFrame(
        {
            "float": [7.0, np.nan],
            "nullable": pd.array([2**60 + 1, None], "Int64"),
            "short": np.array([0.1, 3], np.float32),
            "path": [Path("a.jpg"), None],
            "category": pd.Categorical([7.0, None]),
            "time": [pd.Timestamp("2024-01-02 03:04"), pd.NaT],
            "list": [[1, 2], pd.NA],
            "text": pd.array(["007", None], "string[pyarrow]"),
            0: [True, False],
        }
    )
    manifest = read_table(frame)
    assert all_cells(manifest) == [
        ["7", str(2**60 + 1), "0.1", "a.jpg", "7", "2024-01-02 03:04:00", "[1, 2]", "007", "True"],
        ["", "", "3", "", "", "", "", "", "False"],
    ]
    assert manifest.column(manifest.find_column("0")) == ["True", "False"]
    assert (manifest.lines, manifest.location, manifest.suffix) == (None, None, ".csv")


def test_dataframe_keeps_its_index_and_dtypes_whatever_the_caller_does_later():
    frame = pd.DataFrame([[1, "=a"], [2, "b,\r"], [3, "c"]], index=[9, 9, 4], columns=["x", "x"])
    original = frame.copy()
    manifest = read_table(frame)
    frame.iloc[0, 0] = 100
    frame.index = [0, 1, 2]
    pd.testing.assert_frame_equal(manifest.frame(np.array([0, 2]), [0]), original.iloc[[0, 2]])
    assert written(manifest, [0, 2]) == b"x,x\n1,=a\n3,c\n"
    assert pd.read_csv(io.BytesIO(written(manifest, [1]))).to_numpy().tolist() == [[2, "b,\r"]]


def test_a_named_index_is_a_column():
    frame = pd.DataFrame({"id": ["a", "b"], "label": [0, 1]}).set_index("id")
    manifest = read_table(frame)
    assert written(manifest, [1]) == b"id,label\nb,1\n"
    pd.testing.assert_frame_equal(manifest.frame(np.array([1]), [0]), frame.iloc[[1]])


def test_refuses_an_empty_dataframe_and_other_objects():
    assert "no rows" in refusal(read, pd.DataFrame({"path": []}))
    assert "pd.DataFrame(" in refusal(read, ["a.jpg"])


def test_parquet_keeps_its_schema(tmp_path):
    table = pa.table(
        {
            "id": pa.array([7.0, None, 9.0]),
            "label": pa.array(["a", "b", "a"]).dictionary_encode(),
            "boxes": pa.array([[1], [], [2, 3]], pa.list_(pa.int16())),
        }
    ).replace_schema_metadata({"pandas": "{not JSON"})
    pq.write_table(table, tmp_path / "train.PARQUET", row_group_size=2)
    stored = pq.read_table(tmp_path / "train.PARQUET")
    manifest = read_table(tmp_path / "train.PARQUET")
    assert (manifest.column(0), manifest.suffix) == (["7", "", "9"], ".parquet")
    assert list(manifest.cells(np.array([2]))) == [["9", "a", "[2, 3]"]]
    for rows in ([0, 2], []):
        cleaned = pq.read_table(io.BytesIO(written(manifest, rows)))
        assert cleaned.schema.equals(stored.schema, check_metadata=True)
        assert cleaned.to_pylist() == [stored.to_pylist()[row] for row in rows]
    frame = manifest.frame(np.array([0, 2]), [0])
    assert (frame["id"].tolist(), frame["label"].dtype) == (["7", "9"], "category")


def test_parquet_with_string_views_and_decimal_ids(tmp_path):
    ids = [Decimal("7.00"), Decimal("1.10"), Decimal("9.00")]
    table = pa.table({"id": ids, "label": pa.array(["a", "b", "c"], pa.string_view())})
    pq.write_table(table, tmp_path / "train.parquet")
    manifest = read_table(tmp_path / "train.parquet")
    assert all_cells(manifest) == [["7", "a"], ["1.10", "b"], ["9", "c"]]
    assert pq.read_table(io.BytesIO(written(manifest, [0, 2])))["label"].to_pylist() == ["a", "c"]


def test_the_index_that_pandas_stores_in_parquet_is_no_column(tmp_path):
    pd.DataFrame({"id": [1, 1]}, index=[5, 3]).to_parquet(tmp_path / "train.parquet")
    manifest = read_table(tmp_path / "train.parquet")
    assert manifest.columns == ["id"]
    assert len(set(manifest.row_digests())) == 1
    assert manifest.frame(np.array([1]), []).index.tolist() == [0]
    assert pd.read_parquet(io.BytesIO(written(manifest, [1]))).index.tolist() == [3]


def test_a_cut_parquet_file_or_workbook_is_named_as_such(tmp_path):
    frame = pd.DataFrame({"id": [1]})
    frame.to_excel(tmp_path / "whole.xlsx")
    assert "as Parquet" in refusal(saved, tmp_path, frame.to_parquet()[:-20], "a.parquet")
    cut = (tmp_path / "whole.xlsx").read_bytes()[:-200]
    assert "as an xlsx" in refusal(saved, tmp_path, cut, "a.xlsx")


def test_json_lines_keep_their_bytes(tmp_path):
    lines = [
        '\ufeff{"id":7.0, "n": 1}\r\n',
        "\n",
        '{"n":2,"id":"008","b":[1]}\n',
        '{"id": null, "n": 3}',
    ]
    manifest = saved(tmp_path, "".join(lines), "train.jsonl")
    assert manifest.columns == ["id", "n", "b"]
    assert all_cells(manifest) == [["7", "1", ""], ["008", "2", "[1]"], ["", "3", ""]]
    assert (manifest.lines.tolist(), manifest.empty_lines) == ([1, 3, 4], 1)
    assert written(manifest, [0, 2]) == (lines[0] + lines[3]).encode()
    frame = manifest.frame(np.array([0, 1]), [0])
    assert frame.to_dict("list") == {"id": ["7", "008"], "n": [1, 2], "b": [None, [1]]}


@pytest.mark.parametrize("line", ['{"id": 2', "[1, 2]", "[" * 100_000], ids=["cut", "list", "deep"])
def test_names_a_bad_json_line(tmp_path, line):
    assert "Line 2 of" in refusal(saved, tmp_path, f'{{"id": 1}}\n{line}\n', "train.jsonl")


def test_names_the_line_at_which_an_indented_document_goes_wrong(tmp_path):
    text = '[\n  {"id": 1},\n  {"id": 2}\n  {"id": 3}\n]\n'
    message = refusal(saved, tmp_path, text, "train.json")
    assert "Line 4 of" in message and "comma" in message


def test_file_names_as_json_keys_are_refused(tmp_path):
    lines = "".join(f'{{"{number}.jpg": 1}}\n' for number in range(6000))
    assert "different keys" in refusal(saved, tmp_path, lines, "train.jsonl")


def test_workbook_with_a_cover_sheet_a_title_and_empty_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    sheet = book.create_sheet()
    day = datetime.date(2024, 1, 2)
    for row in (["Our photos"], [], ["id", "day"], [7.0, day], [], ["007", "-x, y"], [9]):
        sheet.append(row)
    book.save(tmp_path / "train.xlsx")
    manifest = read_table(tmp_path / "train.xlsx")
    assert all_cells(manifest) == [["7", "2024-01-02"], ["007", "-x, y"], ["9", ""]]
    assert (manifest.lines.tolist(), manifest.empty_lines) == ([4, 6, 7], 1)
    assert (written(manifest, [1]), manifest.suffix) == (b'id,day\n007,"-x, y"\n', ".csv")


def test_a_further_sheet_that_lists_files_is_reported_as_unread(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    for seed, split in enumerate(("train", "val")):
        save_picture(tmp_path / f"{split}/1.png", seed)
        sheet = book.create_sheet(split)
        sheet.append(["path"])
        sheet.append([f"{split}/1.png"])
    book.save(tmp_path / "all.xlsx")
    report = preflight.check(tmp_path / "all.xlsx", workers=1, grid=0)
    assert report.cleaned["path"].tolist() == ["train/1.png"]
    (message,) = messages(report, "unread-data")
    assert "'val' lists files too" in message


def test_folder_gives_paths_labels_and_splits(tmp_path):
    images = ["dog/b.PNG", "top.jpg", "train/cat/a, b.jpg", "val/cat/a.jpg"]
    skipped = ["dog/._b.PNG", ".git/x.png", "dog/notes.txt"]
    touch(tmp_path / "pets", [*images, *skipped])
    manifest = read(tmp_path / "pets").table
    assert manifest.columns == ["path", "label", "split"]
    assert all_cells(manifest) == [
        ["top.jpg", "", ""],
        ["dog/b.PNG", "dog", ""],
        ["train/cat/a, b.jpg", "cat", "train"],
        ["val/cat/a.jpg", "cat", "val"],
    ]
    assert written(manifest, [1]) == b"path,label,split\ndog/b.PNG,dog,\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs links and names of any bytes")
def test_folder_follows_links_but_not_in_circles(tmp_path):
    odd = os.fsdecode(b"\xff\x01\x02\x03\x04\x05\x06\x07\r.jpg")
    touch(tmp_path, [f"set/a/{odd}", "elsewhere/x.jpg"])
    (tmp_path / "set/a/up").symlink_to("..")
    (tmp_path / "set/b").symlink_to("../elsewhere")
    assert read(tmp_path / "set").table.column(0) == [f"a/{odd}", "b/x.jpg"]


def test_a_folder_without_images_is_refused(tmp_path):
    assert "holds no file" in refusal(read, tmp_path)


def run_python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_text_needs_no_pandas_and_parquet_names_its_extra(tmp_path):
    touch(tmp_path, ["images/1.jpg"])
    (tmp_path / "a.csv").write_text("id\n1\n")
    pd.DataFrame({"id": [1]}).to_parquet(tmp_path / "a.parquet")
    code = """
import sys
sys.modules["pandas"] = sys.modules["pyarrow"] = None
from preflight.model.settings import Settings
from preflight.readers.registry import read_dataset
from preflight.storage.storage import Storage
print(read_dataset("a.csv", Settings(), Storage()).inferred)
read_dataset("a.parquet", Settings(), Storage())
"""
    done = run_python(code, tmp_path)
    assert "images/{id}.jpg" in done.stdout
    assert "'tables' extra" in done.stderr
