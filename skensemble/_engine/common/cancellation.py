"""Stopping threads, which no signal reaches and which cannot be killed."""

from contextvars import ContextVar
from dataclasses import dataclass


class Cancelled(BaseException):
    """Ends a task whose result nobody waits for. No member's handler catches it."""


@dataclass(eq=False)
class TaskGroup:
    """What the tasks of one parallel call share."""

    parent: "TaskGroup | None"
    n_workers: int  # that share this machine, those of the enclosing groups included
    is_cancelled: bool = False


CURRENT_GROUP: ContextVar[TaskGroup | None] = ContextVar("task group", default=None)


def raise_if_cancelled() -> None:
    """Long loops call this, so that a worker stops where Ctrl-C would stop it."""
    group = CURRENT_GROUP.get()
    while group is not None:
        if group.is_cancelled:
            raise Cancelled
        group = group.parent
