# Interaction constraints: which columns may follow the splits above a node.
#
# An *input* is a column of the user's X. A column of the dataset is made from one input,
# or from several if it is a combination of categories. The inputs on a path from the root
# must all be in one of the given sets, and there may be a limit on their number. The limit
# expresses "pairwise" without a set for each pair.
from libc.stdint cimport int32_t, uint64_t


cdef enum:
    MAX_LIMIT = 2  # on the number of inputs on a path


cdef struct Interactions:
    const int32_t* inputs  # [column][n_slots], padded with -1
    const uint64_t* sets  # [column][n_words], a bit for each set that has all its inputs
    Py_ssize_t n_slots, n_words
    int limit  # or 0 for none

    # The current path.
    uint64_t* path_sets  # those that have all its inputs
    int32_t[MAX_LIMIT] path_inputs  # kept only under a limit
    int n_path_inputs


cdef inline void clear_path(Interactions* rule) noexcept nogil:
    cdef Py_ssize_t word
    rule.n_path_inputs = 0
    for word in range(rule.n_words):
        rule.path_sets[word] = ~<uint64_t>0


cdef inline bint is_new_input(const Interactions* rule, int32_t source) noexcept nogil:
    cdef int k
    for k in range(rule.n_path_inputs):
        if rule.path_inputs[k] == source:
            return False
    return source >= 0


cdef inline void add_to_path(Interactions* rule, Py_ssize_t column) noexcept nogil:
    """The column must be one that `is_allowed`."""
    cdef const int32_t* inputs = rule.inputs + column * rule.n_slots
    cdef Py_ssize_t k
    for k in range(rule.n_words):
        rule.path_sets[k] &= rule.sets[column * rule.n_words + k]
    if rule.limit:
        for k in range(rule.n_slots):
            if is_new_input(rule, inputs[k]):
                rule.path_inputs[rule.n_path_inputs] = inputs[k]
                rule.n_path_inputs += 1


cdef inline bint is_allowed(const Interactions* rule, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t k, n_inputs = rule.n_path_inputs
    if rule.limit:
        for k in range(rule.n_slots):
            n_inputs += is_new_input(rule, rule.inputs[column * rule.n_slots + k])
        if n_inputs > rule.limit:
            return False
    for k in range(rule.n_words):
        if rule.path_sets[k] & rule.sets[column * rule.n_words + k]:
            return True
    return False
