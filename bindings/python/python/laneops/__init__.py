"""SIMD tensor kernels for what a model does between its matrix products.

The functions take NumPy arrays, PyTorch tensors or any other DLPack producer on the CPU, in any
layout, without a copy. The result belongs to the input's library. With `out=`, it goes there
instead, and that object is returned.

>>> laneops.pixel_shuffle(numpy.zeros((12, 4, 4), "float32"), 2).shape
(3, 8, 8)

To speed up a model without changing it, see `laneops.torch` and `laneops.executorch`. To tune for
your own calls, see `laneops.record` and `python -m laneops --help`.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _dynamo, _laneops
from ._laneops import *  # noqa: F403
from ._laneops import __version__ as __version__
from ._recording import Recording as Recording
from ._recording import record as record

__all__ = ["Recording", "record"]
__all__ += _laneops.__all__

if _TYPE_CHECKING:
    from . import executorch as executorch
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        if name in ("executorch", "torch"):
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


_dynamo.watch()
