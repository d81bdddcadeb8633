"""Cooperative cancellation, since threads get no signals and cannot be killed."""

from contextvars import ContextVar
from dataclasses import dataclass


class Cancelled(BaseException):
    """Ends a cancelled task. As a BaseException, it passes `except Exception`."""


@dataclass(eq=False)
class TaskGroup:
    """State that the tasks of one parallel call share."""

    parent: "TaskGroup | None"
    n_workers: int  # on this machine, including those of enclosing groups
    is_cancelled: bool = False


CURRENT_GROUP: ContextVar[TaskGroup | None] = ContextVar("task group", default=None)


def raise_if_cancelled() -> None:
    """Long loops call this so that Ctrl-C also stops worker threads."""
    group = CURRENT_GROUP.get()
    while group is not None:
        if group.is_cancelled:
            raise Cancelled
        group = group.parent
