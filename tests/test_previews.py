import pytest

from preflight.model.facts import Facts
from preflight.previews import _picture_key


@pytest.mark.parametrize(("name", "shared"), [("PNG", True), ("DICOM", False)])
def test_the_same_pixels_share_a_preview_unless_a_window_may_differ(name, shared):
    facts = Facts.blank(2)
    facts.records["format"], facts.records["digest"] = name, [b"one", b"other"]
    facts.records["whole"] = facts.measures["measured"][:] = True
    assert (_picture_key(facts, 0) == _picture_key(facts, 1)) == shared
