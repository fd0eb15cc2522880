import csv
import io
import os
import random
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.readers.support import all_cells, read, read_table, refusal, saved, written
from tests.scans import organ, save_nifti

TWO = [["a.jpg", "1"], ["b.jpg", "2"]]
NAMED = ["path", "label"]
NUMBERED = ["col1", "col2"]

FORMS = {
    "comma": ("path,label\na.jpg,1\nb.jpg,2\n", NAMED, TWO),
    "semicolon": ("path;label\r\na.jpg;1\r\nb.jpg;2", NAMED, TWO),
    "tab": ("path\tlabel\ra.jpg\t1\rb.jpg\t2\r", NAMED, TWO),
    "pipe": ("path|label\na.jpg|1\nb.jpg|2\n", NAMED, TWO),
    "spaces": ("path  label\na.jpg 1\n b.jpg   2 \n", NAMED, TWO),
    "no header": ("a.jpg,1\nb.jpg,2\n", NUMBERED, TWO),
    "spaces, no header": ("a.jpg 1\nb.jpg 2\n", NUMBERED, TWO),
    "title": ("My photos\n\npath,label\na.jpg,1\nb.jpg,2\n", NAMED, TWO),
    "padded title": ("Images,\n,\npath,label\na.jpg,1\nb.jpg,2\n", NAMED, TWO),
    "title with a comma": ("Saved May 1, 2024\npath,label\na.jpg,1\nb.jpg,2\n", NAMED, TWO),
    "title with quotes": ('"Cats" and dogs\npath,label\na.jpg,1\nb.jpg,2\n', NAMED, TWO),
    "title, no header": ("My photos of May\na.jpg,1\nb.jpg,2\n", NUMBERED, TWO),
    "title, odd header": ("My photos\nfoto;art\na.jpg;1\nb.jpg;2\n", ["foto", "art"], TWO),
    "comment": ("# by me, today\nfoto,art\na.jpg,1\nb.jpg,2\n", ["foto", "art"], TWO),
    "comment, no header": ("# by me, today, here\na.jpg,1\nb.jpg,2\n", NUMBERED, TWO),
    "comment in a list": ("# path label\na.jpg 1\nb.jpg 2\n", NUMBERED, TWO),
    "notes like rows": ("Version,2\n\npath,label\na.jpg,1\nb.jpg,2\n", NAMED, TWO),
    "title that names a file": ("From: x.tif\npath,label\na.jpg,1\nb.jpg,2\n", NAMED, TWO),
    "numbered names": ("img1,img2\nx001,y001\n", ["img1", "img2"], [["x001", "y001"]]),
    "sep line": ("sep=;\npath;label\na.jpg;1\nb.jpg;2\n", NAMED, TWO),
    "count line": ("2\npath label\na.jpg 1\nb.jpg 2\n", NAMED, TWO),
    "numbers as names": ("0,1\na.jpg,1\nb.jpg,2\n", ["0", "1"], TWO),
    "repeated names": ("x,x\na.jpg,1\nb.jpg,2\n", ["x", "x"], TWO),
    "trailing separators": ("path,label\na.jpg,1,,\nb.jpg,2,\n", NAMED, TWO),
    "short rows": ("path,label\na.jpg\nb.jpg\n", NAMED, [["a.jpg", ""], ["b.jpg", ""]]),
    "index column": (",path\n0,a.jpg\n", ["", "path"], [["0", "a.jpg"]]),
    "ids, no header": ("007,cat\n008,dog\n", NUMBERED, [["007", "cat"], ["008", "dog"]]),
    "hashes, no header": ("0a1f\nb2c4\n", ["col1"], [["0a1f"], ["b2c4"]]),
    "ids and spaces": ("2008_1 -1\n2008_2  1\n", NUMBERED, [["2008_1", "-1"], ["2008_2", "1"]]),
    "number first": ("1 x/a.jpg\n2 x/b.jpg\n", NUMBERED, [["1", "x/a.jpg"], ["2", "x/b.jpg"]]),
    "decimal commas": ("a.jpg;1,5\nb.jpg;2,5\n", NUMBERED, [["a.jpg", "1,5"], ["b.jpg", "2,5"]]),
    "lists in cells": ("a.jpg,x|y\nb.jpg,y|z\n", NUMBERED, [["a.jpg", "x|y"], ["b.jpg", "y|z"]]),
    "boxes": ("a.jpg 1,2\nb.jpg 3,4\n", NUMBERED, [["a.jpg", "1,2"], ["b.jpg", "3,4"]]),
    "spaces in a list": ("a  b.jpg 1\nc.jpg 2\n", NUMBERED, [["a  b.jpg", "1"], ["c.jpg", "2"]]),
    "quotes in a list": ('"a b.jpg" 1\nc.jpg 2\n', NUMBERED, [["a b.jpg", "1"], ["c.jpg", "2"]]),
    "names with spaces": ("my a.jpg\nmy b.jpg\n", ["col1"], [["my a.jpg"], ["my b.jpg"]]),
    "two-word name": ("Image Index\na b.jpg\n", ["Image Index"], [["a b.jpg"]]),
    "one column, title": ("Our list\n\npath\na.jpg\n", ["path"], [["a.jpg"]]),
    "one odd column, title": ("Our list\nfoto\na.jpg\n", ["foto"], [["a.jpg"]]),
    "one column, sep line": ("sep=;\nfoto\na,b.jpg\n", ["foto"], [["a,b.jpg"]]),
    "one column, comma": ("path\nRome, May.jpg\n", ["path"], [["Rome, May.jpg"]]),
    "one row": ("a.jpg", ["col1"], [["a.jpg"]]),
    "quote after a space": ('id, tags\n1, "a, b"\n', ["id", "tags"], [["1", "a, b"]]),
    "line break": ('path,label\na.jpg,"x\r\ny"\n', NAMED, [["a.jpg", "x\r\ny"]]),
    "text stays": ("id,x\n007,1.10\nNA,1e3\n", ["id", "x"], [["007", "1.10"], ["NA", "1e3"]]),
    "class named image": ("k,v\n1,image\n2,text\n", ["k", "v"], [["1", "image"], ["2", "text"]]),
}


