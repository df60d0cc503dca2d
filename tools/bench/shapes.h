// Kernels of other shapes than kernels.h, for the same hosts with -DSHAPES: strided and interleaved access,
// bytes, 64-bit integers, f64, f16, atomics, division by a variable and matrix instructions.

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#define GLOBAL global
#define U64 ulong
#define HALF half
#define ATOMIC_ADD atomic_add
#define READ_HALF(array, i) vload_half(i, (global const half*)(array))
#define WRITE_HALF(array, i, value) vstore_half(value, i, (global half*)(array))
#else
#define GLOBAL
#define HALF _Float16
#define U64 unsigned long long
#if defined(__HIPCC__) || defined(__NVCC__)
#define ATOMIC_ADD atomicAdd
#else
#define ATOMIC_ADD
#endif
#ifdef __NVCC__
#include <cuda_fp16.h>
#define _Float16 __half
#endif
#define READ_HALF(array, i) (float)((const _Float16*)(array))[i]
#define WRITE_HALF(array, i, value) ((_Float16*)(array))[i] = (_Float16)(value)
#endif

KERNEL transpose(OUT out, IN a, IN b, int n) {
  SHARED float tile[16][17];
  int tx = LOCAL & 15, ty = LOCAL >> 4;
  tile[ty][tx] = a[(GROUP_Y * 16 + ty) * n + GROUP_X * 16 + tx];
  BARRIER;
  out[(GROUP_X * 16 + ty) * n + GROUP_Y * 16 + tx] = tile[tx][ty];
}

// Each lane walks a row of its own.
KERNEL rows(OUT out, IN a, IN b, int n) {
  int i = GROUP_X * 256 + LOCAL;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += a[i * n + j] * b[j];
  out[i] = sum;
}

// Products of complex numbers whose parts are interleaved.
KERNEL pairs(OUT out, IN a, IN b, int n) {
  for (int i = GROUP_X * 256 + LOCAL; i < n; i += 2048 * 256) {
    float ar = a[2 * i], ai = a[2 * i + 1], br = b[2 * i], bi = b[2 * i + 1];
    out[2 * i] = ar * br - ai * bi;
    out[2 * i + 1] = ar * bi + ai * br;
  }
}

KERNEL luma(OUT out, IN a, IN b, int n) {
  int i = GROUP_X * 256 + LOCAL;
  GLOBAL const unsigned char* pixel = (GLOBAL const unsigned char*)a + 3 * i;
  out[i] = (77 * pixel[0] + 150 * pixel[1] + 29 * pixel[2]) >> 8;
}

KERNEL hash64(OUT out, IN a, IN b, int n) {
  int i = GROUP_X * 256 + LOCAL;
  U64 x = i;
  for (int j = 0; j < n; j++) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9 + j;
    x ^= x >> 27;
  }
  out[i] = (unsigned)(x >> 48);
}

KERNEL newton64(OUT out, IN a, IN b, int n) {
  int i = GROUP_X * 256 + LOCAL;
  double target = a[i] + 1.0, x = b[i] + 1.0;
  for (int j = 0; j < n; j++) x -= (x * x * x - target) / (3 * x * x);
  out[i] = x;
}

KERNEL halves(OUT out, IN a, IN b, int n) {
  int i = GROUP_X * 256 + LOCAL;
  // The low half of a random float may be no number, so this reads the high ones.
  WRITE_HALF(out, i, READ_HALF(a, 2 * i + 1) * 0.5f + READ_HALF(b, 2 * i + 1) * 0.25f);
}

KERNEL histogram(OUT out, IN a, IN b, int n) {
  SHARED int bins[256];
  bins[LOCAL] = 0;
  BARRIER;
  for (int j = 0; j < n; j++) ATOMIC_ADD(&bins[(int)(a[(GROUP_X * n + j) * 256 + LOCAL] * 256.0f)], 1);
  BARRIER;
  out[GROUP_X * 256 + LOCAL] = bins[LOCAL];
}

// A row and a column added to a matrix whose width is known only at run time.
KERNEL broadcast(OUT out, IN a, IN b, int n) {
  int i = GROUP_X * 256 + LOCAL;
  out[i] = a[i] + b[i % n] + b[i / n];
}

// Each 32 lanes compute one 16 x 16 tile of a product of halves, which are again the floats' high ones.
KERNEL matrix(OUT out, IN a, IN b, int n) {
  int lane = LOCAL & 15, upper = LOCAL >> 4 & 1, top = GROUP_Y * 16, left = (GROUP_X * 8 + (LOCAL >> 5)) * 16;
#ifdef __gfx1100__
  typedef HALF halves16 __attribute__((ext_vector_type(16)));
  float __attribute__((ext_vector_type(8))) sums = 0;
  for (int k0 = 0; k0 < n; k0 += 16) {
    halves16 row, column;
    for (int k = 0; k < 16; k++) {
      row[k] = READ_HALF(a, 2 * ((top + lane) * n + k0 + k) + 1);
      column[k] = READ_HALF(b, 2 * ((k0 + k) * n + left + lane) + 1);
    }
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(row, column, sums);
  }
#else
  float sums[8] = {0};
  for (int k = 0; k < n; k++) {
    float column = READ_HALF(b, 2 * (k * n + left + lane) + 1);
    for (int r = 0; r < 8; r++) sums[r] += READ_HALF(a, 2 * ((top + 2 * r + upper) * n + k) + 1) * column;
  }
#endif
  for (int r = 0; r < 8; r++) out[(top + 2 * r + upper) * n + left + lane] = sums[r];
}

// As in kernels.h.
#define CASES(s)                                                   \
  CASE(transpose, 128 * s, 128 * s, 2048 * s, (1 << 22) * s * s)   \
  CASE(rows, 32 * s * s, 1, 500, 8192 * s * s)                     \
  CASE(pairs, 2048, 1, (1 << 22) * s * s, (1 << 23) * s * s)       \
  CASE(luma, 16384 * s * s, 1, 0, (1 << 22) * s * s)               \
  CASE(hash64, 1024 * s * s, 1, 64, (1 << 18) * s * s)             \
  CASE(newton64, 1024 * s * s, 1, 16, (1 << 18) * s * s)           \
  CASE(halves, 16384 * s * s, 1, 0, (1 << 21) * s * s)             \
  CASE(histogram, 256 * s * s, 1, 64, (1 << 16) * s * s)           \
  CASE(broadcast, 16384 * s * s, 1, 4000, (1 << 22) * s * s)       \
  CASE(matrix, 4 * s, 32 * s, 512 * s, (1 << 18) * s * s)
