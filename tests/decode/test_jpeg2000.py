import imagecodecs
import numpy as np
import pytest

from tests.decode.support import look, overwrite, rules


@pytest.mark.parametrize("suffix", ["jp2", "j2k"])
@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_more_bands_than_pillow_reads(suffix, dtype):
    bands = np.random.default_rng(0).integers(0, 255, (40, 48, 6)).astype(dtype)
    content, name = (
        imagecodecs.jpeg2k_encode(bands, codecformat=suffix, planar=False),
        f"a.{suffix}",
    )
    decoded = look(content, name)
    assert (rules(decoded), decoded.channels, decoded.dtype) == ({"loader-risk"}, 6, dtype)
    assert np.array_equal(decoded.reduced, bands[..., :3])
    assert rules(look(content[:-99], name)) == {"truncated"}
    assert rules(look(overwrite(content, content.index(b"\xff\x52"), bytes(8)), name)) == {
        "corrupt"
    }