@pytest.mark.parametrize(("text", "columns", "cells"), FORMS.values(), ids=FORMS)
def test_reads_each_form_and_writes_it_back(tmp_path, text, columns, cells):
    manifest = saved(tmp_path, text)
    assert (manifest.columns, all_cells(manifest)) == (columns, cells)
    assert manifest.column(0) == [row[0] for row in cells]
    assert not len(manifest.ragged_rows)
    assert written(manifest, range(len(cells))) == text.encode()


ODD_NAMES = [
    "a b",
    "a,b",
    "a;b",
    "a|b",
    "a\tb",
    "a+b",
    "🙂🙂",
    'a"b',
    "a\nb",
    "id",
    "id,label",
    "7",
]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("ending", ["", ".jpg", ".jpg x", ".jpg;1"])
def test_a_column_named_path_holds_any_name(tmp_path, name, ending):
    rows = [[name + ending], [f"2{name}{ending}"], [f"3{name}{ending}"]]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["path"], *rows])
    manifest = saved(tmp_path, buffer.getvalue())
    assert (manifest.columns, all_cells(manifest)) == (["path"], rows)


def test_counts_lines_empty_lines_and_ragged_rows(tmp_path):
    manifest = saved(tmp_path, 'Title\npath,label\n\na.jpg,"x\ny"\n , \nb.jpg,1,,extra,\n,2\n\n')
    assert manifest.lines.tolist() == [4, 7, 8]
    assert manifest.empty_lines == 3
    assert manifest.ragged_rows.tolist() == [1]
    assert all_cells(manifest)[1] == ["b.jpg", "1", "", "extra"]
    assert written(manifest, [0, 2]) == b'Title\npath,label\na.jpg,"x\ny"\n,2\n'
    assert written(manifest, []) == b"Title\npath,label\n"


def test_a_header_above_rows_that_are_all_too_long_is_no_title(tmp_path):
    for header in ("path,label", "foto,art"):
        manifest = saved(tmp_path, f"{header}\na.jpg,1,x\nb.jpg,2,y\n")
        assert manifest.ragged_rows.tolist() == [0, 1]
    assert saved(tmp_path, "path\na.jpg\nb.jpg,x\n").ragged_rows.tolist() == [1]


def test_rows_above_a_repeated_header_are_no_title(tmp_path):
    assert len(saved(tmp_path, "a.jpg,1\npath,label\nb.jpg,2\n")) == 3
    assert len(saved(tmp_path, "id,label\n1,1\nid,label\n2,2\n")) == 3


def test_equal_cells_have_equal_digests_however_they_are_written(tmp_path):
    digests = saved(tmp_path, 'id,x\n1,\n"1",""\r\n1\n,1\n1,2\n12,\n').row_digests().tolist()
    assert digests[0] == digests[1] == digests[2]
    assert len(set(digests)) == 4


def test_finds_columns_by_name_or_position(tmp_path):
    manifest = saved(tmp_path, "ImageId, EncodedPixels,x,X,x\n1,2,3,4,5\n")
    found = [manifest.find_column(name) for name in ("imageid", "encodedpixels", "X", "x", "col5")]
    assert found == [0, 1, 3, 2, 4]
    assert "Did you mean 'ImageId'?" in refusal(manifest.find_column, "image_id")
    assert len(refusal(manifest.find_column, "y" * 100_000)) < 1000


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_detects_usual_encodings(tmp_path, codec):
    text = "path,label\r\ncafé.jpg,crème\r\nb.jpg,größer\r\n"
    manifest = saved(tmp_path, text.encode(codec))
    assert manifest.columns == NAMED
    assert manifest.column(0) == ["café.jpg", "b.jpg"]
    assert written(manifest, [1]) == "path,label\r\nb.jpg,größer\r\n".encode(codec)


