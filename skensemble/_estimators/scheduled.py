"""The balancing schedule, for any ensemble that resamples."""

from dataclasses import KW_ONLY

from .base import Estimator, parameters
from .parameters.validation import ParameterError


@parameters
class Scheduled(Estimator):
    _: KW_ONLY
    balancing_schedule: str = "uniform"

    def _schedule_length(self) -> int | None:
        """Over how many members the classes move to their target sizes, if they do."""
        if self.balancing_schedule == "uniform":
            return None
        for name, off in (("warm_start", False), ("n_iter_no_change", None)):
            if getattr(self, name, off):
                raise ParameterError(
                    "balancing_schedule='progressive' needs exactly n_estimators "
                    f"members, fitted at once. Set {name}={off}."
                )
        return self.n_estimators
