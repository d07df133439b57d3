// Snake at twice the sample rate on a GPU. anti_aliased_snake.c gives the sums.
// A thread has one lane of RUN samples, and works out the halo again, so the doubled signal stays in its registers.
// That needs every index into an array to be a constant once the loops are unrolled.

#include "periodic.cuh"

enum { TAPS = 12, HALO = 5, RUN = PACKS * ITEMS, COARSE = RUN + 2 * HALO, FINE = 2 * (RUN + HALO) };

// Where a row's first and last samples are in an array. Beyond the array, only the side matters.
struct Ends { int first, last; };

// For an array that starts `halo` samples before the lane, at `rate` times the row's rate.
__device__ inline Ends ends_of(const Call& call, const Place& at, int rate, int halo) {
  i64 before = at.time < FINE ? at.time : i64(FINE), left = call.inner - at.time < FINE ? call.inner - at.time : i64(FINE);
  return {halo - rate * int(before), halo + rate * int(left) - 1};
}

template <int N> __device__ inline void replicate(REAL (&values)[N], const Ends& ends) {
  if (ends.first <= 0 && ends.last >= N - 1) return;
#pragma unroll
  for (int k = N - 2; k >= 0; k--) if (k < ends.first) values[k] = values[k + 1];
#pragma unroll
  for (int k = 1; k < N; k++) if (k > ends.last) values[k] = values[k - 1];
}

template <typename T>
__device__ inline void load_window(const Call& call, int operand, unsigned channel, const Place& at, REAL (&window)[COARSE]) {
  Pack<T> packs[PACKS + 2];
#pragma unroll
  for (int n = 0; n < PACKS + 2; n++) move<false>(call, operand, channel, Place{at.batch, at.time + (n - 1) * ITEMS}, packs[n]);
#pragma unroll
  for (int k = 0; k < COARSE; k++) window[k] = widen(packs[(k + ITEMS - HALO) / ITEMS].item[(k + ITEMS - HALO) % ITEMS]);
}

template <typename T>
__device__ inline void store(const Call& call, int operand, unsigned channel, const Place& at, const REAL (&values)[RUN]) {
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    Pack<T> pack;
#pragma unroll
    for (int k = 0; k < ITEMS; k++) narrow(pack.item[k], values[n * ITEMS + k]);
    move<true>(call, operand, channel, Place{at.batch, at.time + n * ITEMS}, pack);
  }
}

__device__ inline void load_filter(const Call& call, int operand, unsigned channel, REAL (&taps)[TAPS]) {
#pragma unroll
  for (int k = 0; k < TAPS; k++) taps[k] = (operand == UP ? 2 : 1) * parameter(call, operand, channel, k);
}

__device__ inline void upsample(const REAL (&window)[COARSE], const REAL (&taps)[TAPS], REAL (&fine)[FINE]) {
#pragma unroll
  for (int i = 0; i < FINE; i++) {
    fine[i] = 0;
#pragma unroll
    for (int q = 0; q < TAPS / 2; q++) fine[i] += taps[2 * q + i % 2] * window[i / 2 + HALO - q];
  }
}

// Sample `t` of the lane. Just outside the lane it has only the terms that lie in `fine`.
__device__ inline REAL downsampled(const REAL (&fine)[FINE], const REAL (&taps)[TAPS], int t) {
  REAL sum = 0;
#pragma unroll
  for (int k = 0; k < TAPS; k++) if (2 * t + k >= 0 && 2 * t + k < FINE) sum += taps[k] * fine[2 * t + k];
  return sum;
}

__device__ inline void upsampled_input(const Call& call, unsigned channel, const Place& at, const REAL (&up)[TAPS],
                                       REAL (&fine)[FINE]) {
  REAL window[COARSE];
  load_window<FIRST>(call, X, channel, at, window);
  replicate(window, ends_of(call, at, 1, HALO));
  upsample(window, up, fine);
}

// With 16 bits a sample, the polynomials would take longer than the memory does. The hardware's sine is good to about
// 5e-7, which stays below the result's rounding unless a small beta magnifies it.
__device__ inline bool takes_hardware_sine(const Channel& of) { return sizeof(OUT) == 2 && fabsf(of.inverse) < 100; }

