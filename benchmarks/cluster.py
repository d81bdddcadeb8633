"""Threads, joblib's Dask backend, and a table four times a worker's memory limit.

The cluster is local: two workers of one thread. The table is synthetic, and needs
2 GB of temporary files, as much again for spilling, and 4 GB for the fit in memory.
"""

import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import psutil
from _common import parser
from distributed import Client, LocalCluster, get_task_stream
from distributed.comm.tcp import TCP
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import average_precision_score

import skensemble as se
import skensemble.dask

MEMORY_LIMIT = 500 * 10**6
N_COLUMNS, BLOCK_ROWS, N_BLOCKS = 50, 200_000, 50
RARE_SHARE = 0.001
MODELS = [
    se.BalancedRandomForestClassifier(random_state=0),
    se.BalancedBaggingClassifier(random_state=0),
    se.RoughlyBalancedBaggingClassifier(n_estimators=30, random_state=0),
    se.EasyEnsembleClassifier(random_state=0),
    se.RandomForestClassifier(20, max_samples=100_000, random_state=0),
]


def report(name, figure, target, is_met):
    print(f"{name:58} {figure:>24}  {target:14} {'' if is_met else 'MISS'}", flush=True)


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def threads():
    print("Two threads against one, best of 5")
    forests = se.BalancedRandomForestClassifier, se.RandomForestClassifier
    for n_rows in (3_000, 10_000, 50_000):
        X, y = make_classification(n_rows, 30, weights=[0.95], random_state=0)
        for cls in (*forests, se.ExtraTreesClassifier):
            models = [cls(n_jobs=n_jobs, random_state=0) for n_jobs in (1, 2)]
            runs = [[timed(model.fit, X, y)[1] for model in models] for _ in range(5)]
            one, two = np.min(runs, axis=0)
            figure = f"{one * 1000:.0f} ms, {one / two:.2f}x"
            report(f"{cls.__name__}, {n_rows} rows", figure, "1.7x", one / two >= 1.7)


def rows_for(labels, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((len(labels), N_COLUMNS), dtype=np.float32)
    X[labels == 1, :6] += 1.5
    return X


def backend(client):
    print("joblib's Dask backend")
    y = (np.arange(200_000) % 10 == 0).astype(np.int8)
    X, sent, write = rows_for(y, 0), [], TCP.write

    async def counting(comm, *args, **kwargs):
        n_bytes = await write(comm, *args, **kwargs)
        sent.append(n_bytes * (comm.peer_address == client.scheduler.address))
        return n_bytes

    TCP.write = counting
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
        model = clone(MODELS[0]).fit(X, y)
    TCP.write = write
    local = clone(model).fit(X, y)
    is_same = np.array_equal(model.predict_proba(X), local.predict_proba(X))
    report("The same model as a local fit", str(is_same), "True", is_same)
    times = sum(n_bytes > X.nbytes / 10 for n_bytes in sent)
    figure = f"{times} ({sum(sent) / X.nbytes:.2f} of X)"
    report("Times that the data is sent", figure, "1", times == 1)
    n_used = len({task["worker"] for task in stream.data})
    report("Workers that fit members", str(n_used), "2", n_used == 2)


def load_block(folder, block_id=None):
    return np.load(Path(folder) / f"{block_id[0]}.npy")


def store(X, folder):
    for place, block in enumerate(np.split(X, N_BLOCKS)):
        np.save(Path(folder) / f"{place}.npy", block)
    chunks = (BLOCK_ROWS,) * N_BLOCKS, (N_COLUMNS,)
    return da.map_blocks(partial(load_block, folder), chunks=chunks, meta=X[:0].copy())


def worker_processes(cluster):
    return {nanny.pid for nanny in cluster.workers.values()}


def beyond_memory(cluster, X, y, order):
    print(f"{X.nbytes / MEMORY_LIMIT:.1f} times a worker's memory, {order}")
    truth = (np.arange(500_000) % round(1 / RARE_SHARE) == 0).astype(np.int8)
    fresh = rows_for(truth, 2)

    def score(model):
        return average_precision_score(truth, model.predict_proba(fresh)[:, 1])

    with tempfile.TemporaryDirectory() as folder:
        stored, before = store(X, folder), worker_processes(cluster)
        labels = da.from_array(y, BLOCK_ROWS)
        fitted = []
        for template in MODELS:
            local, in_memory = timed(clone(template).set_params(n_jobs=2).fit, X, y)
            model, seconds = timed(skensemble.dask.fit, clone(template), stored, labels)
            ours, theirs = score(model), score(local)
            name = f"{type(model).__name__}, {seconds:.1f} s / {in_memory:.1f} s"
            figure = f"average precision {ours:.4f} / {theirs:.4f}"
            report(name, figure, "within .01", abs(ours - theirs) <= 0.01)
            fitted.append((model, seconds))
        n_lost = len(before - worker_processes(cluster))
        report("Workers that ran out of memory", str(n_lost), "0", not n_lost)

        first, seconds = fitted[0]
        victim = psutil.Process(min(worker_processes(cluster)))
        threading.Timer(0.6 * seconds, victim.kill).start()
        again = skensemble.dask.fit(clone(first), stored, labels)
        is_same = not victim.is_running() and np.array_equal(
            again.predict_proba(fresh), first.predict_proba(fresh)
        )
        report("The same model after a worker is killed", str(is_same), "True", is_same)


def main():
    parser(__doc__, data=False, cached=False, imbens=False).parse_args()
    threads()
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs="CRITICAL",
        ) as cluster,
        Client(cluster) as client,
    ):
        backend(client)
        draws = np.random.default_rng(0).random(N_BLOCKS * BLOCK_ROWS)
        y = (draws < RARE_SHARE).astype(np.int8)
        for order, labels in (("shuffled", y), ("sorted by class", np.sort(y))):
            client.wait_for_workers(2)
            beyond_memory(cluster, rows_for(labels, 1), labels, order)


if __name__ == "__main__":
    main()
