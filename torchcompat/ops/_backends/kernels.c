// The fused kernels for the CPU: plain loops, which the compiler vectorises for the machine at hand.
// It is given FIRST and SECOND (the inputs' types), OUT, REAL (what is computed in), and GATE or SNAKE.
// plans.py fills in `Call`, as it does for kernels.cu.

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
typedef struct { char* data[5]; i64 outer, middle, inner, lanes, blocks, shares; Strides strides[5]; } Call;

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

#ifdef GATE

// exp(x) for x <= 0 is `power + excess`. Kept apart, they give exp(x) - 1 without cancellation.
typedef struct { real power, excess; } Exponential;

INLINE Exponential exponential(real x) {
  real lowest = BY_WIDTH(-88, -709);  // Where `power` is 0.
  x = x < lowest ? lowest : x;
  real shifted = FMA(x, M_LOG2E, ROUNDER), n = shifted - ROUNDER;
  real r = FMA(n, BY_WIDTH(1.9046543e-9f, -2.3190468138462996e-17), FMA(n, -(real)M_LN2, x));
  real power = CAST(real_bits, real, (CAST(real, real_bits, shifted) + BY_WIDTH(127, 1023)) << BY_WIDTH(23, 52));
  return (Exponential){power, power * (r + r * r * series(r, 2, 1, BY_WIDTH(6, 12)))};
}

INLINE real tanh_of(real x) {
  Exponential e = exponential(-2 * ABS(x));
  real less_one = e.excess + (e.power - 1);
  return BY_WIDTH(copysignf, copysign)(less_one / (2 + less_one), x);
}

INLINE real sigmoid_of(real x) {
  Exponential e = exponential(-ABS(x));
  real small = e.power + e.excess;
  return (x > 0 ? 1 : small) / (1 + small);
}

#define EACH_TILE(at) \
  for (Tile at = tile_at(begin / call->inner / call->middle, begin / call->inner % call->middle, begin % call->inner, \
                         call->inner - begin % call->inner, end - begin); \
       at.count; begin += at.count, at = next_tile(call, at, end - begin))

INLINE Tile next_tile(const Call* call, Tile at, i64 left) {
  if ((at.inner += at.count) == call->inner) at.inner = 0, at.middle++;
  if (at.middle == call->middle) at.middle = 0, at.outer++;
  return tile_at(at.outer, at.middle, at.inner, call->inner - at.inner, left);
}

// data: a, b, the result, and the activations or null.
static void forward_part(const Call* call, i64 begin, i64 end) {
  real buffers[4][TILE];
  EACH_TILE(at) {
    const real *a0 = load(call, 0, FIRST, 0, at, buffers[0]), *a1 = load(call, 0, FIRST, 1, at, buffers[1]);
    const real *b0 = load(call, 1, SECOND, 0, at, buffers[2]), *b1 = load(call, 1, SECOND, 1, at, buffers[3]);
    void* result = address(call, 2, OUT, 0, at);
    if (!call->data[3]) {
      EACH(k, at.count) narrow(OUT, result, k, tanh_of(a0[k] + b0[k]) * sigmoid_of(a1[k] + b1[k]));
      continue;
    }
    void *tanhs = address(call, 3, OUT, 0, at), *sigmoids = address(call, 3, OUT, 1, at);
    EACH(k, at.count) {
      real t = tanh_of(a0[k] + b0[k]), s = sigmoid_of(a1[k] + b1[k]);
      narrow(OUT, result, k, t * s), narrow(OUT, tanhs, k, t), narrow(OUT, sigmoids, k, s);
    }
  }
}

// data: the result's gradient, the activations, and the gradient of a + b.
static void backward_part(const Call* call, i64 begin, i64 end) {
  real buffers[3][TILE];
  EACH_TILE(at) {
    const real* grad = load(call, 0, OUT, 0, at, buffers[0]);
    const real *t = load(call, 1, OUT, 0, at, buffers[1]), *s = load(call, 1, OUT, 1, at, buffers[2]);
    void *via_tanh = address(call, 2, OUT, 0, at), *via_sigmoid = address(call, 2, OUT, 1, at);
    EACH(k, at.count) {
      real scaled = grad[k] * s[k];
      narrow(OUT, via_tanh, k, scaled * (1 - t[k] * t[k])), narrow(OUT, via_sigmoid, k, scaled * t[k] * (1 - s[k]));
    }
  }
}

// Rows that follow one another in every tensor become one, so that short ones still fill a vector.
static void run(Work* work, Call call, int threads) {
  int adjacent = 1;
  for (int k = 0; k < 4; k++) {
    if (call.inner == 1) call.strides[k].inner = call.strides[k].middle;
    adjacent &= call.strides[k].middle == call.inner * call.strides[k].inner;
  }
  // A result is written in steps of one.
  if (adjacent && call.strides[2].inner < 2 && call.strides[3].inner < 2) call.inner *= call.middle, call.middle = 1;
  in_parallel(work, &call, call.outer * call.middle * call.inner, threads);
}

void forward(const Call* call, int threads) {
  expect_writes(call, 2, OUT, 1), expect_writes(call, 3, OUT, 2);
  run(forward_part, *call, threads);
}

void backward(const Call* call, int threads) {
  expect_writes(call, 2, OUT, 2);
  run(backward_part, *call, threads);
}

#endif
#ifdef SNAKE

// Snake needs sin(2 * angle) and the versine 1 - cos(2 * angle), which is twice the square of the angle's sine.
typedef struct { real sine, versine; } Doubled;
#define LARGE 2e5f

