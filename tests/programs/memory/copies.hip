// Copies and fills of every shape, between every kind of memory.
#include <hip/hip_runtime.h>
#include <hip/amd_detail/amd_hip_runtime_pt_api.h>

#include <random>

#include "fixtures.h"

__device__ unsigned char table[64];

enum Kind { kPageable, kPinned, kRegistered, kManaged, kDevice, kOtherDevice, kKinds };

static unsigned char* allocate(int kind, size_t size) {
  unsigned char* memory = nullptr;
  if (kind == kPageable || kind == kRegistered) memory = (unsigned char*)aligned_alloc(4096, (size | 4095) + 1);
  if (kind == kRegistered) HIP(hipHostRegister(memory, size, hipHostRegisterDefault));
  if (kind == kPinned) HIP(hipHostMalloc(&memory, size));
  if (kind == kManaged) HIP(hipMallocManaged(&memory, size));
  if (kind >= kDevice) {
    HIP(hipSetDevice(kind - kDevice));
    HIP(hipMalloc(&memory, size));
    HIP(hipSetDevice(0));
  }
  return memory;
}

// A box at a random place in a buffer of random pitches.
struct Placed {
  hipPos origin;
  size_t pitch, rows;
  Placed(std::mt19937& random, hipExtent box, size_t unit) {
    origin = {random() % 3 * unit, random() % 2, random() % 2};
    pitch = origin.x + box.width + random() % 3 * unit;
    rows = origin.y + box.height + random() % 2;
  }
  size_t at(size_t x, size_t y, size_t z) const { return ((origin.z + z) * rows + origin.y + y) * pitch + origin.x + x; }
};

template <class Visit> void for_each_byte(hipExtent box, Visit visit) {
  for (size_t z = 0; z < box.depth; z++)
    for (size_t y = 0; y < box.height; y++)
      for (size_t x = 0; x < box.width; x++) visit(x, y, z);
}

static void copy_random_boxes() {
  const size_t size = 8192;
  std::mt19937 random(1);
  hipStream_t stream = new_stream();
  unsigned char *sources[kKinds], *targets[kKinds];
  for (int kind = 0; kind < kKinds; kind++) {
    put(sources[kind] = allocate(kind, size), pattern(size, kind));
    targets[kind] = allocate(kind, size);
  }
  for (int round = 0; round < 2 * kKinds * kKinds; round++) {
    int to = round % kKinds, from = round / kKinds % kKinds;
    size_t unit = 1 << random() % 3 * 2;
    hipExtent box = {(1 + random() % 9) * unit, 1 + random() % 5, 1 + random() % 3};
    Placed source(random, box, unit), target(random, box, unit);
    Bytes sent = pattern(size, from), want(size);
    put(targets[to], want);
    hipMemcpy3DParms copy = {nullptr, source.origin, {sources[from], source.pitch, source.pitch, source.rows},
                             nullptr, target.origin, {targets[to], target.pitch, target.pitch, target.rows},
                             box,     hipMemcpyDefault};
    HIP(hipMemcpy3DAsync(&copy, stream));
    HIP(hipStreamSynchronize(stream));
    for_each_byte(box, [&](size_t x, size_t y, size_t z) { want[target.at(x, y, z)] = sent[source.at(x, y, z)]; });
    if (contents(targets[to], size) != want) FAIL("round %d, from kind %d to kind %d", round, from, to);
  }
}

// test-gpus: 2
CASE(random_boxes_move_exactly_their_bytes) { copy_random_boxes(); }

// test-gpus: 2
// test-env: SOFTGPU_PROFILE=no-peers
// test-skip: amd, because AMD's CLR crashes on such a copy
CASE(random_boxes_pass_between_gpus_that_are_not_peers) { copy_random_boxes(); }

