"""The caller's arrays, as the library's. Those of a context's own device are never copied."""

import ctypes
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._calls import BadInputError, Handle, Turns, call, ffi, lib, text_of
from ._settings import Settings

Array = Any  # NumPy's, or any with DLPack
Shape = tuple[int, int, int]

# The start of DLPack's DLManagedTensor, and some of its codes.
ffi.cdef("""
    typedef struct {
        char *data;
        int32_t device_type, device_id, ndim;
        uint8_t type_code, bits;
        uint16_t lanes;
        int64_t *shape, *strides;
        uint64_t byte_offset;
    } dlpack_tensor;
""")
CPU, CUDA, PINNED, MANAGED = 1, 2, 3, 13
FLOAT32 = (2, 32, 1)

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Context:
    """A device, with the lock that keeps it to one thread at a time."""

    def __init__(self, device: object, threads: int | None = None, stream: int = 0) -> None:
        chosen = Settings("settings", {"device": device, "threads": threads}).pointer
        if chosen.device.more_cards:
            raise BadInputError(f"{device} names several GPUs; give one")
        queue = ffi.cast("void *", stream)
        options = [chosen.device.device, chosen.device.cuda_index, queue, chosen.threads]
        given = ffi.new("astra_context_options *", options)
        self.handle = Handle("context", lib.astra_context_create, given)
        self.name = text_of(lib.astra_context_name(self.handle.pointer))
        self.stream = int(ffi.cast("uintptr_t", lib.astra_context_stream(self.handle.pointer)))
        self.turn = Turns(
            "a projector cannot be used from its own progress function or prior; make a second "
            "one, or run a solver one iteration at a time"
        )

    def synchronize(self) -> None:
        call(lib.astra_context_synchronize, self.handle.pointer)


def has_dlpack(array: Array) -> bool:
    return hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray)


def device_of(array: Array) -> str:
    kind, index = array.__dlpack_device__() if has_dlpack(array) else (CPU, 0)
    if kind not in (CPU, CUDA, PINNED, MANAGED):
        raise BadInputError(f"an array is on DLPack's device {kind}, which is no CPU or CUDA GPU")
    return f"cuda:{index}" if kind in (CUDA, MANAGED) else "cpu"


def context_for(array: Array, device: str | None) -> Context:
    """Unless it is named, the array's own GPU, or for a host array any."""
    place = device_of(array)
    return Context(device or ("auto" if place == "cpu" else place))


def _is_tensor(array: Array) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _is_cupy(array: Array) -> bool:
    return "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray)


def empty_like(model: Array, shape: tuple[int, ...]) -> Array:
    """Of the model's library and device, where that is PyTorch or CuPy, and else NumPy's."""
    if _is_tensor(model):
        return model.new_empty(shape, dtype=sys.modules["torch"].float32)
    if _is_cupy(model):
        with model.device:
            return sys.modules["cupy"].empty(shape, np.float32)
    return np.empty(shape, np.float32)


@dataclass
class Memory:
    """Float32 values, with strides in bytes."""

    owner: object
    data: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(4 * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape)))


def _numpy_memory(array: Array, name: str, is_written: bool) -> Memory:
    if not is_written:
        if np.iscomplexobj(array):
            raise BadInputError(f"{name} is complex; give its real and imaginary parts in turn")
        array = np.require(array, np.float32, ["C", "A"])
    elif not (
        isinstance(array, np.ndarray) and array.dtype == np.float32 and array.flags.writeable
    ):
        raise BadInputError(f"{name} must be a float32 array that can be written to")
    return Memory(array, ffi.cast("float *", array.ctypes.data), array.shape, array.strides)


def _export(array: Array, stream: int | None) -> object:
    """The stream then waits for the array's pending work. The capsule keeps the memory alive."""
    if not stream:
        return array.__dlpack__()
    # PyTorch and CuPy look for that work on the current GPU, which need not be the array's.
    own_gpu: AbstractContextManager[object] = nullcontext()
    if _is_tensor(array):
        own_gpu = sys.modules["torch"].cuda.device(array.device)
    elif _is_cupy(array):
        own_gpu = array.device
    with own_gpu:
        return array.__dlpack__(stream=stream)


def _dlpack_memory(array: Array, name: str, stream: int | None) -> Memory:
    try:
        capsule = _export(array, stream)
    except (BufferError, RuntimeError) as why:
        raise BadInputError(f"{name} cannot be shared: {why}") from why
    tensor = ffi.cast("dlpack_tensor *", _capsule_pointer(capsule, b"dltensor"))
    if (tensor.type_code, tensor.bits, tensor.lanes) != FLOAT32:
        raise BadInputError(f"{name} holds {array.dtype}; convert it to float32")
    shape = tuple(tensor.shape[i] for i in range(tensor.ndim))
    strides = _dense_strides(shape)
    if tensor.strides:
        strides = tuple(4 * tensor.strides[i] for i in range(tensor.ndim))
    return Memory(capsule, ffi.cast("float *", tensor.data + tensor.byte_offset), shape, strides)


class Operand:
    """An array for the length of some calls. A host array that a GPU works on is staged there."""

    def __init__(
        self, context: Context, kind: int, array: Array, name: str, *, is_written: bool = False
    ) -> None:
        place = device_of(array)
        if place not in ("cpu", context.name):
            raise BadInputError(f"{name} is on {place}, but the work is on {context.name}")
        self._memory = memory = (
            _dlpack_memory(array, name, None if place == "cpu" else context.stream)
            if has_dlpack(array)
            else _numpy_memory(array, name, is_written)
        )
        if len(memory.shape) not in (2, 3):
            raise BadInputError(f"{name} has the shape {memory.shape}; it must be 2D or 3D")
        if is_written and _is_tensor(array):
            array[:0].zero_()  # tells autograd that the tensor changes
        self.ndim = len(memory.shape)
        self._context, self._is_staged = context, place != context.name
        self.shape = shape = (1, *memory.shape)[-3:]
        steps = zip(memory.shape, memory.strides, _dense_strides(memory.shape), strict=True)
        # Any stride will do for an axis of one, and a pitch of 0 means no padding.
        pitches = [0 if size == 1 or step == dense else step or -1 for size, step, dense in steps]
        if pitches[-1] or min(pitches) < 0 or (self._is_staged and any(pitches)):
            raise BadInputError(f"{name} has the strides {memory.strides}; make it contiguous")
        owner = context.handle
        if self._is_staged:
            self.handle = Handle(
                "array", lib.astra_array_create, owner.pointer, kind, shape, borrowed=owner
            )
        else:
            where = [
                memory.data,
                memory.strides[-2] if shape[1] > 1 else 0,
                memory.strides[0] if shape[0] > 1 else 0,
            ]
            self.handle = Handle(
                "array",
                lib.astra_array_wrap,
                owner.pointer,
                kind,
                shape,
                where,
                borrowed=(owner, memory.owner),
            )
        self.pointer: Any = self.handle.pointer
        if self._is_staged and not is_written:
            self.send()

    def send(self) -> None:
        if self._is_staged:
            call(lib.astra_array_upload, self.pointer, self._memory.data)

    def fetch(self) -> None:
        """Waits until the caller's array holds the result."""
        if self._is_staged:
            call(lib.astra_array_download, self.pointer, self._memory.data)
        else:
            self._context.synchronize()


def await_pending_work(context: Context, array: Array) -> None:
    if device_of(array) != "cpu":
        _export(array, context.stream)
