// Snake on the CPU.

#include "periodic.h"

INLINE void forward_tile(const Call* call, Tile at, Channel channel) {
  real buffer[TILE];
  snake(at.count, load(call, X, FIRST, 0, at, buffer), channel, OUT, address(call, VALUES, OUT, 0, at));
}

INLINE Sums backward_tile(const Call* call, Tile at, Channel channel) {
  real buffers[2][TILE];
  const real *x = load(call, X, FIRST, 0, at, buffers[0]), *grad = load(call, VALUES, OUT, 0, at, buffers[1]);
  return snake_backward(at.count, x, grad, channel, FIRST, address(call, GRAD_X, FIRST, 0, at), 0, at.count);
}
