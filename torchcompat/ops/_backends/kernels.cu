// The fused kernels. NVRTC compiles this once for each op and pair of dtypes, and it includes no header.
// The compiler is given FIRST and SECOND (the inputs' types), OUT, REAL (what is computed in), and GATE or SNAKE.
// Sizes and strides are arguments, so a new length compiles nothing. plans.py fills in `Call`, field for field,
// and gives THREADS (a block), ITEMS (elements a pack) and PACKS.

typedef long long i64;

struct Half { unsigned short bits; };
struct BFloat { unsigned short bits; };

#ifdef __CUDACC_RTC__
__device__ inline float half_to_float(unsigned short h) { float f; asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h)); return f; }
__device__ inline unsigned short float_to_half(float f) { unsigned short h; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(f)); return h; }
#endif

__device__ inline float widen(Half x) { return half_to_float(x.bits); }
__device__ inline float widen(BFloat x) { return __uint_as_float(unsigned(x.bits) << 16); }
__device__ inline float widen(float x) { return x; }
__device__ inline double widen(double x) { return x; }

__device__ inline void narrow(Half& out, float x) { out.bits = float_to_half(x); }
__device__ inline void narrow(BFloat& out, float x) {
  unsigned bits = __float_as_uint(x);
  out.bits = x != x ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;  // To nearest, ties to even.
}
__device__ inline void narrow(float& out, REAL x) { out = x; }
__device__ inline void narrow(double& out, REAL x) { out = x; }

// Every tensor is seen as (outer, middle, inner). Strides count elements.
struct Strides {
  i64 outer, middle, inner;
  i64 second_half;  // From a tanh channel to its sigmoid channel.
  i64 packed;       // Whether each thread's ITEMS elements are adjacent and aligned, given an aligned base.
};
struct Call {
  void* data[5];
  i64 outer, middle, inner;
  i64 lanes, blocks, shares;  // Snake's packs a row, blocks a channel, and blocks a value of alpha.
  Strides strides[5];
};

template <typename T> struct alignas(16) Pack { T item[ITEMS]; };

#ifdef GATE

// A thread's place: ITEMS consecutive elements of the flattened (middle, inner) plane, or `count` at its end.
struct Place { i64 outer, middle, inner; int count; };

__device__ inline Place first_place(const Call& call) {
  i64 start = (i64(blockIdx.x) * THREADS + threadIdx.x) * ITEMS, left = call.middle * call.inner - start;
  i64 middle = start / call.inner;
  return {blockIdx.y, middle, start - middle * call.inner, int(left < ITEMS ? (left < 0 ? 0 : left) : ITEMS)};
}

template <bool STORE, typename T>
__device__ inline void move(const Call& call, int operand, int half, const Place& at, Pack<T>& pack) {
  const Strides& by = call.strides[operand];
  T* p = (T*)call.data[operand] + at.outer * by.outer + at.middle * by.middle + at.inner * by.inner + half * by.second_half;
  if (by.packed && (i64(call.data[operand]) & 15) == 0) {
    if (STORE) *(Pack<T>*)p = pack; else pack = *(const Pack<T>*)p;
    return;
  }
  i64 until_next_row = call.inner - at.inner;
#pragma unroll
  for (int k = 0; k < ITEMS; k++) {
    if (k < at.count) { if (STORE) *p = pack.item[k]; else pack.item[k] = *p; }
    p += by.inner;
    if (--until_next_row == 0) { p += by.middle - call.inner * by.inner; until_next_row = call.inner; }
  }
}

template <typename T> __device__ inline Pack<T> load(const Call& call, int operand, int half, const Place& at) {
  Pack<T> pack = {};
  move<false>(call, operand, half, at, pack);
  return pack;
}

// The fast intrinsics are good to about 1e-6, far below the rounding of a 16-bit result.
__device__ inline float sigmoid(float x) { return sizeof(OUT) == 2 ? __fdividef(1.f, 1.f + __expf(-x)) : 1.f / (1.f + expf(-x)); }
__device__ inline double sigmoid(double x) { return 1. / (1. + exp(-x)); }