extern "C" __global__ void forward(const Call call) {
  unsigned channel = channel_of(call);
  Place at = place_of(call, channel, 0, 1, RUN);
  if (at.batch >= call.outer || at.time >= call.inner) return;
  REAL taps[TAPS], fine[FINE], result[RUN];
  load_filter(call, UP, channel, taps);
  upsampled_input(call, channel, at, taps, fine);
  Channel of = parameters_of(call, channel);
  if (takes_hardware_sine(of)) snake<true>(of, fine); else snake<false>(of, fine);
  replicate(fine, ends_of(call, at, 2, HALO));
  load_filter(call, DOWN, channel, taps);
#pragma unroll
  for (int t = 0; t < RUN; t++) result[t] = downsampled(fine, taps, t);
  store<OUT>(call, VALUES, channel, at, result);
}

// The gradient of the activated doubled signal. Each end of the row takes that of its copies, which then have none.
__device__ inline void upsampled_gradient(const Call& call, unsigned channel, const Place& at, REAL (&fine)[FINE]) {
  REAL window[COARSE], down[TAPS];
  load_filter(call, DOWN, channel, down);
  load_window<OUT>(call, VALUES, channel, at, window);
  upsample(window, down, fine);
  Ends ends = ends_of(call, at, 2, HALO);
  if (ends.first < 0 && ends.last >= FINE) return;
  const Strides& by = call.strides[VALUES];
  const OUT* row = (const OUT*)call.data[VALUES] + at.batch * by.outer + channel * by.middle;
  REAL left = 0, right = 0;
#pragma unroll
  for (int t = 0; t < 3; t++) {  // The results that read a copy, counted from each end.
    if (t >= call.inner) break;
    REAL from_first = widen(row[t * by.inner]), from_last = widen(row[(call.inner - 1 - t) * by.inner]);
#pragma unroll
    for (int k = 0; k < HALO - 2 * t; k++) left += down[k] * from_first, right += down[TAPS - 1 - k] * from_last;
  }
#pragma unroll
  for (int i = 0; i < FINE; i++)
    fine[i] = i < ends.first || i > ends.last ? 0 : fine[i] + (i == ends.first ? left : 0) + (i == ends.last ? right : 0);
}

// The row's first and last samples also get the gradient of their three copies.
__device__ inline void add_copies(const REAL (&fine)[FINE], const REAL (&up)[TAPS], const Ends& ends, REAL (&grad_x)[RUN]) {
  if (ends.first < 0 && ends.last >= RUN) return;
  REAL left = 0, right = 0;
#pragma unroll
  for (int t = -3; t < RUN + 3; t++) {
    REAL value = downsampled(fine, up, t);
    if (t < ends.first) left += value;
    if (t > ends.last) right += value;
  }
#pragma unroll
  for (int t = 0; t < RUN; t++) grad_x[t] += (t == ends.first ? left : 0) + (t == ends.last ? right : 0);
}

extern "C" __global__ void backward(const Call call) {
  unsigned channel = channel_of(call);
  Place at = place_of(call, channel, 0, 1, RUN);
  Sums sums = {0, 0};
  if (at.batch < call.outer && at.time < call.inner) {
    REAL up[TAPS], fine[FINE], grad[FINE], grad_x[RUN];
    upsampled_gradient(call, channel, at, grad);
    load_filter(call, UP, channel, up);
    upsampled_input(call, channel, at, up, fine);
    Channel of = parameters_of(call, channel);
    if (takes_hardware_sine(of)) snake_backward<true>(of, fine, grad, HALO, sums);
    else snake_backward<false>(of, fine, grad, HALO, sums);
#pragma unroll
    for (int t = 0; t < RUN; t++) grad_x[t] = downsampled(grad, up, t);
    add_copies(grad, up, ends_of(call, at, 1, 0), grad_x);
    store<FIRST>(call, GRAD_X, channel, at, grad_x);
  }
  store_share(call, sums);
}
