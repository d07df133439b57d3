// The WaveNet gate on a GPU.

#include "common.cuh"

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
