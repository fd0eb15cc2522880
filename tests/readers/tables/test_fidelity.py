"""A manifest is read whole and faithfully, or refused."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import preflight
from preflight.readers.tables.text_file import TextFile
from tests.readers.support import all_cells, read, read_table, refusal, saved, touch, written

LAST_DAY = datetime.datetime(9999, 12, 31)


def parquet(table, **options):
    handle = io.BytesIO()
    pq.write_table(table, handle, **options)
    return handle.getvalue()


def workbook(rows, formats=(), edit=(b"", b"")):
    """`formats` are those of the first column's cells; `edit` replaces bytes in the XML."""
    book, plain, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for number, number_format in enumerate(formats, 2):
        book.active.cell(number, 1).number_format = number_format
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<v />", b"<v></v>").replace(*edit))
    return edited.getvalue()


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.RangeIndex(500, 503, name="id"), ["path", "id"]),
        (pd.RangeIndex(3, name="id"), ["path", "id"]),
        (pd.RangeIndex(9, 0, -3), ["path"]),
        (pd.RangeIndex(1, 4, name="path"), ["path"]),
    ],
)
def test_ids_in_a_range_index_survive_a_dropped_row(tmp_path, index, columns):
    frame = pd.DataFrame({"path": ["a.jpg", "b.jpg", "c.jpg"]}, index=index)
    manifest = saved(tmp_path, frame.to_parquet(), "train.parquet")
    assert manifest.columns == list(manifest.frame(np.array([0]), [0])) == columns
    assert_frame_equal(pd.read_parquet(io.BytesIO(written(manifest, [0, 2]))), frame.iloc[[0, 2]])


def test_a_parquet_frame_has_the_dtypes_that_pandas_reads(tmp_path):
    frame = pd.DataFrame(
        {
            "count": pd.array([2**60 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "time": pd.to_datetime([1, 2]).tz_localize("Europe/Paris"),
        }
    )
    content = frame.to_parquet(use_deprecated_int96_timestamps=True)
    manifest = saved(tmp_path, content, "train.parquet")
    assert_frame_equal(manifest.frame(np.arange(2), []), frame)
    assert_frame_equal(pd.read_parquet(io.BytesIO(written(manifest, [0, 1]))), frame)


def test_int96_times_keep_their_range_and_their_digits(tmp_path):
    table = pa.table(
        {
            "until": [LAST_DAY, datetime.datetime(1, 1, 1)],
            "nested": [[{"at": LAST_DAY}], []],
            "fine": pa.array([-1, None], pa.timestamp("ns")),
        }
    )
    manifest = saved(tmp_path, parquet(table, use_deprecated_int96_timestamps=True), "a.parquet")
    assert pq.read_table(io.BytesIO(written(manifest, [0, 1]))).to_pylist() == table.to_pylist()
    assert manifest.frame(np.array([0]), [])["until"].tolist() == [LAST_DAY]
    assert "'until'" in manifest.notes[0]


@pytest.mark.parametrize(
    ("values", "kind", "fits_pandas"),
    [
        ([2**30, 1], pa.date32(), False),
        ([1, 2], pa.time64("ns"), False),
        ([1, 2], pa.timestamp("us", "Mars/Olympus"), False),
        ([{"day": 2**30}, {"day": 1}], pa.struct([("day", pa.date32())]), False),
        ([[2**62], [1]], pa.list_(pa.timestamp("ms")), True),
    ],
    ids=str,
)
def test_times_beyond_pandas_are_cleaned_all_the_same(tmp_path, values, kind, fits_pandas):
    content = parquet(pa.table({"time": pa.array([*values, None], kind)}))
    manifest = saved(tmp_path, content, "train.parquet")
    assert [[cell] for cell in manifest.column(0)] == all_cells(manifest)
    assert (len(set(manifest.column(0))), manifest.column(0)[2]) == (3, "")
    cleaned = pq.read_table(io.BytesIO(written(manifest, [0])))
    assert cleaned.equals(pq.read_table(io.BytesIO(content)).slice(0, 1))
    if fits_pandas:
        assert len(manifest.frame(np.arange(3), [])) == 3
    else:
        assert "pandas cannot hold" in refusal(manifest.frame, np.arange(3), [])


def test_padded_ids_are_read_as_excel_shows_them(tmp_path):
    cases = [
        (42, "00000", "00042"),
        (0, "000;@", "000"),
        (123456, "0000", "123456"),
        (42, '"IMG_"0000".jpg"', "IMG_0042.jpg"),
        (1234, r"[$-409]000\-000", "001-234"),
        (1234, "#,##0", "1234"),
        (7, "0.00", "7"),
        (7, '0" kg"', "7"),
        (7, '00" kg"', "7"),
        (1234567, "000 000", "1234567"),
        (4.5, "000", "4.5"),
        ("42", "00000", "42"),
    ]
    values, formats, shown = zip(*cases, strict=True)
    content = workbook([["id"], *([value] for value in values)], formats)
    assert saved(tmp_path, content, "train.xlsx").column(0) == list(shown)


FORMULAS = [["=TODAY()"], ["path", "label"], ["a.jpg", 0], ["b.jpg", "=1+1"]]


@pytest.mark.parametrize("value", [b"<v></v>", b"<v>0</v>"], ids=["openpyxl", "XlsxWriter"])
def test_formulas_with_no_saved_value_are_named(tmp_path, value):
    (note,) = saved(tmp_path, workbook(FORMULAS, edit=(b"<v></v>", value)), "train.xlsx").notes
    assert "formulas with no saved value, the first in cell B4" in str(note)
    for rows, cell in (([["path"], ["a.jpg"], ['="b.jpg"']], "A3"), ([['="a.jpg"']], "A1")):
        content = workbook(rows, edit=(b"<v></v>", value))
        assert f"formulas with no saved value, the first in cell {cell}" in refusal(
            saved, tmp_path, content, "train.xlsx"
        )


@pytest.mark.parametrize(
    ("cell", "shown"), [(b"><f>1+1</f><v>2</v>", "2"), (b' t="str"><f>1+1</f><v></v>', "")]
)
def test_saved_formulas_and_those_in_a_title_pass(tmp_path, cell, shown):
    content = workbook(FORMULAS, edit=(b"><f>1+1</f><v></v>", cell))
    assert saved(tmp_path, content, "train.xlsx").column(1) == ["0", shown]


def test_a_strict_workbook_is_named_as_such(tmp_path):
    usual = b"schemas.openxmlformats.org/spreadsheetml/2006/main"
    content = workbook([["a.jpg"]], edit=(usual, b"purl.oclc.org/ooxml/spreadsheetml/main"))
    assert "Strict Open XML" in refusal(saved, tmp_path, content, "train.xlsx")


@pytest.mark.parametrize(
    ("label", "codec", "chosen"),
    [
        ("狗", "gbk", "cp1252"),
        ("貓", "big5", "cp1252"),
        ("犬", "shift_jis", "cp1252"),
        ("crème", "cp1252", "cp1252"),
        ("猫", "utf-16", "utf-16"),
    ],
)
def test_a_detected_encoding_is_named(tmp_path, label, codec, chosen):
    text = f"path,label\na.jpg,{label}\n"
    (note,) = saved(tmp_path, text.encode(codec)).notes
    assert f"read as {chosen}" in str(note)
    assert "--encoding" in str(note)
    assert saved(tmp_path, text.encode(codec), encoding=codec).notes == []
    assert saved(tmp_path, text).notes == []


@pytest.mark.parametrize("header", ["path\n", "name,label\n", ""])
def test_names_in_another_code_page_lead_to_the_option(tmp_path, header):
    names = [f"кошка{number}.jpg" for number in range(9)]
    touch(tmp_path, names)
    (tmp_path / "train.csv").write_bytes((header + "\n".join(names)).encode("cp1251"))
    assert "read as cp1252" in refusal(preflight.check, tmp_path / "train.csv")
    dataset = read(tmp_path / "train.csv", encoding="cp1251")
    assert dataset.path_columns[0].paths == names


@settings(max_examples=200)
@given(st.text(st.characters(codec="utf-8"), min_size=1), st.sampled_from([1, 400]))
@example("path,note\né.jpg,encoding=cp1252\n", 1)
@example("\x01\x02\x1b\x80é", 1)
@example("img/1.jpg,猫\n", 400)
def test_valid_utf8_is_never_taken_for_anything_else(text, times):
    assert TextFile("train.csv", text.encode() * times, None).codec == "utf-8"


@st.composite
def frames(draw):
    count = draw(st.integers(1, 5))

    def column(values, dtype=None):
        return pd.Series(draw(st.lists(values, min_size=count, max_size=count)), dtype=dtype)

    frame = pd.DataFrame(
        {
            "path": [f"images/{row}.jpg" for row in range(count)],
            "label": column(st.text("ab ,;|\t\n\"'é猫", max_size=6).map("x{}".format)),
            "code": column(st.sampled_from(["007", "1.10", "NA", "1e3"])),
            "count": column(st.none() | st.integers(-(10**12), 10**12), "Int64"),
            "score": column(st.none() | st.integers(-999, 999).map(lambda n: n / 8), float),
            "flag": column(st.booleans()),
            "day": column(st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1))),
        }
    )
    frame["day"] = pd.to_datetime(frame["day"])
    ids = [pd.RangeIndex(count), pd.RangeIndex(7, 7 + count, name="id"), frame.index[::-1]]
    return frame.set_axis(draw(st.sampled_from(ids)))


