"""A slip in a file that was typed or pasted gets a message that names its cause."""

import json

import pytest

import preflight
from tests.readers.annotations.support import HEIGHT, WIDTH, lay_out
from tests.readers.support import read, refusal
from tests.support import messages

SLIPS = {
    "comment": ("a.json", '// exported\n{"images": []}', "JSON allows no comments"),
    "fence": ("a.jsonl", '```json\n{"path": "a.jpg"}\n```\n', "no Markdown"),
    "tab": ("data.yaml", "train: a\nnames:\n\t0: cat\n", "the tab on line 3"),
    "pasted space": ("data.yaml", "train:\xa0a\nval: b\n", "non-breaking space on line 1"),
    "empty": ("data.yaml", "", "is empty"),
}


@pytest.mark.parametrize(("name", "text", "cause"), SLIPS.values(), ids=SLIPS)
def test_the_cause_is_named(tmp_path, name, text, cause):
    lay_out(tmp_path, {name: text})
    assert cause in refusal(read, tmp_path / name)


def test_a_coco_box_of_quoted_numbers_is_called_text(tmp_path):
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": ["1", "1", "20", "20"]}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": WIDTH, "height": HEIGHT}],
        "annotations": [box],
        "categories": [{"id": 1, "name": "cat"}],
    }
    lay_out(tmp_path, {"a.jpg": None, "a.json": json.dumps(document)})
    (message,) = messages(preflight.check(tmp_path / "a.json"), "bad-annotation")
    assert "a value in quotes is text" in message
