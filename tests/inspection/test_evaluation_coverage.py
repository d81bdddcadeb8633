"""How often the intervals of `evaluate` hold the figures of the whole population.

Run this file to print the table of the manual, from many more samples.
"""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from skensemble.inspection._figures import ScoredRows, figures
from skensemble.inspection._intervals import Design

KINDS = ("rows", "weights", "under-sampled", "visits", "bad days")


def sample(kind, n_rows, rng, n_days=30):
    x, weights, groups = rng.normal(size=n_rows), np.ones(n_rows), None
    log_odds = 1.8 * x - 4.6
    y = rng.random(n_rows) < expit(log_odds)
    if kind == "weights":
        weights = rng.lognormal(size=n_rows)
    elif kind == "under-sampled":
        weights = np.where(y, 1.0, 10 * (rng.random(n_rows) < 0.1))
    elif kind == "visits":  # Five visits share a diagnosis, and most of their score.
        groups = np.arange(n_rows) // 5
        y, log_odds = y[groups], log_odds[groups] + rng.normal(0, 0.5, n_rows)
    elif kind == "bad days":  # The model sees only a part of each day's effect.
        groups = rng.integers(n_days, size=n_rows)
        seen, unseen = rng.normal(size=(2, n_days))[:, groups]
        log_odds = 1.5 * x + 0.45 * seen - 4.4
        y = rng.random(n_rows) < expit(log_odds + unseen - 0.3)
    scores = expit(log_odds)
    order = np.argsort(-scores)
    rows = ScoredRows(y, scores > 0.06, scores, True, Design(weights, groups))
    return rows.take(order[weights[order] > 0])


@cache
def population(kind, n_rows):
    if kind in ("weights", "under-sampled"):
        return population("rows", n_rows)
    rows = sample(kind, n_rows, np.random.default_rng(0), n_days=n_rows // 10)
    return {name: figure.value for name, figure in figures(rows).items()}


def coverage(kind, n_rare, n_samples, population_size):
    truth, rng = population(kind, population_size), np.random.default_rng(n_rare)
    n_rows = int(n_rare / truth["positive_rate"])
    found = [
        list(figures(sample(kind, n_rows, rng)).values()) for _ in range(n_samples)
    ]
    value, low, high = np.transpose(found, (2, 0, 1))
    true = list(truth.values())
    shares = np.mean((low <= true) & (true <= high), axis=0, where=~np.isnan(value))
    return dict(zip(truth, shares, strict=True))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_rare", "n_samples"), [(20, 150), (50, 150), (500, 50)])
def test_intervals_cover_the_truth(kind, n_rare, n_samples):
    shares = coverage(kind, n_rare, n_samples, 600_000)
    three_errors = 3 * np.sqrt(0.95 * 0.05 / n_samples)
    assert {n: s for n, s in shares.items() if s < 0.95 - three_errors} == {}
    assert 0.92 < np.mean(list(shares.values())) < 0.995


if __name__ == "__main__":
    for kind in KINDS:
        for n_rare in (20, 50, 500):
            shares = coverage(kind, n_rare, 500, 3_000_000).values()
            print(f"{kind:14}{n_rare:4}", *(f"{share:5.0%}" for share in shares))
