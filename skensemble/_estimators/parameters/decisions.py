"""The parameters of calibration and of decision rules."""

from ..kinds import Parameter

PARAMETERS: dict[str, Parameter] = {}
