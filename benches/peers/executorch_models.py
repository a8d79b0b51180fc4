"""Whole models, lowered to XNNPACK, with and without `laneops.executorch`."""

import subprocess
import sys
import tempfile
from functools import partial
from importlib import import_module, metadata
from pathlib import Path

import cases
import laneops.executorch
import torch
from architectures import LOWERED


def lower(name: str, path: Path) -> None:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    torch.manual_seed(0)
    model, inputs = LOWERED[name]()
    with torch.no_grad():
        exported = torch.export.export(model.eval(), inputs)
    program = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    torch.save(inputs, path.with_suffix(".inputs"))
    path.write_bytes(program.to_executorch().buffer)


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--threads", type=int, help="the default is ExecuTorch's own choice")
    parser.add_argument("--models", type=Path, help="keep the lowered models in this folder")
    parser.add_argument("--lower", action="store_true", help="only lower the missing ones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.models or Path(temporary)
        folder.mkdir(exist_ok=True)
        paths = {name: folder / f"{name}.pte" for name in LOWERED if options.filter in name}
        if options.lower:
            for name in (name for name, path in paths.items() if not path.exists()):
                lower(name, paths[name])
            return
        # Lowering leaves threads and memory behind, so it has a process of its own.
        subprocess.run(
            [sys.executable, __file__, options.filter, "--lower", "--models", folder], check=True
        )
        bindings = import_module("executorch.extension.pybindings.portable_lib")
        if options.threads:
            bindings._unsafe_reset_threadpool(options.threads)
        threads, rows = bindings._threadpool_get_thread_count(), list[cases.Row]()
        runtime = import_module("executorch.runtime").Runtime.get()
        for name, path in paths.items():
            inputs, calls = torch.load(path.with_suffix(".inputs")), []
            for switch in (laneops.executorch.enable, laneops.executorch.disable):
                switch()
                calls.append(
                    partial(runtime.load_program(path).load_method("forward").execute, inputs)
                )
            fast, stock = (call()[0].numpy().tobytes() for call in calls)
            assert fast == stock, name
            ours, theirs = cases.medians(calls, 1, 15, 60_000_000)
            rows.append((name, ours, [theirs]))
    for name, counted in laneops.executorch.stats().items():
        print(f"{name:44}{counted}")
    cases.finish(
        options.out,
        f"Whole models in ExecuTorch, {'one thread' if threads == 1 else f'{threads} threads'}",
        "Medians from Python, taking turns in one process. Each model has two or three layers "
        "of its architecture and random weights, and is lowered to XNNPACK. "
        "The outputs are identical.",
        [f"ExecuTorch {metadata.version('executorch')}"],
        rows,
    )


if __name__ == "__main__":
    main()
