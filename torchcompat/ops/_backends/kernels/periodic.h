// What both Snakes share on the CPU: the sine, the walk over a channel, and the parameters' gradients.

#include "common.h"

// The operands. VALUES is the result in forward, and its gradient in backward.
enum { X, ALPHA, BETA, UP, DOWN, VALUES, GRAD_X, SHARES, GRAD_ALPHA, GRAD_BETA };

typedef struct { real alpha, inverse; } Channel;  // `inverse` is 1 / (beta + 1e-9).
typedef struct { double alpha, beta; } Sums;      // Of grad * x * sine and of grad * versine.

// Each op defines these two.
INLINE void forward_tile(const Call* call, Tile at, Channel channel);
INLINE Sums backward_tile(const Call* call, Tile at, Channel channel);

// Snake needs sin(2 * angle) and the versine 1 - cos(2 * angle), which is twice the square of the angle's sine.
typedef struct { real sine, versine; } Doubled;
#define LARGE 2e5f

// Without care it is right only up to LARGE. A tile with a larger angle, which is rare, is done again with care.
INLINE Doubled doubled(real alpha, real x, int with_care) {
  real twice = 2 * alpha * x;
  if (with_care && !(ABS(twice) <= LARGE)) {
    real angle = alpha * x, most = 3e38;  // Finite factors whose product overflows must not make the sine NaN.
    if (isfinite(alpha) && isfinite(x)) angle = angle > most ? most : angle < -most ? -most : angle;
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

// Each of these two returns whether its angles were small.
INLINE int activate(int count, const real* restrict x, Channel channel, int type, void* restrict result, int with_care) {
  real_bits largest = 0;
  for (int k = 0; k < count; k++) {
    largest = larger(largest, 2 * channel.alpha * x[k]);
    narrow(type, result, k, x[k] + doubled(channel.alpha, x[k], with_care).versine * (channel.inverse / 2));
  }
  return CAST(real_bits, real, largest) <= LARGE;
}

// Only the elements from `first` up to `last` count towards the sums.
INLINE int differentiate(int count, const real* x, const real* grad, Channel channel, int type, void* grad_x, int first,
                         int last, Sums* sums, int with_care) {
  real_bits largest = 0;
  real alpha = 0, beta = 0;
  double long_alpha = 0, long_beta = 0;  // With care there are no vectors, so one sum takes every term.
#pragma omp simd reduction(max : largest) reduction(+ : alpha, beta, long_alpha, long_beta)
  for (int k = 0; k < count; k++) {
    Doubled of = doubled(channel.alpha, x[k], with_care);
    real own = k >= first && k < last ? grad[k] : 0;
    if (with_care) long_alpha += own * of.sine * x[k], long_beta += own * of.versine;
    else alpha += own * of.sine * x[k], beta += own * of.versine;
    largest = larger(largest, 2 * channel.alpha * x[k]);
    narrow(type, grad_x, k, grad[k] + grad[k] * (channel.alpha * channel.inverse) * of.sine);
  }
  *sums = (Sums){alpha + long_alpha, beta + long_beta};
  return CAST(real_bits, real, largest) <= LARGE;
}

INLINE void snake(int count, const real* x, Channel channel, int type, void* result) {
  if (!activate(count, x, channel, type, result, 0)) activate(count, x, channel, type, result, 1);
}

INLINE Sums snake_backward(int count, const real* x, const real* grad, Channel channel, int type, void* grad_x, int first,
                           int last) {
  Sums sums;
  if (!differentiate(count, x, grad, channel, type, grad_x, first, last, &sums, 0))
    differentiate(count, x, grad, channel, type, grad_x, first, last, &sums, 1);
  return sums;
}

INLINE real parameter(const Call* call, int operand, i64 channel, int index) {
  const Strides* by = &call->strides[operand];
  return widen(SECOND, call->data[operand], channel * by->middle + index * by->inner);
}

// Where beta is alpha itself, it has no gradient of its own.
static void store_gradients(const Call* call, i64 value, double alpha, double beta) {
  narrow(SECOND, call->data[GRAD_ALPHA], value, call->data[GRAD_BETA] ? alpha : alpha + beta);
  if (call->data[GRAD_BETA]) narrow(SECOND, call->data[GRAD_BETA], value, beta);
}

// A block is a fixed part of one channel, so the parameters' gradients are the same for any number of threads.
INLINE void do_blocks(const Call* call, i64 begin, i64 end, int is_backward) {
  i64 elements = call->outer * call->inner, each = (elements + 64 * call->blocks - 1) / (64 * call->blocks) * 64;
  for (i64 block = begin; block < end; block++) {
    i64 middle = block / call->blocks, first = block % call->blocks * each;
    i64 last = first + each < elements ? first + each : elements;
    Channel channel = {parameter(call, ALPHA, middle, 0), 1 / (parameter(call, BETA, middle, 0) + (real)1e-9)};
    double alpha = 0, beta = 0;
    while (first < last) {
      i64 time = first % call->inner;
      Tile at = tile_at(first / call->inner, middle, time, call->inner - time, last - first);
      first += at.count;
      if (is_backward) {
        Sums sums = backward_tile(call, at, channel);
        alpha += sums.alpha * channel.inverse, beta -= sums.beta * channel.inverse * channel.inverse / 2;
      } else {
        forward_tile(call, at, channel);
      }
    }
    if (is_backward && call->shares == 1) store_gradients(call, block, alpha, beta);
    if (is_backward && call->shares > 1)
      narrow(REAL, call->data[SHARES], 2 * block, alpha), narrow(REAL, call->data[SHARES], 2 * block + 1, beta);
  }
}

static void forward_part(const Call* call, i64 begin, i64 end) { do_blocks(call, begin, end, 0); }
static void backward_part(const Call* call, i64 begin, i64 end) { do_blocks(call, begin, end, 1); }

void forward(const Call* call, int threads) {
  expect_writes(call, VALUES, OUT, 1);
  in_parallel(forward_part, call, call->middle * call->blocks, threads);
}

void backward(const Call* call, int threads) {
  expect_writes(call, GRAD_X, FIRST, 1);
  in_parallel(backward_part, call, call->middle * call->blocks, threads);
}

// Where several blocks share a value of the parameters, this follows `backward`.
void add_shares(const Call* call, int threads) {
  for (i64 value = 0; value < call->middle * call->blocks / call->shares; value++) {
    double alpha = 0, beta = 0;
    for (i64 k = value * call->shares; k < (value + 1) * call->shares; k++)
      alpha += widen(REAL, call->data[SHARES], 2 * k), beta += widen(REAL, call->data[SHARES], 2 * k + 1);
    store_gradients(call, value, alpha, beta);
  }
}
