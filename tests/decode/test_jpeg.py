import io
import random
import re
import struct
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import pytest
import simplejpeg
from PIL import Image

from preflight.decode.jpeg.markers import segment
from tests.decode.support import (
    DAMAGE,
    counts,
    difference,
    encode,
    look,
    message,
    overwrite,
    rules,
    true_counts,
)
from tests.support import REPOSITORY, SHARED, needs_shared, picture

PHOTO = picture(1, (160, 120))
PLAIN = encode(PHOTO, "JPEG")


def with_segment(content, marker, body):
    return content[:2] + segment(marker, body) + content[2:]


def with_a_hole(content):
    return content[:-2000] + content[-1500:]


def pad_header(content):
    return content.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)


def future_jfif(content):
    return content.replace(b"JFIF\0\1", b"JFIF\0\2")


def odd_scan_header(content):
    return overwrite(content, content.index(b"\xff\xda") + 11, b"\0\0\0")


def pad_end(content):
    return content[:-2] + bytes(40) + content[-2:]


HARMLESS = [pad_header, future_jfif, odd_scan_header, pad_end]


@pytest.mark.parametrize("fault", HARMLESS)
def test_a_harmless_fault_is_a_blemish_and_hides_no_damage(fault):
    decoded = look(fault(PLAIN), "a.jpg")
    assert rules(decoded) == {"blemish"}
    assert np.array_equal(decoded.reduced, look(PLAIN, "a.jpg").reduced)
    assert rules(look(with_a_hole(fault(PLAIN)), "a.jpg")) == {"garbled"}


@pytest.mark.parametrize("padding", [b"\0" * 9, b"\0" * 500, b"\x55" * 16])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_padding_before_any_marker_is_a_blemish(padding, options):
    for seed in range(4):
        content = encode(picture(seed, (160, 120)), "JPEG", **options)
        start = content.rindex(b"\xff\xda")
        padded = re.sub(rb"\xff[\xd0-\xd7\xd9]", lambda m: padding + m[0], content[start:])
        assert rules(look(content[:start] + padded, "a.jpg")) == {"blemish"}


def test_a_wiped_tail_is_not_taken_for_padding():
    for length in (30, 100, 600):
        content = PLAIN[: -2 - length] + bytes(4000) + PLAIN[-2:]
        assert rules(look(content, "a.jpg")) == {"garbled"}


def test_stray_bytes_that_vary_are_damage_even_before_padding():
    content = PLAIN[:-2] + b"\x12\x34\x56" + bytes(40) + PLAIN[-2:]
    assert rules(look(content, "a.jpg")) == {"garbled"}


def test_a_garbled_file_keeps_its_header_and_a_picture():
    decoded = look(with_a_hole(PLAIN), "a.jpg")
    assert (decoded.width, decoded.height, decoded.whole) == (160, 120, False)
    assert difference(decoded.reduced[:32], np.asarray(PHOTO)[:32]) < 20


def test_what_strict_libjpeg_notices_at_full_size_is_rejected():
    chance, noticed = random.Random(0), 0
    content = encode(picture(2, (640, 520)), "JPEG")
    for _ in range(150):
        damaged = overwrite(
            content,
            chance.randrange(700, len(content) - 20),
            chance.randbytes(chance.choice((1, 8))),
        )
        try:
            simplejpeg.decode_jpeg(damaged)
        except ValueError:
            noticed += 1
            assert rules(look(damaged, "a.jpg")) & DAMAGE
    assert noticed > 30