// data: a, b, the result, and the activations or null.
extern "C" __global__ void forward(const Call call) {
  for (Place at = first_place(call); at.count && at.outer < call.outer; at.outer += gridDim.y) {
    Pack<FIRST> a0 = load<FIRST>(call, 0, 0, at), a1 = load<FIRST>(call, 0, 1, at);
    Pack<SECOND> b0 = load<SECOND>(call, 1, 0, at), b1 = load<SECOND>(call, 1, 1, at);
    Pack<OUT> result, tanhs, sigmoids;
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      REAL t = tanh(REAL(widen(a0.item[k])) + REAL(widen(b0.item[k])));
      REAL s = sigmoid(REAL(widen(a1.item[k])) + REAL(widen(b1.item[k])));
      narrow(result.item[k], t * s);
      narrow(tanhs.item[k], t);
      narrow(sigmoids.item[k], s);
    }
    move<true>(call, 2, 0, at, result);
    if (call.data[3]) {
      move<true>(call, 3, 0, at, tanhs);
      move<true>(call, 3, 1, at, sigmoids);
    }
  }
}

// data: the result's gradient, the activations, and the gradient of a + b.
extern "C" __global__ void backward(const Call call) {
  for (Place at = first_place(call); at.count && at.outer < call.outer; at.outer += gridDim.y) {
    Pack<OUT> grad = load<OUT>(call, 0, 0, at), tanhs = load<OUT>(call, 1, 0, at), sigmoids = load<OUT>(call, 1, 1, at);
    Pack<OUT> via_tanh, via_sigmoid;
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      REAL t = widen(tanhs.item[k]), s = widen(sigmoids.item[k]), gs = widen(grad.item[k]) * s;
      narrow(via_tanh.item[k], gs * (1 - t * t));
      narrow(via_sigmoid.item[k], gs * t * (1 - s));
    }
    move<true>(call, 2, 0, at, via_tanh);
    move<true>(call, 2, 1, at, via_sigmoid);
  }
}

#endif
#ifdef SNAKE

// A block works within one channel, on PACKS packs a thread. `call.lanes` packs cover a row. They lie on the result's
// 16-byte boundaries, so the first and the last may reach beyond the row, and those elements are left out.
struct Place { i64 batch, time; };

__device__ inline unsigned channel_of(const Call& call) { return blockIdx.x / unsigned(call.blocks); }

__device__ inline Place place_of(const Call& call, unsigned channel, int pack) {
  unsigned index = ((blockIdx.x - channel * unsigned(call.blocks)) * PACKS + pack) * THREADS + threadIdx.x;
  unsigned batch = index / unsigned(call.lanes), lane = index - batch * unsigned(call.lanes);
  unsigned overhang = (batch * unsigned(call.middle) + channel) * unsigned(call.inner) % ITEMS;
  return {batch, i64(lane) * ITEMS - overhang};
}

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

__device__ inline REAL alpha_of(const Call& call, unsigned channel) {
  return widen(((SECOND*)call.data[1])[channel * call.strides[1].middle]);
}

// A product that overflows must not make the sine NaN. A NaN goes through.
__device__ inline REAL clamped(REAL angle) { return angle > REAL(3e38) ? REAL(3e38) : angle < REAL(-3e38) ? REAL(-3e38) : angle; }

// Snake needs sin * sin and sin * cos, whose period is pi. So an angle is brought into [-pi/2, pi/2], where one
// polynomial each is within 2e-7, and no sign is kept. The hardware's sine is too coarse near 0 to divide by alpha.
__device__ __noinline__ float reduce_large(float angle) { return atanf(tanf(clamped(angle))); }

