// The sub-group extensions and integer dot products, beside a model on the host.
// test-skip: amd, because AMD's ICD has none of these
#include "support.h"

enum { ITEMS = 100, RESULTS = 10 };

/* The calls are spelled so that only the compiled code shows them, as when they come from a header. */
static const char source[] =
    "#define SUB(name) sub_##group_##name\n"
    "#define SATURATED_DOT dot_##acc_sat\n"
    "#define LANES get_max_sub_##group_size()\n"
    "kernel void collect(global const int* in, global int* out, global int* wave) {\n"
    "  int i = get_global_id(0), x = in[i];\n"
    "  out += 10 * i;\n"
    "  *wave = LANES;\n"
    "  out[0] = SUB(shuffle_xor)((short)x, 1) + SUB(ballot_bit_count)((uint4)~0u);\n"
    "  out[1] = SUB(scan_exclusive_min)((char)x);\n"
    "  out[2] = SUB(broadcast)((long3)(0, 0, x), 2).z;\n"
    "  out[3] = SATURATED_DOT(as_uchar4(x), as_char4(x), INT_MAX - 9000) - (int)dot((float2)(1), (float2)(2));\n"
    "  if (x & 16) return;\n"
    "  out[4] = SUB(non_uniform_scan_inclusive_add)(x);\n"
    "  out[5] = SUB(non_uniform_scan_exclusive_max)(x);\n"
    "  out[6] = SUB(non_uniform_reduce_xor)((ulong)x << 32) >> 32;\n"
    "  out[7] = SUB(clustered_reduce_add)((double)x, 8);\n"
    "  out[8] = SUB(ballot_exclusive_scan)(SUB(ballot)(x & 1));\n"
    "  out[9] = SUB(elect)();\n"
    "}\n";

static void model(const int* in, int i, int wave, int* out) {
  int x = in[i], first = i / wave * wave;
  long long dot = 0x7fffffff - 9000;
  for (int shift = 0; shift < 32; shift += 8) dot += (unsigned char)(x >> shift) * (signed char)(x >> shift);
  int start[RESULTS] = {(short)in[i ^ 1] + wave, 127, in[first + 2], (dot > 0x7fffffff ? 0x7fffffff : dot) - 4};
  memcpy(out, start, sizeof start);
  for (int other = first; other < i; other++)
    if ((signed char)in[other] < out[1]) out[1] = (signed char)in[other];
  if (x & 16) return;
  out[5] = -0x7fffffff - 1, out[9] = 1;
  for (int other = first; other < first + wave && other < ITEMS; other++) {
    if (in[other] & 16) continue;
    if (other <= i) out[4] += in[other];
    if (other < i && in[other] > out[5]) out[5] = in[other];
    out[6] ^= in[other];
    if (other / 8 == i / 8) out[7] += in[other];
    if (other < i) out[8] += in[other] & 1, out[9] = 0;
  }
}

static void check(const char* options) {
  OpenCL s = open_opencl();
  int in[ITEMS], out[ITEMS][RESULTS] = {0}, expected[RESULTS];
  srand(1);
  for (int i = 0; i < ITEMS; i++) in[i] = rand() % (1 << 24) - (1 << 23);
  cl_mem inputs = MAKE(clCreateBuffer, s.context, CL_MEM_COPY_HOST_PTR, sizeof in, in);
  cl_mem outputs = MAKE(clCreateBuffer, s.context, CL_MEM_COPY_HOST_PTR, sizeof out, out), wave = counting_buffer(s, 1);
  cl_kernel kernel = MAKE(clCreateKernel, built_program(s, source, options), "collect");
  ARG(kernel, 0, inputs);
  ARG(kernel, 1, outputs);
  ARG(kernel, 2, wave);
  CL(clEnqueueNDRangeKernel(s.queue, kernel, 1, NULL, XYZ(ITEMS, 1, 1), XYZ(ITEMS, 1, 1), ALONE));
  CL(clEnqueueReadBuffer(s.queue, outputs, CL_TRUE, 0, sizeof out, out, ALONE));
  int lanes = int_at(s.queue, wave, 0);
  for (int i = 0; i < ITEMS; i++) {
    model(in, i, lanes, expected);
    for (int result = 0; result < RESULTS; result++)
      if (out[i][result] != expected[result]) FAIL("item %d, result %d: expected %d, saw %d", i, result, expected[result], out[i][result]);
  }
}

CASE(only_the_active_lanes_take_part) { check("-cl-std=CL3.0"); }

CASE(waves_of_64_work_too) { check("-cl-std=CL2.0 -mwavefrontsize64"); }

/* The optimizer turns the branches into an index, and LLVM 21 then gives every lane the first lane's element. */
CASE(each_lane_picks_its_own_word_of_a_mask_that_is_an_argument) {
  static const char picker[] =
      "kernel void pick(global int* out, uint4 mask) {\n"
      "  uint id = get_local_id(0), word;\n"
      "  if (id < 8) word = mask.x; else if (id < 16) word = mask.y; else if (id < 24) word = mask.z; else word = mask.w;\n"
      "  out[id] = word;\n"
      "}\n";
  OpenCL s = open_opencl();
  cl_mem out = counting_buffer(s, 32);
  cl_uint4 mask = {{100, 101, 102, 103}};
  cl_kernel kernel = MAKE(clCreateKernel, built_program(s, picker, ""), "pick");
  ARG(kernel, 0, out);
  ARG(kernel, 1, mask);
  CL(clEnqueueNDRangeKernel(s.queue, kernel, 1, NULL, XYZ(32, 1, 1), XYZ(32, 1, 1), ALONE));
  for (int lane = 0; lane < 32; lane++) {
    int seen = int_at(s.queue, out, lane);
    if (seen != 100 + lane / 8) FAIL("lane %d: expected %d, saw %d", lane, 100 + lane / 8, seen);
  }
}
