// How the host-cost programs time an operation, and print it.
#pragma once

#include <time.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

constexpr double kCaseNs = 150e6;    // a measurement repeats its batch for this long...
constexpr size_t kMinBatches = 5;    // ...and at least this often

inline double clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

inline void report(const std::string& name, double value, const char* unit) {
  std::printf("%s\t%.1f\t%s\n", name.c_str(), value, unit);
  std::fflush(stdout);
}

// `batch` performs `operations` operations; `settle` then waits or cleans up.
template <class Batch, class Settle>
void measure_batches(const std::string& name, int operations, const char* unit, Batch batch, Settle settle) {
  batch();  // warm-up
  settle();
  std::vector<double> samples;
  const double cpu_start = clock_ns(CLOCK_PROCESS_CPUTIME_ID), deadline = clock_ns() + kCaseNs;
  while (samples.size() < kMinBatches || clock_ns() < deadline) {
    const double start = clock_ns();
    batch();
    samples.push_back((clock_ns() - start) / operations);
    settle();
  }
  const double cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start;
  report(name, median(samples), unit);
  report(name + ".cpu", cpu / samples.size() / operations, unit);
}
