"""Races laneops against PyTorch, NumPy and ONNX Runtime in one process, checking every result."""

import statistics
import sys
from time import perf_counter_ns, sleep

import cases
import laneops
import numpy as np
import onnxruntime
import torch
from spellings import Call, as_numpy, spell

ROUNDS = 7
TURN_NS = 12_000_000


def check(case: cases.Case, calls: list[Call]) -> None:
    """All calls give the same result, or for random numbers the same mean and spread."""
    results = []
    for call in calls:
        # Most calls share a buffer, where one that wrote nothing must not find the answer.
        result = call()
        if isinstance(result, torch.Tensor | np.ndarray):
            result[...] = not result.reshape(-1)[0]
        result = call()
        if case.operator.startswith("rand"):
            values = torch.as_tensor(result).double()
            results.append(np.array([values.mean(), values.std()]))
            assert np.allclose(results[0], results[-1], 0, 0.05 * results[0][1]), case.name
        else:
            results.append(np.array(as_numpy(result) if torch.is_tensor(result) else result))
            assert np.array_equal(results[0], results[-1]), case.name


def medians(calls: list[Call], threads: int) -> list[float]:
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, times in zip(calls, samples, strict=True):
            # The last contestant's workers may still be spinning.
            sleep(0.03 if threads > 1 else 0)
            start, warm_calls = perf_counter_ns(), 0
            while perf_counter_ns() - start < TURN_NS / 2:
                call()
                warm_calls += 1
            batch, start = range(warm_calls // 300 + 1), perf_counter_ns()
            while (sample := perf_counter_ns()) - start < TURN_NS:
                for _ in batch:
                    call()
                times.append((perf_counter_ns() - sample) / len(batch))
    return [round(statistics.median(times), 1) for times in samples]


def main() -> None:
    parser = cases.parser(__doc__)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    laneops.set_num_threads(options.threads)
    rows: list[cases.Row] = []
    for case in cases.load(options.workloads, options.filter):
        print(case.name, file=sys.stderr)
        spelled = spell(case)
        peers = [spelled.torch, spelled.numpy, spelled.ort]
        calls = [spelled.laneops, *(call for peer in peers for call in peer)]
        check(case, calls)
        times = iter(medians(calls, options.threads))
        ours = next(times)
        rows.append((case.name, ours, [min([next(times) for _ in p], default=None) for p in peers]))
    threads = "one thread" if options.threads == 1 else f"{options.threads} threads"
    names = [f"PyTorch {torch.__version__.partition('+')[0]}", f"NumPy {np.__version__}"]
    cases.finish(
        options.out,
        f"Python peers on {options.workloads.name}, {threads}",
        f"Medians from Python on the {laneops.backend()} backend, taking turns in one process. "
        "Each peer runs its fastest spelling, into an existing buffer where it can. "
        "NumPy always has one thread.",
        [*names, f"ONNX Runtime {onnxruntime.__version__}"],
        rows,
    )


if __name__ == "__main__":
    main()
