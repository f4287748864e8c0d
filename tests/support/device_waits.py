"""Records the PyTorch operations that would block on a GPU. The meta device stands for it."""

from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device("meta")
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def _is_blocking_index(index):
    return index is not None and (index.dtype == torch.bool or index.is_cpu)


class _OperatorRecorder(TorchDispatchMode):
    """Any other operator whose result's shape depends on values raises on the meta device."""

    def __init__(self, waits):
        super().__init__()
        self._waits = waits

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        if name == "_local_scalar_dense" and args[0].is_meta:
            self._waits.append("item")
            return 1.0
        if (
            name == "_to_copy"
            and (target := kwargs.get("device", args[0].device)) != args[0].device
        ):
            if not kwargs.get("non_blocking"):
                self._waits.append(f"copy to {target}")
            if target != DEVICE:
                return torch.full(args[0].shape, -9, dtype=kwargs.get("dtype", args[0].dtype))
        elif name == "copy_" and args[0].device != args[1].device and args[1].dim():
            self._waits.append("copy_")
        elif name in _INDEXING and args[0].is_meta and any(map(_is_blocking_index, args[1])):
            self._waits.append("index by a mask or a host tensor")
        return operator(*args, **kwargs)


class _FunctionRecorder(TorchFunctionMode):
    def __init__(self, waits):
        super().__init__()
        self._waits = waits

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is F.ctc_loss:
            # Its CUDA kernel copies the lengths with blocking calls, and it has no meta kernel.
            log_probabilities, targets, *lengths = args
            assert targets.is_meta and all(tensor.is_cpu for tensor in lengths)
            self._waits.append("ctc_loss")
            losses = log_probabilities.sum((0, 2))
            return losses if kwargs.get("reduction") == "none" else losses.mean()
        result = function(*args, **kwargs or {})
        if function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor) and result.is_meta:
            self._waits.append("tensor from host values")
        return result


@contextmanager
def record_waits():
    """Yield a list, which receives a name for each wait within the block."""
    waits = []
    with _FunctionRecorder(waits), _OperatorRecorder(waits):
        yield waits