__device__ inline void reduce(float (&angles)[ITEMS]) {
  float largest = 0;
#pragma unroll
  for (int k = 0; k < ITEMS; k++) largest = fmaxf(largest, fabsf(angles[k]));
  if (largest > 1e5f) {
#pragma unroll
    for (int k = 0; k < ITEMS; k++) if (fabsf(angles[k]) > 1e5f) angles[k] = reduce_large(angles[k]);
  }
#pragma unroll
  for (int k = 0; k < ITEMS; k++) {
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

__device__ inline void reduce(double (&angles)[ITEMS]) { for (double& angle : angles) angle = clamped(angle); }
__device__ inline double sine(double r) { return sin(r); }
__device__ inline double cosine(double r) { return cos(r); }

__device__ inline void angles_of(const Pack<FIRST>& x, REAL alpha, REAL (&angles)[ITEMS]) {
#pragma unroll
  for (int k = 0; k < ITEMS; k++) angles[k] = alpha * widen(x.item[k]);
  reduce(angles);
}

// data: x, alpha, the result.
extern "C" __global__ void forward(const Call call) {
  unsigned channel = channel_of(call);
  Place at[PACKS];
  Pack<FIRST> x[PACKS];
#pragma unroll
  for (int n = 0; n < PACKS; n++) {  // All loads come first, so that they are in flight together.
    at[n] = place_of(call, channel, n);
    if (at[n].batch < call.outer) move<false>(call, 0, channel, at[n], x[n]);
  }
  REAL alpha = alpha_of(call, channel), inverse = 1 / (alpha + REAL(1e-9)), angles[ITEMS];
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    if (at[n].batch >= call.outer) break;
    Pack<OUT> result;
    angles_of(x[n], alpha, angles);
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      REAL s = sine(angles[k]);
      narrow(result.item[k], widen(x[n].item[k]) + s * s * inverse);
    }
    move<true>(call, 2, channel, at[n], result);
  }
}

#ifdef __CUDACC_RTC__
// The block's last thread gets the sum. The order is fixed: atomic adds would make it vary from run to run.
__device__ inline REAL block_sum(REAL value) {
  __shared__ REAL sums[THREADS / 32];
  for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  value = 0;
  for (REAL sum : sums) value += sum;
  return value;
}
#endif

// data: x, alpha, the result's gradient, x's gradient, and each block's share of alpha's gradient.
// Where a block has all of a value of alpha, its share is the gradient itself.
extern "C" __global__ void backward(const Call call) {
  unsigned channel = channel_of(call);
  Place at[PACKS];
  Pack<FIRST> x[PACKS];
  Pack<OUT> grad[PACKS];
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    at[n] = place_of(call, channel, n);
    if (at[n].batch < call.outer) move<false>(call, 0, channel, at[n], x[n]), move<false>(call, 2, channel, at[n], grad[n]);
  }
  REAL alpha = alpha_of(call, channel), inverse = 1 / (alpha + REAL(1e-9)), angles[ITEMS], share = 0;
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    if (at[n].batch >= call.outer) break;
    Pack<FIRST> grad_x;
    angles_of(x[n], alpha, angles);
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      REAL g = widen(grad[n].item[k]), scaled = sine(angles[k]) * inverse, twice_cosine = 2 * cosine(angles[k]);
      REAL weighted = g * scaled;
      share += weighted * (twice_cosine * widen(x[n].item[k]) - scaled);
      narrow(grad_x.item[k], g + weighted * twice_cosine * alpha);
    }
    move<true>(call, 3, channel, at[n], grad_x);
  }
  share = block_sum(share);
  if (threadIdx.x < THREADS - 1) return;
  if (call.shares == 1) narrow(((SECOND*)call.data[4])[blockIdx.x], share); else ((REAL*)call.data[4])[blockIdx.x] = share;
}

// data: the shares, and alpha's gradient. A block adds up the shares of one value.
extern "C" __global__ void add_shares(const Call call) {
  REAL sum = 0;
  for (i64 k = threadIdx.x; k < call.shares; k += THREADS) sum += ((REAL*)call.data[0])[blockIdx.x * call.shares + k];
  sum = block_sum(sum);
  if (threadIdx.x == THREADS - 1) narrow(((SECOND*)call.data[1])[blockIdx.x], sum);
}

#endif
