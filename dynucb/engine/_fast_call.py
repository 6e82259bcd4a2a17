"""`select` and `update` as built-in functions, since even Numba's own calls cost too much.

Their kernels read Python's objects straight from memory. `layout_of` checks all that they assume.
Where that fails, or with DYNUCB_FAST_CALL=0, they decline every call, and so each takes the lock.
They rely on the GIL in place of that lock, so on a free-threaded Python they always decline.
"""

import ctypes
import os
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from dynucb.engine._engine import Engine
from dynucb.engine._index import UserIndex
from dynucb.engine._memory import address_of
from dynucb.engine._model import Model
from dynucb.engine._requests import Request
from dynucb.kernels.drivers import fast_call
from dynucb.kernels.jit import objects
from dynucb.kernels.jit.compiling import address_of_routine
from dynucb.kernels.jit.objects import HEAD
from dynucb.kernels.jit.pointers import WORD

_AHEAD = 256  # newcomers for whom memory is found at once
_METH_FASTCALL = 0x80  # the arguments come as an array
_PUBLIC_FIELDS, _PRIVATE_FIELDS = (
    ("arm", "index", "user"),
    ("record", "columns", "rewarded", "serial"),
)


class FastCall:
    """`select(features, user, arms)` gives a decision, and `update(decision, reward, weight)` True.

    `predict` takes what `select` does, and gives the means, the widths and the scores. Each gives
    something false instead if it has declined, as it does until it has been loaded.
    """

    def __init__(
        self, engine: Engine, lock: object, decision_class: type, serials: list[Iterator[int]]
    ) -> None:
        self._engine, self._lock, self._decisions = engine, lock, (decision_class, serials)
        self.select: Callable[..., Any] = _decline
        self.update: Callable[..., Any] = _decline
        self.predict: Callable[..., Any] = _decline

    @property
    def has_selected(self) -> bool:
        return self.select is not _decline

    @property
    def has_updated(self) -> bool:
        return self.update is not _decline

    def retry(self, request: Request, are_named: bool) -> Any:
        """`select` once more, for a caller who holds the lock and has read the request."""
        engine = self._engine
        if self.select is _decline:
            engine.state.load_score()
            self.select = self._built_in(fast_call.select)
        engine.state.scores.make_room_for(request.size)
        self._make_room_to_widen(request)
        arms, slot = request.arms if are_named else None, engine.slot_for(request.user)
        return self.select(request.features, request.user, arms, slot)

    def prepare_predict(self, request: Request) -> None:
        """Load it. The caller holds the lock, and has just answered this request."""
        self._make_room_to_widen(request)
        if self.predict is _decline and type(self._engine.model).expected is Model.expected:
            self.predict = self._built_in(fast_call.predict)

    def _make_room_to_widen(self, request: Request) -> None:
        if request.features.size * self._engine.dim <= fast_call.BRIEF:
            self._engine.state.scores.make_room_to_widen(request.features.size)

    def retry_update(self, decision: Any, reward: Any, weight: Any) -> bool:
        """`update` once more, for a user whom the model must place. The caller has no lock."""
        if not self._engine.state.fields.places_strangers or self.update is _decline:
            return False
        user = getattr(decision, "user", None)
        is_plain = type(user) is str or (type(user) is int and user.bit_length() <= 128)
        home = self._engine.model.first_cluster
        return is_plain and bool(self.update(decision, reward, weight, home(user)))  # type: ignore[arg-type]

    def prepare_update(self) -> None:
        """Load it, and find the memory for the next newcomers. The caller is uninterrupted."""
        index, model = self._engine.index, self._engine.model
        if self.update is _decline:
            self._engine.state.load_learn()
            self.update = self._built_in(fast_call.update)
        if isinstance(index, UserIndex) and model.admits_plainly:
            model.reserve(index.n_slots + _AHEAD)
            index.open(index.n_slots + _AHEAD)
        if (items := self._engine.state.items) is not None:
            model.reserve_items(items.n_slots + _AHEAD)
            items.open(items.n_slots + _AHEAD)

    def retire(self) -> None:
        """The policy has another engine now. An `update` that is about to start must decline."""
        self._engine.state.fields.cramped = True

    def _built_in(self, routine: object) -> Callable[..., Any]:
        (decision_class, serials), state = self._decisions, self._engine.state
        layout = layout_of(decision_class) if has_fast_call(decision_class) else None
        if layout is None:
            return _stay_slow
        if self._engine.model.places_in_kernel:
            state.load_place()
        arms = state.index if state.arms is None else state.arms
        layout.serials = id(serials)  # type: ignore[assignment]
        lookups = (
            state.index.dicts,
            arms.dicts,
            address_of(state.index.counts),
            address_of(arms.counts),
            getattr(arms, "defaults", None),
        )
        own = bytes(layout), state.address, self._lock, *lookups, state, serials  # to keep them
        return built_in(routine, own)


