// Compares what librocrand generates on the device with the same engines, from its headers, run on the host.
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <vector>

#define FQUALIFIERS inline
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_philox4x32_10.h>
#include <rocrand/rocrand_sobol32.h>
#include <rocrand/rocrand_sobol32_precomputed.h>
#include <rocrand/rocrand_threefry2x32_20.h>
#include <rocrand/rocrand_threefry4x32_20.h>

constexpr size_t kCount = 1000003;
constexpr unsigned kSeed = 2024, kOffset = 40;

template <typename State>
bool matches(const char* name, rocrand_rng_type type, State on_host) {
  std::vector<unsigned> numbers(kCount);
  const size_t bytes = kCount * sizeof(unsigned);
  rocrand_generator generator;
  unsigned* buffer;
  const bool failed = hipMalloc(&buffer, bytes) || rocrand_create_generator(&generator, type) ||
                      (type < ROCRAND_RNG_QUASI_DEFAULT && rocrand_set_seed(generator, kSeed)) ||
                      rocrand_set_offset(generator, kOffset) || rocrand_generate(generator, buffer, kCount) ||
                      hipMemcpy(numbers.data(), buffer, bytes, hipMemcpyDeviceToHost) ||
                      rocrand_destroy_generator(generator) || hipFree(buffer);
  size_t equal = 0;
  for (unsigned number : numbers) equal += number == rocrand(&on_host);
  std::printf("%s: %zu of %zu numbers are equal%s\n", name, equal, kCount, failed ? ", and a call failed" : "");
  return !failed && equal == kCount;
}

template <typename State>
State seeded() {
  State state;
  rocrand_init(kSeed, 0, kOffset, &state);
  return state;
}

int main() {
  int version = 0;
  if (hipRuntimeGetVersion(&version) || version / 10000000 != 5) return std::puts("This is not HIP 5"), 1;
  rocrand_state_sobol32 sobol;
  rocrand_init(rocrand_h_sobol32_direction_vectors, kOffset, &sobol);
  const int matching =
      matches("Philox", ROCRAND_RNG_PSEUDO_PHILOX4_32_10, seeded<rocrand_state_philox4x32_10>()) +
      matches("Threefry 2x32", ROCRAND_RNG_PSEUDO_THREEFRY2_32_20, seeded<rocrand_state_threefry2x32_20>()) +
      matches("Threefry 4x32", ROCRAND_RNG_PSEUDO_THREEFRY4_32_20, seeded<rocrand_state_threefry4x32_20>()) +
      matches("Sobol", ROCRAND_RNG_QUASI_SOBOL32, sobol);
  std::printf("%d of 4 generators match\n", matching);
  return matching != 4;
}
