"""Writes down the calls that a program makes."""

import atexit
import os
from pathlib import Path

from . import _laneops


class Recording:
    """A recording that is under way. See `record`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if _laneops._recorded() is not None:
            raise RuntimeError("record: another recording is under way; stop it first")
        self._path, self._process = Path(path).absolute(), os.getpid()
        if not os.access(self._path.parent, os.W_OK) or self._path.is_dir():
            raise OSError(f"record: cannot write {self._path}")
        self._is_on = True
        _laneops._set_recording(True)
        atexit.register(self.stop)

    def save(self) -> None:
        """Writes the calls so far, and goes on. A forked worker adds its process id to the name."""
        if self._is_on:
            path = self._path
            if os.getpid() != self._process:
                path = path.with_stem(f"{path.stem}.{os.getpid()}")
            draft = path.with_name(f"{path.name}.draft")
            draft.write_text(_laneops._recorded() or "", encoding="utf-8")
            draft.replace(path)

    def stop(self) -> None:
        """Saves and stops. Leaving a `with` block, or the program, does this too."""
        self.save()
        if self._is_on:
            self._is_on = False
            _laneops._set_recording(False)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def record(path: str | os.PathLike[str]) -> Recording:
    """Counts the calls of all threads, and of `laneops.torch`, into a workloads file.

    The file holds shapes, strides and arguments, and no element of any tensor. Give it to
    `python -m laneops report --workloads`.

    >>> with laneops.record("calls.toml"):
    ...     _ = laneops.full((2, 8), 1.5)
    >>> "shape = [2, 8]" in open("calls.toml").read()
    True
    """
    return Recording(path)
