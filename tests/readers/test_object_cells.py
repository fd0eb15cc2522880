from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from preflight.infer.box_names import find_box
from preflight.infer.label_cells import split_labels
from preflight.infer.object_cells import parse_boxes, parse_runs

ONE, TWO = [[5, 8, 9, 7]], [[5, 8, 9, 7], [1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("cell", "boxes"),
    [
        (" [5.0, 8, 9, 7]", ONE),
        ("5 8 9 7", ONE),
        ("(5, 8, 9, 7)", ONE),
        ("[np.float64(5.0), np.int64(8), 9, 7]", ONE),
        ("[{'height': 7, 'x': 5, 'y': 8, 'width': 9}]", ONE),
        ('{"bbox": [5, 8, 9, 7], "area": 63}', ONE),
        ("[[5, 8, 9, 7], [1, 2, 3, 4]]", TWO),
        ("[[5. 8. 9. 7.]\n [1. 2. 3. 4.]]", TWO),
        ("[[5 8 9 7] [1 2 3 4]]", TWO),
        ("5 8 9 7;1 2 3 4", TWO),
        ("[array([5., 8., 9., 7.], dtype=float32), array([1, 2, 3, 4])]", TWO),
        ("[[5, 8, 9, 7], [1, 2, 3]]", [ONE[0], None]),
        ("[5, 8, 'top', 7]", [None]),
        ("__import__('os').getcwd()", [None, None]),
        ("[]", []),
        ("no_box", []),
        ("NaN", []),
    ],
)
def test_boxes_in_one_cell(cell, boxes):
    assert [box.values for box in parse_boxes(cell)] == boxes


def test_a_cell_may_name_its_boxes_classes():
    boxes = parse_boxes("{'bbox': [[5, 8, 9, 7], [1, 2, 3, 4]], 'category': [3, 0]}")
    assert [box.label for box in boxes] == ["3", "0"]


@pytest.mark.parametrize(
    ("cell", "coco", "masks"),
    [
        (" 1 3 10 5", False, [[1, 3, 10, 5]]),
        (" -1", False, []),
        ("[1, 3, 10]", True, [[1, 3, 10]]),
        ("5T13", True, [b"5T13"]),
        ("{'size': [4, 11], 'counts': b'5T13'}", True, [b"5T13"]),
        ('[{"counts": [1, 2]}, {"counts": "12"}]', True, [[1, 2], b"12"]),
    ],
)
def test_runs_in_one_cell(cell, coco, masks):
    assert parse_runs(cell, coco) == masks


PIECES = [*"[](){},:; -.1", "'x'", "'bbox'", "'counts'", "1e999", "nan", "None", "\0", "array"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_cell_parses_or_raises_value_error(cell):
    with suppress(ValueError):
        assert all(box.values is None or len(box.values) == 4 for box in parse_boxes(cell))
    with suppress(ValueError):
        assert all(isinstance(n, int) for runs in parse_runs(cell, True) for n in runs)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("XMin,XMax,YMin,YMax", ((0, 2, 1, 3), "xyxy")),
        ("Bbox [x,y,w,h]", ((0, 1, 2, 3), "xywh")),
        ("width,height,xmin,ymin,xmax,ymax", ((2, 3, 4, 5), "xyxy")),
        ("width,height,bbox_x,bbox_y,bbox_width,bbox_height", ((2, 3, 4, 5), "xywh")),
        ("width,height,x,y,w,h", ((2, 3, 4, 5), "xywh")),
        ("x_center,y_center,width,height", ((0, 1, 2, 3), "cxcywh")),
        ("x1,y1,x2,y2,x3,y3", None),
        ("width,height", None),
    ],
)
def test_names_give_the_order_and_the_format(names, expected):
    found = find_box(names.split(","))
    assert (found and (found.positions, found.formats[0])) == expected


@pytest.mark.parametrize(
    ("cells", "stated", "last"),
    [
        (["0", "0|3"], (), ("0", "3")),
        (["16", "25 0"], (), ("25", "0")),
        (["cat", "dog", "dog cat", "cat dog"], (), ("cat", "dog")),
        (["['a b', \"c\"]"], (), ("a b", "c")),
        (["cat", "cat dog"], ("cat", "dog"), ("cat", "dog")),
        (["cat", "lion", "sea lion"], (), None),
        (["black bear", "brown bear", "black cat", "brown cat"], (), None),
        (["tench, Tinca tinca", "goldfish, Carassius auratus"], (), None),
        (["a|b"], ("a|b",), None),
    ],
)
def test_several_labels_in_a_cell(cells, stated, last):
    parts = split_labels(cells, stated)
    assert (parts and parts[-1]) == last
