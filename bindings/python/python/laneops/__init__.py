"""SIMD tensor kernels that work on PyTorch and NumPy tensors without a copy.

Inputs are any DLPack producer on the CPU, in any layout. With `out=`, the result goes there, in
its dtype, and that object is returned. Otherwise the result belongs to the input's library.
"""

from ._laneops import *  # noqa: F403
from ._laneops import __all__ as __all__
from ._laneops import __version__ as __version__