// test-skip: amd, because AMD's CLR fills a box whose rows have no gaps as if its slices had none
CASE(random_fills_set_exactly_their_bytes) {
  const size_t size = 8192;
  std::mt19937 random(2);
  for (int kind : {kPinned, kRegistered, kManaged, kDevice}) {
    unsigned char* memory = allocate(kind, size);
    for (int round = 1; round <= 10; round++) {
      size_t unit = 1 << random() % 3 * 2;
      hipExtent box = {(1 + random() % 9) * unit, 1 + random() % 5, 1 + random() % 3};
      Placed target(random, box, unit);
      Bytes want(size);
      put(memory, want);
      HIP(hipMemset3D({memory + target.at(0, 0, 0), target.pitch, box.width, target.rows}, round, box));
      for_each_byte(box, [&](size_t x, size_t y, size_t z) { want[target.at(x, y, z)] = round; });
      EXPECT(contents(memory, size) == want);
    }
  }
}

CASE(pageable_memory_of_many_stages_arrives_whole) {
  const size_t size = (9 << 20) + 5;
  Bytes sent = pattern(size), scratch = sent;
  unsigned char* device = allocate(kDevice, size + 3) + 3;
  hipStream_t stream = new_stream();
  HIP(hipMemcpyAsync(device, scratch.data(), size, hipMemcpyHostToDevice, stream));
  // The call has finished with its source.
  memset(scratch.data(), 0, size);
  HIP(hipMemcpyWithStream(scratch.data(), device, size, hipMemcpyDeviceToHost, stream));
  EXPECT(scratch == sent);
}

// The sizes lie around each limit at which a copy changes its route.
// test-gpus: 2
CASE(linear_copies_of_any_alignment_move_exactly_their_bytes) {
  const size_t room = (1 << 20) + 4096;
  std::mt19937 random(3);
  hipStream_t stream = new_stream();
  Bytes sent = pattern(room);
  for (auto [to, from] : {std::pair{kDevice, kDevice}, {kDevice, kPageable}, {kPageable, kDevice}, {kPinned, kDevice},
                          {kPinned, kPageable}, {kOtherDevice, kDevice}}) {
    unsigned char *source = allocate(from, room), *target = allocate(to, room);
    put(source, sent);
    for (size_t limit : {16, 4 << 10, 16 << 10, 1 << 20}) {
      size_t size = limit - 8 + random() % 24, source_offset = random() % 17, target_offset = random() % 17;
      Bytes want(size + 48);
      put(target, want);
      HIP(hipMemcpyWithStream(target + target_offset, source + source_offset, size, hipMemcpyDefault, stream));
      std::copy_n(sent.begin() + source_offset, size, want.begin() + target_offset);
      if (contents(target, want.size()) != want) FAIL("%zu bytes, from kind %d to kind %d", size, from, to);
    }
  }
}

