// Snake at twice the sample rate on the CPU, between two filters of 12 taps. The doubled signal stays on the stack.
//
// With both signals replicated beyond their ends:
//   fine[n] = snake(2 * sum of up[n + 5 - 2 * t] * x[t]),   result[t] = sum of down[k] * fine[2 * t + k - 5].
// Each filter's transpose has the form of the other, so backward takes the same two steps with the filters swapped.

#include "periodic.h"

#define TAPS 12
#define HALO 5    // Samples on either side of a tile that reach into it.
#define LANES 16  // Loops run on to a multiple of this, so that none ends in scalar code.
#define ROOM (TILE + 2 * LANES)

// Samples from `tile - HALO` on.
typedef struct { _Alignas(64) real at[ROOM]; } Coarse;
// The doubled signal from `2 * tile - HALO` on. Sample i of that is at[i % 2][i / 2], so both filters read in steps of one.
typedef struct { _Alignas(64) real at[2][ROOM]; } Fine;
typedef struct { real tap[TAPS]; } Filter;

INLINE int pairs_of(Tile at) { return (at.count + HALO + LANES - 1) / LANES * LANES; }
INLINE i64 least(i64 a, i64 b) { return a < b ? a : b; }
INLINE real* sample(Fine* fine, int i) { return &fine->at[i % 2][i / 2]; }

// Where in a tile's `Fine` the row's first and last samples are. Either may lie outside of it.
INLINE i64 first_of_row(Tile at) { return HALO - 2 * at.inner; }
INLINE i64 last_of_row(const Call* call, Tile at) { return first_of_row(at) + 2 * call->inner - 1; }

INLINE Filter filter_of(const Call* call, int operand, Tile at) {
  Filter filter;
  for (int k = 0; k < TAPS; k++) filter.tap[k] = (operand == UP ? 2 : 1) * parameter(call, operand, at.middle, k);
  return filter;
}

// In `window`, or in the tensor's own memory. Beyond the row come copies of its ends, or zeros.
INLINE const real* load_window(const Call* call, int operand, int type, Tile at, int replicates, Coarse* window) {
  int before = least(at.inner, HALO), start = HALO - before;
  Tile inside = {at.outer, at.middle, at.inner - before, before + least(call->inner - at.inner, at.count + HALO)};
  const real* values = load(call, operand, type, 0, inside, window->at + start);
  if (values != window->at + start) {
    if (start == 0 && at.inner + pairs_of(at) <= call->inner) return values;
    EACH(k, inside.count) window->at[start + k] = values[k];
  }
  real first = replicates ? values[0] : 0, last = replicates ? values[inside.count - 1] : 0;
  for (int k = 0; k < start; k++) window->at[k] = first;
  for (int k = start + inside.count; k < pairs_of(at) + HALO; k++) window->at[k] = last;
  return window->at;
}

INLINE void upsample(int pairs, const real* window, Filter filter, Fine* fine) {
  EACH(k, pairs) {
    real even = 0, odd = 0;
#pragma GCC unroll 6
    for (int q = 0; q < TAPS / 2; q++) {
      even += filter.tap[2 * q] * window[k + HALO - q];
      odd += filter.tap[2 * q + 1] * window[k + HALO - q];
    }
    fine->at[0][k] = even, fine->at[1][k] = odd;
  }
}

INLINE real downsampled(const Fine* fine, const Filter* filter, int k) {
  real even = 0, odd = 0;
#pragma GCC unroll 6
  for (int q = 0; q < TAPS / 2; q++) {
    even += filter->tap[2 * q] * fine->at[0][k + q];
    odd += filter->tap[2 * q + 1] * fine->at[1][k + q];
  }
  return even + odd;
}

INLINE void fill_beyond_row(const Call* call, Tile at, int replicates, Fine* fine) {
  i64 first = first_of_row(at), last = last_of_row(call, at);
  for (i64 i = 0; i < first; i++) *sample(fine, i) = replicates ? *sample(fine, first) : 0;
  for (i64 i = last + 1; i < 2 * (at.count + HALO); i++) *sample(fine, i) = replicates ? *sample(fine, last) : 0;
}

