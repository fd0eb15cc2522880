from dataclasses import replace

import pytest
from PIL import Image

import preflight
from preflight.model.previews import SMALL_BYTES
from preflight.outputs import gallery
from preflight.outputs.lookup import Lookup
from preflight.outputs.page import choice
from preflight.outputs.page.embedding import Embedder
from preflight.outputs.page.html import render_page
from preflight.outputs.thumbnails import open_preview
from preflight.workers.pool import Pool
from tests.outputs.conftest import result_of
from tests.support import picture, run, save_picture


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Forty files with one warning, and then ten with another."""
    folder = tmp_path_factory.mktemp("flagged")
    for index in range(40):
        save_picture(folder / f"a{index:02}.png", index, (320, 240), format="JPEG")
    exif = Image.Exif()
    exif[274] = 3
    for index in range(10):
        picture(100 + index, (320, 240)).save(folder / f"b{index}.jpg", exif=exif)
    return folder


def test_pictures_are_made_for_a_page_only_shared_fairly_and_cached(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MOST_FLAGGED", 30)
    report = preflight.check(folder, grid=0, cache=tmp_path / "cache")
    assert sorted(result_of(report).previews) == [*range(6), *range(40, 46)]
    report.write(tmp_path / "out")
    previews = result_of(report).previews
    assert list(previews) == [*range(20), *range(40, 50)]
    assert open_preview(previews[0]).width == 320
    assert len(previews[19]) <= SMALL_BYTES
    assert open_preview(previews[19]).width == 160  # As the JPEG decodes, with no resizing.
    assert "without one: wrong-extension (20)" in (tmp_path / "out/report.html").read_text("utf-8")

    again = preflight.check(folder, grid=0, cache=tmp_path / "cache")
    monkeypatch.delattr(Pool, "previews")
    again.write(tmp_path / "out")
    assert result_of(again).previews == previews


def test_a_small_preview_in_the_cache_does_not_change_the_grid(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "MOST_FLAGGED", 50)
    preflight.check(folder, grid=0, cache=tmp_path).write(tmp_path / "out")
    grids = [preflight.check(folder, cache=cache).grid().tobytes() for cache in (tmp_path, False)]
    assert grids[0] == grids[1]


def test_pictures_shrink_to_their_budget_and_masks_keep_their_ids(sample_report):
    result = result_of(sample_report)
    masks = choice.PictureChoice(result).is_mask
    strips = gallery.flagged(result)
    embedder = Embedder(Lookup(result), strips, 256, 100_000, more=result.previews)
    further = {item: url for item, url in embedder.further(masks).items() if isinstance(url, str)}
    shown = [embedder.picture(tile) for strip in strips for tile in strip.tiles]
    urls = [*further.values(), *(each.url for each in shown if each)]
    assert 50_000 < sum(len(url.partition(",")[2]) for url in urls) <= 100_000
    assert all(url.startswith("data:image/png") for item, url in further.items() if masks[item])


def test_the_classes_get_further_pictures_only_where_they_are_cheap(sample_report, monkeypatch):
    result = result_of(sample_report)
    result = replace(result, shown_rows=result.shown_rows[:2])
    assert len(choice.PictureChoice(result).class_pictures()) == 16
    assert not choice.PictureChoice(replace(result, root="s3://bucket")).class_pictures()
    monkeypatch.setattr(choice, "_CLASS_PIXELS", 10)
    assert not choice.PictureChoice(result).class_pictures()


def test_the_pictures_of_the_classes_come_with_the_scan(tmp_path, monkeypatch):
    for index in range(30):
        save_picture(tmp_path / "set" / "ab"[index % 2] / f"img{index}.png", index, (200, 160))
    monkeypatch.delattr(Pool, "_decode_again")
    assert run("check", "set", "--grid", "2", "--no-cache", cwd=tmp_path).returncode == 0
    page = (tmp_path / "preflight-report/report.html").read_text("utf-8")
    assert page.count("data:image/jpeg") == 2 + 16


def test_copies_are_decoded_and_embedded_once(tmp_path):
    for index in range(40):
        name = tmp_path / "set" / f"{index:02}.jpg"
        save_picture(name, index // 20, (320, 240), comment=f"{index % 10}")
    report = preflight.check(tmp_path / "set", grid=0, ignore="placeholder")
    report.write(tmp_path / "out")
    previews = result_of(report).previews
    assert len(previews) == 40
    assert len(set(map(id, previews.values()))) <= 8  # Those that the grid shows.
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert page.count("data:image/jpeg") <= 16  # The examples of two rules.


def test_a_picture_that_would_not_decode_is_not_said_to_lack_room(sample_report):
    result = replace(result_of(sample_report), previews={})
    assert "has room for pictures" not in render_page(result)
