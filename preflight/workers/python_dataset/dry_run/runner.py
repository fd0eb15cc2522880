"""Inside a worker: run forward, loss and backward on a copy of the user's model."""

import copy
import math
import os
import re
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._pytree import tree_leaves, tree_map_only

from preflight.decode import out_of_memory
from preflight.decode.loaders.user_code import import_named
from preflight.errors import PreflightError
from preflight.message import Message, Option, Text
from preflight.model.dry_run import StepMemory, StepRun
from preflight.model.wording import quoted
from preflight.workers.protocol import Step
from preflight.workers.python_dataset import blame, serialization
from preflight.workers.python_dataset.dry_run import sending
from preflight.workers.python_dataset.dry_run.default_step import DefaultStep, UnreadableOutput
from preflight.workers.python_dataset.dry_run.on_cpu import ClassWatch, gpu_as_cpu
from preflight.workers.python_dataset.dry_run.tracker import (
    Endless,
    NonFiniteTrap,
    OverBudget,
    Tracker,
    tensors_in,
)

_TORCH = os.path.join(os.path.dirname(torch.__file__), "")
_NEEDS_A_GPU = re.compile(
    r"cuda|nvidia|\bgpus?\b|triton|'CPU' backend|(on|for) (the )?cpu|implemented for '(Half|BFloat)"
    r"|process group",
    re.IGNORECASE,
)
_TOO_LARGE = StepRun(obstacle="It takes more memory than a worker may use.", is_too_large=True)

_Step = Callable[[Any, Any], Any]


class _BadLoss(Exception):
    """The step returned something that cannot be trained on."""


class _NonFiniteLoss(Exception):
    def __init__(self, is_nan: bool) -> None:
        self.is_nan = is_nan


class _Gradients:
    """Takes the gradients off weights, and keeps their sizes."""

    def __init__(self) -> None:
        self.sizes: dict[int, int] = {}  # By the id of the weight.

    def take(self, weights: Iterable[torch.Tensor]) -> None:
        for weight in weights:
            if weight.grad is not None:
                self.sizes[id(weight)] = weight.nbytes
                weight.grad = None

    def skip_update(self, optimizer: Any, *_: object) -> None:
        """An optimizer in the user's step then finds no gradients, and so makes no state."""
        for group in optimizer.param_groups:
            self.take(group["params"])


class StepRunner:
    def __init__(self, folder: Path, beat: Callable[[], None]) -> None:
        """Build the model. What keeps it from that is a PreflightError."""
        self._beat = beat
        os.environ["TORCHDYNAMO_DISABLE"] = "1"  # A compiled model would hide its tensors.
        try:
            with gpu_as_cpu():
                model, step = serialization.unpack(folder / sending.FOLDER)
                model = import_named(model, "model") if isinstance(model, str) else model
                model = model() if callable(model) and sending.is_factory(model) else model
                step = import_named(step, "step") if isinstance(step, str) else step
        except PreflightError:
            raise
        except (Exception, SystemExit) as error:
            raise PreflightError("Building the model ", blame.raised(error), ".") from error
        if not isinstance(model, torch.nn.Module):
            raise sending.not_torch(model)
        if step is not None and not callable(step):
            raise PreflightError(Option("step"), " takes a function of the model and a batch.")
        if not model.training:
            torch.nn.Module.train(model)  # A wrapper's own train() may start a whole training.
        for module in model.modules():
            if isinstance(module, torch.nn.DataParallel):
                module.device_ids = []
        self._model: torch.nn.Module = model
        self._step: _Step | None = step

    def run(self, task: Step, make_batch: Callable[[], Any]) -> StepRun:
        """make_batch seeds the random numbers, so each call leads to the same step."""
        try:
            batch = make_batch()
        except Exception as error:  # The rules on batches report this.
            return StepRun(obstacle=Message("Making a batch ", blame.raised(error), "."))
        watch = ClassWatch(has_values=not task.is_fake)
        threads = torch.get_num_threads()
        torch.set_num_threads(task.threads)
        try:
            with gpu_as_cpu(), watch:
                run = self._measure(task, batch)
        except OverBudget:
            run = _TOO_LARGE
        except Endless:
            run = StepRun(obstacle="It does not seem to end. Pass a step that takes one batch.")
        except UnreadableOutput as output:
            seen = f"The model returns {output}, in which no scores were found."
            run = StepRun(obstacle=Message(seen, remedy=["Pass ", Option("step"), "."]))
        except _BadLoss as fault:
            run = StepRun(error=f"returned {fault}")
        except _NonFiniteLoss as fault:
            error_text = self._trace_non_finite(task, make_batch, fault.is_nan)
            run = StepRun(error=error_text, is_about_values=True)
        except (Exception, SystemExit) as error:
            run = self._failure(error, task)
        finally:
            torch.set_num_threads(threads)
            self._model.zero_grad()
        return run._replace(checks=watch.checks, is_fake=task.is_fake)

    def _measure(self, task: Step, batch: Any) -> StepRun:
        model, gradients = self._model, _Gradients()
        samples = _samples_in(batch) if task.is_batch else len(task.rows)
        with ExitStack() as modes:
            modes.enter_context(register_optimizer_step_pre_hook(gradients.skip_update))
            if task.is_fake:
                model, batch = _without_values(model, batch, modes)
            step = self._step or DefaultStep(task.target, batch)
            tracker = Tracker(_weights(model), task.budget, self._beat)
            for tensor in tensors_in(batch):
                tracker.add(tensor)
            with tracker:
                loss = _total(step(model, batch))
                if not task.is_fake and not math.isfinite(loss.item()):
                    raise _NonFiniteLoss(math.isnan(loss.item()))
                gradients.take(model.parameters())
                if not gradients.sizes:  # Otherwise the step called backward itself.
                    loss.backward()
            left_over = tracker.growing_bytes
            gradients.take(model.parameters())
        sizes = gradients.sizes.values()
        # The update holds the weights, their gradients, and two more of the largest.
        update = tracker.weight_bytes + sum(sizes) + 2 * max(sizes, default=0)
        moments = [*tracker.moments.items(), (update, left_over)]
        for_each = [(fixed, growing / samples) for fixed, growing in moments]
        memory = StepMemory(
            for_each, tracker.weight_bytes, tracker.forward_bytes, sum(sizes), task.optimizer
        )
        has_real_loss = not isinstance(step, DefaultStep) or step.has_real_loss
        return StepRun(memory, samples=samples, has_real_loss=has_real_loss)

    def _trace_non_finite(self, task: Step, make_batch: Callable[[], Any], is_nan: bool) -> Text:
        """Run the step again, up to the operation that spoils the loss."""
        said = f"gave a loss that is {'NaN' if is_nan else 'infinite'}"
        with suppress(Exception):  # Then the place stays unknown.
            batch = make_batch()
            step = self._step or DefaultStep(task.target, batch)
            try:
                with gpu_as_cpu(), NonFiniteTrap(is_nan, self._beat):
                    step(self._model, batch)
            except FloatingPointError as error:
                layer = self._layer(error)
                place = blame.place(_without_torch(error))
                return f"{said}. That starts with {quoted([str(error)])}{place}{layer}"
        return said

    def _failure(self, error: BaseException, task: Step) -> StepRun:
        try:
            out_of_memory.raise_if_reported(error)
        except MemoryError:
            return _TOO_LARGE
        layer = self._layer(error)
        raised = Message(blame.raised(_without_torch(error)), layer)
        if task.is_fake:
            return StepRun(obstacle=Message("On shapes without values, it ", raised, "."))
        if _needs_a_gpu(error):
            return StepRun(obstacle=Message("It seems to need a GPU: it ", raised, "."))
        return StepRun(error=raised)

    def _layer(self, error: BaseException) -> str:
        """Name the innermost layer that was running, after a comma."""
        names = {id(module): name for name, module in self._model.named_modules()}
        frames = traceback.walk_tb(error.__traceback__)
        running = [names.get(id(frame.f_locals.get("self"))) for frame, _ in frames]
        innermost = next(filter(None, reversed(running)), None)
        return f", in the layer {quoted([innermost])}" if innermost else ""


