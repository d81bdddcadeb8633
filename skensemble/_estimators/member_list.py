"""The read-only list behind `estimators_`."""

from typing import Any, NoReturn


class MemberList(list[Any]):
    """A list that refuses edits in place, since they would not change the model."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "This list shows the fitted model, and cannot be edited in place. Edit "
            "list(model.estimators_). A forest or bagger takes the result by "
            "assignment to estimators_; any other ensemble must be fitted again."
        )

    append = extend = insert = remove = pop = clear = reverse = _refuse
    sort = __setitem__ = __delitem__ = __imul__ = _refuse

    def __iadd__(self, others: Any) -> list[Any]:  # type: ignore[misc, override]
        """A new list, as for a tuple, which `model.estimators_ += ...` then assigns."""
        return [*self, *others]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