def built_in(routine: object, own: tuple[Any, ...]) -> Callable[..., Any]:
    """A routine as a function whose self is `own`, or else one that declines every call."""
    if not (routine and reads_ids() and (definition := _define(routine))):
        return _stay_slow
    new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    function: Callable[..., Any] = new(("PyCFunction_NewEx", ctypes.pythonapi))(
        definition, own, None
    )
    return function


def has_fast_call(decision_class: type) -> bool:
    """Whether it is wanted, and this interpreter passes the checks."""
    return _is_wanted() and layout_of(decision_class) is not None


def reads_ids() -> bool:
    """Whether kernels may be handed Python's objects."""
    return _is_wanted() and reads_objects()


def _is_wanted() -> bool:
    return os.environ.get("DYNUCB_FAST_CALL") != "0"


def _decline(*arguments: object) -> None:
    """Stands in until the first call."""


def _stay_slow(*arguments: object) -> None:
    """Stands in for good."""


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def _define(routine: object) -> int:
    """The address of a built-in function's definition, or 0 if this Numba cannot compile it."""
    try:
        definition = _MethodDef(b"fast_call", address_of_routine(routine), _METH_FASTCALL)
    except NumbaError:
        return 0
    # Python reads the definition until the function is freed, which may be after this module is.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))
    return ctypes.addressof(definition)


@cache
def layout_of(decision_class: type) -> fast_call.Layout | None:
    """Find where this interpreter keeps things, by changing them and looking. None if it cannot."""
    if not reads_objects():
        return None

    names = {name: name for name in _PUBLIC_FIELDS} | {name: f"_{name}" for name in _PRIVATE_FIELDS}
    if not (places := find_fields(decision_class, names)):
        return None

    layout = fast_call.Layout(id(decision_class), **places)
    lock = threading.RLock()
    before = _words(lock)
    with lock:
        held = _words(lock)
    after = _words(lock)
    signs = [i for i in range(HEAD, len(held)) if held[i] and not before[i] and not after[i]]
    layout.holder = signs[0] if signs else 0
    return layout if signs else None


def find_fields(kind: Any, attributes: dict[str, str]) -> dict[str, int]:
    """For each key, the word of an instance that holds its attribute. Nothing if one has none."""
    sample, markers = object.__new__(kind), {key: object() for key in attributes}
    for key, marker in markers.items():
        setattr(sample, attributes[key], marker)
    words = _words(sample)
    is_found = all(id(marker) in words for marker in markers.values())
    return {key: words.index(id(marker)) for key, marker in markers.items() if is_found}


def reads_objects() -> bool:
    """Whether kernels can read this interpreter's plain objects."""
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return False
    has_functions = all(hasattr(ctypes.pythonapi, name) for name in objects.C_FUNCTIONS)
    return sys.maxsize > 2**32 and has_functions and _objects_fit() and _arrays_fit()


def _objects_fit() -> bool:
    """Whether an object has its class, its length and a float's value where the kernels look."""
    sized = [0] * 3, (0,) * 3, bytes(3), "abc", dict.fromkeys("abc")
    floats, half = (0.5, np.float64(0.5)), 0x3FE << 52
    return (
        all(_words(sample)[HEAD - 1 : HEAD + 1] == [id(type(sample)), 3] for sample in sized)
        and all(_words(sample)[HEAD] == half for sample in floats)
        and abs(_words(-(2**64))[HEAD]) < objects.SHORT_INT <= abs(_words(2**2000)[HEAD])
    )


def _arrays_fit() -> bool:
    """The same for an array's data, shape, flags and dtype."""
    for sample in np.zeros((2, 3)), np.zeros((4, 2), ">f4").T:
        array: Any = objects.Array.from_address(id(sample) + WORD * HEAD)
        halves = (ctypes.c_int32 * (objects.FLAGS + 1)).from_address(id(sample) + WORD * HEAD)
        is_plain = (
            halves[objects.FLAGS] & objects.CONTIGUOUS_AND_ALIGNED == objects.CONTIGUOUS_AND_ALIGNED
        )
        found = array.data, array.dtype, halves[objects.AXES], is_plain
        if found != (sample.ctypes.data, id(sample.dtype), 2, sample.flags.c_contiguous):
            return False
        shape = (ctypes.c_int64 * 2).from_address(array.shape)
        letters = ctypes.string_at(id(sample.dtype) + WORD * (HEAD + 1), WORD).decode("latin-1")
        found_type = letters[objects.LETTER], letters[objects.BYTE_ORDER]
        if (tuple(shape), found_type) != (
            sample.shape,
            (sample.dtype.char, sample.dtype.byteorder),
        ):
            return False
    return True


def _words(target: object) -> list[int]:
    size = type(target).__basicsize__ // WORD * WORD
    return memoryview(ctypes.string_at(id(target), size)).cast("q").tolist()
