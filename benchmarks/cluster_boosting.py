"""Boosting a table of four times a worker's memory, against the fit in memory.

The cluster is local: two workers of one thread. The table is synthetic, and needs 4 GB
of temporary files. The workers map them, as `dask.array.from_npy_stack` does. The fit
in memory needs 6 GB, runs on one thread, and reads no file.
"""

import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
from _common import parser
from cluster import report, timed, worker_processes
from distributed import Client, LocalCluster, get_task_stream
from distributed.comm.tcp import TCP
from sklearn.base import clone
from sklearn.metrics import average_precision_score

import skensemble as se
import skensemble.dask

MEMORY_LIMIT, N_COLUMNS, N_BLOCKS, RARE_SHARE = 10**9, 50, 40, 0.001
MODELS = {
    "gradient": se.GradientBoostingClassifier(max_leaf_nodes=31, random_state=0),
    "rusboost": se.RUSBoostClassifier(random_state=0),
    "self-paced": se.SelfPacedEnsembleClassifier(random_state=0),
}
# The cluster of the estimate. A task costs the scheduler about a millisecond.
BILLION, N_WORKERS, ROWS_OF_A_PARTITION = 10**9, 50, 2 * 10**6
SECONDS_OF_A_TASK, BYTES_A_SECOND, MAX_BYTES = 0.001, 125 * 10**6, 256 * 10**6


def table(n_rows, dtype, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < RARE_SHARE).astype(np.int8)
    X = rng.random((n_rows, N_COLUMNS), dtype=dtype)
    X[:, :6] = rng.standard_normal((n_rows, 6), dtype=dtype)
    X[y == 1, :6] += 1.5
    return X, y


def sort_by_class(X, y):
    """Swap the rare rows with the last ones, which needs no copy of X."""
    first = len(y) - y.sum()
    rare, common = np.flatnonzero(y[:first]), first + np.flatnonzero(y[first:] == 0)
    X[rare], X[common] = X[common], X[rare]
    y.sort()


def load_block(folder, block_id=None):
    return np.load(Path(folder) / f"{block_id[0]}.npy", mmap_mode="r")


