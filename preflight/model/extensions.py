"""The file extensions of images."""

# Rare extensions of Pillow's that other kinds of file use too (.im, .msp, .rgb) are left out.
IMAGE_EXTENSIONS = frozenset(
    "jpg jpeg jpe jfif mpo jls png apng gif bmp dib webp avif avifs "  # noqa: SIM905
    "heic heics heif heifs hif jxl jp2 j2k j2c jpc jpx jpf "
    "tif tiff btf tf2 tf8 ptif qptiff lsm stk svs ndpi scn mrxs vms vmu bif svslide czi dcm dicom "
    "nii "
    "ppm pgm pbm pnm pfm tga pcx dcx sgi ras qoi dds blp psd ico icns xbm xpm fits exr hdr".split()
)

# Without its preamble, a DICOM file starts with one of the first elements of group 2 or 8.
DICOM_START = (
    rb".{128}DICM|[\x02\x08]\0[\0-\x18]\0(UL|CS|OB|UI|.\0\0\0)|\0\x08\0[\0-\x18](UL|CS|UI)"
)


# How the most usual formats start: PNG, JPEG, and TIFF in both byte orders.
_USUAL_STARTS = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


def starts_like_a_picture(head: bytes) -> bool:
    """Whether these first bytes are those of a PNG, JPEG, TIFF or WebP file."""
    return head.startswith(_USUAL_STARTS) or (head[:4], head[8:12]) == (b"RIFF", b"WEBP")


def has_image_extension(name: str) -> bool:
    stem, _, last = name.lower().rpartition(".")
    if last == "blp" and stem.rpartition("/")[2].startswith("__"):  # A chunk of a bcolz array.
        return False
    if last == "gz":
        return stem.endswith(".nii")
    return bool(stem) and last in IMAGE_EXTENSIONS