INLINE void forward_tile(const Call* call, Tile at, Channel channel) {
  Coarse window;
  Fine fine, activated;
  upsample(pairs_of(at), load_window(call, X, FIRST, at, 1, &window), filter_of(call, UP, at), &fine);
  for (int phase = 0; phase < 2; phase++) snake(pairs_of(at), fine.at[phase], channel, REAL, activated.at[phase]);
  fill_beyond_row(call, at, 1, &activated);
  Filter down = filter_of(call, DOWN, at);
  void* result = address(call, VALUES, OUT, 0, at);
  EACH(k, at.count) narrow(OUT, result, k, downsampled(&activated, &down, k));
}

// The ends of the doubled row also get the gradient of their copies. `grad` is zero beyond the row.
INLINE void add_copies_of_fine(const Call* call, Tile at, const real* grad, const Filter* down, Fine* fine) {
  i64 first = first_of_row(at), last = last_of_row(call, at);
  for (int t = 0; t < 3; t++) {  // The results that read a copy, counted from each end.
    if (first >= 0)
      for (int k = 0; 2 * t + k < HALO; k++) *sample(fine, first) += down->tap[k] * grad[HALO - at.inner + t];
    if (last < 2 * (at.count + HALO))
      for (int k = 0; 2 * t + k < HALO; k++)
        *sample(fine, last) += down->tap[TAPS - 1 - k] * grad[HALO + call->inner - at.inner - 1 - t];
  }
}

// The gradient of the three copies of x from `start` on, which is counted from the tile's first sample.
INLINE real gradient_of_copies(Fine* fine, const Filter* up, Tile at, int start) {
  real sum = 0;
  for (int t = start; t < start + 3; t++)
    for (int k = 0; k < TAPS; k++)
      if (2 * t + k >= 0 && 2 * t + k < 2 * (at.count + HALO)) sum += up->tap[k] * *sample(fine, 2 * t + k);
  return sum;
}

INLINE Sums backward_tile(const Call* call, Tile at, Channel channel) {
  Coarse window;
  Fine fine, grad_activated, grad_fine;
  Filter up = filter_of(call, UP, at), down = filter_of(call, DOWN, at);
  upsample(pairs_of(at), load_window(call, X, FIRST, at, 1, &window), up, &fine);
  const real* grad = load_window(call, VALUES, OUT, at, 0, &window);
  upsample(pairs_of(at), grad, down, &grad_activated);
  add_copies_of_fine(call, at, grad, &down, &grad_activated);

  Sums sums = {0, 0};
  for (int phase = 0; phase < 2; phase++) {
    int own = (HALO + 1 - phase) / 2;  // The halo's samples count for the tiles that they belong to.
    Sums part = snake_backward(pairs_of(at), fine.at[phase], grad_activated.at[phase], channel, REAL,
                               grad_fine.at[phase], own, own + at.count);
    sums.alpha += part.alpha, sums.beta += part.beta;
  }
  fill_beyond_row(call, at, 0, &grad_fine);

  void* grad_x = address(call, GRAD_X, FIRST, 0, at);
  EACH(k, at.count) narrow(FIRST, grad_x, k, downsampled(&grad_fine, &up, k));
  real left = at.inner == 0 ? gradient_of_copies(&grad_fine, &up, at, -3) : 0;
  if (at.inner == 0) narrow(FIRST, grad_x, 0, downsampled(&grad_fine, &up, 0) + left);
  if (at.inner + at.count == call->inner) {
    real copies = gradient_of_copies(&grad_fine, &up, at, at.count) + (at.count == 1 ? left : 0);
    narrow(FIRST, grad_x, at.count - 1, downsampled(&grad_fine, &up, at.count - 1) + copies);
  }
  return sums;
}
