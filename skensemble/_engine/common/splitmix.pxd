# The SplitMix64 random generator. Stored models draw their bags again from seeds, so the
# engine has its own generator, which no NumPy release can change.
from libc.stdint cimport int32_t, uint64_t


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = state[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline int32_t next_below(uint64_t* state, uint64_t limit) noexcept nogil:
    """A uniform integer in [0, limit), for a limit below 2**31."""
    cdef uint64_t bits = next_bits(state)
    return ((bits >> 32) * limit + (((bits & 0xFFFFFFFFULL) * limit) >> 32)) >> 32


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    return <double>(next_bits(state) >> 11) * (1.0 / 9007199254740992.0)
