"""Thread and memory limits that the user or the system has set."""

import os
import subprocess
import sys
import threading
from functools import cache

import joblib
import numba
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_limits

import rkcnn_nb as rk
from rkcnn_nb.core import limits, parallel
from rkcnn_nb.core.parallel import limit_blas_threads, map_chunks, resolve_n_jobs

MB = 10**6


@pytest.fixture
def create_cgroups(tmp_path, monkeypatch):
    """Return a function that replaces the system's cgroup files by the given ones."""

    def create(membership, files):
        for name, content in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(limits, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")
        monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)

    return create


@pytest.fixture
def eight_cpus(create_cgroups, monkeypatch):
    """Simulate eight CPUs with no limit, whatever machine runs the test."""
    create_cgroups("0::/", {})
    uncached = limits._count_usable_cpus.__wrapped__
    monkeypatch.setattr(limits, "_count_usable_cpus", cache(uncached))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(numba, "threading_layer", lambda: "workqueue")
    monkeypatch.setattr(numba, "get_num_threads", lambda: 8)
    for variable in "OMP_NUM_THREADS", "OMP_THREAD_LIMIT":
        monkeypatch.delenv(variable, raising=False)
    with threadpool_limits(8, user_api="openmp"):
        yield


def run_program(program, **environment):
    command = [sys.executable, "-c", program]
    subprocess.run(command, env=os.environ | environment, check=True)


def test_resolve_n_jobs_counts_back_from_threadpool_limit(eight_cpus):
    assert resolve_n_jobs(None) == 8
    with threadpool_limits(3):
        thread_counts = [resolve_n_jobs(n_jobs) for n_jobs in (None, -1, -2, -9, 5)]
    assert thread_counts == [3, 3, 2, 1, 5]
    assert resolve_n_jobs(None) == 8


def test_pairwise_distances_uses_one_thread_under_threadpool_limit(eight_cpus):
    thread_ids = set()

    def record_thread(a, b):
        thread_ids.add(threading.get_ident())
        return 0.0

    with threadpool_limits(1):
        rk.pairwise_distances(np.zeros((300, 4)), metric=record_thread)
    assert thread_ids == {threading.get_ident()}


def test_nested_call_in_worker_inherits_thread_limit(eight_cpus):
    barrier = threading.Barrier(2, timeout=60)

    def resolve_on_each_thread(_):
        barrier.wait()
        return resolve_n_jobs(None)

    with threadpool_limits(3):
        assert map_chunks(resolve_on_each_thread, 2, 1e9, 2) == [3, 3]


def test_limit_blas_threads_keeps_thread_limit(eight_cpus, monkeypatch):
    if not limits.select_thread_pools("blas").lib_controllers:
        pytest.skip("no BLAS that threadpoolctl controls")
    monkeypatch.setattr(parallel, "_may_use_openmp", lambda _: True)
    # A BLAS built on OpenMP is limited through OpenMP's own thread count.
    with (
        threadpool_limits(2, user_api="blas"),
        limit_blas_threads(),
        threadpool_limits(1, user_api="openmp"),
    ):
        assert resolve_n_jobs(None) == 8


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "OMP_THREAD_LIMIT"])
@pytest.mark.parametrize(
    "value, expected", [("3", 3), ("3,2", 3), ("99", 8), ("0", 8), ("", 8), ("all", 8)]
)
def test_thread_limit_follows_environment(
    variable, value, expected, eight_cpus, monkeypatch
):
    monkeypatch.setenv(variable, value)
    assert limits.get_thread_limit() == expected


def test_thread_limit_follows_joblib_config(eight_cpus):
    for n_jobs, expected in (3, 3), (-1, 8):
        with joblib.parallel_config(n_jobs=n_jobs):
            assert limits.get_thread_limit() == expected


def test_thread_limit_follows_later_affinity_change(eight_cpus, monkeypatch):
    for affinity_count in 2, 8, 3:
        monkeypatch.setattr(os, "process_cpu_count", lambda n=affinity_count: n)
        assert limits.get_thread_limit() == affinity_count


