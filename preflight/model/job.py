"""What a decoder is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from preflight.message import Text
from preflight.model.damage import Damage
from preflight.model.facts import MaskValues
from preflight.model.observations import Observation
from preflight.model.repairs import RepairTask
from preflight.model.volumes import ValueRange

PREVIEW_SIDE = 256
MEASURE_SIDE = 64
MODEL_INPUT_SIDE = 112  # Of the picture that an embedding model is shown.
# From this short side up, Decoded.reduced is the same whether the job is preview_only or is_shown.
LARGE_SIDE = 2048
_NO_VALUES = ValueRange()


class Stage(IntEnum):
    """What a worker is doing, so that a crash or a stall gets the right rule."""

    IDLE = 0
    IMPORT = 1
    READ = 2
    DECODE = 3
    LOADER = 4
    MEASURE = 5
    STREAM = 6  # As DECODE, but the decoder also waits for further bytes.


class Heartbeat(Protocol):
    """Signs of life. Each call is cheap, and restarts the file's timeout."""

    def enter(self, stage: Stage) -> None: ...

    def advance(self, fraction: float) -> None:
        """Report that this share of the file, from 0 to 1, is done."""

    def expect(self, samples: int) -> None:
        """Until the next stage, so many samples may be decoded between two signs of life."""

    def beat(self) -> None: ...

    def cores(self) -> int:
        """Return how many cores this worker may use now. It is one, unless others are idle."""


class LoaderSpec(NamedTuple):
    name: str  # A built-in loader's name, module:function, or a pickled function's label.
    pickled: bytes | None = None


class Loader(NamedTuple):
    name: str
    load: Callable[[str], object]
    is_built_in: bool = False


@dataclass(frozen=True, slots=True)
class Job:
    heartbeat: Heartbeat
    memory_limit: int  # The bytes that decoding this file may allocate.
    is_mask: bool = False
    loaders: tuple[Loader, ...] = ()
    preview_only: bool = False  # Only `reduced` is wanted: prove nothing and run no loader.
    is_shown: bool = False  # Its preview is likely to be wanted along with its facts.
    is_labels: bool = False  # It is a label file, and no picture.
    preview_side: int = PREVIEW_SIDE  # What the long side of `reduced` needs, if preview_only.
    shown_slice: int | None = None  # Of a volume, for a preview. None is the middle one.
    repair: RepairTask | None = None
    for_model: bool = False  # An embedding model will be shown the picture.


@dataclass(slots=True)
class Decoded:
    """The facts of one file. Zero or empty means unknown."""

    format: str = ""  # JPEG, PNG, TIFF, SVS, DICOM, ...: at most 12 ASCII characters.
    width: int = 0
    height: int = 0
    channels: int = 0
    dtype: str = ""  # numpy's name for one sample.
    mode: str = ""  # Pillow's name, if it has one.
    frames: int = 0  # 1 for a single picture, a slide or an MPO.
    levels: int = 0  # 1 unless it is a pyramid.
    mpp: float = 0.0
    orientation: int = 0  # EXIF's, where it asks for a turn.
    quirks: int = 0  # The bits of Quirk.
    quality: int = 0  # Of a JPEG file, on libjpeg's scale from 1 to 100.
    level_sizes: tuple[tuple[int, int], ...] = ()  # (width, height), for pyramids only.
    whole: bool = False  # Every pixel decoded, with no sign of damage.
    # The first frame as stored (no EXIF turn), in true proportions, in its own dtype and range
    # (bool becomes 0 and 255), shaped (h, w) for gray or (h, w, c) for gray and alpha, RGB or RGBA.
    # Palettes are expanded, CMYK and YCbCr converted, white-is-zero inverted, and further bands
    # dropped. It may have any size from the full one down to MEASURE_SIDE on the short side, or
    # preview_side on the long side for a preview. A mask gives (h, w) ids, which are never
    # averaged, or RGB if it is colour-coded.
    reduced: NDArray[Any] | None = None
    finer: NDArray[Any] | None = None  # For a model, where `reduced` is too coarse.
    inverted: bool = False  # Zero is white, and the usual loader returns the samples as stored.
    fits_preview: bool = False  # A preview_only job gives this same `reduced`, even if small.
    window: tuple[float, float] | None = None  # Values of `reduced` to show as black and white.
    mask_values: MaskValues | None = None
    labels: bytes = b""  # A packed LabelFile.
    volume: bytes = b""  # A packed Volume. Then `frames` are its slices, and one is `reduced`.
    value_range: ValueRange = _NO_VALUES  # Of DICOM and NIfTI files.
    varied: bool = False  # It is a volume that holds several values, if not in that slice.
    damage: Damage = field(default_factory=Damage)  # Where it is known.
    observed: list[tuple[Observation, Text]] = field(default_factory=list)  # With its message.
