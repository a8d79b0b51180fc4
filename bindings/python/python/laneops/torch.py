"""Puts laneops' kernels under an unchanged PyTorch model.

>>> with laneops.torch.enable():
...     _ = torch.nn.PixelShuffle(2)(torch.rand(1, 4, 64, 64))
>>> laneops.torch.stats()["pixel_shuffle"].served
1

A call is served only if its result is PyTorch's own to the bit and the stride. Any other call goes
to PyTorch's kernel, as does every error. Backward passes work as before. Code that `torch.compile`
generates does not go through the dispatcher, and is not affected.

Importing this module also defines `torch.ops.laneops`, which a saved graph of our functions needs.
"""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

import torch

from . import _graphs, _laneops  # noqa: F401

__all__ = ["Calls", "disable", "enable", "is_enabled", "stats"]

# Below this, asking whether a call can be served takes as long as serving it saves.
_FEWEST_ELEMENTS = 2048
_MASKED_FILL = "masked_fill_.Scalar"


class _Setting(NamedTuple):
    fewest_elements: int
    huge_pages: bool


_setting: _Setting | None = None
# Holds the registration of the one kernel that goes through Python.
_in_python = ExitStack()


class Calls(NamedTuple):
    """How many calls of an operator laneops served, and how many it left to PyTorch."""

    served: int
    handed_back: int


class _Restore:
    def __init__(self, setting: _Setting | None) -> None:
        self._setting = setting

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch(self._setting)


def _switch(setting: _Setting | None) -> None:
    global _setting
    _laneops._set_drop_in(*(setting or (None, False)))
    if setting is None:
        _in_python.close()
    elif _setting is None:
        library = _in_python.enter_context(torch.library._scoped_library("aten", "IMPL"))
        library.impl(_MASKED_FILL, _masked_fill(), "CPU", with_keyset=True, allow_override=True)
    _setting = setting


def _masked_fill() -> Callable[..., object]:
    """Our kernel, in front of the present one. It has no Python frame for Dynamo to compile."""
    stock = torch.library.get_kernel(f"aten::{_MASKED_FILL}", "CPU")
    return partial(_laneops._masked_fill_, stock.call_boxed)


@cache
def _spend_the_warning() -> None:
    """PyTorch warns of the first kernel that is replaced, in a way that Python cannot silence."""
    with warnings.catch_warnings(), torch.library._scoped_library("laneops_quiet", "DEF") as own:
        warnings.simplefilter("ignore")
        own.define("nothing() -> ()")
        for _ in range(2):
            own.impl("nothing", lambda: None, "CPU", allow_override=True)


def enable(*, fewest_elements: int = _FEWEST_ELEMENTS, huge_pages: bool = True) -> _Restore:
    """Serves the whole process from now on, or for the length of a `with` block.

    Calls on fewer than `fewest_elements` are handed back, and so are those that PyTorch does as
    fast; with 0, every call that can be is served. With `huge_pages`, Linux is asked to put those
    under every new tensor of 4 MiB or more, which saves page faults.

    No other thread may be running PyTorch during the switch. On a PyTorch that laneops does not
    fit, this raises RuntimeError and changes nothing.
    """
    restore = _Restore(_setting)
    try:
        _spend_the_warning()
        _masked_fill()
    except (AttributeError, TypeError) as error:
        raise RuntimeError(f"laneops.torch does not fit PyTorch {torch.__version__}") from error
    _switch(_Setting(fewest_elements, huge_pages))
    return restore


def disable() -> None:
    """Puts PyTorch's own kernels and allocator back."""
    if _setting is not None:
        _switch(None)


def is_enabled() -> bool:
    """Whether laneops' kernels are in place."""
    return _setting is not None


def stats(*, reset: bool = False) -> dict[str, Calls]:
    """The calls of each operator that has had any. With `reset`, counting starts again."""
    return {name: Calls(*calls) for name, calls in _laneops._drop_in_counts(reset) if any(calls)}
