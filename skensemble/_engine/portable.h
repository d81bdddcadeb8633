// The few things that Cython cannot say.
#pragma once
#include <cstdint>

// Compile a function, with all that it calls, once for each vector width. The loader
// picks one. Define SKENSEMBLE_BASELINE to build the baseline alone.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && \
    !defined(SKENSEMBLE_BASELINE)
#define VECTORIZED_VOID __attribute__((flatten, \
    target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
#elif defined(__GNUC__)
#define VECTORIZED_VOID __attribute__((flatten)) void
#else
#define VECTORIZED_VOID void
#endif

#ifdef _MSC_VER
#include <bitset>
#define count_bits(word) ((int)std::bitset<64>(word).count())
#define lowest_bit(word) count_bits(((word) - 1) & ~(word))
#define prefetch(address)
#define rarely(condition) (condition)
#else
#define count_bits __builtin_popcountll
#define lowest_bit __builtin_ctzll
#define prefetch __builtin_prefetch
#define rarely(condition) __builtin_expect(!!(condition), 0)
#endif

// Add `amount` to each of eight sums whose byte of `word` is below its limit.
#ifdef __GNUC__
typedef uint64_t FourSums __attribute__((vector_size(32), aligned(8), may_alias));
struct EightSums { FourSums half[2]; };
static inline void add_where_below(
    EightSums* sums, uint64_t word, const int64_t* limits, uint64_t amount) {
  for (uint64_t h = 0; h < 2; h++) {
    FourSums bytes = (word >> (FourSums{0, 8, 16, 24} + 32 * h)) & 255;
    sums->half[h] += amount & -((bytes - ((const FourSums*)limits)[h]) >> 63);
  }
}
#else
struct EightSums { uint64_t each[8]; };
static inline void add_where_below(
    EightSums* sums, uint64_t word, const int64_t* limits, uint64_t amount) {
  for (int j = 0; j < 8; j++)
    sums->each[j] += (int64_t)(word >> 8 * j & 255) < limits[j] ? amount : 0;
}
#endif
