"""Runs ExecuTorch programs on laneops' kernels, with their files unchanged.

>>> laneops.executorch.enable()  # doctest: +SKIP
>>> method = Runtime.get().load_program("model.pte").load_method("forward")  # doctest: +SKIP

A call is served only if its result is ExecuTorch's own to the bit. Others are handed over to the
stock kernel, and `stats` tells why.

ExecuTorch's kernels are C++, with no stable binary form. So the first `enable` compiles a thin
layer against the installed ExecuTorch, with `$CXX` or `c++`. It is kept under `$XDG_CACHE_HOME`.
"""

import ctypes
import hashlib
import itertools
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import NamedTuple

from . import _laneops

__all__ = ["Calls", "disable", "enable", "stats"]


class Calls(NamedTuple):
    """How many calls of a kernel laneops served, and how many it handed over for each reason."""

    served: int
    handed_over: dict[str, int]


def _build(wheel: Path) -> Path:
    sources, version = Path(__file__).with_name("_layer"), metadata.version("executorch")
    include, libraries = wheel / "include", wheel / "lib"
    command = [
        *shlex.split(os.environ.get("CXX", "c++")),
        *("-std=c++17", "-O2", "-fPIC", "-shared", "-w", f"-I{sources}", f"-I{include}"),
        f"-I{include}/executorch/runtime/core/portable_type/c10",
        *(
            "-DC10_USING_CUSTOM_GENERATED_MACROS",
            "-DET_EVENT_TRACER_ENABLED",
            "-DET_USE_THREADPOOL",
        ),
        *map(str, sorted(sources.glob("*.cpp"))),
        *(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lexecutorch", "-lexecutorch_threadpool"),
        _laneops.__file__,
    ]
    inputs = [version, command, [path.read_bytes() for path in sorted(sources.iterdir())]]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "laneops")
    layer = folder / f"executorch-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.so"
    if not layer.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Several workers may start at once, and none may load half a file.
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            draft = Path(drafts, layer.name)
            try:
                built = subprocess.run([*command, "-o", draft], capture_output=True, text=True)
            except FileNotFoundError:
                raise RuntimeError(
                    f"laneops.executorch needs a C++ compiler once, and there is no {command[0]}"
                ) from None
            if built.returncode != 0:
                raise RuntimeError(
                    f"laneops.executorch does not fit ExecuTorch {version}:\n{built.stderr[:2000]}"
                )
            draft.replace(layer)
    return layer


@cache
def _layer() -> ctypes.CDLL:
    # This loads the stock kernels.
    import_module("executorch.extension.pybindings.portable_lib")
    wheel = Path(import_module("executorch.extension").__path__[0]).parent
    layer = ctypes.CDLL(str(_build(wheel)))
    for name, result, parameters in [
        ("install", ctypes.c_uint32, [ctypes.c_size_t]),
        ("kernel_name", ctypes.c_char_p, [ctypes.c_size_t]),
        ("reason", ctypes.c_char_p, [ctypes.c_size_t]),
        ("calls_served", ctypes.c_uint64, [ctypes.c_char_p]),
        ("calls_handed_over_for", ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]),
    ]:
        function = getattr(layer, f"laneops_executorch_{name}")
        function.restype, function.argtypes = result, parameters
    return layer


def enable() -> None:
    """Serves every method that is loaded from now on, with the backend and profile now in use.

    On an ExecuTorch that laneops does not fit, this raises RuntimeError and changes nothing.
    """
    layer = _layer()
    error = layer.laneops_executorch_set_profile(_laneops._profile().encode())
    if error := error or layer.laneops_executorch_install(0):
        raise RuntimeError(f"laneops.executorch cannot install its kernels: error {error:#x}")


def disable() -> None:
    """Gives the stock kernels to every method that is loaded from now on."""
    if _layer.cache_info().currsize:
        _layer().laneops_executorch_uninstall()


def stats() -> dict[str, Calls]:
    """The calls of each kernel that has had any."""
    if not _layer.cache_info().currsize:
        return {}
    layer, found = _layer(), {}

    def listed(item: Callable[[int], bytes]) -> list[bytes]:
        return list(itertools.takewhile(bool, map(item, itertools.count())))

    for name in listed(layer.laneops_executorch_kernel_name):
        reasons = {
            reason.decode(): calls
            for index, reason in enumerate(listed(layer.laneops_executorch_reason))
            if (calls := layer.laneops_executorch_calls_handed_over_for(name, index))
        }
        if (served := layer.laneops_executorch_calls_served(name)) or reasons:
            found[name.decode()] = Calls(served, reasons)
    return found
