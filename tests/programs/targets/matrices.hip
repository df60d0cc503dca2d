// Each chip's matrix instructions, used as libraries use them. The numbers are small and whole, so every sum is exact.
// test-skip: gfx1030, because it has no matrix instructions
#include "cases.h"

template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));

// The result has this many rows and columns, and the factors are this deep.
constexpr int kSize = 64, kDepth = 96;

struct BrainFloat {
  unsigned short bits;
  BrainFloat() = default;
  __host__ __device__ BrainFloat(int number) : bits(__builtin_bit_cast(unsigned, float(number)) >> 16) {}
};

// With four bits of exponent. gfx942's bias is one higher.
struct Float8 {
  unsigned char bits;
  Float8() = default;
  __device__ Float8(int number) {
#ifdef __gfx942__
    constexpr int kBias = 8;
#else
    constexpr int kBias = 7;
#endif
    unsigned single = __builtin_bit_cast(unsigned, float(number));
    bits = number == 0 ? 0 : (single >> 24 & 0x80) | ((single >> 20 & 0x7ff) - ((127 - kBias) << 3));
  }
};

// An instruction multiplies `size` rows by as many columns, `depth` deep. A lane holds `share` steps of a factor, from
// `first_step`, and `results` sums of one column.
template <typename E, typename S, int Size, int Depth> struct Shape {
  using Element = E;
  using Sum = S;
  static constexpr int size = Size, depth = Depth;
#if defined(__GFX9__)
  static constexpr int lanes = 64, share = Depth * Size / 64;
  __device__ static int row(int run, int index) { return index % 4 + 4 * (run + index / 4 * (64 / Size)); }
#elif defined(__GFX12__)
  static constexpr int lanes = 32, share = Depth / 2;
  __device__ static int row(int run, int index) { return 8 * run + index; }
#else
  static constexpr int lanes = 32, share = Depth;
  __device__ static int row(int run, int index) { return 2 * index + run; }
#endif
  static constexpr int results = Size * Size / lanes;
  __device__ static int first_step(int run) { return run * share % Depth; }
  struct alignas(sizeof(Element) * share) Factor { Element steps[share]; };
  using Sums = Vector<Sum, results>;
};

// The builtin takes each factor as `count` numbers of type `word`.
#define INSTRUCTION(name, element, sum, size, depth, word, count, call)     \
  struct name : Shape<element, sum, size, depth> {                          \
    __device__ static Sums multiply(Factor first, Factor second, Sums c) {  \
      using Operand = std::conditional_t<count == 1, word, Vector<word, count>>; \
      Operand a, b;                                                         \
      memcpy(&a, &first, sizeof a), memcpy(&b, &second, sizeof b);          \
      return __builtin_amdgcn_##call;                                       \
    }                                                                       \
  };

#if defined(__GFX9__)
INSTRUCTION(Halves, _Float16, float, 16, 16, _Float16, 4, mfma_f32_16x16x16f16(a, b, c, 0, 0, 0))
INSTRUCTION(BrainFloats, BrainFloat, float, 32, 8, short, 4, mfma_f32_32x32x8bf16_1k(a, b, c, 0, 0, 0))
#if defined(__gfx90a__)
INSTRUCTION(Bytes, signed char, int, 16, 16, int, 1, mfma_i32_16x16x16i8(a, b, c, 0, 0, 0))
INSTRUCTION(Others, float, float, 32, 2, float, 1, mfma_f32_32x32x2f32(a, b, c, 0, 0, 0))
#else
INSTRUCTION(Bytes, signed char, int, 16, 32, long, 1, mfma_i32_16x16x32_i8(a, b, c, 0, 0, 0))
INSTRUCTION(Others, Float8, float, 32, 16, long, 1, mfma_f32_32x32x16_fp8_fp8(a, b, c, 0, 0, 0))
#endif
#elif defined(__GFX12__)
INSTRUCTION(Halves, _Float16, float, 16, 16, _Float16, 8, wmma_f32_16x16x16_f16_w32_gfx12(a, b, c))
INSTRUCTION(BrainFloats, BrainFloat, float, 16, 16, short, 8, wmma_f32_16x16x16_bf16_w32_gfx12(a, b, c))
INSTRUCTION(Bytes, signed char, int, 16, 16, int, 2, wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, true))
INSTRUCTION(Others, Float8, float, 16, 16, int, 2, wmma_f32_16x16x16_fp8_fp8_w32_gfx12(a, b, c))
#elif defined(__GFX11__)
INSTRUCTION(Halves, _Float16, float, 16, 16, _Float16, 16, wmma_f32_16x16x16_f16_w32(a, b, c))
INSTRUCTION(BrainFloats, BrainFloat, float, 16, 16, short, 16, wmma_f32_16x16x16_bf16_w32(a, b, c))
INSTRUCTION(Bytes, signed char, int, 16, 16, int, 4, wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, true))
// RDNA3 keeps a sum of 16 bits in half of each word.
struct Others : Shape<_Float16, _Float16, 16, 16> {
  __device__ static Sums multiply(Factor first, Factor second, Sums c) {
    using Operand = Vector<_Float16, 16>;
    Operand spread = 0;
    spread.even = c;
    return Operand(__builtin_amdgcn_wmma_f16_16x16x16_f16_w32(
        __builtin_bit_cast(Operand, first), __builtin_bit_cast(Operand, second), spread, false)).even;
  }
};
#else
// The host only names them.
struct Halves; struct BrainFloats; struct Bytes; struct Others;
#endif

