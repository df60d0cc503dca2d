// Arithmetic on 16-bit floats, alone and in pairs, rounds once.
#include "cases.h"

using Half = _Float16;
using Pair = Half __attribute__((ext_vector_type(2)));

struct Item { Pair a, b, c, fused, crossed, sum, product; Half single, difference; };

__global__ void calculate(Item* items) {
  Item& item = items[blockIdx.x * blockDim.x + threadIdx.x];
  Pair a = item.a, b = item.b, c = item.c;
  item.fused = __builtin_elementwise_fma(a, b, c);
  item.crossed = __builtin_elementwise_fma(-a.yx, Pair{0.75, -3}, c.xx);
  item.sum = a + b.yx;
  item.product = b * -c;
  item.single = __builtin_fmaf16(__builtin_fabsf16(a.y), b.x, -c.y);
  item.difference = a.x - __builtin_fabsf16(c.x);
}

CASE(results_are_the_exact_ones_rounded) {
  unsigned state = 1;
  // Magnitudes up to 32, denormals among them: a long double holds every sum exactly.
  auto random = [&] {
    state = state * 1664525 + 1013904223;
    return __builtin_bit_cast(Half, (unsigned short)((state >> 8) % 0x5000 | (state >> 31) << 15));
  };
  std::vector<Item> items(1 << 14);
  for (Item& item : items) item.a = {random(), random()}, item.b = {random(), random()}, item.c = {random(), random()};
  Item* device = upload(items);
  calculate<<<items.size() / 256, 256>>>(device);
  FINISH();
  for (const Item& item : download(device, items.size())) {
    const long double a[] = {item.a.x, item.a.y}, b[] = {item.b.x, item.b.y}, c[] = {item.c.x, item.c.y};
    for (int side : {0, 1}) {
      EXPECT(item.fused[side] == Half(a[side] * b[side] + c[side]));
      EXPECT(item.crossed[side] == Half(-a[1 - side] * (side ? -3 : 0.75) + c[0]));
      EXPECT(item.sum[side] == Half(a[side] + b[1 - side]));
      EXPECT(item.product[side] == Half(b[side] * -c[side]));
    }
    EXPECT(item.single == Half(fabsl(a[1]) * b[0] - c[1]));
    EXPECT(item.difference == Half(a[0] - fabsl(c[0])));
  }
}