// Each call copies 5 rows of 12 bytes from a pitch of 16 to one of 32.
CASE(every_form_of_a_copy_of_rows_agrees) {
  Bytes sent = pattern(80), want(160);
  for_each_byte({12, 5, 1}, [&](size_t x, size_t y, size_t) { want[y * 32 + x] = sent[y * 16 + x]; });
  unsigned char *to = allocate(kDevice, 160), *from = sent.data();
  const hipMemcpyKind kind = hipMemcpyHostToDevice;
  hipMemcpy3DParms box = {nullptr, {}, {from, 16, 12, 5}, nullptr, {}, {to, 32, 12, 5}, {12, 5, 1}, kind};
  hip_Memcpy2D rows = {0, 0, hipMemoryTypeHost, from, nullptr, nullptr, 16,
                       0, 0, hipMemoryTypeDevice, nullptr, to, nullptr, 32, 12, 5};
  HIP_MEMCPY3D driver = {0, 0, 0, 0, hipMemoryTypeHost, from, nullptr, nullptr, 16, 5,
                         0, 0, 0, 0, hipMemoryTypeUnified, nullptr, to, nullptr, 32, 5, 12, 5, 1};
  hipStream_t stream = new_stream();
#define CHECK(call) do { put(to, Bytes(160)); HIP(call); EXPECT(contents(to, 160) == want); } while (0)
  CHECK(hipMemcpy2D(to, 32, from, 16, 12, 5, kind));
  CHECK(hipMemcpy2D_spt(to, 32, from, 16, 12, 5, kind));
  CHECK(hipMemcpy2DAsync(to, 32, from, 16, 12, 5, kind, stream));
  CHECK(hipMemcpy2DAsync_spt(to, 32, from, 16, 12, 5, kind, nullptr));
  CHECK(hipMemcpy3D(&box));
  CHECK(hipMemcpy3D_spt(&box));
  CHECK(hipMemcpy3DAsync_spt(&box, nullptr));
  CHECK(hipMemcpyParam2D(&rows));
  CHECK(hipMemcpyParam2DAsync(&rows, stream));
  CHECK(hipDrvMemcpy2DUnaligned(&rows));
  CHECK(hipDrvMemcpy3D(&driver));
  CHECK(hipDrvMemcpy3DAsync(&driver, stream));

  for (unsigned char& byte : want) byte = byte ? 9 : 0;
  CHECK(hipMemset2D(to, 32, 9, 12, 5));
  CHECK(hipMemset2D_spt(to, 32, 9, 12, 5));
  CHECK(hipMemset2DAsync(to, 32, 9, 12, 5, stream));
  CHECK(hipMemset2DAsync_spt(to, 32, 9, 12, 5, nullptr));
  CHECK(hipMemset3D(box.dstPtr, 9, box.extent));
  CHECK(hipMemset3D_spt(box.dstPtr, 9, box.extent));
  CHECK(hipMemset3DAsync(box.dstPtr, 9, box.extent, stream));
  CHECK(hipMemset3DAsync_spt(box.dstPtr, 9, box.extent, nullptr));

  want = Bytes(160);
  std::copy(sent.begin(), sent.end(), want.begin() + 3);
  CHECK(hipMemcpy_spt(to + 3, from, 80, kind));
  CHECK(hipMemcpyAsync_spt(to + 3, from, 80, kind, nullptr));
#undef CHECK
}

CASE(linear_fills_repeat_their_element) {
  const size_t size = 5008, start = 4, length = 5000;
  unsigned char *base = allocate(kDevice, size), *at = base + start;
  hipStream_t stream = new_stream();
#define CHECK(call, width)                                                 \
  do {                                                                     \
    Bytes want(size);                                                      \
    put(base, want);                                                       \
    HIP(call);                                                             \
    for (size_t i = 0; i < length; i++) want[start + i] = 1 + i % (width); \
    EXPECT(contents(base, size) == want);                                  \
  } while (0)
  CHECK(hipMemset(at, 0x301, length), 1);
  CHECK(hipMemset_spt(at, 1, length), 1);
  CHECK(hipMemsetAsync(at, 1, length, stream), 1);
  CHECK(hipMemsetAsync_spt(at, 1, length, nullptr), 1);
  CHECK(hipMemsetD8(at, 1, length), 1);
  CHECK(hipMemsetD8Async(at, 1, length, stream), 1);
  CHECK(hipMemsetD16(at, 0x201, length / 2), 2);
  CHECK(hipMemsetD16Async(at, 0x201, length / 2, stream), 2);
  CHECK(hipMemsetD32(at, 0x4030201, length / 4), 4);
  CHECK(hipMemsetD32Async(at, 0x4030201, length / 4, stream), 4);
#undef CHECK
}

