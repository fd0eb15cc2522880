"""What the user's own code returned: the samples of a dataset, or a loader function's results."""

from array import array
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from preflight.message import FilePath, Message, Piece, Text, joined
from preflight.model.dry_run import Pace, StepTrial
from preflight.model.samples import Indices
from preflight.model.spill import Spill

Kind = Literal["dict", "list", "tensor", "array", "number", "text", "picture", "other"]
Collation = Literal["unknown", "default", "custom", "none"]
NO_NUMBERS = "no numbers in it"  # A flaw.
NONE_RETURNED = "None returned"  # A cause of failure.
MOST_FIELDS = 512  # A structure lists no more.
MOST_NAMED_FILES = 3  # A message names so many of the files that a load opened.
_SharedText = TypeVar("_SharedText", bound=Text)


class Field(NamedTuple):
    """One part of a sample, without its values."""

    path: str  # As in [0] or ['image']; empty for the whole. [*] stands for a long list's elements.
    kind: Kind
    type: str
    shape: tuple[int, ...] = ()  # A list has its length.
    dtype: str = ""
    mode: str = ""  # Of a Pillow image.
    flaw: str = ""  # Why torch cannot stack this array.
    bytes: int = 0
    holds_ids: bool = False  # Its floats are a few whole numbers, as in a mask after ToTensor.

    @property
    def name(self) -> str:
        return f"sample{self.path}"

    @property
    def is_array(self) -> bool:
        return self.kind in ("tensor", "array", "picture")


Structure = tuple[Field, ...]  # A container comes before what it holds.


class Boxes(NamedTuple):
    values: bytes  # Four float32 for each.
    classes: tuple[str, ...]  # Empty where they cannot be told.
    format: str  # Empty unless their type states it.


class Load(NamedTuple):
    """One call of the user's code that returned a sample."""

    structure: Structure
    ranges: list[float]  # For each field its lowest and highest finite value, or NaN twice.
    seconds: float
    worker: int
    memory: tuple[int, int] | None = None  # The samples that the worker has loaded, and its bytes.
    loader: str = ""  # Empty for a dataset.
    seed: int | None = None  # Only where a sample is loaded several times.
    opened: tuple[str, ...] = ()  # The first few data files that it opened.
    label: str | None = None
    boxes: Boxes | None = None
    collate_error: Text = ""  # What the DataLoader's own collate_fn made of it.
    previews: tuple[bytes, ...] = ()  # Of its image, and of its mask or target.


class Traits(NamedTuple):
    """What a worker sees of a dataset before it loads any sample."""

    worker: int
    length: int | None
    is_stream: bool
    is_endless: bool = False
    is_batched: bool = False  # Each of its samples is a batch.
    takes_batches: bool = False  # Its DataLoader asks it for a whole batch at once.
    collation: Collation = "unknown"
    batch_size: int | None = None
    drop_last: bool = False
    loader_workers: int = 0
    prefetch: int = 0  # The batches that each of those loads ahead.
    has_sampler: bool = False
    has_own_batches: bool = False  # They come from a batch sampler that is not torch's.
    classes: tuple[str, ...] = ()  # The names of its labels 0, 1, ...

    @property
    def is_tried_in_pairs(self) -> bool:
        """Whether the user's collate_fn gets each sample together with a typical one."""
        return self.collation == "custom" and not self.takes_batches


class Sampling(NamedTuple):
    """What a DataLoader's sampler gives. A row is the key itself, unless there are key_names."""

    row_count: int = 0
    epoch_samples: int = 0
    rows: Indices | None = None  # The only ones that it gives. None stands for all.
    batches: Sequence[Sequence[int]] = ()  # Empty where any samples may meet.
    key_names: Sequence[str] = ()  # By row, where the keys are no indices.
    error: Text = ""  # What the sampler did in place of giving keys.


