"""Threads and forks."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import laneops
import numpy as np

UNSEEDED = laneops.Generator()


def round_trip(seed):
    x = laneops.rand((1, 4, 512, 512), generator=laneops.Generator(seed))
    return np.array_equal(laneops.pixel_unshuffle(laneops.pixel_shuffle(x, 2), 2), x)


def test_many_threads_share_the_module_and_a_generator():
    shared = laneops.Generator(1)
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(round_trip, range(16)))
        pieces = list(pool.map(lambda _: laneops.rand(2**17, generator=shared), range(16)))
    whole = laneops.rand((16, 2**17), generator=laneops.Generator(1))
    assert sorted(piece.tobytes() for piece in pieces) == sorted(row.tobytes() for row in whole)
    assert (shared.seed, shared.offset) == (1, 2**19)


def test_large_calls_release_the_gil():
    """With switching turned off, the other thread can run only if a call lets it."""
    out, go, ran = np.empty(2**22, np.float32), threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        for _ in range(100):
            if not ran:
                laneops.randn(out.shape, out=out)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def in_worker(results):
    inherited = round_trip(0) and laneops.num_threads() == 1
    laneops.set_num_threads(2)
    own = round_trip(1) and laneops.num_threads() == 2
    results.put(
        (inherited, own, laneops.rand(4).tobytes(), laneops.rand(4, generator=UNSEEDED).tobytes())
    )


def test_forked_workers_work_and_draw_their_own_numbers():
    laneops.set_num_threads(2)
    assert round_trip(0)
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    for _ in range(3):
        fork.Process(target=in_worker, args=(results,), daemon=True).start()
    reports = [results.get(timeout=60) for _ in range(3)]
    assert all(inherited and own for inherited, own, *_ in reports)
    assert len({draw for report in reports for draw in report[2:]}) == 6