INLINE Doubled doubled(real alpha, real x, int with_care) {
  real twice = 2 * alpha * x;
  if (with_care && !(ABS(twice) <= LARGE)) {
    real angle = alpha * x, most = 3e38;  // A product that overflows must not make the sine NaN.
    angle = angle > most ? most : angle < -most ? -most : angle;
    return (Doubled){sin(2. * angle), 2 * sin(angle) * sin(angle)};
  }
  real shifted = FMA(twice, M_1_PI, ROUNDER), turns = shifted - ROUNDER;  // Half turns, that is.
  real r = FMA(turns, BY_WIDTH(8.74227766e-8f, -1.2246467991473532e-16), FMA(turns, -(real)M_PI, twice));
  real sine = r - r * (r * r) * series(-r * r, 3, 2, BY_WIDTH(6, 10));
  real versine = r * r * series(-r * r, 2, 2, BY_WIDTH(6, 10));
  int odd = (CAST(real, real_bits, shifted) & 1) != 0;
  return (Doubled){odd ? -sine : sine, odd ? 2 - versine : versine};
}

// Without its sign a float orders as its bits do, and a compiler vectorises the maximum of those.
INLINE real_bits larger(real_bits largest, real x) {
  real_bits size = CAST(real, real_bits, ABS(x));
  return size > largest ? size : largest;
}

// Each returns whether its angles were small. If not, which is rare, the tile is done again with care.
INLINE int forward_tile(int count, const real* restrict x, real alpha, real inverse, void* restrict result, int with_care) {
  real_bits largest = 0;
  for (int k = 0; k < count; k++) {
    largest = larger(largest, 2 * alpha * x[k]);
    narrow(OUT, result, k, x[k] + doubled(alpha, x[k], with_care).versine * (inverse / 2));
  }
  return CAST(real_bits, real, largest) <= LARGE;
}

INLINE int backward_tile(int count, const real* x, const real* grad, real alpha, real inverse, void* grad_x, real* share,
                         int with_care) {
  real_bits largest = 0;
  real sum = 0;
  double long_sum = 0;  // With care there are no vectors, so one sum takes every term.
#pragma omp simd reduction(max : largest) reduction(+ : sum, long_sum)
  for (int k = 0; k < count; k++) {
    Doubled of = doubled(alpha, x[k], with_care);
    real term = grad[k] * (of.sine * x[k] - of.versine * (inverse / 2));
    if (with_care) long_sum += term; else sum += term;
    largest = larger(largest, 2 * alpha * x[k]);
    narrow(FIRST, grad_x, k, grad[k] + grad[k] * (alpha * inverse) * of.sine);
  }
  *share = (sum + long_sum) * inverse;
  return CAST(real_bits, real, largest) <= LARGE;
}

// A block is a fixed part of one channel, so alpha's gradient is the same for any number of threads.
// data: x, alpha, and the result. In backward: x, alpha, the result's gradient, x's, and each block's share of alpha's.
INLINE void do_blocks(const Call* call, i64 begin, i64 end, int is_backward) {
  real buffers[2][TILE], share;
  i64 elements = call->outer * call->inner, each = (elements + 64 * call->blocks - 1) / (64 * call->blocks) * 64;
  for (i64 block = begin; block < end; block++) {
    i64 channel = block / call->blocks, first = block % call->blocks * each;
    i64 last = first + each < elements ? first + each : elements;
    real alpha = widen(SECOND, call->data[1], channel * call->strides[1].middle), inverse = 1 / (alpha + (real)1e-9);
    double sum = 0;
    while (first < last) {
      i64 time = first % call->inner;
      Tile at = tile_at(first / call->inner, channel, time, call->inner - time, last - first);
      const real* x = load(call, 0, FIRST, 0, at, buffers[0]);
      first += at.count;
      if (is_backward) {
        const real* grad = load(call, 2, OUT, 0, at, buffers[1]);
        void* grad_x = address(call, 3, FIRST, 0, at);
        if (!backward_tile(at.count, x, grad, alpha, inverse, grad_x, &share, 0))
          backward_tile(at.count, x, grad, alpha, inverse, grad_x, &share, 1);
        sum += share;
      } else {
        void* result = address(call, 2, OUT, 0, at);
        if (!forward_tile(at.count, x, alpha, inverse, result, 0)) forward_tile(at.count, x, alpha, inverse, result, 1);
      }
    }
    if (is_backward) narrow(call->shares == 1 ? SECOND : REAL, call->data[4], block, sum);
  }
}

static void forward_part(const Call* call, i64 begin, i64 end) { do_blocks(call, begin, end, 0); }
static void backward_part(const Call* call, i64 begin, i64 end) { do_blocks(call, begin, end, 1); }

void forward(const Call* call, int threads) {
  expect_writes(call, 2, OUT, 1);
  in_parallel(forward_part, call, call->middle * call->blocks, threads);
}

void backward(const Call* call, int threads) {
  expect_writes(call, 3, FIRST, 1);
  in_parallel(backward_part, call, call->middle * call->blocks, threads);
}

// data: the shares, and alpha's gradient.
void add_shares(const Call* call, int threads) {
  for (i64 value = 0; value < call->middle * call->blocks / call->shares; value++) {
    double sum = 0;
    for (i64 k = 0; k < call->shares; k++) sum += widen(REAL, call->data[0], value * call->shares + k);
    narrow(SECOND, call->data[1], value, sum);
  }
}

#endif
