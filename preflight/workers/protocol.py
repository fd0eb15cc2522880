"""What passes between the supervisor and a worker."""

from __future__ import annotations

import mmap
import os
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.message import Message, Option, Text
from preflight.model.facts import RECORD
from preflight.model.job import LoaderSpec, Stage
from preflight.model.loads import Load, Traits, context
from preflight.model.measures import MEASURES
from preflight.model.observations import Observation
from preflight.model.repairs import RepairTask
from preflight.workers import HEARTBEAT_BYTES

LONGEST_PIECE_SECONDS = 3600  # The most extra time for a picture that decodes in one piece.
OUT_OF_MEMORY = Message(
    "Checking it needs more memory than a worker may use.",
    remedy=["Raise ", Option("memory_limit"), "."],
)


class Request(NamedTuple):
    """What to do with a file. It never holds an expectation, so the facts can be cached."""

    is_mask: bool = False
    loaders: tuple[LoaderSpec, ...] = ()
    preview_only: bool = False
    is_labels: bool = False
    small_preview: bool = False
    for_model: bool = False  # Bring the picture that an embedding model is shown.

    @property
    def cacheable(self) -> bool:
        """Facts from a user's function are not cached, since it may depend on anything."""
        return not self.preview_only and not any(map(is_custom, self.loaders))


def is_custom(spec: LoaderSpec) -> bool:
    return spec.pickled is not None or ":" in spec.name


class DatasetSpec(NamedTuple):
    """The user's own dataset, whose samples take the place of files."""

    name: str
    folder: str  # Where its serialized form lies.
    seed: int
    repeat: int
    counts_masks: bool
    for_model: bool = False


@dataclass(frozen=True)
class Setup:
    """What holds for a whole run."""

    root: str
    requests: tuple[Request, ...]
    timeout: float
    memory_limit: int | None
    caching: bool
    storage_options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    dataset: DatasetSpec | None = None


class Ready(NamedTuple):
    """A worker's reply to the setup."""

    refusal: Message | None = None  # Why the worker cannot do what the setup asks.
    traits: Traits | None = None


class Batch(NamedTuple):
    """The items that one worker is asked about at a time."""

    paths: list[str]
    requests: list[int]  # Indices into Setup.requests.
    stamps: Mapping[int, bytes] = {}  # By position: the stamp of the cached facts.
    seconds: float = 0  # After so long the worker starts no further file. Others get the rest.
    alone: bool = False  # No other worker is busy, so this one may use all the memory.
    shown: Container[str] = ()  # Paths whose preview is likely to be wanted.
    shown_small: Container[str] = ()  # Paths of which a small one is.
    preview_flagged: bool = False  # The files with an observation bring a small preview.
    partner: int | None = None  # The sample with which a collate_fn must join each of these.
    slices: Mapping[str, int] = {}  # By path: the slice that a volume's preview shows.

    repairs: Sequence[RepairTask] = ()  # By position. These files are written anew, not examined.

    def only(self, position: int) -> Batch:
        one = slice(position, position + 1)
        return self._replace(
            paths=self.paths[one], requests=self.requests[one], stamps={}, repairs=self.repairs[one]
        )


class Task(NamedTuple):
    batch: Batch
    memory: int  # What decoding one file may allocate.


class Follow(NamedTuple):
    """Go through a stream. The worker sends a Loaded for each sample, and then this back."""

    most: int | None
    partner: int | None
    shown: int  # So many of the first samples bring their previews.


class Draw(NamedTuple):
    """Ask the DataLoader's sampler for its keys. The reply is a Sampling."""


class Collate(NamedTuple):
    """Make a batch as the DataLoader does. The reply says what that raised, or is empty."""

    rows: Sequence[int]


class SkipsNone(NamedTuple):
    """Put a None into a batch with these rows. The reply is whether the collate_fn drops it."""

    rows: Sequence[int]


class BuildModel(NamedTuple):
    """Build the user's model. The reply is a refusal, or an empty Message."""


class Target(NamedTuple):
    """The fields that the default step takes from a batch, by their paths."""

    image_path: str
    path: str  # Of the classes or the masks. Empty if there are none.
    ignored: int | None  # The id that the loss leaves out.


class Step(NamedTuple):
    """Run one training step on a batch of these rows. The reply is a StepRun."""

    rows: Sequence[int]
    is_batch: bool  # The one sample is a batch already.
    target: Target
    optimizer: str
    budget: float  # The bytes of growing tensors at which it gives up.
    threads: int
    is_fake: bool = False  # Use tensors without values.


