// Snake on a GPU. A thread has PACKS lanes of one pack each.

#include "periodic.cuh"

template <typename T> __device__ inline void unpack(const Pack<T>& pack, REAL (&values)[ITEMS]) {
#pragma unroll
  for (int k = 0; k < ITEMS; k++) values[k] = widen(pack.item[k]);
}

template <typename T>
__device__ inline void store(const Call& call, int operand, unsigned channel, const Place& at, const REAL (&values)[ITEMS]) {
  Pack<T> pack;
#pragma unroll
  for (int k = 0; k < ITEMS; k++) narrow(pack.item[k], values[k]);
  move<true>(call, operand, channel, at, pack);
}

extern "C" __global__ void forward(const Call call) {
  unsigned channel = channel_of(call);
  Place at[PACKS];
  Pack<FIRST> x[PACKS];
#pragma unroll
  for (int n = 0; n < PACKS; n++) {  // All loads come first, so that they are in flight together.
    at[n] = place_of(call, channel, n, PACKS, ITEMS);
    if (at[n].batch < call.outer) move<false>(call, X, channel, at[n], x[n]);
  }
  Channel of = parameters_of(call, channel);
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    if (at[n].batch >= call.outer) break;
    REAL values[ITEMS];
    unpack(x[n], values);
    snake<false>(of, values);
    store<OUT>(call, VALUES, channel, at[n], values);
  }
}

extern "C" __global__ void backward(const Call call) {
  unsigned channel = channel_of(call);
  Place at[PACKS];
  Pack<FIRST> x[PACKS];
  Pack<OUT> grad[PACKS];
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    at[n] = place_of(call, channel, n, PACKS, ITEMS);
    if (at[n].batch < call.outer) move<false>(call, X, channel, at[n], x[n]), move<false>(call, VALUES, channel, at[n], grad[n]);
  }
  Channel of = parameters_of(call, channel);
  Sums sums = {0, 0};
#pragma unroll
  for (int n = 0; n < PACKS; n++) {
    if (at[n].batch >= call.outer) break;
    REAL values[ITEMS], gradients[ITEMS];
    unpack(x[n], values), unpack(grad[n], gradients);
    snake_backward<false>(of, values, gradients, 0, sums);
    store<FIRST>(call, GRAD_X, channel, at[n], gradients);
  }
  store_share(call, sums);
}
