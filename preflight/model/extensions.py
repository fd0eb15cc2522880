"""The endings by which a file's name says that it is an image."""

# Of Pillow's rarer endings, those that other kinds of file have too (.im, .msp, .rgb) are left out.
IMAGE_EXTENSIONS = frozenset(
    "jpg jpeg jpe jfif mpo jls png apng gif bmp dib webp avif avifs "  # noqa: SIM905
    "heic heics heif heifs hif jxl jp2 j2k j2c jpc jpx jpf "
    "tif tiff btf tf2 tf8 ptif qptiff lsm stk svs ndpi scn mrxs vms vmu bif svslide czi dcm dicom "
    "ppm pgm pbm pnm pfm tga pcx dcx sgi ras qoi dds blp psd ico icns xbm xpm fits exr hdr".split()
)
