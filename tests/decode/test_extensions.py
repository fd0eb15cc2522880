from preflight.decode import formats
from preflight.model.extensions import IMAGE_EXTENSIONS


def test_a_folder_takes_every_suffix_that_a_decoder_claims():
    claimed = {suffix[1:] for suffix in (*formats.PROMISES, *formats._BY_NAME)}
    assert claimed - IMAGE_EXTENSIONS == set()
