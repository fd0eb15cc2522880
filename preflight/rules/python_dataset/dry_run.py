"""Rules about a dry run of training: whether the step works and fits, and the loader keeps up."""

import math
from collections.abc import Iterator

import numpy as np

from preflight.message import Message, Option, Text
from preflight.model.dry_run import MARGIN_BYTES, MARGIN_SHARE, Pace, StepMemory, StepTrial
from preflight.model.field_roles import axes, roles_of
from preflight.model.findings import Severity
from preflight.model.loads import Loads, item_name
from preflight.model.wording import byte_size, counted, listed
from preflight.rules import needs
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Note, Outcome, Skipped
from preflight.rules.rule import ForPythonDataset, Phase, rule

_NAMED_ROWS = 4
_LEAST_SIDE = 16
_MODEL = needs.Need(lambda data: bool(data.facts.loads.step), Message("needs ", Option("model")))
_LOADER = needs.Need(lambda data: bool(data.facts.loads.pace), "needs a DataLoader")


def rows_past_outputs(data: Evidence, trial: StepTrial) -> Hits:
    """Judge the part of unknown-class that is about the model."""
    rows = sorted(trial.past_outputs)
    return Hits(np.array(rows, np.int64), [trial.past_outputs[row] for row in rows], data.roles[0])


@rule(
    "step-failed",
    Severity.ERROR,
    Phase.DATASET,
    meaning=[
        "With ",
        Option("model"),
        ": forward or backward raises on real samples, or the loss is not finite. Gives your line.",
    ],
    why="Training stops at its first batch, or learns nothing.",
    remedy="Make the model and the samples agree in channels, size and dtype.",
    needs=[_MODEL],
    python_dataset=ForPythonDataset(),
)
def step_failed(data: Evidence) -> Iterator[Outcome]:
    trial = data.facts.loads.step
    assert trial
    run, step = trial.run, Option("step")
    if run.obstacle:
        yield Skipped("the step could not be tried")
    elif run.error:
        rows = listed(dict.fromkeys(trial.rows), _NAMED_ROWS, item_name)
        remedy: Text = "Correct that line, or the samples."
        if data.settings.step is None:
            remedy = Message(
                "Make the model and the samples agree. If training does not feed the first field "
                "to the model as it is, pass ",
                step,
                ".",
            )
        yield DatasetHit(Message(f"On {rows}, the step ", run.error, ".", remedy=remedy))
    elif not run.has_real_loss:
        seen = "No class or mask fits the model's output, so its mean stood in for the loss."
        yield Note(Message(seen, remedy=["To try your own loss, pass ", step, "."]))
    if trial.last_batch_error:
        yield DatasetHit(trial.last_batch_error)
    if trial.ignored is not None:
        seen = f"Masks hold {trial.ignored}, which was taken to mean 'ignore'."
        yield Note(Message(seen, remedy=f"Your loss needs ignore_index={trial.ignored}."))
    if trial.is_left_on_cpu:
        seen = "A GPU is visible, but the model lies on the CPU."
        yield Note(Message(seen, remedy="Before you train, move it and each batch with .cuda()."))


@rule(
    "batch-too-large",
    Severity.ERROR,
    Phase.DATASET,
    meaning=[
        "With ",
        Option("model"),
        ": a step on the largest batch needs more than ",
        Option("gpu_memory"),
        ". Gives the largest batch that fits or, if none does, about the largest picture.",
    ],
    why='Training stops with "CUDA out of memory", perhaps only when that batch comes.',
    remedy="Accumulate gradients of smaller batches, or use mixed precision or a smaller crop.",
    needs=[_MODEL],
    python_dataset=ForPythonDataset(),
)
def batch_too_large(data: Evidence) -> Iterator[Outcome]:
    trial = data.facts.loads.step
    assert trial
    memory, gpu_bytes = trial.run.memory, trial.gpu_bytes
    if memory is None:
        yield Skipped("the step did not run")
        return
    needed, tensors = memory.needed(trial.batch_size), memory.training_peak(trial.batch_size)
    need = (
        f"A step on a batch of {trial.batch_size:,} needs about {byte_size(needed)} of GPU memory: "
        f"{byte_size(tensors)} of tensors with {memory.optimizer}, and a "
        f"margin of {MARGIN_SHARE:.0%} and {byte_size(MARGIN_BYTES)}."
    )
    if gpu_bytes is None:
        yield Skipped(Message("needs a GPU or ", Option("gpu_memory")))
        remedy = Message("For the largest batch that fits, pass ", Option("gpu_memory"), ".")
        yield Note(Message(need, remedy=remedy))
    elif needed <= gpu_bytes:
        largest = memory.largest_batch(gpu_bytes)
        yield Note(f"{need} Batches of up to {largest:,} fit {byte_size(gpu_bytes)}.")
    else:
        fits, remedy = _way_out(data.facts.loads, trial, memory, gpu_bytes)
        yield DatasetHit(Message(f"{need} {fits}", remedy=remedy))