def test_thread_limit_follows_numba():
    program = """
import os, joblib, numba
from threadpoolctl import threadpool_limits
from rkcnn_nb.core import limits

limits._count_usable_cpus = lambda _: 8
os.environ.pop("OMP_NUM_THREADS", None)
with threadpool_limits(8, user_api="openmp"):
    assert limits.get_thread_limit() == 3
    numba.set_num_threads(2)
    assert limits.get_thread_limit() == 2
"""
    run_program(program, NUMBA_NUM_THREADS="3")


def test_joblib_worker_uses_its_share_of_threads():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        calls = [joblib.delayed(resolve_n_jobs)(n_jobs) for n_jobs in (None, -1)]
        assert joblib.Parallel(2, batch_size=2)(calls) == [1, 1]


CPU_QUOTAS = {
    "0::/job/step": {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"},
    "4:memory:/other\n3:cpu,cpuacct:/job/step": {
        "cpu/job/step/cpu.cfs_quota_us": -1,
        "cpu/job/step/cpu.cfs_period_us": 100_000,
        "cpu/job/cpu.cfs_quota_us": 300_000,
        "cpu/job/cpu.cfs_period_us": 100_000,
    },
}


@pytest.mark.parametrize("membership", CPU_QUOTAS)
def test_thread_limit_follows_cgroup_quota(membership, eight_cpus, create_cgroups):
    create_cgroups(membership, CPU_QUOTAS[membership])
    assert limits.get_thread_limit() == 3


MEMORY_LIMITS = {
    "0::/job/step": {
        "job/step/memory.max": "max",
        "job/memory.max": 1000 * MB,
        "job/memory.current": 900 * MB,
        "job/memory.stat": f"anon 1\nactive_file {400 * MB}\ninactive_file {200 * MB}",
    },
    "5:cpu:/other\n4:memory:/job/step\n0::/": {
        "memory/job/memory.limit_in_bytes": 1000 * MB,
        "memory/job/memory.usage_in_bytes": 900 * MB,
        "memory/job/memory.stat": f"active_file 1\ntotal_active_file {600 * MB}",
    },
    "0::/throttled": {
        "throttled/memory.max": "max",
        "throttled/memory.high": 1000 * MB,
        "throttled/memory.current": 300 * MB,
        "throttled/memory.stat": "anon 1",
    },
    "0::/a/path/outside/the/container": {
        "memory.max": 800 * MB,
        "memory.current": 100 * MB,
        "memory.stat": "",
    },
}


@pytest.mark.parametrize("membership", MEMORY_LIMITS)
def test_require_memory_follows_cgroup_limit(membership, create_cgroups):
    create_cgroups(membership, MEMORY_LIMITS[membership])
    assert list(limits._iterate_cgroup_headroom()) == [700 * MB]
    with pytest.raises(MemoryError, match="The result would need 0.701 GB"):
        limits.require_memory(701 * MB, "The result")


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="no enforced rlimits")
def test_require_memory_follows_rlimits():
    program = """
import psutil, pytest
from rkcnn_nb.core.limits import require_memory

process = psutil.Process()
for resource, field in (psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data"):
    original = process.rlimit(resource)
    used_bytes = getattr(process.memory_info(), field)
    process.rlimit(resource, (used_bytes + 200_000_000, original[1]))
    require_memory(1e8, "The result")
    with pytest.raises(MemoryError, match="would need"):
        require_memory(3e8, "The result")
    process.rlimit(resource, original)
"""
    run_program(program)


def test_large_results_raise_memory_error_under_cgroup_limit(rng, monkeypatch):
    monkeypatch.setattr(limits, "_iterate_cgroup_headroom", lambda: [MB])
    X = rng.normal(size=(5000, 2))
    index = rk.AutoIndex().fit(X)
    for request in (
        lambda: index.kneighbors(X, 4000),
        lambda: index.radius_neighbors(X, 99),
        lambda: rk.pairwise_distances(X),
        lambda: rk.KCNNClassifier().fit(X[:2000], np.arange(2000)).predict_proba(X),
        lambda: rk.RkNNClassifier(n_estimators=10**7).fit(X, X[:, 0] > 0),
    ):
        with pytest.raises(MemoryError, match="would need"):
            request()
    assert index.kneighbors(X[:1], 1)[1] == 0