def store(X, y, folder):
    for place, block in enumerate(np.split(X, N_BLOCKS)):
        np.save(Path(folder) / f"{place}.npy", block)
    chunks = (len(X) // N_BLOCKS,) * N_BLOCKS, (N_COLUMNS,)
    stored = da.map_blocks(
        partial(load_block, folder), chunks=chunks, meta=X[:0].copy()
    )
    return stored, da.from_array(y, chunks[0][0])


@contextmanager
def traffic(client):
    """Count this process's round trips and the bytes that it sends and gets."""
    seen, write, gather = {"trips": 0, "out": 0, "in": 0}, TCP.write, client.gather

    async def writing(comm, *args, **kwargs):
        n_bytes = await write(comm, *args, **kwargs)
        seen["out"] += n_bytes * (comm.peer_address == client.scheduler.address)
        # The scheduler runs in this process, and hands on what the workers return.
        is_reply = isinstance(args[0], dict) and "data" in args[0]
        seen["in"] += n_bytes * is_reply
        return n_bytes

    def gathering(*args, **kwargs):
        seen["trips"] += 1
        return gather(*args, **kwargs)

    TCP.write, client.gather = writing, gathering
    try:
        yield seen
    finally:
        TCP.write, client.gather = write, gather


def costs(client, template, stored, labels):
    """Report the traffic of a round, and scale the parts of a fit to a billion rows."""
    own = time.thread_time()
    with traffic(client) as seen, get_task_stream(client) as stream:
        model = skensemble.dask.fit(clone(template), stored, labels)
    own, n_rounds = time.thread_time() - own, len(model)
    steps = [step for task in stream.data for step in task["startstops"]]
    work = sum(s["stop"] - s["start"] for s in steps if s["action"] == "compute")
    print(
        f"  A round, with the set-up: {seen['trips'] / n_rounds:.2f} round trips, "
        f"{seen['out'] / n_rounds / 1000:.0f} kB out, "
        f"{seen['in'] / n_rounds / 1000:.0f} kB in. A fit: {len(stream.data)} tasks, "
        f"{work:.1f} s on the workers, {own:.1f} s in this process."
    )
    growth = drawn = BILLION / stored.shape[0]
    if isinstance(model, se.GradientBoostingClassifier):
        # A working set takes two round trips, and at most fills the budget.
        drawn = min(growth, seen["trips"] / 2 * MAX_BYTES / seen["in"])
    n_tasks = len(stream.data) / N_BLOCKS * BILLION / ROWS_OF_A_PARTITION
    parts = {
        "workers": work * growth / N_WORKERS,
        "scheduler": n_tasks * SECONDS_OF_A_TASK,
        "network": seen["in"] * drawn / BYTES_A_SECOND,
        "trees": own * drawn,
    }
    listed = ", ".join(f"{name} {seconds:.0f}" for name, seconds in parts.items())
    print(
        f"  ESTIMATE for a billion rows on {N_WORKERS} workers: "
        f"{sum(parts.values()):.0f} s ({listed})",
        flush=True,
    )


def same_model(cluster, client, model, seconds, stored, labels, fresh):
    def is_same(other):
        return np.array_equal(other.predict_proba(fresh), model.predict_proba(fresh))

    halves = [
        size for rows in stored.chunks[0] for size in (rows // 3, rows - rows // 3)
    ]
    cut = skensemble.dask.fit(clone(model), stored.rechunk({0: tuple(halves)}), labels)
    report(
        "  The same model on other partitions", str(is_same(cut)), "True", is_same(cut)
    )

    victim = psutil.Process(min(worker_processes(cluster)))
    threading.Timer(0.5 * seconds, victim.kill).start()
    again, longer = timed(skensemble.dask.fit, clone(model), stored, labels)
    holds = not victim.is_running() and is_same(again)
    report(f"  And after a worker is killed, {longer:.1f} s", str(holds), "True", holds)
    client.wait_for_workers(2)


def compare(cluster, client, template, X, y, stored, labels, is_thorough):
    fresh, truth = table(10**6, X.dtype, 2)
    before = worker_processes(cluster)
    local, in_memory = timed(clone(template).fit, X, y)
    model, seconds = timed(skensemble.dask.fit, clone(template), stored, labels)
    ours, theirs = (
        average_precision_score(truth, each.predict_proba(fresh)[:, 1])
        for each in (model, local)
    )
    figure = f"{ours:.4f} / {theirs:.4f}"
    name = f"{type(model).__name__}, average precision"
    report(name, figure, "within .005", abs(ours - theirs) <= 0.005)
    figure = f"{seconds:.1f} s / {in_memory:.1f} s"
    report("  Time", figure, "at most 2x", seconds <= 2 * in_memory)
    n_lost = len(before - worker_processes(cluster))
    report("  Workers that ran out of memory", str(n_lost), "0", not n_lost)
    if is_thorough:
        costs(client, template, stored, labels)
        same_model(cluster, client, model, seconds, stored, labels, fresh)


def main():
    arguments = parser(__doc__, data=False, cached=False, imbens=False)
    arguments.add_argument("--models", nargs="+", choices=MODELS, default=[*MODELS])
    arguments.add_argument("--dtype", choices=["float64", "float32"], default="float64")
    arguments.add_argument(
        "--quick", action="store_true", help="only time and accuracy"
    )
    options = arguments.parse_args()
    dtype = np.dtype(options.dtype)
    X, y = table(4 * MEMORY_LIMIT // (N_COLUMNS * dtype.itemsize), dtype, 1)
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=MEMORY_LIMIT,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs="CRITICAL",
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(lambda: skensemble.dask.__name__)  # Importing is not timed.
        for order in ("shuffled", "sorted by class"):
            if order != "shuffled":
                sort_by_class(X, y)
            print(f"{len(X):,} x {N_COLUMNS} {dtype}, {order}")
            with tempfile.TemporaryDirectory() as folder:
                parts = store(X, y, folder)
                for name in options.models:
                    is_thorough = order == "shuffled" and not options.quick
                    compare(cluster, client, MODELS[name], X, y, *parts, is_thorough)


if __name__ == "__main__":
    main()
