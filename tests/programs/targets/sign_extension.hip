// Code that is compiled at run time keeps the sign of a byte or short whose bits become a float. By itself, LLVM drops
// it on gfx9 and gfx10.
// test-needs: comgr
// test-skip: amd, because AMD's hipRTC leaves the compiler's fault in
#include <algorithm>
#include <cmath>

#include "cases.h"
#include "chip.h"

// With a negative `word`, each of these is a NaN. Without the sign, it would be a tiny number.
const char* const kExtended[] = {
    "__builtin_bit_cast(float, (int)(short)word) * factor",
    "__builtin_bit_cast(float, (int)(signed char)word) + factor",
    "__builtin_bit_cast(float, word >> 16) * factor",
    "__builtin_bit_cast(float, word >> 24) < factor ? 1.0f : __builtin_nanf(\"\")",
    "__builtin_bit_cast(_Float16, (short)(signed char)word) + (_Float16)factor",
    "__builtin_bit_cast(_Float16, (short)(word >> 24)) * (_Float16)factor",
};

std::string source(const std::string& expression) {
  return R"(extern "C" __global__ void evaluate(const int* words, float* values) {
    const int word = words[threadIdx.x];
    const float factor = values[threadIdx.x];
    values[threadIdx.x] = )" + expression + ";}";
}

float evaluate(const void* code) {
  hipModule_t module;
  hipFunction_t function;
  HIP(hipModuleLoadData(&module, code));
  HIP(hipModuleGetFunction(&function, module, "evaluate"));
  int* word = pinned_zeros<int>(1);
  float* value = pinned_zeros<float>(1);
  *word = 0x8090a0b0;
  *value = 2;
  void* arguments[] = {&word, &value};
  HIP(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  FINISH();
  return *value;
}

// An instruction that reads part of a register has 0xf9 for its first operand.
bool reads_parts_of_registers(const std::string& code) {
  const unsigned* words = reinterpret_cast<const unsigned*>(code.data());
  return std::any_of(words, words + code.size() / 4, [](unsigned word) { return (word & 0x800001ff) == 0xf9; });
}

CASE(a_float_keeps_the_extended_sign) {
  for (const char* expression : kExtended) {
    const float value = evaluate(compile(source(expression).c_str(), {}, expected_processor()).data());
    if (!std::isnan(value)) FAIL("expected a NaN from %s, saw %g", expression, value);
  }
}

CASE(other_code_still_reads_parts_of_registers) {
  EXPECT(std::isnan(evaluate(compile(source(kExtended[0]).c_str(), {}, expected_processor()).data())));
  const std::string code = compile(source("(float)(short)word * factor").c_str(), {}, expected_processor());
  EXPECT(evaluate(code.data()) == 2.0f * short(0xa0b0));
  if (expected_major() <= 10) EXPECT(reads_parts_of_registers(code));
}
