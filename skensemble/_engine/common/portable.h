// Compiler attributes, intrinsics and SIMD types that Cython cannot express.
#pragma once
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

// Inline all that a hot function calls. Clang's `flatten` goes only one call deep, so
// there the callees carry the attribute.
#if defined(__clang__)
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline, unused))
#define INLINE_CALLEES
#elif defined(__GNUC__)
#define INLINE_CALLEES __attribute__((flatten))
#else
#define INLINE_CALLEES
#endif

// On x86-64, a hot function is compiled, with all that it calls, once for each vector width.
// Only function attributes are used, so that it works on every operating system.
#if defined(__x86_64__) && defined(__GNUC__)
#define FOR_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define FOR_AVX512 \
    __attribute__((target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")))
static inline int count_usable_widths() {
  __builtin_cpu_init();
  const char* limit = getenv("SKENSEMBLE_SIMD");
  auto is_limit = [&](const char* name) { return limit && !strcmp(limit, name); };
  bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && !is_limit("sse2");
  bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && !is_limit("avx2");
  return 1 + has_avx2 + (has_avx2 && has_avx512);
}
static const int n_usable_widths = count_usable_widths();
#endif

template <auto function>
struct Vectorized;
template <class... Arguments, void (*function)(Arguments...)>
struct Vectorized<function> {
  INLINE_CALLEES static void baseline(Arguments... arguments) { function(arguments...); }
#ifdef FOR_AVX2
  INLINE_CALLEES FOR_AVX2 static void avx2(Arguments... arguments) { function(arguments...); }
  INLINE_CALLEES FOR_AVX512 static void avx512(Arguments... arguments) {
    function(arguments...);
  }
  static auto widest() {
    return n_usable_widths == 3 ? avx512 : n_usable_widths == 2 ? avx2 : baseline;
  }
#else
  static auto widest() { return baseline; }
#endif
};
#define VECTORIZED(function) Vectorized<function>::widest()
#define RUN_VECTORIZED(function, ...) VECTORIZED(function)(__VA_ARGS__)

// GCC can vectorise a loop that holds another. Clang cannot.
#if defined(__GNUC__) && !defined(__clang__)
#define VECTORIZES_OUTER_LOOPS 1
#else
#define VECTORIZES_OUTER_LOOPS 0
#endif

#ifdef _MSC_VER
#include <bitset>
#define count_set_bits(word) ((int)std::bitset<64>(word).count())
#define lowest_bit(word) count_set_bits(((word) - 1) & ~(word))
#define prefetch(address)
#define UNLIKELY(condition) (condition)
#define keep_scalar(integer)
#else
#define count_set_bits __builtin_popcountll
#define lowest_bit __builtin_ctzll
#define prefetch __builtin_prefetch
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
// Compilers would vectorise some table look-ups, which makes them slower.
#define keep_scalar(integer) asm("" : "+r"(integer))
#endif

// Small vectors, passed by value so that they stay in registers. `add_where_below` adds
// to each of four sums whose code, a byte of the word, is below its limit.
#ifdef __GNUC__
typedef uint8_t CodeVector __attribute__((vector_size(8)));
typedef uint64_t SumVector __attribute__((vector_size(32)));
typedef int64_t SumPair __attribute__((vector_size(16), may_alias));
#define add_pairs(a, b) ((a) + (b))
static inline void add_pair_at(SumPair* pairs, int64_t index, SumPair pair) {
  index *= 2;
  asm("" : "+r"(index));  // lets the addressing mode do the remaining factor of 8
  *(SumPair*)((int64_t*)pairs + index) += pair;
}
static inline CodeVector min_codes(CodeVector a, CodeVector b) { return a < b ? a : b; }
static inline CodeVector max_codes(CodeVector a, CodeVector b) { return a > b ? a : b; }
#define add_where_below(sums, word, limits, amount) \
    ((sums) + ((amount) & \
        -(((((word) >> SumVector{0, 8, 16, 24}) & 255) - (limits)) >> 63)))
#else
#include <algorithm>
#include <array>
typedef std::array<uint8_t, 8> CodeVector;
typedef std::array<uint64_t, 4> SumVector;
typedef std::array<int64_t, 2> SumPair;
static inline SumPair add_pairs(SumPair a, SumPair b) { return {a[0] + b[0], a[1] + b[1]}; }
#define add_pair_at(pairs, index, pair) \
    ((pairs)[index] = add_pairs((pairs)[index], pair))
static inline CodeVector min_codes(CodeVector a, CodeVector b) {
  for (int j = 0; j < 8; j++) a[j] = (std::min)(a[j], b[j]);
  return a;
}
static inline CodeVector max_codes(CodeVector a, CodeVector b) {
  for (int j = 0; j < 8; j++) a[j] = (std::max)(a[j], b[j]);
  return a;
}
static inline SumVector add_where_below(
    SumVector sums, uint64_t word, SumVector limits, uint64_t amount) {
  for (int j = 0; j < 4; j++) sums[j] += (word >> 8 * j & 255) < limits[j] ? amount : 0;
  return sums;
}
#endif
#define make_sums(a, b, c, d) \
    SumVector{(uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d)}
#define make_pair_of(a, b) SumPair{(int64_t)(a), (int64_t)(b)}
#define sum_at(sums, j) ((int64_t)(sums)[j])
static inline CodeVector to_codes(uint64_t w) { CodeVector c; memcpy(&c, &w, 8); return c; }
static inline uint64_t to_word(CodeVector c) { uint64_t w; memcpy(&w, &c, 8); return w; }

// Conversions that vectorise at every width. Integers must stay below 2**51.
static inline int64_t bits_of(double x) { int64_t bits; memcpy(&bits, &x, 8); return bits; }
static inline double from_bits(int64_t bits) { double x; memcpy(&x, &bits, 8); return x; }
static inline int64_t round_to_int(double x) {
  return bits_of(x + 0x1.8p52) - bits_of(0x1.8p52);
}
static inline double int_to_double(int64_t n) {
  return from_bits(n + bits_of(0x1.8p52)) - 0x1.8p52;
}

// The second 64-bit word of a WeightedSample, so that one store writes both fields.
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#error "skensemble needs a little-endian machine."
#endif
#define pack_row_and_stat(row, stat) \
    ((int64_t)((uint64_t)(stat) << 32 | (uint64_t)(row)))

// Threads that wait for a counter to change. Whoever changes it then calls `wake`.
class Waiters {
 public:
  // One step of waiting: first spin, then yield, then sleep while the counter is `seen`.
  void wait(const std::atomic<int>& counter, int seen, int64_t n_waits) {
    if (n_waits > 1005000) {
      std::unique_lock<std::mutex> lock(mutex);
      n_asleep++;  // before the counter is read, so that `wake` cannot miss this thread
      changed.wait(lock, [&] { return counter != seen; });
      n_asleep--;
    } else if (n_waits > 1000000) {
      std::this_thread::yield();
    }
  }

  void wake() {
    if (n_asleep == 0) return;
    std::lock_guard<std::mutex> lock(mutex);
    changed.notify_all();
  }

 private:
  std::atomic<int> n_asleep{0};
  std::mutex mutex;
  std::condition_variable changed;
};

// A large buffer on huge pages takes far fewer page faults.
#ifdef __linux__
#include <sys/mman.h>
#define advise_huge_pages(start, size) madvise( \
    (void*)((uintptr_t)(start) & ~4095), (size) + ((uintptr_t)(start) & 4095), MADV_HUGEPAGE)
#else
#define advise_huge_pages(start, size)
#endif
