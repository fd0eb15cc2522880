"""What a dry run of training shows: of one step of the model, and of the loader's pace."""

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from preflight.message import Text

# The margin for what tensors do not count: fragmentation and workspaces, and the CUDA context.
MARGIN_SHARE, MARGIN_BYTES = 0.2, 500_000_000
# For each byte of trained weights: the bytes of state, and those that an update on a GPU borrows.
OPTIMIZERS = {"adamw": (2, 1), "sgd": (1, 0)}
_LARGEST_BATCH = 1 << 20
_LONG_EPOCH_SECONDS, _WORTHWHILE_SPEEDUP = 10, 1.5


class StepMemory(NamedTuple):
    """The tensors of one step, from which the peak of any batch follows."""

    # Moments that may be the peak: the bytes that any batch needs, and those for each sample.
    moments: Sequence[tuple[int, float]]
    weight_bytes: int
    forward_bytes: int  # Of the weights with their other forms, such as autocast's copies.
    trained_bytes: int  # Of the weights that get a gradient.
    optimizer: str

    def peak(self, batch_size: float) -> int:
        state, _ = OPTIMIZERS[self.optimizer]
        tensors = max(fixed + each * batch_size for fixed, each in self.moments)
        return round(tensors + state * self.trained_bytes)

    def training_peak(self, batch_size: float) -> int:
        """Return the peak of a loop of steps on a GPU.

        The last step's gradients may still be there: the loop may accumulate them, or call
        zero_grad only after forward.
        """
        state, borrowed = OPTIMIZERS[self.optimizer]
        without_gradients = max(
            min(fixed, self.forward_bytes) + each * batch_size for fixed, each in self.moments
        )
        accumulating = without_gradients + (1 + state) * self.trained_bytes
        update = self.weight_bytes + (1 + state + borrowed) * self.trained_bytes
        return round(max(self.peak(batch_size), accumulating, update))

    def needed(self, batch_size: float) -> int:
        """Return the GPU memory that training needs, with the margin."""
        return round(self.training_peak(batch_size) * (1 + MARGIN_SHARE)) + MARGIN_BYTES

    def largest_batch(self, gpu_bytes: int) -> int:
        return bisect.bisect_right(range(1, _LARGEST_BATCH + 1), gpu_bytes, key=self.needed)

    def largest_share(self, gpu_bytes: int) -> float:
        """Return the share of one sample's pixels that fits."""
        shares = [thousandths / 1000 for thousandths in range(1, 1001)]
        return bisect.bisect_right(shares, gpu_bytes, key=self.needed) / 1000


class ClassCheck(NamedTuple):
    """One call of a loss that takes class ids."""

    classes: int
    ignored: int | None
    strays: frozenset[int]  # The ids that it got, and has no output for.


class StepRun(NamedTuple):
    """One try of the step on a few samples. It has either memory, an error or an obstacle."""

    memory: StepMemory | None = None
    error: Text = ""  # The fault of the model, the step or the data.
    obstacle: Text = ""  # Why it cannot be tried here, which is nobody's fault.
    is_too_large: bool = False  # That is the obstacle.
    is_about_values: bool = False  # The error would not show on shapes alone.
    samples: int = 0
    is_fake: bool = False  # Its tensors had shapes and no values.
    checks: Sequence[ClassCheck] = ()
    has_real_loss: bool = True


@dataclass(frozen=True)
class StepTrial:
    """What all the tries of the step came to."""

    run: StepRun
    rows: Sequence[int]  # Those that it ran on.
    batch_size: int
    gpu_bytes: int | None
    is_left_on_cpu: bool  # The user's model is, although a GPU is visible.
    past_outputs: Mapping[int, Text] = field(default_factory=dict)  # By row.
    ignored: int | None = None  # The id in masks that the default loss left out.
    last_batch_error: Text = ""  # The step works, but not on the short last batch of an epoch.


class Pace(NamedTuple):
    """How fast a DataLoader loads, and the RAM that it takes."""

    serial_seconds: float  # Of one epoch in one process.
    workers: int  # Its num_workers.
    best_workers: int  # As many as this machine has cores and memory for.
    worker_bytes: int
    prefetched_batches: int
    batch_bytes: int
    lines: Sequence[tuple[str, float]] = ()  # Places in the code, with their shares of the time.

    @property
    def busy_workers(self) -> int:
        """The processes that load at once. With no workers, the main one does."""
        return min(max(self.workers, 1), self.best_workers)

    @property
    def epoch_seconds(self) -> float:
        return self.serial_seconds / self.busy_workers

    @property
    def best_seconds(self) -> float:
        return self.serial_seconds / self.best_workers

    @property
    def is_long(self) -> bool:
        return self.epoch_seconds > _LONG_EPOCH_SECONDS

    @property
    def is_slow(self) -> bool:
        return self.is_long and self.best_workers >= _WORTHWHILE_SPEEDUP * self.busy_workers