CASE(symbol_copies_honour_their_offset) {
  void* address;
  size_t size;
  HIP(hipGetSymbolAddress(&address, table));
  HIP(hipGetSymbolSize(&size, table));
  EXPECT_EQ(size, 64);
  Bytes sent = pattern(64), back(64);
  const void* symbol = table;
  const hipMemcpyKind up = hipMemcpyHostToDevice, down = hipMemcpyDeviceToHost;
  HIP(hipMemcpyToSymbol(symbol, &sent[0], 16, 0, up));
  HIP(hipMemcpyToSymbol_spt(symbol, &sent[16], 16, 16, up));
  HIP(hipMemcpyToSymbolAsync(symbol, &sent[32], 16, 32, up, nullptr));
  HIP(hipMemcpyToSymbolAsync_spt(symbol, &sent[48], 16, 48, up, nullptr));
  EXPECT(contents(address, 64) == sent);
  HIP(hipMemcpyFromSymbol(&back[0], symbol, 16, 0, down));
  HIP(hipMemcpyFromSymbol_spt(&back[16], symbol, 16, 16, down));
  HIP(hipMemcpyFromSymbolAsync(&back[32], symbol, 16, 32, down, nullptr));
  HIP(hipMemcpyFromSymbolAsync_spt(&back[48], symbol, 16, 48, down, nullptr));
  HIP(hipDeviceSynchronize());
  EXPECT(back == sent);
  HIP_FAILS(hipMemcpyToSymbol(symbol, &sent[0], 16, 49, up), hipErrorInvalidValue);
  HIP_FAILS(hipMemcpyToSymbol(symbol, &sent[0], 16, 0, down), hipErrorInvalidMemcpyDirection);
  HIP_FAILS(hipMemcpyFromSymbol(&back[0], (const void*)&size, 1, 0, down), hipErrorInvalidSymbol);
}

// test-gpus: 2
CASE(a_peer_copy_is_ordered_against_the_default_stream_of_its_target) {
  for (size_t size : {100, 100000}) {
    unsigned char *near = allocate(kDevice, size), *far = allocate(kOtherDevice, size);
    put(near, pattern(size));
    HIP(hipMemcpyPeer(far, 1, near, 0, size));
    HIP(hipSetDevice(1));
    EXPECT(contents(far, size) == pattern(size));
    put(far, pattern(size, 5));
    HIP(hipSetDevice(0));
    HIP(hipMemcpyPeerAsync(near, 0, far, 1, size, new_stream()));
    EXPECT(contents(near, size) == pattern(size, 5));
    HIP_FAILS(hipMemcpyPeer(far, 2, near, 0, size), hipErrorInvalidDevice);
    HIP_FAILS(hipMemcpyPeerAsync(far, 1, near, -1, size, nullptr), hipErrorInvalidDevice);
  }
}

// test-gpus: 2
CASE(a_synchronous_copy_waits_for_the_device_that_owns_the_memory) {
  unsigned char* far = allocate(kOtherDevice, 100);
  put(far, pattern(100));
  HIP(hipSetDevice(1));
  hipStream_t blocking;
  HIP(hipStreamCreate(&blocking));
  HIP(hipLaunchHostFunc(blocking, [](void*) { let_other_threads_run(); }, nullptr));
  HIP(hipMemsetAsync(far, 7, 100, blocking));
  HIP(hipSetDevice(0));
  unsigned char seen;
  HIP(hipMemcpy(&seen, far + 99, 1, hipMemcpyDeviceToHost));
  EXPECT_EQ(seen, 7);
}

CASE(the_host_waits_only_for_copies_that_it_could_see) {
  unsigned char *device = allocate(kDevice, 128), *pinned = allocate(kPinned, 128);
  put(device, pattern(128));
  Gate gate(nullptr);
  HIP(hipMemcpy(device + 64, device, 64, hipMemcpyDeviceToDevice));
  HIP(hipMemcpy2D(device + 64, 32, device, 32, 16, 2, hipMemcpyDeviceToDevice));
  HIP(hipMemcpyAsync(pinned, device + 64, 64, hipMemcpyDeviceToHost));
  HIP_FAILS(hipStreamQuery(nullptr), hipErrorNotReady);
  gate.open();
  HIP(hipMemcpyAsync(pinned + 64, pinned, 64, hipMemcpyHostToHost));
  EXPECT(Bytes(pinned + 64, pinned + 128) == pattern(64));
}

