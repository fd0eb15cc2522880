import inspect
from pathlib import Path

import numpy as np
import pytest

import preflight
from preflight import PreflightError
from preflight.model.settings import OPTIONS, Settings, for_role, parse_settings


@pytest.mark.parametrize(
    ("name", "text", "natural"),
    [
        ("size", "640x480", (640, 480)),
        ("size", ["640 X 480", "mask=8x8"], {"image": [640, 480], "mask": (8, 8)}),
        ("min_size", ["4x4", "target=8x8"], [np.array([4, 4]).tolist(), "target=8x8"]),
        ("mode", "RGB, L", ["RGB", "L"]),
        ("mode", "mask=L,P", {"mask": ["L", "P"]}),
        ("mask_values", "0-5,255", [range(6), 255]),
        ("mask_values", "-1,1", np.array([-1, 1])),
        ("memory_limit", "1.5 GB", 1_500_000_000),
        ("memory_limit", "1MiB", 1 << 20),
        ("workers", "3", np.int64(3)),
        ("timeout", "0.5", 0.5),
        ("root", "data", Path("data")),
        ("warn", "blank,mask=missing-file", ["blank", "mask=missing-file"]),
        (
            "storage_options",
            ["anon=true", "key=007", 'a={"b": 1}'],
            {"anon": True, "key": "007", "a": {"b": 1}},
        ),
    ],
)
def test_a_flags_text_and_the_natural_value_agree(name, text, natural):
    assert parse_settings({name: text}) == parse_settings({name: natural}) != parse_settings({})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": "640"}, "size= takes a width and a height"),
        ({"size": (640, 480, 3)}, "size= takes"),
        ({"size": ["1x1", "2x2"]}, "two sizes"),
        ({"mode": "RBG"}, "Did you mean 'RGB'"),
        ({"mode": "grayscale"}, "Did you mean 'L'"),
        ({"mode": "maks=L"}, "Did you mean 'mask'"),
        ({"mask_values": "5-0"}, "rising ranges"),
        ({"workers": 0}, "at least 1"),
        ({"grid": 1001}, "at most 1,000"),
        ({"workers": True}, "whole number"),
        ({"timeout": "nan"}, "above 0"),
        ({"memory_limit": "lots"}, "such as 2GB"),
        ({"error": "blank", "ignore": "blank"}, "both name blank"),
        ({"loader": 3}, "name or a function"),
        ({"against_image": "path"}, "needs against="),
        ({"storage_options": "SECRET"}, r"^storage_options= takes KEY=VALUE\.$"),
    ],
)
def test_bad_values_name_the_keyword_and_the_remedy(options, words):
    with pytest.raises(PreflightError, match=words):
        preflight.check("train.csv", **options)


def test_the_most_specific_role_wins():
    choices = {"": "all", "mask": "masks", "mask2": "second"}
    roles = ("image", "mask", "mask2", "mask3")
    assert [for_role(choices, role) for role in roles] == ["all", "masks", "second", "masks"]


def test_the_signature_of_check_has_every_option_with_its_default():
    keywords = dict(list(inspect.signature(preflight.check).parameters.items())[1:])
    assert set(keywords) == set(OPTIONS) - {"fail_on", "staged"}
    assert parse_settings({name: each.default for name, each in keywords.items()}) == Settings()
