"""Whatever a list holds, it is read and written again, or refused with a message."""

import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflight.errors import PreflightError
from preflight.model.dataset import Kept
from tests.readers.annotations.test_decathlon import MONAI, NNUNET, V1, cases
from tests.readers.annotations.test_paddleocr import REGION, line
from tests.readers.support import read

WORDS = st.sampled_from(["", " ", "0", "a.png", "../a.png", "\0", "\ud800", "image", "{x}", "a::b"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cases(tmp_path_factory.mktemp("lists"), {})


def changed(data, value):
    """The same JSON value with anything in one place."""
    if not (value and isinstance(value, dict | list)) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(VALUES)
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = changed(data, value[key])
    return copy


def survives(data, path, text):
    content = text.encode()
    if data.draw(st.booleans()):
        place = data.draw(st.integers(0, len(content)))
        content = content[:place] + data.draw(st.binary(max_size=2)) + content[place + 1 :]
    path.write_bytes(content)
    try:
        with suppress(PreflightError):
            dataset = read(data.draw(st.sampled_from([path, path.parent])))
            kept = Kept(np.arange(len(dataset.table)) % 2 == 0)
            exported = [file.write for file in dataset.export_files(kept, str) if file.write]
            for write in (*dataset.cleaned_outputs().values(), *exported):
                write(kept, io.BytesIO())
            assert all(len(role.paths) == len(dataset.table) for role in dataset.path_columns)
    finally:
        path.unlink()


@given(st.data(), st.sampled_from([NNUNET, V1, MONAI, NNUNET | {"dataset": {"c": {"label": "a"}}}]))
def test_lists_of_cases(folder, data, document):
    survives(data, folder / "dataset.json", json.dumps(changed(data, document)))


@given(st.data())
def test_lists_of_text_regions(folder, data):
    second = f"imagesTr/c1_0000.png\t{json.dumps(changed(data, [REGION]))}\n"
    survives(data, folder / "Label.txt", line("imagesTr/c0_0000.png") + second)
