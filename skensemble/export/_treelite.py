"""Export to treelite."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._engine.common.routing import MISSING_LEFT
from .._estimators.interface import schema_of, unwrap
from .._model.forest import Forest
from .._model.links import IDENTITY, LOGIT, PROBABILITY
from .._model.split_levels import with_level_sets, without_new_level
from .._model.tree_sum import TreeSum
from .._typing import Floats
from ._columns import categories, column_name, level_numbers
from ._single_sum import single_sum

_LARGEST_LEVEL = 2**24  # treelite may read a level as float32


def to_treelite(model: Any) -> Any:
    """The model as a treelite model that predicts the same.

    `treelite.gtil.predict` gives the shape (n_samples, 1, n_classes) for a classifier,
    and (n_samples, n_targets, 1) for a regressor. It reads numbers only, so pass a
    table with text or times through `encode`.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest, bagger or booster.

    Returns
    -------
    treelite.Model
    """
    model = unwrap(model)
    part, numbers = (
        single_sum(model, "treelite"),
        level_numbers(model, categories(model)),
    )
    for column in np.intersect1d(list(numbers), part.trees.inputs).astype(int):
        levels = numbers[column][~np.isnan(numbers[column])]
        if ((levels % 1 != 0) | (levels < 0) | (levels > _LARGEST_LEVEL)).any():
            raise ValueError(
                f"treelite's levels are whole numbers from 0 to {_LARGEST_LEVEL}, but "
                f"the category {column_name(model, column)!r} has others. Fit on codes "
                "in that range, or use to_onnx."
            )
    builder = _builder(part, model.n_classes_ if is_classifier(model) else 0)
    for index in range(len(part.trees)):
        tree = with_level_sets(part.trees.member(index), schema_of(model))
        values = tree.values if _is_mean(part) else tree.values / part.divisor
        if part.link is PROBABILITY and model.n_classes_ == 2:
            values = np.hstack([1 - values, values])
        _add_tree(builder, tree, values, numbers)
    return builder.commit()


def _is_mean(part: TreeSum) -> bool:
    return part.link in (PROBABILITY, IDENTITY) and part.divisor == len(part.trees)


def _builder(part: TreeSum, n_classes: int) -> Any:
    from treelite import model_builder as building

    n_trees, n_targets = len(part.trees), 1 if n_classes else len(part.base)
    width = n_classes if part.link is PROBABILITY else part.trees.values.shape[1]
    # Of two classes, the first has no score of its own.
    base = np.append(np.zeros(max(n_classes - len(part.base), 0)), part.base)
    class_ids = part.first_scores + (part.link is LOGIT)
    if n_classes and width > 1:
        class_ids = np.full(n_trees, -1)  # all of them
    return building.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=building.Metadata(
            num_feature=part.trees.n_inputs,
            task_type="kMultiClf" if n_classes else "kRegressor",
            average_tree_output=_is_mean(part),
            num_target=n_targets,
            num_class=[n_classes or 1] * n_targets,
            leaf_vector_shape=(1, width) if n_classes else (width, 1),
        ),
        tree_annotation=building.TreeAnnotation(
            num_tree=n_trees,
            target_id=[-1 if n_targets > 1 else 0] * n_trees,
            class_id=class_ids.tolist(),
        ),
        postprocessor=building.PostProcessorFunc(name=part.link.treelite_postprocessor),
        base_scores=base.tolist(),
    )


def _add_tree(
    builder: Any, tree: Forest, values: Floats, numbers: dict[int, Floats]
) -> None:
    n_splits = len(tree.columns)
    keys = np.where(
        tree.children < 0, n_splits + ~tree.children, tree.children
    ).tolist()
    builder.start_tree()
    for split, column in enumerate(tree.columns.tolist()):
        missing_left = bool(tree.flags[split] & MISSING_LEFT)
        routing = {
            "default_left": missing_left,
            "left_child_key": keys[split][0],
            "right_child_key": keys[split][1],
        }
        builder.start_node(split)
        if (levels := tree.levels_of(split)) is None:
            builder.numerical_test(
                column, tree.thresholds[split], opname="<=", **routing
            )
        else:
            listed, has_missing = without_new_level(levels, len(numbers[column]))
            builder.categorical_test(
                column,
                category_list=numbers[column][listed].astype(int).tolist(),
                category_list_right_child=missing_left != has_missing,
                **routing,
            )
        builder.end_node()
    for key, value in enumerate(values.tolist(), n_splits):
        builder.start_node(key)
        builder.leaf(value if len(value) > 1 else value[0])
        builder.end_node()
    builder.end_tree()
