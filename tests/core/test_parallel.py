"""The parallel map: interrupts, errors, BLAS threads and progress bars."""

import gc
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import rkcnn_nb as rk
from rkcnn_nb.core.parallel import limit_blas_threads, map_chunks


def test_map_chunks_interrupt_stops_nested_jobs_in_other_threads():
    completed = []

    def run_nested(chunk):
        if chunk.start == 0:
            raise KeyboardInterrupt
        map_chunks(lambda _: completed.append(time.sleep(0.005)), 1000, 1e9, 1)

    with pytest.raises(KeyboardInterrupt):
        map_chunks(run_nested, 4, 1e9, 4)
    assert len(completed) < 1000
    assert map_chunks(lambda chunk: chunk.start, 3, 1e9, 2) == [0, 1, 2]


def test_interrupted_call_leaves_model_usable():
    interrupts = []

    def compute_distance(a, b):
        if interrupts:
            raise interrupts.pop()
        return abs(a - b).sum()

    X = np.arange(20)[:, None]
    model = rk.LocalOutlierFactor(3, metric=compute_distance).fit(X)
    expected = model.score_samples(X)
    for call in model.fit, model.score_samples:
        interrupts.append(KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            call(X**2)
        assert np.array_equal(model.score_samples(X), expected)


def test_map_chunks_continues_after_error_handled_in_chunk():
    def run_nested(chunk):
        with pytest.raises(ZeroDivisionError):
            map_chunks(lambda _: 1 / 0, 3, 1e9, 2)
        return chunk.start

    assert map_chunks(run_nested, 3, 1e9, 2) == [0, 1, 2]


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("nested", [False, True])
def test_map_chunks_releases_arrays_after_error(n_jobs, nested):
    arrays = []

    def allocate(chunk):
        array = np.empty(1)
        arrays.append(weakref.ref(array))
        if chunk.start >= 2:
            raise MemoryError
        return array

    def run_nested(_):
        return map_chunks(allocate, 6, 1e9, n_jobs)

    gc.disable()
    try:
        with suppress(MemoryError):
            map_chunks(run_nested if nested else allocate, 6, 1e9, n_jobs)
        assert len(arrays) > 2 and not any(array() is not None for array in arrays)
    finally:
        gc.enable()


def test_limit_blas_threads_restores_thread_counts():
    blas = ThreadpoolController().select(user_api="blas")

    def get_thread_counts():
        return {library["num_threads"] for library in blas.info()}

    with ThreadPoolExecutor(1) as other:
        # The first to enter is the first to leave.
        original = get_thread_counts()
        limit = limit_blas_threads()
        with limit_blas_threads():
            other.submit(limit.__enter__).result()
        other.submit(limit.__exit__, None, None, None).result()
        assert get_thread_counts() == original
        with limit_blas_threads():
            seen = map_chunks(lambda _: get_thread_counts(), 8, 1e9, 4)
        assert set().union(*seen) <= {1}
        assert get_thread_counts() == original

        def get_limited_thread_counts():  # another thread is still free to set a limit
            with blas.limit(limits=1):
                return get_thread_counts()

        assert other.submit(get_limited_thread_counts).result() <= {1}


def test_map_chunks_works_after_main_thread_exits():
    program = """
import threading
from rkcnn_nb.core.parallel import map_chunks

def run_after_main_thread():
    threading.main_thread().join()
    print(map_chunks(lambda chunk: chunk.start, 3, 1e9, 2))

threading.Thread(target=run_after_main_thread).start()
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )
    assert run.stdout.strip() == "[0, 1, 2]", run.stderr


def test_progress_bar_is_shown_only_inside_progress(capsys):
    def run_slow_job():
        map_chunks(lambda _: time.sleep(0.3), 3, 1e9, 1)

    run_slow_job()
    assert not capsys.readouterr().err
    with rk.progress():
        run_slow_job()
    assert "/3" in capsys.readouterr().err
