"""Turn a Pillow image as an EXIF orientation asks. Arrays are turned in model/transform.py."""

from PIL import Image

from preflight.model.transform import turn_of

_STEPS = (
    Image.Transpose.TRANSPOSE,
    Image.Transpose.FLIP_LEFT_RIGHT,
    Image.Transpose.FLIP_TOP_BOTTOM,
)


def turned_image(image: Image.Image, orientation: int) -> Image.Image:
    for step, is_asked in zip(_STEPS, turn_of(orientation), strict=True):
        if is_asked:
            image = image.transpose(step)
    return image
