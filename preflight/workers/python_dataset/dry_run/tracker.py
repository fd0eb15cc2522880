"""Follow the tensors of a step, and tell those that grow with the batch from those that do not."""

import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

# A small model that loops reaches the first limit soon, and a large one the second.
_MOST_OPERATIONS, _MOST_SECONDS = 1_000_000, 900
HALVES = (torch.float16, torch.bfloat16)
_PRODUCTS = {"convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm"}


class OverBudget(BaseException):
    """The tensors take more than they may. It is no Exception, so the user's code lets it pass."""


class Endless(BaseException):
    """The step goes on and on. Each operation is a sign of life, so no timeout would end it."""


def tensors_in(value: object) -> list[torch.Tensor]:
    """A lazy layer's weights are left out until its first call makes them."""
    tensors = [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]
    return [each for each in tensors if not torch.nn.parameter.is_lazy(each)]


class _Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or torch imports its compiler, which takes seconds.


class Tracker(_Mode):
    """Counts the bytes of the live tensors after each operation.

    Weights, their other forms and their gradients are fixed. All others grow with the batch.
    """

    def __init__(self, weights: Iterable[torch.Tensor], budget: float, beat: Callable[[], None]):
        super().__init__()
        self.moments: dict[int, int] = {}  # By fixed bytes, the most growing bytes beside them.
        self.fixed_bytes = self.growing_bytes = 0
        self._budget, self._beat = budget, beat
        self._has_gone_backward = False
        self._operations, self._deadline = 0, time.monotonic() + _MOST_SECONDS
        self._is_fixed: dict[int, bool] = {}  # By the id of each live storage.
        self._weight_shapes: set[tuple[int, ...]] = set()
        self._weight_sizes: set[int] = set()
        for weight in weights:
            self._add_weight(weight)
        self.weight_bytes = self.fixed_bytes
        self.forward_bytes = self.fixed_bytes  # The most fixed bytes before any gradient.

    def add(self, tensor: torch.Tensor, is_fixed: bool = False) -> bool:
        """Count a tensor unless its storage is known. Return whether that is fixed."""
        if tensor.layout != torch.strided:
            return False
        storage = tensor.untyped_storage()
        key, size = id(storage), storage.nbytes()
        if key not in self._is_fixed:
            self._is_fixed[key] = is_fixed
            self._count(size, is_fixed)
            weakref.finalize(storage, self._free, key, size)
        return self._is_fixed[key]

    def _add_weight(self, weight: torch.Tensor) -> bool:
        self._weight_shapes.add(_sorted_shape(weight))
        self._weight_sizes.add(weight.numel())
        return self.add(weight, is_fixed=True)

    def _free(self, key: int, size: int) -> None:
        self._count(-size, self._is_fixed.pop(key))

    def _count(self, size: int, is_fixed: bool) -> None:
        if is_fixed:
            self.fixed_bytes += size
        else:
            self.growing_bytes += size

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._beat()
        self._operations += 1
        if self._operations > _MOST_OPERATIONS or time.monotonic() > self._deadline:
            raise Endless
        # A loss may bring a network of its own.
        are_fixed = [
            self._add_weight(each) if isinstance(each, torch.nn.Parameter) else self.add(each)
            for each in tensors_in((args, kwargs))
        ]
        result = _call(func, args, kwargs or {})
        is_backward = torch._C._current_graph_task_id() >= 0
        is_from_weights = bool(are_fixed) and all(are_fixed)
        for tensor in tensors_in(result):
            if is_from_weights and tensor.numel() in self._weight_sizes:
                self._add_weight(tensor)  # Cast or normalised. A repeat for each sample is larger.
            else:
                is_gradient = is_backward and _sorted_shape(tensor) in self._weight_shapes
                self.add(tensor, is_fixed=is_gradient)
        self._has_gone_backward |= is_backward
        if not self._has_gone_backward:
            self.forward_bytes = max(self.forward_bytes, self.fixed_bytes)
        most = max(self.growing_bytes, self.moments.get(self.fixed_bytes, 0))
        self.moments[self.fixed_bytes] = most
        if self.growing_bytes > self._budget:
            raise OverBudget
        return result


def _sorted_shape(tensor: torch.Tensor) -> tuple[int, ...]:
    """A gradient may be made transposed."""
    return tuple(sorted(tensor.shape))


def _call(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Most CPUs multiply half precision very slowly, so that is done in float32."""
    if func.overloadpacket.__name__ in _PRODUCTS:
        dtype, *others = {each.dtype for each in tensors_in(args)}
        if dtype in HALVES and not others:
            result = func(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs)
            return tree_map_only(torch.Tensor, lambda each: each.to(dtype), result)
    return func(*args, **kwargs)


class NonFiniteTrap(_Mode):
    """Raises at the first operation that computes NaN, or else infinity."""

    def __init__(self, is_nan: bool, beat: Callable[[], None]) -> None:
        super().__init__()
        self._test = torch.isnan if is_nan else torch.isinf
        self._beat = beat

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._beat()
        result = _call(func, args, kwargs or {})
        name = func.overloadpacket.__name__
        # Unwritten memory may hold anything, and attention masks hold infinity on purpose.
        computes = not func.is_view and not any(word in name for word in ("empty", "fill", "full"))
        if computes and any(self._test(each).any() for each in tensors_in(result)):
            raise FloatingPointError(name)
        return result
