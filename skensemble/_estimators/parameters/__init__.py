"""Every parameter, validated and documented in one place.

A key is a parameter's name, or "family.name" where the name means something else in the
classes that list that family in `_families`.
"""

from . import boosting, combining, decisions, general, histogram, sampling, trees

PARAMETERS = {
    name: parameter
    for table in (general, trees, sampling, boosting, histogram, combining, decisions)
    for name, parameter in table.PARAMETERS.items()
}
