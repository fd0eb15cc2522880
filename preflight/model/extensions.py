"""The endings by which a file's name says that it is an image."""

IMAGE_EXTENSIONS = frozenset(
    "jpg jpeg jpe jfif mpo png apng gif bmp dib webp avif heic heif jxl jp2 j2k jpx jpf "  # noqa: SIM905
    "tif tiff btf tf8 qptiff svs ndpi scn mrxs vms vmu bif svslide dcm dicom "
    "ppm pgm pbm pnm pfm tga pcx sgi qoi dds psd ico exr hdr".split()
)
