// printf through a buffer, which needs no atomics on the bus.
// test-flags: -mprintf-kind=buffered
#include "captured_output.h"
#include "cases.h"

__global__ void constant_format(int value) { printf("%d: %s, %.1f\n", value, "text", 0.5); }
__global__ void given_format(const char* format) { printf(format, 7ll << 32); }

CASE(records_come_out_in_launch_order) {
  char* format = strcpy(pinned_zeros<char>(16), "<%llx>");
  std::string text = output_of([&] {
    constant_format<<<1, 1>>>(1);
    given_format<<<1, 2>>>(format);
    constant_format<<<1, 1>>>(2);
  });
  EXPECT_TEXT(text.c_str(), "1: text, 0.5\n<700000000><700000000>2: text, 0.5\n");
}
