// What both Snakes share on a GPU: a thread's place, the sine, and the parameters' gradients.

#include "common.cuh"

// The operands. VALUES is the result in forward, and its gradient in backward.
enum { X, ALPHA, BETA, UP, DOWN, VALUES, GRAD_X, SHARES, GRAD_ALPHA, GRAD_BETA };

// A block works within one channel. `call.lanes` lanes cover a row. They start on the result's 16-byte boundaries,
// so the first and the last may reach beyond the row, and those elements are left out.
struct Place { i64 batch, time; };

__device__ inline unsigned channel_of(const Call& call) { return blockIdx.x / unsigned(call.blocks); }

// Each thread has `lanes` lanes of `width` elements, and this is the nth.
__device__ inline Place place_of(const Call& call, unsigned channel, int n, int lanes, int width) {
  unsigned index = ((blockIdx.x - channel * unsigned(call.blocks)) * lanes + n) * THREADS + threadIdx.x;
  unsigned batch = index / unsigned(call.lanes), lane = index - batch * unsigned(call.lanes);
  unsigned overhang = (batch * unsigned(call.middle) + channel) * unsigned(call.inner) % ITEMS;
  return {batch, i64(lane) * width - overhang};
}

// What lies beyond the row is read as zero.
template <bool STORE, typename T>
__device__ inline void move(const Call& call, int operand, unsigned channel, const Place& at, Pack<T>& pack) {
  const Strides& by = call.strides[operand];
  T* p = (T*)call.data[operand] + at.batch * by.outer + channel * by.middle + at.time * by.inner;
  if (by.inner == 1 && (i64(p) & 15) == 0 && at.time >= 0 && at.time + ITEMS <= call.inner) {
    if (STORE) *(Pack<T>*)p = pack; else pack = *(const Pack<T>*)p;
    return;
  }
#pragma unroll
  for (int k = 0; k < ITEMS; k++, p += by.inner) {
    bool inside = at.time + k >= 0 && at.time + k < call.inner;
    if (STORE) { if (inside) *p = pack.item[k]; } else pack.item[k] = inside ? *p : T();
  }
}

__device__ inline REAL parameter(const Call& call, int operand, unsigned channel, int index) {
  const Strides& by = call.strides[operand];
  return widen(((const SECOND*)call.data[operand])[channel * by.middle + index * by.inner]);
}

struct Channel { REAL alpha, inverse; };

__device__ inline Channel parameters_of(const Call& call, unsigned channel) {
  return {parameter(call, ALPHA, channel, 0), 1 / (parameter(call, BETA, channel, 0) + REAL(1e-9))};
}

// Finite factors whose product overflows must not make the sine NaN. An infinite factor does, by the last term.
__device__ inline REAL clamped(REAL alpha, REAL x) {
  REAL angle = alpha * x, most = 3e38;
  return (angle > most ? most : angle < -most ? -most : angle) + 0 * alpha * x;
}

// Snake needs sin * sin and sin * cos, whose period is pi. So an angle is brought into [-pi/2, pi/2], where one
// polynomial each is within 2e-7, and no sign is kept. The hardware's sine is too coarse near 0 to divide by alpha.
__device__ __noinline__ float reduce_large(float alpha, float x) { return atanf(tanf(clamped(alpha, x))); }

template <int N> __device__ inline void angles_of(float alpha, const float (&x)[N], float (&angles)[N]) {
  float largest = 0;
#pragma unroll
  for (int k = 0; k < N; k++) angles[k] = alpha * x[k], largest = fmaxf(largest, fabsf(angles[k]));
  if (largest > 1e5f) {
#pragma unroll
    for (int k = 0; k < N; k++) if (fabsf(angles[k]) > 1e5f) angles[k] = reduce_large(alpha, x[k]);
  }
#pragma unroll
  for (int k = 0; k < N; k++) {
    float turns = fmaf(angles[k], 0.318309886f, 12582912.f) - 12582912.f;  // Adding 1.5 * 2^23 rounds to an integer.
    angles[k] = fmaf(turns, 8.74227766e-8f, fmaf(turns, -3.14159274f, angles[k]));
  }
}
__device__ inline float sine(float r) {
  float s = r * r;
  return r + r * s * (-0.166666597f + s * (8.33305623e-3f + s * (-1.9808847e-4f + s * 2.60402362e-6f)));
}
__device__ inline float cosine(float r) {
  float s = r * r;
  return 1 + s * (-0.5f + s * (4.16666381e-2f + s * (-1.38883863e-3f + s * (2.47609642e-5f + s * -2.60601553e-7f))));
}

