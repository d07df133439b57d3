// A CUDA driver whose "GPU" is this CPU, so that the kernels and their launch path run without one.
// With -DKERNELS it is the prelude that makes an op's CUDA source valid C++. Without, it is the driver itself.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>

struct Dim { unsigned x, y; };
typedef void Thread(void* argument, Dim grid, Dim block, unsigned thread);

#ifdef KERNELS

#define __device__
#define __global__
#define __noinline__
using std::cos, std::exp, std::sin, std::tanh;
static Dim gridDim, blockIdx, threadIdx;

template <typename To, typename From> To bits_as(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
inline float __uint_as_float(unsigned x) { return bits_as<float>(x); }
inline unsigned __float_as_uint(float x) { return bits_as<unsigned>(x); }
inline float half_to_float(unsigned short x) { return bits_as<_Float16>(x); }
inline unsigned short float_to_half(float x) { return bits_as<unsigned short>(_Float16(x)); }
inline float __fdividef(float x, float y) { return x / y; }
#define __expf expf
#define __sinf sinf
#define __cosf cosf

// Threads run one after another here, so the last one has the whole sum, as the kernels expect.
template <typename Pair> Pair block_sum(Pair own) {
  static Pair sum;
  return sum = threadIdx.x ? Pair{sum.alpha + own.alpha, sum.beta + own.beta} : own;
}

// The gate has no kernel of this name, and an op that has one is preferred to a template.
template <typename Call> void add_shares(Call) {}

#include KERNELS

#define EXPORT(kernel)                                                                                 \
  extern "C" void thread_of_##kernel(void* argument, Dim grid, Dim block, unsigned thread) {    \
    gridDim = grid, blockIdx = block, threadIdx.x = thread;                         \
    Call call;                                                                                         \
    memcpy(&call, argument, sizeof call);                                                              \
    kernel(call);                                                                                      \
  }
EXPORT(forward)
EXPORT(backward)
EXPORT(add_shares)

#else

#include <cuda.h>  // The real header: a wrong name or signature does not compile.

// Wider than 32 bits, so that a pointer passed as an int is caught.
static const CUcontext PRIMARY = (CUcontext)0x1234567800;
static const CUstream STREAM = (CUstream)0x8765432100;
static thread_local CUcontext current, below;
extern "C" { long launches; }

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { *text = "refused by the host driver"; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int index) { *device = index; return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) { *context = PRIMARY; return CUDA_SUCCESS; }
CUresult cuCtxGetCurrent(CUcontext* context) { *context = current; return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { below = current, current = context; return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* context) { *context = current, current = below; return CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void* path) {
  *module = (CUmodule)dlopen((const char*)path, RTLD_NOW);
  return current != PRIMARY ? CUDA_ERROR_INVALID_CONTEXT : *module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  char symbol[64];
  snprintf(symbol, sizeof symbol, "thread_of_%s", name);
  return (*function = (CUfunction)dlsym(module, symbol)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned columns, unsigned rows, unsigned depth, unsigned size, unsigned y,
                        unsigned z, unsigned shared, CUstream stream, void** arguments, void** extra) {
  if (current != PRIMARY || stream != STREAM) return CUDA_ERROR_INVALID_HANDLE;
  if (!columns || !rows || rows > 65535 || depth * y * z != 1 || size > 1024 || shared || extra) return CUDA_ERROR_INVALID_VALUE;
  launches++;
  for (unsigned row = 0; row < rows; row++)
    for (unsigned column = 0; column < columns; column++)
      for (unsigned thread = 0; thread < size; thread++)
        ((Thread*)function)(arguments[0], {columns, rows}, {column, row}, thread);
  return CUDA_SUCCESS;
}

#endif