def text_format(separator, codec):
    return (
        lambda frame: frame.to_csv(sep=separator, index=False).encode(codec),
        lambda handle: pd.read_csv(handle, sep=separator, encoding=codec),
    )


FORMATS = {
    "csv": text_format(",", "utf-8"),
    "semicolons.csv": text_format(";", "utf-8-sig"),
    "tsv": text_format("\t", "utf-16"),
    "txt": text_format("|", "utf-8"),
    "jsonl": (
        lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
        lambda handle: pd.read_json(handle, lines=True),
    ),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
}


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=15)
@given(frames())
def test_cleaning_with_nothing_rejected_reads_back_equal(tmp_path, suffix, frame):
    write, load = FORMATS[suffix]
    content = write(frame)
    manifest = saved(tmp_path, content, f"train.{suffix}")
    assert manifest.column(0) == frame["path"].tolist()
    cleaned = written(manifest, range(len(manifest)))
    assert_frame_equal(load(io.BytesIO(cleaned)), load(io.BytesIO(content)), check_exact=True)


@pytest.mark.parametrize("kind", ["xlsx", "DataFrame"])
@settings(max_examples=15)
@given(frames())
def test_cleaning_into_csv_with_nothing_rejected_reads_back_equal(tmp_path, kind, frame):
    frame = frame.reset_index(drop=True)
    if kind == "xlsx":
        frame.to_excel(tmp_path / "train.xlsx", index=False, engine="openpyxl")
    manifest = read_table(tmp_path / "train.xlsx" if kind == "xlsx" else frame)
    cleaned = pd.read_csv(
        io.BytesIO(written(manifest, range(len(manifest)))),
        dtype=frame.dtypes.drop("day").to_dict(),  # CSV holds no types.
        parse_dates=["day"],
        keep_default_na=False,
        na_values=[""],
    )
    assert_frame_equal(cleaned.astype({"day": frame["day"].dtype}), frame, check_exact=True)
