"""Let code that was written for a GPU run on the CPU, and see which class ids its loss gets."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from preflight.model.dry_run import ClassCheck
from preflight.workers.python_dataset.dry_run.tracker import HALVES

_GPU_NAME = re.compile(r"(cuda|mps)(:\d+)?")
_LEGACY_TYPES = [
    f"{name}Tensor" for name in ("Float", "Double", "Half", "Long", "Int", "Byte", "Bool")
]
_IDLE_CALLS = ("synchronize", "set_device", "current_device")
_DROPOUT_POSITION = 4  # Among the arguments of scaled_dot_product_attention.
# A GPU's autocast runs these in float32, and the CPU's does not. Their results are twice as large.
_FULL_PRECISION = (
    *("layer_norm", "group_norm", "rms_norm", "norm", "linalg_vector_norm", "cosine_similarity"),
    *("upsample_nearest2d", "upsample_bilinear2d", "upsample_bicubic2d"),
    *("upsample_nearest3d", "upsample_trilinear3d"),
    *("softmax", "log_softmax", "softplus", "logsumexp", "sum", "cumsum", "cumprod"),
    *("exp", "expm1", "log", "log1p", "log2", "log10", "pow", "rsqrt", "reciprocal"),
)


def _is_gpu(device: object) -> bool:
    return isinstance(device, str | torch.device) and bool(_GPU_NAME.fullmatch(str(device)))


class _DeviceMode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda or func is torch.Tensor.pin_memory:
            return args[0]
        if func is torch.Tensor.to and len(args) > 1 and (_is_gpu(args[1]) or type(args[1]) is int):
            args = (args[0], "cpu", *args[2:])
        if func is torch.Tensor.type and len(args) > 1 and isinstance(args[1], str):
            args = (args[0], args[1].replace(".cuda", ""), *args[2:])
        if _is_gpu(kwargs.get("device")) or type(kwargs.get("device")) is int:
            kwargs["device"] = "cpu"
        kwargs.pop("pin_memory", None)
        return func(*args, **kwargs)


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype in HALVES else tensor


def _in_float32(operation: Any, *args: Any, **kwargs: Any) -> Any:
    with torch.autocast("cpu", enabled=False):
        return operation(*tree_map_only(torch.Tensor, _widened, args), **kwargs)


@contextmanager
def _autocast_as_on_a_gpu() -> Iterator[None]:
    """A function mode would not do: it is off in backward, where checkpoints compute again."""
    with torch.library._scoped_library("aten", "IMPL") as library:
        for operation in _operations(_FULL_PRECISION):
            if _has_kernel(operation, "AutocastCUDA") and not _has_kernel(operation, "AutocastCPU"):
                library.impl(operation, partial(_in_float32, operation), "AutocastCPU")
        yield


def _operations(names: Iterable[str]) -> Iterator[Any]:
    """Yield each overload of those that this version of torch has."""
    for name in names:
        if hasattr(torch.ops.aten, name):
            packet = getattr(torch.ops.aten, name)
            yield from (getattr(packet, overload) for overload in packet.overloads())


def _has_kernel(operation: Any, key: str) -> bool:
    name = operation.name()
    is_dispatched = torch._C._dispatch_has_kernel(name)  # Some overloads are only TorchScript's.
    return is_dispatched and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


@contextmanager
def gpu_as_cpu() -> Iterator[None]:
    plain_autocast, plain_load = torch.autocast.__init__, torch.load
    plain_attention = functional.scaled_dot_product_attention

    def autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if _is_gpu(device_type):
            device_type, dtype = "cpu", dtype or torch.float16
        plain_autocast(self, device_type, dtype, *args, **kwargs)

    def load(file: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        return plain_load(file, "cpu", *args, **kwargs)

    def attention(*args: Any, **kwargs: Any) -> Any:
        """With dropout, the CPU keeps a score for each pair of tokens, and a GPU does not."""
        if len(args) > _DROPOUT_POSITION:
            args = (*args[:_DROPOUT_POSITION], 0.0, *args[_DROPOUT_POSITION + 1 :])
        kwargs.pop("dropout_p", None)
        return plain_attention(*args, **kwargs)

    with ExitStack() as patches:
        patches.enter_context(mock.patch.object(torch.autocast, "__init__", autocast))
        patches.enter_context(mock.patch.object(torch, "load", load))
        patches.enter_context(
            mock.patch.object(functional, "scaled_dot_product_attention", attention)
        )
        for name in _LEGACY_TYPES:
            patches.enter_context(mock.patch.object(torch.cuda, name, getattr(torch, name)))
        for name in _IDLE_CALLS:
            patches.enter_context(mock.patch.object(torch.cuda, name, lambda *_, **__: 0))
        patches.enter_context(_autocast_as_on_a_gpu())
        patches.enter_context(_DeviceMode())
        yield


class ClassWatch(TorchFunctionMode):
    """Records each call that looks up class ids. On a GPU, a stray id is a device-side assert."""

    def __init__(self, has_values: bool) -> None:
        super().__init__()
        self.checks: list[ClassCheck] = []
        self._has_values = has_values

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is functional.cross_entropy or func is functional.nll_loss:
            scores, ids = args[:2]
            if scores.ndim > 1:
                self._record(ids, scores.shape[1], kwargs.get("ignore_index"))
        elif func is functional.one_hot and args:
            classes = args[1] if len(args) > 1 else kwargs.get("num_classes", -1)
            self._record(args[0], int(classes), None)
        return func(*args, **kwargs)

    def _record(self, ids: Any, classes: int, ignored: int | None) -> None:
        are_ids = isinstance(ids, torch.Tensor) and not ids.is_floating_point()
        if self._has_values and are_ids and classes > 0:
            found = set(ids.numpy().ravel().tolist()) - {ignored}
            strays = frozenset(each for each in found if not 0 <= each < classes)
            self.checks.append(ClassCheck(classes, ignored, strays))
