import io
import sys

import imagecodecs
import numpy as np
import pytest

from preflight.decode import dicom as dicom_format
from tests.decode.support import DAMAGE, dicom, difference, look, message, rules
from tests.support import picture

pydicom = pytest.importorskip("pydicom")

RGB = np.asarray(picture(1))
FRAMES = np.stack([RGB[..., channel].astype(np.uint16) * 16 for channel in range(3)])
CODECS = {
    pydicom.uid.JPEGLosslessSV1: lambda f: imagecodecs.jpeg8_encode(
        f, lossless=True, bitspersample=12
    ),
    pydicom.uid.JPEGExtended12Bit: lambda f: imagecodecs.jpeg8_encode(f, 100, bitspersample=12),
    pydicom.uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    pydicom.uid.JPEG2000Lossless: lambda f: imagecodecs.jpeg2k_encode(f, codecformat="j2k"),
}


@pytest.mark.parametrize("syntax", CODECS)
def test_every_compressed_frame_is_proved(syntax):
    packed = [bytes(CODECS[syntax](frame)) for frame in FRAMES]
    decoded = look(dicom(FRAMES, syntax, packed, BitsStored=12), "scan")
    assert (decoded.whole, decoded.frames, decoded.dtype) == (True, 3, "uint16")
    assert difference(decoded.reduced, FRAMES[0]) < 1
    short = [*packed[:2], packed[2][:-400] + b"\xff\xd9"]
    decoded = look(dicom(FRAMES, syntax, short, BitsStored=12), "scan")
    assert rules(decoded) <= DAMAGE and "frame 3" in message(decoded).lower()
    assert rules(look(dicom(FRAMES, syntax, packed[:2], BitsStored=12), "scan")) == {"truncated"}


@pytest.mark.parametrize("syntax", ["RLELossless", "DeflatedExplicitVRLittleEndian"])
def test_what_pydicom_unpacks(syntax):
    dataset, buffer = pydicom.dcmread(io.BytesIO(dicom(FRAMES))), io.BytesIO()
    if syntax == "RLELossless":
        dataset.compress(pydicom.uid.RLELossless)
    dataset.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    dataset.save_as(buffer)
    assert np.array_equal(look(buffer.getvalue(), "a.dcm").reduced, FRAMES[0])
    assert rules(look(buffer.getvalue()[:-900], "a.dcm")) == {"truncated"}


def test_a_syntax_that_pydicom_does_not_decode_is_a_risk():
    packed = [bytes(CODECS[pydicom.uid.JPEG2000Lossless](FRAMES[0]))]
    content = dicom(FRAMES[:1], pydicom.uid.JPEG2000MCLossless, packed)
    assert rules(look(content, "a.dcm")) == {"loader-risk"}


def test_the_window_is_given_in_stored_values():
    tags = {"WindowCenter": [40, 300], "WindowWidth": [400, 9], "RescaleIntercept": -1000}
    assert look(dicom(FRAMES, RescaleSlope=2, **tags), "a.dcm").window == (420, 620)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_monochrome1_is_inverted_with_its_window(dtype):
    frames = np.array([[[100, 200, 300]]], dtype)
    tags = {"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 200, "WindowWidth": 200}
    decoded = look(dicom(frames, BitsStored=12, **tags), "a.dcm")
    black, white = decoded.window
    assert ((decoded.reduced - black) / (white - black)).tolist() == [[1, 0.5, 0]]


def test_a_file_that_starts_like_a_tiff():
    decoded = look(b"II*\0" + dicom(RGB[None])[4:], "a.dcm")
    assert (decoded.format, decoded.observed) == ("DICOM", [])


def test_without_its_preamble_or_its_syntax_a_file_is_whole_but_stops_pydicom():
    content = dicom(RGB[None])
    bare = content[144 + int.from_bytes(content[140:144], "little") :]
    with pytest.raises(AttributeError, match="Transfer Syntax"):
        _ = pydicom.dcmread(io.BytesIO(bare), force=True).pixel_array
    for variant in (content[132:], bare):
        decoded = look(variant, "a.dcm")
        assert decoded.whole and rules(decoded) == {"loader-risk"}
        assert "force=True" in message(decoded)
        assert ("transfer syntax" in message(decoded)) == (variant is bare)


def test_no_message_holds_a_patient_tag():
    content = dicom(FRAMES[:1, :4, :4])
    for position in range(132, len(content) - 32, 2):
        for variant in (content[:position], content[:position] + content[position + 2 :]):
            assert "SECRET" not in str(look(variant, "a.dcm").observed)


def test_video_and_a_missing_extra_are_not_called_damage(monkeypatch):
    video = look(dicom(RGB[None], pydicom.uid.MPEG4HP41, [bytes(50)]), "a.dcm")
    assert rules(video) == {"missing-codec"} and "MPEG-4" in message(video)
    content = dicom(FRAMES)
    monkeypatch.delattr(dicom_format, "pixel_data")
    monkeypatch.delitem(sys.modules, "preflight.decode.dicom.pixel_data")
    monkeypatch.setitem(sys.modules, "pydicom", None)
    assert "'dicom' extra" in message(look(content, "a.dcm"))


def native(shape, content, **tags):
    dataset = pydicom.dcmread(io.BytesIO(dicom(np.zeros(shape, np.uint8), **tags)))
    dataset.PixelData, buffer = content, io.BytesIO()
    dataset.save_as(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("shape", "size", "tags"),
    [
        ((3, 8, 8, 3), 3 * 8 * 8 * 2, {"PhotometricInterpretation": "YBR_FULL_422"}),
        ((16, 5, 3), 30, {"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0}),
    ],
)
def test_frames_that_are_packed_tighter_than_their_samples(shape, size, tags):
    content = native(shape, np.random.default_rng(0).bytes(size), **tags)
    decoded, theirs = look(content, "a.dcm"), pydicom.dcmread(io.BytesIO(content)).pixel_array
    assert (decoded.observed, decoded.frames) == ([], shape[0])
    assert difference(decoded.reduced, theirs[0] * (255 if len(shape) == 3 else 1)) < 1
    assert rules(look(content[:-4], "a.dcm")) == {"truncated"}


def test_a_retired_colour_model_is_not_damage():
    content = native((1, 8, 8, 3), bytes(128), PhotometricInterpretation="YBR_PARTIAL_422")
    assert rules(look(content, "a.dcm")) == {"missing-codec"}