@pytest.mark.parametrize("codec", ["shift_jis", "gbk", "cp1251", "utf-16-le", "utf-16-be"])
def test_takes_a_named_encoding(tmp_path, codec):
    manifest = saved(tmp_path, "path|label\nЫж.jpg|1\nb.jpg|2\n".encode(codec), encoding=codec)
    assert manifest.column(0) == ["Ыж.jpg", "b.jpg"]
    assert written(manifest, [0]) == "path|label\nЫж.jpg|1\n".encode(codec)


def test_keeps_the_mark_when_the_first_row_goes(tmp_path):
    assert written(saved(tmp_path, "\ufeffa.jpg\nb.jpg\n"), [1]) == "\ufeffb.jpg\n".encode()


def test_bytes_that_are_not_utf8_stay_as_they_are(tmp_path):
    manifest = saved(tmp_path, b"path,label\n\x81.jpg,\xff\n", encoding="utf-8")
    assert manifest.column(0) == ["\udc81.jpg"]
    assert manifest.frame(np.array([0]), [0]).to_numpy().tolist() == [["\udc81.jpg", "\udcff"]]


BAD = {
    "empty": (b"", "is empty"),
    "blank": (b" \r\n\n", "is empty"),
    "only a mark": (b"\xef\xbb\xbf", "no rows"),
    "only a header": (b"path,label\n,\n", "no rows"),
    "zeros": (bytes(5000), "binary"),
    "noise": (random.Random(0).randbytes(5000), "binary"),
    "image": (b"\x89PNG\r\n\x1a\n", "is an image"),
    "gzip": (b"\x1f\x8b\x08\0", "compressed"),
    "old Excel": (b"\xd0\xcf\x11\xe0\xa1\xb1", "xlsx"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "no mark": ("path\na.jpg\n".encode("utf-16-le"), "--encoding utf-16"),
    "unknown encoding": ("path\n、。あ.jpg\n".encode("shift_jis"), "--encoding"),
    "open quote": (b'path,label\na.jpg,1\n"b.jpg,2\nc.jpg,3\n', "Line 3 of"),
    "open quote in the header": (b'"path,label\na.jpg,1\n', "Line 1 of"),
    "text after a quote": (b'path,label\n"a".jpg,1\n', "Line 2 of"),
    "two stray quotes": (b'path,label\n"a.jpg,1\nb.jpg,2\n"c.jpg",3\n', "Line 2 of"),
}


@pytest.mark.parametrize(("content", "cause"), BAD.values(), ids=BAD)
def test_names_the_cause_of_a_bad_manifest(tmp_path, content, cause):
    (tmp_path / "train.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    assert cause in refusal(read, tmp_path / "train.csv")


def test_names_the_line_that_breaks_a_named_encoding(tmp_path):
    assert "Line 3 of" in refusal(saved, tmp_path, b"path\na.jpg\n\xe9.jpg\n", encoding="ascii")
    for name in ("klingon", "base64"):
        assert "not a text encoding" in refusal(saved, tmp_path, b"path\na.jpg\n", encoding=name)


def test_names_a_near_miss_for_an_absent_manifest(tmp_path):
    (tmp_path / "train.csv").touch()
    assert "Did you mean 'train.csv'?" in refusal(read, tmp_path / "trian.csv")


def test_refuses_what_is_over_the_limits(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as handle:
        handle.truncate((2 << 30) + 1)
    assert "over 2 GB" in refusal(read, tmp_path / "huge.csv")
    message = refusal(saved, tmp_path, b"id,rle\n1," + b"7" * ((64 << 20) + 1))
    assert "Line 2 of" in message
    assert "64 MB" in message


def test_reads_giant_cells_and_leaves_the_csv_limit_alone(tmp_path):
    limit = csv.field_size_limit()
    manifest = saved(tmp_path, f'id,rle\n1,{"5 3 " * 100_000}\n2,"{"5,3," * 100_000}"\n')
    assert list(map(len, manifest.column(1))) == [400_000, 400_000]
    assert csv.field_size_limit() == limit


def test_does_not_depend_on_the_file_after_reading(tmp_path):
    manifest = saved(tmp_path, "path\na.jpg\n", "LIST.TXT")
    (tmp_path / "LIST.TXT").write_text("other")
    assert (written(manifest, [0]), manifest.suffix) == (b"path\na.jpg\n", ".txt")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_reads_a_pipe_and_does_not_wait_for_a_writer(tmp_path):
    reading, writing = os.pipe()

    def feed():
        with open(writing, "wb") as handle:
            handle.write(b"path\n" + b"a.jpg\n" * 50_000)

    threading.Thread(target=feed).start()
    manifest = read_table(f"/dev/fd/{reading}")
    os.close(reading)
    assert (len(manifest), manifest.location, manifest.suffix) == (50_000, None, ".csv")
    os.mkfifo(tmp_path / "silent")
    assert "is empty" in refusal(read, tmp_path / "silent")


def test_frame_keeps_file_columns_as_text_and_infers_the_rest(tmp_path):
    manifest = saved(tmp_path, "id;n;n;x\n007;1;a;0.5\n1;2;b;1;ragged\nNA;3;c;\n")
    frame = manifest.frame(np.array([0, 2]), [0])
    assert frame.columns.tolist() == ["id", "n", "n.1", "x"]
    assert frame.index.tolist() == [0, 1]
    assert frame["id"].tolist() == ["007", "NA"]
    assert (frame["n"].dtype, frame["x"].dtype) == (np.int64, np.float64)
    assert manifest.frame(np.array([1]), [0]).shape == (1, 4)
    assert manifest.frame(np.array([], int), [0]).shape == (0, 4)


CELLS = st.text(st.sampled_from([*'ab07 ,;|\t"\r\n\\.é€', "\x1b"]), max_size=6)
LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])


@st.composite
def manifests(draw):
    """The text above the rows, and each later line with its cells (None if it is empty)."""
    separator = draw(st.sampled_from(",;\t|"))
    width = draw(st.integers(2, 4))
    end = draw(LINE_ENDS)

    def line(cells):
        def spell(cell):
            must_quote = set(cell) & {separator, '"', "\r", "\n"}
            return (
                '"' + cell.replace('"', '""') + '"' if must_quote or draw(st.booleans()) else cell
            )

        return separator.join(map(spell, cells)) + end

    title = draw(st.sampled_from(["", f"Photos of May{end}", f"Photos{separator}{end}{end}"]))
    top = title + line(["path", "label", "note", "note"][:width])
    body = []
    for number in range(draw(st.integers(1, 8))):
        cells = [f"{draw(CELLS)}{number}.jpg", *(draw(CELLS) for _ in range(width - 1))]
        body.append((line(cells), cells))
        if draw(st.integers(0, 3)) == 0:
            body.append((draw(st.sampled_from(["", " ", separator * 2])) + end, None))
    if draw(st.booleans()):
        body[-1] = (body[-1][0].removesuffix(end), body[-1][1])
    return top, body


@settings(max_examples=200)
@given(manifests(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), st.data())
def test_kept_and_rejected_rows_are_the_input_to_the_byte(tmp_path, drawn, codec, data):
    top, body = drawn
    content = (top + "".join(text for text, _ in body)).encode(codec)
    manifest = saved(tmp_path, content, encoding="cp1252" if codec == "cp1252" else None)
    rows = [(text, cells) for text, cells in body if cells]
    assert all_cells(manifest) == [cells for _, cells in rows]
    kept = sorted(data.draw(st.sets(st.sampled_from(range(len(rows))))))
    rejected = [row for row in range(len(rows)) if row not in kept]
    assert written(manifest, kept) == (top + "".join(rows[row][0] for row in kept)).encode(codec)
    assert list(manifest.cells(np.array(rejected, int))) == [rows[row][1] for row in rejected]


def test_a_volume_is_no_manifest_to_unpack(tmp_path):
    for name in ("t.nii.gz", "t.nii"):
        assert "is an image" in refusal(read, save_nifti(tmp_path / name, organ()))


@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("header", ["", "path_label\n"])
@pytest.mark.parametrize(("usual", "other"), ["\t ", ",;", ",\t", " ,", ";,"])
def test_a_line_with_another_separator_is_a_faulty_row(tmp_path, usual, other, header, row):
    lines = [f"a/{n}.jpg{other if n == row else usual}cat\n" for n in range(5)]
    table = saved(tmp_path, header.replace("_", usual) + "".join(lines))
    assert all_cells(table) == [[f"a/{n}.jpg", "cat"] for n in range(5)]
    assert [(issue.rule, issue.row) for issue in table.issues] == [("ragged-row", row)]


def test_a_title_may_mention_a_file_and_a_row_may_end_early(tmp_path):
    table = saved(tmp_path, "Cut from scan.tif on Monday\npath,label\na.jpg,1\nb c.jpg\nd.jpg,0\n")
    assert (table.column(0), table.issues) == (["a.jpg", "b c.jpg", "d.jpg"], [])
