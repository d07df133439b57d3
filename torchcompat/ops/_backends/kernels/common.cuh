// What the CUDA kernels share. NVRTC compiles an op once for each pair of dtypes, with no header of the toolkit.
// The compiler is given FIRST and SECOND (the inputs' types), OUT and REAL (what is computed in).
// Sizes and strides are arguments, so a new length compiles nothing. plans.py fills in `Call`, field for field,
// and gives OPERANDS, THREADS (a block), ITEMS (elements a pack) and PACKS.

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
  void* data[OPERANDS];
  i64 outer, middle, inner;
  i64 lanes, blocks, shares;  // Snake's lanes a row, blocks a channel, and blocks a value of alpha.
  Strides strides[OPERANDS];
};

template <typename T> struct alignas(16) Pack { T item[ITEMS]; };
