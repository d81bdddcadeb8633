# The flags of a stored split.
cdef enum:
    MISSING_LEFT = 1
    CATEGORICAL = 2
