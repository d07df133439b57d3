// The WaveNet gate on the CPU.

#include "common.h"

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