class Profile(NamedTuple):
    """Load these rows for a moment. The reply is the lines that take the time."""

    rows: Sequence[int]


SideTask = Draw | Collate | SkipsNone | BuildModel | Step | Profile


class Loaded(NamedTuple):
    """What the user's own code made of one sample or file. It is never cached."""

    observed: Sequence[tuple[Observation, Text]] = ()
    loads: Sequence[Load] = ()  # Empty if it failed.
    cause: str = ""  # What its failure shares with equal ones.
    mask_values: bytes = b""
    model_input: bytes = b""


class Extras(NamedTuple):
    """The facts that have no fixed width. Most files have none."""

    observed: Sequence[tuple[Observation, Text]] = ()
    level_sizes: bytes = b""
    mask_values: bytes = b""
    preview: bytes = b""
    labels: bytes = b""
    volume: bytes = b""
    damage: bytes = b""
    model_input: bytes = b""


class Answer(NamedTuple):
    """The facts of `len(stamps)` files of a batch, from position `first` on."""

    first: int
    stamps: list[bytes]  # Empty for facts that must not be cached.
    records: NDArray[Any]
    measures: NDArray[Any]
    extras: dict[int, Extras]  # By position from `first`, as is `unchanged`.
    unchanged: list[int]  # Not decoded, because the cached facts still hold.
    loaded: Mapping[int, Loaded] = {}  # By position from `first`.
    needs_restart: bool = False  # The user's code keeps so much that a new worker should take over.

    @property
    def stop(self) -> int:
        """The position after the last file that is answered."""
        return self.first + len(self.stamps)

    @classmethod
    def failure(cls, position: int, observation: Observation, message: Text) -> Answer:
        records = np.zeros(1, RECORD)
        records["found"] = True
        extras = {0: Extras([(observation, message)])}
        return cls(position, [b""], records, np.zeros(1, MEASURES), extras, [])


class Status(NamedTuple):
    """One reading of a worker's heartbeat."""

    position: int
    stage: Stage
    beats: int
    fraction: float
    samples: int  # How many the worker decodes in one piece.
    pid: int  # Its own, which on Windows is not that of the process that was started.


class SharedHeartbeat:
    """A worker's signs of life, in memory that it shares with its supervisor.

    The last entry outlives a crash, and so names the suspect. A message for each stage would do
    too, but waking the supervisor costs more than decoding a small picture.
    """

    def __init__(self, descriptor: int) -> None:
        shared = memoryview(mmap.mmap(descriptor, HEARTBEAT_BYTES))
        self._beats = shared[:8].cast("Q")
        self._cells = shared[8:24].cast("I")  # Position, stage, pid and cores.
        self._amounts = shared[24:32].cast("f")  # Fraction and samples.
        self._note = shared[32:]  # Lines of text, up to a zero byte: the seed, then the paths.
        self._pid = os.getpid()

    def begin(self, position: int, stage: Stage) -> None:
        self._cells[0], self._amounts[0] = position, 0.0
        self.enter(stage)

    def enter(self, stage: Stage) -> None:
        self._cells[1], self._amounts[1] = stage, 0.0
        self._beats[0] += 1

    def advance(self, fraction: float) -> None:
        self._amounts[0] = fraction
        self._beats[0] += 1

    def expect(self, samples: int) -> None:
        self._cells[2] = self._pid
        self._amounts[1] = min(samples, 1 << 62)
        self._beats[0] += 1

    def beat(self) -> None:
        self._beats[0] += 1

    def grant(self, cores: int) -> None:
        self._cells[3] = cores

    def cores(self) -> int:
        return self._cells[3]

    def set_load_context(self, opened: Sequence[str], seed: int | None) -> None:
        """Record what a message should add if the user's code gets no further."""
        text = "\n".join(["" if seed is None else str(seed), *opened])
        encoded = text.encode()[: len(self._note) - 1] + b"\0"
        self._note[: len(encoded)] = encoded

    def load_context(self) -> Message:
        text = bytes(self._note).partition(b"\0")[0].decode(errors="ignore")
        seed, *opened = text.split("\n")
        return context(opened, int(seed) if seed.isdecimal() else None)

    def read(self) -> Status:
        fraction, samples = self._amounts
        position, stage, pid, _ = self._cells
        return Status(position, Stage(stage), self._beats[0], fraction, int(samples), pid)
