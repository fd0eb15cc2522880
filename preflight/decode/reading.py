"""The state of one file while it is decoded."""

import math
from collections.abc import Sequence

from preflight.decode import out_of_memory
from preflight.decode.failure import over_limit
from preflight.measure.masks import MaskCounter
from preflight.message import Message, Option, Piece
from preflight.model.job import Decoded, Job
from preflight.model.observations import Failure, Observation
from preflight.storage.source import Source

MAX_FRAMES = 100_000


class Reading:
    """One file being decoded. `facts` fills step by step, so a failure keeps what was known."""

    # Whether the decoder is sure that these loaders accept the file, so they need no trial.
    pillow_loads = False
    opencv_loads = False
    # What they do wrong without failing, and a loader that is known to do it right.
    pillow_misreads = ""
    opencv_misreads = ""
    correct_loader = ""
    # A slide or a DICOM file, which nobody expects Pillow or OpenCV to load.
    is_specialist_format = False
    nan_is_no_data = False  # As a GeoTIFF may declare.
    palette_keeps_ids = False  # Each index has the gray of the same number.
    # A tiny file with the trait on which OpenCV may trip, to try in place of a large one.
    small_substitute = b""
    mask_counter: MaskCounter | None = None  # Set for a mask, once its first frame is counted.
    peak_memory = 0  # The largest amount of memory that a step has asked for.

    def __init__(self, source: Source, job: Job, suffix: str) -> None:
        self.source = source
        self.job = job
        self.suffix = suffix  # In lower case, with its dot.
        self.facts = Decoded()

    def describe(self, width: int, height: int, channels: int, dtype: str, mode: str) -> None:
        facts = self.facts
        facts.width, facts.height, facts.channels = width, height, channels
        facts.dtype, facts.mode = dtype, mode
        facts.frames = facts.levels = 1

    def count_frames(self, frames: int) -> None:
        if frames > MAX_FRAMES:
            raise over_limit(f"It has more than {MAX_FRAMES:,} frames, which is the limit")
        self.facts.frames = frames

    def set_loadable(self, ordinary: bool) -> None:
        """Record whether Pillow and OpenCV are both sure to load the file."""
        self.pillow_loads = self.opencv_loads = ordinary

    def note(
        self, observation: Observation, *seen: Piece, remedy: Piece | Sequence[Piece] = ()
    ) -> None:
        """Record a warning, unless the file already has one of this kind."""
        if all(observation != noted for noted, _ in self.facts.observed):
            self.facts.observed.append((observation, Message(*seen, remedy=remedy)))

    def blemish(self, *seen: Piece) -> None:
        """Record a fault that leaves the pixels unharmed."""
        self.note(
            Observation.BLEMISH,
            *seen,
            ", but the pixels are whole.",
            remedy="Save it again if a tool objects.",
        )

    def require_memory(self, needed: int) -> None:
        if needed > self.job.memory_limit:
            megabytes = math.ceil(needed / 10**6)
            raise Failure(
                Observation.OVER_LIMIT,
                f"Checking it needs about {megabytes:,} MB, more than a worker may use.",
                remedy=["If its header is right, raise ", Option("memory_limit"), "."],
            )
        if needed > self.peak_memory:
            out_of_memory.require_available(needed)  # Some decoders crash when an allocation fails.
            self.peak_memory = needed

    def reserve(self, memory: int, samples: int) -> None:
        """Check that a decode in one piece fits in memory, and then allow time for it."""
        self.require_memory(memory)
        self.job.heartbeat.expect(samples)

    def content(self) -> bytes:
        self.reserve(self.source.size, self.source.size)
        return self.source.read_all()