class Loads:
    """All the loads of a run. The arrays have an entry for each, and an item may have several."""

    def __init__(self) -> None:
        self.available_bytes = 0  # Of the machine's memory, before any worker took its part.
        self.traits: Traits | None = None  # None where the rows are files.
        self.items, self.codes, self.workers = array("i"), array("i"), array("i")
        self.seconds, self.seeds = array("f"), array("q")
        self.structures: list[Structure] = []  # By code, as is loaders.
        self.loaders: list[str] = []
        # By loader and path: the loads that have the field, and their lowest and highest values.
        self.ranges: dict[tuple[str, str], tuple[array[int], array[float]]] = {}
        self.memory: dict[int, list[tuple[int, int]]] = {}  # By worker.
        self.collate_errors: dict[int, Text] = {}  # By load.
        self.batch_error: Text = ""  # Of a real batch in which no sample is to blame.
        self.sampling = Sampling()
        self.step: StepTrial | None = None
        self.pace: Pace | None = None
        self.opened = Spill()  # By item, as are those below.
        self.causes: dict[int, str] = {}  # What a failure shares with equal ones.
        self.labels: dict[int, str] = {}
        self.boxes: dict[int, Boxes] = {}
        self.previews: dict[int, tuple[bytes, ...]] = {}
        self.scan_seconds = 0.0
        self.cut_at: int | None = None  # The rows that a stream gave, if it was ended early.
        self.was_interrupted = False  # Ctrl-C ended it, and no failure.
        self._codes: dict[tuple[str, Structure], int] = {}
        self._fields: dict[Field, Field] = {}
        self._texts: dict[Text, Any] = {}

    def __len__(self) -> int:
        return len(self.items)

    def add(self, item: int, loads: Sequence[Load], cause: str = "") -> None:
        if cause:
            self.causes[item] = self._shared(cause)
        for load in loads:
            self._add(item, load)

    def _add(self, item: int, load: Load) -> None:
        index = len(self)
        is_first = not self.items or self.items[-1] != item
        self.items.append(item)
        self.codes.append(self._code(load))
        self.workers.append(load.worker)
        self.seconds.append(load.seconds)
        self.seeds.append(-1 if load.seed is None else load.seed)
        for field, low, high in zip(
            load.structure, load.ranges[::2], load.ranges[1::2], strict=True
        ):
            if low <= high:
                key = load.loader, field.path
                if key not in self.ranges:
                    self.ranges[key] = array("i"), array("d")
                owners, spans = self.ranges[key]
                owners.append(index)
                spans.extend((low, high))
        if load.collate_error:
            self.collate_errors[index] = self._shared(load.collate_error)
        self.add_memory(load)
        if is_first:
            if load.opened:
                self.opened[item] = "\n".join(load.opened).encode()
            if load.label is not None:
                self.labels[item] = self._shared(load.label)
            self.add_shown(item, load)

    def add_memory(self, load: Load) -> None:
        if load.memory:
            self.memory.setdefault(load.worker, []).append(load.memory)

    def add_shown(self, item: int, load: Load) -> None:
        """Keep a load's pictures and boxes together, since a random transform moves both."""
        if load.previews:
            self.previews[item] = load.previews
        if load.boxes:
            self.boxes[item] = load.boxes

    def _shared(self, text: _SharedText) -> _SharedText:
        """Return an equal text that is stored already, to save memory."""
        shared: _SharedText = self._texts.setdefault(text, text)
        return shared

    def _code(self, load: Load) -> int:
        code = self._codes.get((load.loader, load.structure))
        if code is None:
            structure = tuple(self._fields.setdefault(field, field) for field in load.structure)
            code = self._codes[load.loader, structure] = len(self.structures)
            self.structures.append(structure)
            self.loaders.append(load.loader)
        return code

    def range_of(self, loader: str, path: str) -> tuple[Indices, NDArray[np.float64]]:
        """Return the loads with finite values in this field, and each one's lowest and highest."""
        owners, spans = self.ranges.get((loader, path), ((), ()))
        return np.array(owners, np.int64), np.array(spans).reshape(-1, 2)

    def sample_bytes(self) -> Indices:
        """Return the size of each load's sample."""
        by_code = [sum(field.bytes for field in structure) for structure in self.structures]
        return np.array(by_code, np.int64)[np.array(self.codes, np.int64)]

    def usual_structure(self, loads: Indices | None = None) -> Structure:
        """Return the commonest structure. In a tie, the earliest item decides."""
        if not len(self):
            return ()
        if loads is None:
            loads = np.argsort(self.items, kind="stable")
        codes = np.array(self.codes)[loads]
        frequencies = np.bincount(codes)[codes]
        return self.structures[codes[frequencies.argmax()]]

    def context(self, load: int) -> Message:
        """Return the sentences that end a message about this load."""
        item, seed = self.items[load], self.seeds[load]
        opened = self.opened[item].decode().split("\n") if item in self.opened else []
        return context(opened, None if seed < 0 else seed)


def context(opened: Sequence[str], seed: int | None) -> Message:
    """Name the files that a load opened, and its seed. Each sentence begins with a space."""
    parts: list[Piece] = []
    if opened:
        paths = joined(", ", map(FilePath, opened[:MOST_NAMED_FILES]))
        parts += [" It reads ", paths, " and more." if len(opened) > MOST_NAMED_FILES else "."]
    if seed is not None:
        parts.append(f" The seed was {seed}.")
    return Message(*parts)


def item_name(index: int) -> str:
    return f"[{index}]"


def item_index(name: str) -> int:
    return int(name[1:-1])


def cut_short(rows: int, was_interrupted: bool) -> str:
    if was_interrupted:
        return f"You stopped the stream after [{rows - 1}], so the rest is unchecked."
    return f"The stream cannot go on after its failure at [{rows - 1}], so the rest is unchecked."
