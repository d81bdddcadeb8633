"""The balancing schedule, for any ensemble that resamples."""

from dataclasses import KW_ONLY

from .base import Estimator, parameters
from .kinds import ParameterError


@parameters
class Scheduled(Estimator):
    _: KW_ONLY
    balancing_schedule: str = "uniform"

    def _schedule_length(self) -> int | None:
        """Over how many members the classes move to their target sizes, if they do."""
        if self.balancing_schedule == "uniform":
            return None
        if getattr(self, "warm_start", False):
            raise ParameterError(
                "balancing_schedule='progressive' depends on n_estimators, so members "
                "cannot be added later. Set warm_start=False."
            )
        return self.n_estimators
