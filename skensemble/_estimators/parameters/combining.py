"""The parameters of voting, stacking and cascades."""

from ..kinds import Parameter

PARAMETERS: dict[str, Parameter] = {}