__host__ __device__ static int left(int row, int k) { return (row * row + 3 * k + row * k / 5) % 7 - 3; }
__host__ __device__ static int right(int column, int k) { return (k * column + column / 3 + k * k / 7) % 5 - 2; }

enum Use {
  // The first factor's steps are neighbours in LDS, and the second's lie a row apart.
  kFromLds,
  // Both come from global memory, one iteration before they are used.
  kPrefetched,
  // Each half of an RDNA3 wave holds the steps in an order of its own, as in rocWMMA.
  kReordered,
  // Both are computed. Before each iteration every other column changes sign.
  kComputed,
};

// Each wave of a group computes the tiles at the same place in both halves of the rows.
template <typename I, Use use> __global__ void __launch_bounds__(256) product(float* out, void* room, int depth) {
#ifdef __HIP_DEVICE_COMPILE__
  using Element = typename I::Element;
  using Factor = typename I::Factor;
  __shared__ __align__(32) Element lds[2 * kSize * kDepth];
  Element* rows = use == kFromLds ? lds : (Element*)room;
  Element* columns = rows + kSize * kDepth;
  for (int index = threadIdx.x; use != kComputed && index < kSize * kDepth; index += blockDim.x) {
    rows[index] = left(index / kDepth, index % kDepth);
    columns[index] = use == kFromLds ? right(index % kSize, index / kSize) : right(index / kDepth, index % kDepth);
  }
  __syncthreads();

  const int line = threadIdx.x % I::size, run = threadIdx.x % I::lanes / I::size, across = kSize / I::size;
  for (int tile = threadIdx.x / I::lanes; tile < across * across / 2; tile += blockDim.x / I::lanes) {
    const int top = tile / across * I::size, column = tile % across * I::size + line;
    auto load = [&](Element* steps) {
      if (use != kReordered || I::share < I::depth) return *(Factor*)steps;
      Factor factor;
      for (int half = 0; half < 2; half++)
        memcpy(factor.steps + half * I::share / 2, __builtin_assume_aligned(steps + (half ^ run) * I::share / 2, 8), sizeof factor / 2);
      return factor;
    };
    auto first_factor = [&](int half, int k) {
      int row = half * kSize / 2 + top + line;
      Factor factor;
      if (use != kComputed) return load(&rows[row * kDepth + k + I::first_step(run)]);
      for (int step = 0; step < I::share; step++) factor.steps[step] = left(row, k + I::first_step(run) + step);
      return factor;
    };
    auto second_factor = [&](int k) {
      Factor factor;
      k += I::first_step(run);
      if (use == kPrefetched || use == kReordered) return load(&columns[column * kDepth + k]);
      for (int step = 0; step < I::share; step++)
        factor.steps[step] = use == kFromLds ? columns[(k + step) * kSize + column] : Element(right(column, k + step));
      return factor;
    };

    typename I::Sums sums[2] = {typename I::Sum(1), typename I::Sum(column)};
    Factor next = second_factor(0);
    for (int k = 0; k < depth; k += I::depth) {
      Factor second = use == kPrefetched ? next : second_factor(k);
      if (use == kPrefetched) next = second_factor((k + I::depth) % kDepth);
#pragma unroll
      for (int half = 0; half < 2; half++) {
        if (use == kComputed && k % 32 == 0) sums[half] *= typename I::Sum(column % 2 ? -1 : 1);
        sums[half] = I::multiply(first_factor(half, k), second, sums[half]);
      }
    }
    for (int half = 0; half < 2; half++)
      for (int index = 0; index < I::results; index++)
        out[(half * kSize / 2 + top + I::row(run, index)) * kSize + column] = sums[half][index];
  }
#endif
}

template <typename I, Use use> static void check_use() {
  float* out = upload(std::vector<float>(kSize * kSize, -1000));
  float* room = upload(std::vector<float>(2 * kSize * kDepth));
  // A loop of no iterations passes its first sums on.
  for (int depth : {kDepth, 0}) {
    product<I, use><<<1, 128>>>(out, room, depth);
    std::vector<float> seen = download(out, kSize * kSize);
    for (int index = 0; index < kSize * kSize; index++) {
      int row = index / kSize, column = index % kSize, sum = row < kSize / 2 ? 1 : column;
      for (int k = 0; k < depth; k++) {
        if (use == kComputed && k % 32 == 0 && column % 2) sum = -sum;
        sum += left(row, k) * right(column, k);
      }
      EXPECT_EQ(seen[index], sum);
    }
  }
  HIP(hipFree(out));
  HIP(hipFree(room));
}

template <typename I> static void check() {
  check_use<I, kFromLds>();
  check_use<I, kPrefetched>();
  check_use<I, kComputed>();
}

CASE(halves_multiply) {
  check<Halves>();
  check_use<Halves, kReordered>();
}

CASE(brain_floats_multiply) { check<BrainFloats>(); }
CASE(bytes_multiply) { check<Bytes>(); }
CASE(the_chips_other_type_multiplies) { check<Others>(); }
