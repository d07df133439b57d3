// What the CPU's kernels share. They are plain loops, which the compiler vectorises for the machine at hand.
// It is given FIRST and SECOND (the inputs' types), OUT and REAL (what is computed in).
// plans.py fills in `Call`, as it does for common.cuh.

#if defined(__AVX512F__) && __GNUC__ >= 8
#pragma GCC target("prefer-vector-width=512")
#endif
#if !defined(__FMA__) && !defined(__ARM_FEATURE_FMA) && !defined(__FP_FAST_FMA)
#error "Reducing an angle exactly needs a fused multiply-add."
#endif

#include <math.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(k, n) _Pragma("omp simd") for (int k = 0; k < (n); k++)
#define TILE 512     // Elements at a time. Those of another type or stride go through a buffer of this size.
#define GRAIN 32768  // Up to here torch's own ops start no threads, so ours must not.

typedef int64_t i64;
typedef struct { i64 outer, middle, inner, second_half, packed; } Strides;
typedef struct { char* data[OPERANDS]; i64 outer, middle, inner, lanes, blocks, shares; Strides strides[OPERANDS]; } Call;

// ---- Threads. They are those of torch's OpenMP runtime, whose functions Python hands over.

void (*GOMP_parallel_of_torch)(void (*)(void*), void*, unsigned, unsigned);
int (*omp_get_thread_num_of_torch)(void), (*omp_get_num_threads_of_torch)(void);

typedef void Work(const Call*, i64 begin, i64 end);
typedef struct { Work* work; const Call* call; i64 count; } Job;

static void do_share(void* argument) {
  Job* job = argument;
  i64 own = omp_get_thread_num_of_torch(), all = omp_get_num_threads_of_torch();
  job->work(job->call, job->count * own / all, job->count * (own + 1) / all);
}

static void in_parallel(Work* work, const Call* call, i64 count, int threads) {
  static pid_t owner;  // A fork loses the runtime's threads, and the runtime would wait for them.
  Job job = {work, call, count};
  if (threads < 2 || call->outer * call->middle * call->inner <= GRAIN || (owner && owner != getpid())) {
    work(call, 0, count);
  } else {
    owner = getpid();
    GOMP_parallel_of_torch(do_share, &job, threads, 0);
  }
}

// ---- Types.

#define HALF 0
#define BFLOAT 1
#define FLOAT 2
#define DOUBLE 3

#if REAL == DOUBLE
typedef double real;
typedef uint64_t real_bits;
#define BY_WIDTH(for_float, for_double) (for_double)
#else
typedef float real;
typedef uint32_t real_bits;
#define BY_WIDTH(for_float, for_double) (for_float)
#endif
#define CAST(from, to, value) ((union { from a; to b; }){value}.b)

INLINE real widen(int type, const void* data, i64 index) {
  if (type == DOUBLE) return ((const double*)data)[index];
  if (type == FLOAT) return ((const float*)data)[index];
  uint32_t bits = ((const uint16_t*)data)[index];
  if (type == BFLOAT) return CAST(uint32_t, float, bits << 16);
  uint32_t size = bits & 0x7fff, subnormal = CAST(float, uint32_t, (int32_t)size * 0x1p-24f);
  uint32_t wide = size < 0x400 ? subnormal : (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
  return CAST(uint32_t, float, wide | (bits & 0x8000) << 16);
}

// To nearest, ties to even.
INLINE void narrow(int type, void* data, i64 index, real value) {
  uint32_t bits = CAST(float, uint32_t, value), size = bits & 0x7fffffff;
  if (type == DOUBLE) ((double*)data)[index] = value;
  if (type == FLOAT) ((float*)data)[index] = value;
  if (type == BFLOAT) ((uint16_t*)data)[index] = (size > 0x7f800000 ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  if (type == HALF) {
    uint32_t subnormal = CAST(float, uint32_t, CAST(uint32_t, float, size) + 0.5f) - 0x3f000000;
    uint32_t normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13, beyond = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    ((uint16_t*)data)[index] = (size < 0x38800000 ? subnormal : size < 0x47800000 ? normal : beyond) | (bits >> 16 & 0x8000);
  }
}

// ---- Tiles: `count` elements of one row.

typedef struct { i64 outer, middle, inner; int count; } Tile;

INLINE Tile tile_at(i64 outer, i64 middle, i64 inner, i64 left_in_row, i64 left) {
  i64 most = left < left_in_row ? left : left_in_row;
  return (Tile){outer, middle, inner, most < TILE ? most : TILE};
}

INLINE int size_of(int type) { return type == DOUBLE ? 8 : type == FLOAT ? 4 : 2; }

// From 32 MiB on, malloc maps fresh memory each time, and faulting it in page by page takes longer than any kernel.
// NumPy gives its large arrays the same advice. It ends with the tensor.
static void expect_writes(const Call* call, int operand, int type, int halves) {
#ifdef MADV_HUGEPAGE
  i64 bytes = call->outer * call->middle * call->inner * halves * size_of(type), skipped = -(i64)call->data[operand] & 4095;
  if (call->data[operand] && bytes >= 32 << 20) madvise(call->data[operand] + skipped, bytes - 4096, MADV_HUGEPAGE);
#endif
}

INLINE void* address(const Call* call, int operand, int type, int half, Tile at) {
  const Strides* by = &call->strides[operand];
  i64 index = at.outer * by->outer + at.middle * by->middle + at.inner * by->inner + half * by->second_half;
  return call->data[operand] + index * size_of(type);
}

INLINE const real* load(const Call* call, int operand, int type, int half, Tile at, real* buffer) {
  const void* data = address(call, operand, type, half, at);
  i64 step = call->strides[operand].inner;
  if (step == 1 && type == REAL) return data;
  if (step == 1) { EACH(k, at.count) buffer[k] = widen(type, data, k); }
  else if (step == 0) { real value = widen(type, data, 0); EACH(k, at.count) buffer[k] = value; }
  else for (int k = 0; k < at.count; k++) buffer[k] = widen(type, data, k * step);
  return buffer;
}

// Adding this rounds to an integer, and leaves it in the sum's lowest bits.
#define ROUNDER BY_WIDTH(0x1.8p23f, 0x1.8p52)
#define FMA BY_WIDTH(fmaf, fma)
#define ABS BY_WIDTH(fabsf, fabs)

// The sum of x^k / (first + step * k)! over k. Every Taylor series below is one of these.
INLINE real series(real x, int first, int step, int terms) {
  real sum = 0;
#pragma GCC unroll 16
  for (int k = terms - 1; k >= 0; k--) {
    static const double factorials[] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800, 479001600,
      6227020800., 87178291200., 1307674368e3, 20922789888e3, 355687428096e3, 6402373705728e3, 121645100408832e3,
      243290200817664e4, 5109094217170944e4};
    real coefficient = 1 / factorials[first + step * k];
    sum = k == terms - 1 ? coefficient : sum * x + coefficient;
  }
  return sum;
}
