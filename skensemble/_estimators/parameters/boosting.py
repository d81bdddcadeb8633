"""The parameters of boosters."""

from ..kinds import Parameter, number, one_of

PARAMETERS: dict[str, Parameter] = {
    "learning_rate": Parameter(
        number(0, 1e6, "(]"), "A factor on each member's weight and on its update."
    ),
    "loss": Parameter(
        one_of("linear", "square", "exponential"),
        "How a row's error, as a share of the largest error, becomes its loss.",
    ),
    "algorithm": Parameter(
        one_of("M2", "SAMME"),
        """"M2" is the published rule, on the members' probabilities. "SAMME" suits
        stumps better: it counts labels, starts from balanced class weights, and lets
        no resampling change a class's total weight.""",
    ),
}