def _needs_a_gpu(error: BaseException) -> bool:
    """A slip such as calling .cuda() on a list names the GPU too, and fails on any machine."""
    is_slip = isinstance(error, NameError | LookupError)
    if isinstance(error, AttributeError):
        is_slip = not isinstance(error.obj, ModuleType)  # torch for the CPU lacks some functions.
    return not is_slip and bool(_NEEDS_A_GPU.search(str(error)))


def _weights(model: torch.nn.Module) -> list[torch.Tensor]:
    return tensors_in([*model.parameters(), *model.buffers()])


def _without_values(model: torch.nn.Module, batch: Any, modes: ExitStack) -> tuple[Any, Any]:
    """Return copies whose tensors take no memory, and enter the mode that computes with them."""
    from torch._subclasses import FakeTensorMode

    mode = FakeTensorMode(allow_non_fake_inputs=True)
    fakes = {id(weight): mode.from_tensor(weight) for weight in _weights(model)}
    copies = copy.deepcopy(model, fakes), tree_map_only(torch.Tensor, mode.from_tensor, batch)
    modes.enter_context(mode)
    return copies


def _samples_in(batch: Any) -> int:
    """Count the samples in a batch that the dataset made itself."""
    largest = max(tensors_in(batch), key=torch.Tensor.numel, default=None)
    return len(largest) if largest is not None and largest.ndim > 3 else 1


def _total(returned: Any) -> torch.Tensor:
    """The loss may come as several, or with outputs and metrics beside it."""
    numbers = [each.sum() for each in tensors_in(returned) if each.numel() == 1]
    numbers += [torch.tensor(each) for each in tree_leaves(returned) if isinstance(each, float)]
    # A metric may well be NaN on so few samples. It has no gradient.
    losses = [each for each in numbers if each.requires_grad] or numbers
    if not losses:
        is_tensor = isinstance(returned, torch.Tensor)
        what = f"a tensor of {returned.numel():,} values" if is_tensor else type(returned).__name__
        raise _BadLoss(f"{what}, and not the loss as one number")
    return sum(losses[1:], losses[0])


def _without_torch(error: BaseException) -> BaseException:
    """Drop torch's own frames, which tell the user nothing."""
    kept = None
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not frame.f_code.co_filename.startswith(_TORCH):
            kept = TracebackType(kept, frame, frame.f_lasti, line)
    return error.with_traceback(kept)