CASE(bad_boxes_are_refused_and_change_nothing) {
  unsigned char* device = device_zeros<unsigned char>(256);
  Bytes host = pattern(1024);
  const hipMemcpyKind kind = hipMemcpyHostToDevice;
  HIP_FAILS(hipMemcpy2D(device, 8, host.data(), 16, 16, 2, kind), hipErrorInvalidPitchValue);
  HIP_FAILS(hipMemcpy2D(device, 16, host.data(), 16, 16, 17, kind), hipErrorInvalidValue);
  HIP_FAILS(hipMemcpy2D(device, 16, nullptr, 16, 16, 2, kind), hipErrorInvalidValue);
  HIP_FAILS(hipMemcpy2D(host.data(), 16, host.data(), 16, 16, 2, kind), hipErrorInvalidValue);
  HIP_FAILS(hipMemcpy2D(device, 16, host.data(), 16, 16, 2, (hipMemcpyKind)7), hipErrorInvalidMemcpyDirection);
  HIP(hipMemcpy2D(nullptr, 0, nullptr, 0, 16, 0, kind));

  const hipMemcpy3DParms good = {nullptr, {}, {host.data(), 16, 16, 4}, nullptr, {}, {device, 16, 16, 4}, {16, 4, 4}, kind};
#define REFUSED(change, code) do { auto copy = good; copy.change; HIP_FAILS(hipMemcpy3D(&copy), code); } while (0)
  REFUSED(dstPos.x = 1, hipErrorInvalidValue);
  REFUSED(dstPos.y = 1, hipErrorInvalidValue);
  REFUSED(dstPos.z = 300, hipErrorInvalidValue);
  REFUSED(extent.depth = 5, hipErrorInvalidValue);
  REFUSED(dstPtr.ysize = 3, hipErrorInvalidValue);
  REFUSED(srcPtr.ptr = nullptr, hipErrorInvalidValue);
  REFUSED(srcPtr.pitch = 8, hipErrorInvalidPitchValue);
  REFUSED(srcPtr.pitch = SIZE_MAX, hipErrorInvalidValue);
#undef REFUSED
  HIP_FAILS(hipMemcpy3D(nullptr), hipErrorInvalidValue);
  HIP_FAILS(hipDrvMemcpy3D(nullptr), hipErrorInvalidValue);
  HIP_FAILS(hipMemset2D(device, 8, 1, 16, 2), hipErrorInvalidValue);
  HIP_FAILS(hipMemset2D(device, 16, 1, 16, 17), hipErrorInvalidValue);
  HIP_FAILS(hipMemset(host.data(), 1, 16), hipErrorInvalidValue);
  HIP_FAILS(hipMemsetD32(device, 1, 65), hipErrorInvalidValue);
  EXPECT(contents(device, 256) == Bytes(256));
}

// test-skip: amd, because AMD's CLR lets these sizes wrap round, or checks only how many bytes a fill has
CASE(sizes_that_overflow_are_refused) {
  unsigned char* device = device_zeros<unsigned char>(256);
  void* memory;
  size_t pitch, huge = size_t(1) << 62;
  HIP_FAILS(hipMemsetD32(device, 1, huge + 1), hipErrorInvalidValue);
  HIP_FAILS(hipMemset2D(device, huge, 1, 1, 5), hipErrorInvalidValue);
  HIP_FAILS(hipMemset2D(device, 128, 1, 1, 3), hipErrorInvalidValue);
  HIP_FAILS(hipMemcpy2D(device, huge, device + 8, huge, 1, 5, hipMemcpyDefault), hipErrorInvalidValue);
  HIP_FAILS(hipMallocPitch(&memory, &pitch, 256, huge + 1), hipErrorOutOfMemory);
  HIP_FAILS(hipMemcpyParam2D(nullptr), hipErrorInvalidValue);
  EXPECT(contents(device, 256) == Bytes(256));
}