template <int N> __device__ inline void angles_of(double alpha, const double (&x)[N], double (&angles)[N]) {
#pragma unroll
  for (int k = 0; k < N; k++) angles[k] = clamped(alpha, x[k]);
}
__device__ inline double sine(double r) { return sin(r); }
__device__ inline double cosine(double r) { return cos(r); }

// In place. With IN_HARDWARE it takes the hardware's sine, which needs no reduced angle.
template <bool IN_HARDWARE, int N> __device__ inline void snake(const Channel& of, REAL (&x)[N]) {
  REAL angles[N];
  if (!IN_HARDWARE) angles_of(of.alpha, x, angles);
#pragma unroll
  for (int k = 0; k < N; k++) {
    REAL s = IN_HARDWARE ? __sinf(of.alpha * x[k]) : sine(angles[k]);
    x[k] += s * s * of.inverse;
  }
}

struct Sums { REAL alpha, beta; };

// Turns `grad` into the gradient of x. All but `halo` elements at each end add to the parameters' gradients.
template <bool IN_HARDWARE, int N>
__device__ inline void snake_backward(const Channel& of, const REAL (&x)[N], REAL (&grad)[N], int halo, Sums& sums) {
  REAL angles[N];
  if (!IN_HARDWARE) angles_of(of.alpha, x, angles);
#pragma unroll
  for (int k = 0; k < N; k++) {
    REAL s = IN_HARDWARE ? __sinf(of.alpha * x[k]) : sine(angles[k]);
    REAL c = IN_HARDWARE ? __cosf(of.alpha * x[k]) : cosine(angles[k]);
    REAL scaled = s * of.inverse, weighted = grad[k] * scaled, slope = 2 * c * weighted;
    if (k >= halo && k < N - halo) sums.alpha += slope * x[k], sums.beta -= weighted * scaled;
    grad[k] += slope * of.alpha;
  }
}

#ifdef __CUDACC_RTC__
// The block's last thread gets the sums. The order is fixed: atomic adds would make them vary from run to run.
template <typename Pair> __device__ inline Pair block_sum(Pair own) {
  __shared__ Pair warps[THREADS / 32];
  for (int distance = 16; distance; distance /= 2) {
    own.alpha += __shfl_xor_sync(~0u, own.alpha, distance);
    own.beta += __shfl_xor_sync(~0u, own.beta, distance);
  }
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
  __syncthreads();
  Pair all = {0, 0};
  for (const Pair& warp : warps) all.alpha += warp.alpha, all.beta += warp.beta;
  return all;
}
#endif

// Where beta is alpha itself, it has no gradient of its own.
__device__ inline void store_gradients(const Call& call, const Sums& sums) {
  narrow(((SECOND*)call.data[GRAD_ALPHA])[blockIdx.x], call.data[GRAD_BETA] ? sums.alpha : sums.alpha + sums.beta);
  if (call.data[GRAD_BETA]) narrow(((SECOND*)call.data[GRAD_BETA])[blockIdx.x], sums.beta);
}

// Every thread of the block must come here. A block that has all of a value of the parameters writes their gradients.
__device__ inline void store_share(const Call& call, Sums sums) {
  sums = block_sum(sums);
  if (threadIdx.x < THREADS - 1) return;
  if (call.shares == 1) store_gradients(call, sums); else ((Sums*)call.data[SHARES])[blockIdx.x] = sums;
}

// Otherwise this follows `backward`. A block adds up the shares of one value.
extern "C" __global__ void add_shares(const Call call) {
  const Sums* shares = (const Sums*)call.data[SHARES] + blockIdx.x * call.shares;
  Sums sums = {0, 0};
  for (i64 k = threadIdx.x; k < call.shares; k += THREADS) sums.alpha += shares[k].alpha, sums.beta += shares[k].beta;
  sums = block_sum(sums);
  if (threadIdx.x == THREADS - 1) store_gradients(call, sums);
}