def test_sampling_that_simplejpeg_refuses_is_still_decoded_strictly():
    # Every block of a flat gray picture is the same two codes, whatever the sampling.
    flat = encode(Image.new("RGB", (8, 8), (128,) * 3), "JPEG", subsampling=0)
    header = flat[: flat.index(b"\xff\xda") + 14]
    header = overwrite(header, header.index(b"\xff\xc0") + 5, struct.pack(">HH", 64, 96))
    header = overwrite(header, header.index(b"\xff\xc0") + 11, b"\x31")
    bits = ("001010" * 3 + "0000" * 2) * (8 * 4)
    content = header + int(bits, 2).to_bytes(len(bits) // 8) + b"\xff\xd9"
    with pytest.raises(ValueError, match="subsampling"):
        simplejpeg.decode_jpeg(content)
    decoded = look(content, "a.jpg")
    assert (decoded.observed, decoded.reduced.shape) == ([], (64, 96, 3))
    assert (decoded.reduced == 128).all()
    assert rules(look(content[:-30] + content[-2:], "a.jpg")) == {"garbled"}


@pytest.mark.parametrize(
    "options", [{"bitspersample": 12}, {"bitspersample": 12, "lossless": True}]
)
def test_deep_jpeg_is_proved_and_held_to_pillow_by_its_name(options):
    samples = np.asarray(PHOTO.convert("L")).astype(np.uint16) * 16
    content = bytes(imagecodecs.jpeg8_encode(samples, **options))
    assert rules(look(content, "a.jpg")) == {"loader-failed"}
    decoded = look(content, "a.scan")
    assert decoded.whole
    assert difference(decoded.reduced, samples) < 40
    assert rules(look(content[:-600] + content[-2:], "a.jpg")) & DAMAGE


@pytest.mark.parametrize(("size", "shape"), [((1030, 520), (65, 129)), ((300, 130), (65, 150))])
def test_the_scale_keeps_enough_for_the_measures(size, shape):
    content = encode(picture(1, size), "JPEG")
    assert look(content, "a.jpg").reduced.shape[:2] == shape
    assert look(content, "a.jpg", preview_only=True).reduced.shape[1] >= 256


def test_an_impossible_precision_is_damage():
    content = encode(PHOTO.convert("CMYK"), "JPEG")
    odd = overwrite(content, content.index(b"\xff\xc0") + 4, b"\x09")
    assert rules(look(odd, "a.jpg")) == {"corrupt"}


def test_cmyk_shows_in_true_colours():
    decoded = look(encode(PHOTO.convert("CMYK"), "JPEG", quality=95), "a.jpg")
    assert (decoded.mode, decoded.channels) == ("CMYK", 4)
    assert difference(decoded.reduced, PHOTO) < 5


def test_a_jpeg_mask_is_counted_at_full_size():
    content = encode(picture(1, (600, 600)).convert("L"), "JPEG")
    assert counts(look(content, "a.jpg", is_mask=True)) == true_counts(
        Image.open(io.BytesIO(content))
    )


def test_a_lost_preview_is_a_blemish_but_a_lost_view_is_damage():
    content = encode(PHOTO, "MPO", save_all=True, append_images=[picture(2)])
    decoded = look(content + b"trailing bytes", "a.jpg")
    assert (decoded.observed, decoded.frames) == ([], 1)
    assert rules(look(content[:-500], "a.jpg")) == {"blemish"}
    assert rules(look(content[:-500], "a.mpo")) == {"truncated"}


@pytest.mark.parametrize("order", ["<", ">"])
def test_orientation_is_noted_and_the_size_stays_as_stored(order):
    exif = Image.Exif()
    exif.endian, exif[274] = order, 6
    decoded = look(encode(PHOTO, "JPEG", exif=exif), "a.jpg")
    assert (rules(decoded), decoded.width) == ({"exif-rotation"}, 160)


def test_a_header_that_claims_too_much_is_refused_without_decoding():
    content = overwrite(PLAIN, PLAIN.index(b"\xff\xc0") + 5, b"\xff\0\xff\0")
    assert "65280x65280" in message(look(content, "a.jpg", memory_limit=1 << 20))
    arithmetic = content.replace(b"\xff\xc0", b"\xff\xc9")
    assert rules(look(arithmetic, "a.jpg")) == {"over-limit"}


ODD_SEGMENTS = [
    (0xE0, b"JFIF"),
    (
        0xE1,
        b"Exif\0\0II*\0\x08\0\0\0\x02\0"
        + struct.pack("<HHI4sHHI4s", 282, 1, 1, b"H", 296, 3, 1, b"\2"),
    ),
    (0xE1, b"Exif\0\0" + bytes(20)),
    (0xE2, b"ICC_PROFILE\0"),
    (0xE2, b"MPF\0II*\0\x08\0\0\0\0\0\0\0"),
    (0xED, b"Photoshop 3.0\x008BIM\x04\x04"),
    (0xE5, b""),
    (0xEC, b"Ducky"),
    (0xEE, b"Adobe"),
    (0x01, b""),
    (0xFE, b"a comment"),
]


def loads_everywhere(content):
    try:
        Image.open(io.BytesIO(content)).convert("RGB")
    except Exception:
        return False
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) is not None


@pytest.mark.filterwarnings("ignore")
def test_the_shortcut_passes_only_what_pillow_and_opencv_load():
    chance = random.Random(1)
    small = encode(picture(1, (32, 24)), "JPEG")
    variants = [with_segment(small, *odd) for odd in ODD_SEGMENTS]
    for mode in ("L", "RGB", "CMYK"):
        for options in ({}, {"progressive": True}, {"restart_marker_blocks": 1, "subsampling": 1}):
            content = encode(picture(1, (32, 24)).convert(mode), "JPEG", **options)
            variants.append(content)
            variants += [
                overwrite(content, chance.randrange(3, 300), chance.randbytes(1)) for _ in range(60)
            ]
    verdicts = [(content, rules(look(content, "a.jpg"))) for content in variants]
    passed = [content for content, found in verdicts if found <= {"blemish"}]
    assert len(passed) > 100
    assert all(map(loads_everywhere, passed))
    assert any(found == {"loader-failed"} for _, found in verdicts)


@needs_shared
def test_the_shortcut_holds_on_real_photos():
    for path in sorted((SHARED / "data/raccoon/images").iterdir())[::4]:
        content = path.read_bytes()
        assert look(content, path.name).whole
        assert loads_everywhere(content)


def test_ordinary_files_import_no_other_decoder(tmp_path):
    PHOTO.save(tmp_path / "a.jpg")
    PHOTO.save(tmp_path / "a.png")
    (tmp_path / "phone.jpg").write_bytes(with_segment(encode(PHOTO, "JPEG"), 0xE5, b""))
    script = (
        "import sys\n"
        "from tests.decode.support import look_at\n"
        "assert all(look_at(path).whole for path in sys.argv[1:])\n"
        "print(*{'PIL', 'tifffile', 'pydicom', 'pandas'} & set(sys.modules))"
    )
    call = [sys.executable, "-c", script, *map(str, tmp_path.iterdir())]
    assert subprocess.check_output(call, cwd=REPOSITORY, text=True).strip() == ""


def test_what_the_decoder_never_reached_holds_no_other_files_pixels():
    content = encode(picture(0, (60, 48)), "JPEG", progressive=True)
    cut = content[: content.rindex(b"\xff\xc4") + 10]  # Within a table between two scans.
    shown = []
    for seed in (1, 2):
        look(encode(picture(seed, (60, 48)), "JPEG"), "other.jpg")
        shown.append(look(cut, "cut.jpg").reduced.tobytes())
    assert shown[0] == shown[1]
