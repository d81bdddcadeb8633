"""A forest's splits in terms of the user's levels, whatever encodings it splits."""

from dataclasses import replace

import numpy as np

from .._data.encoder import Encoder
from .forest import CATEGORICAL, MISSING_LEFT, Forest


def with_level_sets(forest: Forest) -> Forest:
    """The same trees, with a set of levels in place of each threshold on an encoding.

    They need no encoder, and may be many times larger.
    """
    encoder = forest.encoder
    if encoder is None:
        return forest
    return Forest.join(
        [_of_tree(forest.member(t), encoder) for t in range(len(forest))]
    )


def _of_tree(tree: Forest, encoder: Encoder) -> Forest:
    thresholds, flags = tree.thresholds.copy(), tree.flags.copy()
    sets, size = [tree.level_sets], len(tree.level_sets)
    # A set lists only the levels that can reach its split: a mask for each category.
    reaching: dict[int, dict[int, np.ndarray]] = {}
    for split, column in enumerate(tree.columns.tolist()):
        masks = reaching.pop(split, {})
        left, right = tree.children[split].tolist()
        reaching[left] = reaching[right] = masks
        if encoding := encoder.encodings[column]:
            source, table = encoder.sources[column], encoding.table
            goes_left = table <= thresholds[split : split + 1]
            goes_left[np.isnan(table)] = flags[split] & MISSING_LEFT
            mask = masks.get(source, True)
            levels = np.flatnonzero(mask & (goes_left != goes_left[-1]))
            sets.append(np.append(len(levels), levels).astype(np.int32))
            thresholds[split], size = size, size + len(sets[-1])
            flags[split] = CATEGORICAL + MISSING_LEFT * goes_left[-1]
            reaching[left] = masks | {source: mask & goes_left}
            reaching[right] = masks | {source: mask & ~goes_left}
    return replace(
        tree,
        n_columns=tree.n_inputs,
        columns=tree.inputs,
        thresholds=thresholds,
        flags=flags,
        level_starts=np.array([0, size], dtype=np.int64),
        level_sets=np.concatenate(sets),
        encoder=None,
    )
