// The fused kernels. NVRTC compiles this once for each op and pair of dtypes, and it includes no header.
// The compiler is given FIRST and SECOND (the inputs' types), OUT, REAL (what is computed in), and GATE or SNAKE.
// Sizes and strides are arguments, so a new length compiles nothing. cuda.py fills in `Call`, field for field.

typedef long long i64;
constexpr int ITEMS = 8;  // Elements a thread: 16 bytes of half.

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
  Strides strides[5];
};

__device__ inline i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

#ifdef GATE

template <typename T> struct alignas(16) Pack { T item[ITEMS]; };

// A thread's place: ITEMS consecutive elements of the flattened (middle, inner) plane, or `count` at its end.
struct Place { i64 outer, middle, inner; int count; };

__device__ inline Place first_place(const Call& call) {
  i64 start = thread_index() * ITEMS, left = call.middle * call.inner - start;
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

// The threads of a row interleave, so that a warp's accesses are adjacent whatever the length.
struct Lane { i64 channel, index, count; };

__device__ inline Lane lane_of(const Call& call) {
  i64 count = (call.inner + ITEMS - 1) / ITEMS, channel = thread_index() / count;
  return {channel, thread_index() - channel * count, count};
}

template <typename T> __device__ inline T& at(const Call& call, int operand, i64 batch, i64 channel, i64 time) {
  const Strides& by = call.strides[operand];
  return ((T*)call.data[operand])[batch * by.outer + channel * by.middle + time * by.inner];
}

// All loads come before any store, so that they are in flight together.
template <typename T>
__device__ inline void gather(const Call& call, int operand, i64 batch, const Lane& lane, REAL (&values)[ITEMS]) {
#pragma unroll
  for (int k = 0; k < ITEMS; k++) {
    i64 time = lane.index + k * lane.count;
    values[k] = time < call.inner ? widen(at<T>(call, operand, batch, lane.channel, time)) : 0;
  }
}

// A product that overflows must not make the sine NaN. A NaN goes through.
__device__ inline REAL phase(REAL product) { return product > REAL(3e38) ? REAL(3e38) : product < REAL(-3e38) ? REAL(-3e38) : product; }

// data: x, alpha, the result.
extern "C" __global__ void forward(const Call call) {
  Lane lane = lane_of(call);
  if (lane.channel >= call.middle) return;
  REAL alpha = widen(at<SECOND>(call, 1, 0, lane.channel, 0)), inverse = 1 / (alpha + REAL(1e-9)), x[ITEMS];
  for (i64 batch = blockIdx.y; batch < call.outer; batch += gridDim.y) {
    gather<FIRST>(call, 0, batch, lane, x);
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      i64 time = lane.index + k * lane.count;
      REAL sine = sin(phase(alpha * x[k]));
      if (time < call.inner) narrow(at<OUT>(call, 2, batch, lane.channel, time), x[k] + sine * sine * inverse);
    }
  }
}

// data: x, alpha, the result's gradient, x's gradient, and each thread's share of alpha's gradient.
// The shares are summed afterwards: atomic adds would make the result vary from run to run.
extern "C" __global__ void backward(const Call call) {
  Lane lane = lane_of(call);
  if (lane.channel >= call.middle) return;
  REAL alpha = widen(at<SECOND>(call, 1, 0, lane.channel, 0)), inverse = 1 / (alpha + REAL(1e-9)), x[ITEMS], grad[ITEMS];
  for (i64 batch = blockIdx.y; batch < call.outer; batch += gridDim.y) {
    gather<FIRST>(call, 0, batch, lane, x);
    gather<OUT>(call, 2, batch, lane, grad);
    REAL share = 0;
#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
      i64 time = lane.index + k * lane.count;
      REAL angle = phase(alpha * x[k]), scaled = sin(angle) * inverse, slope = 2 * scaled * cos(angle);
      share += grad[k] * (slope * x[k] - scaled * scaled);
      if (time < call.inner) narrow(at<FIRST>(call, 3, batch, lane.channel, time), grad[k] * (1 + slope * alpha));
    }
    at<REAL>(call, 4, batch, lane.channel, lane.index) = share;
  }
}

#endif
