"""Tells `torch.compile` what our functions are, as soon as a program imports its front end.

Importing that takes seconds, so a program that never compiles must not be made to.
"""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module, util
from importlib.machinery import ModuleSpec
from types import ModuleType

_NAME = "torch._dynamo"


def _introduce() -> None:
    try:
        import_module("laneops._graphs").introduce_to_dynamo()
    except Exception as error:  # It is someone else's import that is under way.
        warnings.warn(f"torch.compile cannot see through laneops here: {error}", stacklevel=2)


class _Watcher:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _NAME:
            return None
        # The import system is walking the list, so this must not change it in place.
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec = util.find_spec(name)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_introduce(module: ModuleType) -> None:
                execute(module)
                _introduce()

            spec.loader.exec_module = execute_and_introduce  # type: ignore[method-assign]
        return spec


def watch() -> None:
    if _NAME in sys.modules:
        _introduce()
    else:
        sys.meta_path.insert(0, _Watcher())
