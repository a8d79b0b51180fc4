from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypeVar, final, overload

__all__ = [
    "Generator",
    "all",
    "all_finite",
    "any",
    "backend",
    "backends",
    "depth_to_space",
    "full",
    "load_profile",
    "num_threads",
    "permute_copy",
    "pixel_shuffle",
    "pixel_unshuffle",
    "rand",
    "randint",
    "randn",
    "repeat_indices",
    "repeat_interleave",
    "set_allocation_limit",
    "set_backend",
    "set_num_threads",
    "space_to_depth",
]
__version__: str

# Any DLPack producer. Libraries disagree on how to type `__dlpack__`, so there is no bound.
_Tensor = TypeVar("_Tensor")
_Out = TypeVar("_Out")
_Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Mode: TypeAlias = Literal["DCR", "CRD"]

@final
class Generator:
    def __new__(cls, seed: int | None = None, offset: int = 0) -> Generator: ...
    @property
    def seed(self) -> int: ...
    @property
    def offset(self) -> int: ...

@overload
def pixel_shuffle(x: _Tensor, factor: int, *, out: None = None) -> _Tensor: ...
@overload
def pixel_shuffle(x: object, factor: int, *, out: _Out) -> _Out: ...
@overload
def pixel_unshuffle(x: _Tensor, factor: int, *, out: None = None) -> _Tensor: ...
@overload
def pixel_unshuffle(x: object, factor: int, *, out: _Out) -> _Out: ...
@overload
def depth_to_space(x: _Tensor, block: int, mode: _Mode = "DCR", *, out: None = None) -> _Tensor: ...
@overload
def depth_to_space(x: object, block: int, mode: _Mode = "DCR", *, out: _Out) -> _Out: ...
@overload
def space_to_depth(x: _Tensor, block: int, mode: _Mode = "DCR", *, out: None = None) -> _Tensor: ...
@overload
def space_to_depth(x: object, block: int, mode: _Mode = "DCR", *, out: _Out) -> _Out: ...
@overload
def permute_copy(x: _Tensor, dims: _Ints, *, out: None = None) -> _Tensor: ...
@overload
def permute_copy(x: object, dims: _Ints, *, out: _Out) -> _Out: ...
@overload
def any(
    x: _Tensor, dim: _Ints | None = None, keepdim: bool = False, *, out: None = None
) -> _Tensor: ...
@overload
def any(x: object, dim: _Ints | None = None, keepdim: bool = False, *, out: _Out) -> _Out: ...
@overload
def all(
    x: _Tensor, dim: _Ints | None = None, keepdim: bool = False, *, out: None = None
) -> _Tensor: ...
@overload
def all(x: object, dim: _Ints | None = None, keepdim: bool = False, *, out: _Out) -> _Out: ...
@overload
def all_finite(
    x: _Tensor, dim: _Ints | None = None, keepdim: bool = False, *, out: None = None
) -> _Tensor: ...
@overload
def all_finite(
    x: object, dim: _Ints | None = None, keepdim: bool = False, *, out: _Out
) -> _Out: ...
@overload
def repeat_indices(
    repeats: _Tensor, *, output_size: int | None = None, out: None = None
) -> _Tensor: ...
@overload
def repeat_indices(repeats: object, *, output_size: int | None = None, out: _Out) -> _Out: ...
@overload
def repeat_interleave(
    repeats: _Tensor, *, output_size: int | None = None, out: None = None
) -> _Tensor: ...
@overload
def repeat_interleave(repeats: object, *, output_size: int | None = None, out: _Out) -> _Out: ...
@overload
def repeat_interleave(
    x: _Tensor,
    repeats: object,
    dim: int | None = None,
    *,
    output_size: int | None = None,
    out: None = None,
) -> _Tensor: ...
@overload
def repeat_interleave(
    x: object, repeats: object, dim: int | None = None, *, output_size: int | None = None, out: _Out
) -> _Out: ...
def full(shape: _Ints, value: SupportsFloat, *, dtype: Any = None, out: Any = None) -> Any: ...
def rand(
    shape: _Ints, *, dtype: Any = None, generator: Generator | None = None, out: Any = None
) -> Any: ...
def randn(
    shape: _Ints, *, dtype: Any = None, generator: Generator | None = None, out: Any = None
) -> Any: ...
def randint(
    low: int,
    high: int,
    shape: _Ints,
    *,
    dtype: Any = None,
    generator: Generator | None = None,
    out: Any = None,
) -> Any: ...
def backends() -> list[str]: ...
def backend() -> str: ...
def set_backend(name: str) -> None: ...
def num_threads() -> int: ...
def set_num_threads(n: int) -> None: ...
def load_profile(path: str | PathLike[str]) -> None: ...
def set_allocation_limit(bytes: int) -> None: ...
