# SPDX-License-Identifier: Apache-2.0
"""Spans and instants, through the calls of nrt-trace/marks.h. Threads and forks are the library's concern."""

from __future__ import annotations

import ctypes
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Generator
from sys import _getframe
from threading import get_ident
from types import FrameType
from typing import Any, TypeVar, cast, overload

from ._find import find_library

Function = TypeVar("Function", bound=Callable[..., Any])
NO_STEP = 2**64 - 1
PAUSE_SECONDS_MAX = 10**9


class Token(ctypes.c_uint64):
    """ctypes leaves a result of a derived type as it is, which spares a conversion each way."""


def bind(library: ctypes.PyDLL | None, name: str, result: type[Token] | None = None) -> Callable[..., Any]:
    if not library:
        return lambda *_: None
    function = library[name]
    function.restype = result
    return function


LIBRARY = find_library()
c_start: Callable[[bytes], Any] = bind(LIBRARY, "nrtt_mark_start", Token)
# pip may have installed this package beside an older library.
c_pause = bind(LIBRARY, "nrtt_mark_start_pause", Token) if hasattr(LIBRARY, "nrtt_mark_start_pause") else None
c_stop = bind(LIBRARY, "nrtt_mark_stop")
c_mark = bind(LIBRARY, "nrtt_mark")
c_step = bind(LIBRARY, "nrtt_mark_step")


@functools.lru_cache(maxsize=2048)
def encode(name: str) -> bytes:
    return str(name).replace("\0", "\\x00").encode(errors="backslashreplace")


# A token, its thread, its task, and the block around it in the same frame, or None. The task may be None for a block
# that was the only one when it began.
Block = tuple[Token, int, object, Any]


def current_task() -> object:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio.current_task() if asyncio else None
    except RuntimeError:
        return None


class Span:
    """What span() gives: a context manager, for `with` and `async with`, and a decorator.

    Threads, coroutines and generators may be inside one Span at once, and leave in any order. A `with` enters and
    leaves from one frame, so that tells whose block has ended.
    """

    __slots__ = ("_name", "_start", "_open")
    _name: bytes
    _start: Callable[[bytes], Any]
    _open: dict[FrameType, Block]  # each frame's innermost, the oldest frame first

    def __enter__(self) -> None:
        if self._open:
            self._enter(_getframe(1))
        else:
            self._open[_getframe(1)] = self._start(self._name), get_ident(), None, None

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        frame = _getframe(1)
        block = self._open.get(frame)
        if block and not block[3]:
            del self._open[frame]
            c_stop(block[0])
        else:
            self._leave(frame)

    async def __aenter__(self) -> None:
        self._enter(_getframe(1))

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self._leave(_getframe(1))

    def _enter(self, frame: FrameType) -> None:
        self._open[frame] = self._start(self._name), get_ident(), current_task(), self._open.get(frame)

    def _leave(self, frame: FrameType) -> None:
        frame = frame if frame in self._open else self._entered_from()
        token, _, _, outer = self._open[frame]
        if outer:
            self._open[frame] = outer
        else:
            del self._open[frame]
        c_stop(token)

    def _entered_from(self) -> FrameType:
        """ExitStack and other wrappers leave from another frame. Theirs is this thread's and task's newest block."""
        thread, tasks = get_ident(), (current_task(), None)
        newest_first = reversed(self._open.copy().items())
        return max(newest_first, key=lambda item: (item[1][1] == thread, item[1][2] in tasks))[0]

    def __call__(self, function: Function) -> Function:
        if inspect.isasyncgenfunction(function):
            raise TypeError("span() cannot decorate an asynchronous generator; use `with span(...)` inside it")
        name, start = self._name, self._start

        def call(*arguments: Any, **keywords: Any) -> Any:
            token = start(name)
            try:
                return function(*arguments, **keywords)
            finally:
                c_stop(token)

        async def wait(*arguments: Any, **keywords: Any) -> Any:
            token = start(name)
            try:
                return await function(*arguments, **keywords)
            finally:
                c_stop(token)

        def iterate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
            token = start(name)
            try:
                return (yield from function(*arguments, **keywords))
            finally:
                c_stop(token)

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = iterate
        return cast(Function, functools.wraps(function)(wrapper))


def start_of_pause(seconds: float) -> Callable[[bytes], Any]:
    """A time that is not above 0 declares nothing. It may be an estimate, and must not end the job."""
    if c_pause is None:
        return c_start
    start, expected = c_pause, ctypes.c_uint64(int(min(seconds, PAUSE_SECONDS_MAX) * 1e9) if seconds > 0 else 0)
    return lambda name: start(name, expected)


@overload
def span(name: str, *, expected: float | None = None) -> Span: ...


@overload
def span(name: Function, *, expected: float | None = None) -> Function: ...


def span(name: str | Callable[..., Any], *, expected: float | None = None) -> Any:
    """Times a block or a function under that name. A bare @span takes the function's own.

    With `expected`, it declares a pause of up to that many seconds, in which ranks that wait for this one do not hang.
    """
    if callable(name):
        return span(getattr(name, "__qualname__", type(name).__qualname__), expected=expected)(name)
    # An __init__ would be one more call on the hot path.
    made = Span()
    made._name = encode(name)
    made._start = c_start if expected is None else start_of_pause(expected)
    made._open = {}
    return made


def mark(name: str) -> None:
    """Records an instant."""
    c_mark(encode(name))


def step(number: int) -> None:
    """Records an instant named "step". It and the process's later marks carry the number, unless that is negative."""
    number = operator.index(number)
    c_step(ctypes.c_uint64(number if 0 <= number < NO_STEP else NO_STEP))