def _way_out(
    loads: Loads, trial: StepTrial, memory: StepMemory, gpu_bytes: int
) -> tuple[str, Message]:
    """Say what fits, and what to do."""
    gpu, largest = byte_size(gpu_bytes), memory.largest_batch(gpu_bytes)
    if largest:
        return f"The largest batch that fits {gpu} is {largest:,}.", Message(
            f"Use batches of {largest:,}, and accumulate the gradients of "
            f"{math.ceil(trial.batch_size / largest):,} for each update. Mixed precision "
            "(torch.autocast) or a smaller crop makes room for more."
        )
    scale = math.sqrt(memory.largest_share(gpu_bytes))
    if not scale:
        return f"The weights and the optimizer's state alone do not fit {gpu}.", Message(
            "Freeze layers, or use a smaller model or a larger GPU."
        )
    image = roles_of(loads.structures[loads.codes[loads.items.index(trial.rows[0])]]).image
    image_axes = axes(image) if image and len(image.shape) < 4 else None
    picture = f"{scale**2:.0%} of the pixels"
    if image_axes and min(image_axes.size) * scale >= _LEAST_SIDE:
        height, width = (int(side * scale) // _LEAST_SIDE * _LEAST_SIDE for side in image_axes.size)
        picture = f"{width}x{height} pixels"
    return f"Not even one sample fits {gpu}. One of about {picture} would.", Message(
        "Use a smaller crop or mixed precision (torch.autocast), and accumulate gradients."
    )


@rule(
    "slow-loader",
    Severity.WARNING,
    Phase.DATASET,
    meaning="With its own num_workers, a DataLoader takes over ten seconds to load an epoch, and "
    "at least 1.5 times as long as this machine allows. Gives the workers to use, and your lines "
    "that take the time.",
    why="The GPU waits for its batches.",
    remedy="Raise num_workers, and do slow work such as resizing once, before training.",
    needs=[_LOADER],
    python_dataset=ForPythonDataset(),
)
def slow_loader(data: Evidence) -> Iterator[Outcome]:
    loads = data.facts.loads
    pace = loads.pace
    assert pace and loads.traits
    takes = f"With num_workers={pace.workers}, loading an epoch takes {_about(pace.epoch_seconds)}"
    shares = "; ".join(f"{share:.0%} {place}" for place, share in pace.lines)
    lines = f" The time is spent: {shares}." if shares else ""
    if pace.is_slow:
        remedy = f"Pass num_workers={pace.best_workers}"
        if loads.traits.is_stream:
            remedy += ", and give each worker its own part of the stream"
        seen = f"{takes}, and this machine allows {_about(pace.best_seconds)}.{lines}"
        yield DatasetHit(Message(seen, remedy=f"{remedy}."))
    elif pace.is_long:
        yield Note(f"{takes}. More workers would gain little on this machine.{lines}")
    if pace.workers:
        yield Note(_loader_memory(pace, loads.available_bytes))


def _loader_memory(pace: Pace, available_bytes: int) -> str:
    return (
        f"In RAM, the loader needs up to {byte_size(pace.workers * pace.worker_bytes)} for "
        f"{counted(pace.workers, 'worker')}, and "
        f"{byte_size(pace.prefetched_batches * pace.batch_bytes)} of shared memory for "
        f"{counted(pace.prefetched_batches, 'prefetched batch', 'prefetched batches')}. "
        f"{byte_size(available_bytes)} is free."
    )


def _about(seconds: float) -> str:
    return f"about {seconds:.0f} s" if seconds < 120 else f"about {seconds / 60:,.0f} min"


RULES = (step_failed, batch_too_large, slow_loader)
