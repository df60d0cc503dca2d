// Memory in stream order: pools, mappings, and waiting for values.
#include <map>
#include <random>

#include "fixtures.h"

// test-gpus: 2
CASE(the_current_pool_serves_its_device_until_it_is_destroyed) {
  hipMemPool_t standard, current, pool = new_pool();
  HIP(hipDeviceGetDefaultMemPool(&standard, 0));
  HIP(hipDeviceSetMemPool(0, pool));
  HIP(hipDeviceGetMemPool(&current, 0));
  EXPECT_EQ(current, pool);
  void* memory;
  HIP(hipMallocAsync(&memory, 4096, nullptr));
  EXPECT_EQ(pool_attribute(pool, hipMemPoolAttrUsedMemCurrent), 4096);
  EXPECT_EQ(pool_attribute(standard, hipMemPoolAttrUsedMemCurrent), 0);
  HIP_FAILS(hipDeviceSetMemPool(1, pool), hipErrorInvalidDevice);
  HIP_FAILS(hipMemPoolDestroy(standard), hipErrorInvalidValue);

  HIP(hipMemPoolDestroy(pool));
  HIP(hipDeviceGetMemPool(&current, 0));
  EXPECT_EQ(current, standard);
  put(memory, pattern(4096));
  EXPECT(contents(memory, 4096) == pattern(4096));
  HIP(hipFree(memory));
  HIP_FAILS(hipMemPoolDestroy(pool), hipErrorInvalidValue);
  EXPECT_EQ(hipFreeAsync(nullptr, nullptr), HIP_VERSION_MAJOR < 7 ? hipErrorInvalidValue : hipSuccess);
}

// test-skip: amd, because AMD's hipFreeAsync of a reused block waits until its previous freeing has completed
// test-skip: nvidia, because the card maps memory in larger granules than these sizes
CASE(a_stream_reuses_its_block_at_once_and_synchronising_releases_it) {
  hipMemPool_t pool = new_pool();
  hipStream_t stream = new_stream();
  Gate gate(stream);
  char* first = take(pool, 8192, stream);
  HIP(hipFreeAsync(first, stream));
  EXPECT_EQ(take(pool, 8192, stream), first);
  HIP(hipFreeAsync(first, stream));
  HIP(hipMemPoolTrimTo(pool, 0));
  EXPECT_EQ(pool_attribute(pool, hipMemPoolAttrReservedMemCurrent), 8192);
  gate.open();
  HIP(hipStreamSynchronize(stream));
  EXPECT_EQ(pool_attribute(pool, hipMemPoolAttrReservedMemCurrent), 0);
  EXPECT_EQ(pool_attribute(pool, hipMemPoolAttrReservedMemHigh), 8192);
  set(pool, hipMemPoolAttrReservedMemHigh, 0);
  EXPECT_EQ(pool_attribute(pool, hipMemPoolAttrReservedMemHigh), 0);
  uint64_t one = 1;
  HIP_FAILS(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &one), hipErrorInvalidValue);
  HIP_FAILS(hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &one), hipErrorInvalidValue);
}

// test-skip: amd, because AMD's CLR ignores hipMemPoolReuseFollowEventDependencies
// test-skip: nvidia, because the card maps memory in larger granules than these sizes
CASE(another_stream_gets_a_busy_block_only_after_waiting_for_it) {
  hipMemPool_t pool = new_pool();
  hipStream_t freeing = new_stream(), other = new_stream();
  hipEvent_t freed = new_event();
  char* block = take(pool, 4096, freeing);
  Gate gate(freeing);
  HIP(hipFreeAsync(block, freeing));
  HIP(hipEventRecord(freed, freeing));
  EXPECT(take(pool, 4096, other) != block);
  HIP(hipStreamWaitEvent(other, freed, 0));
  set(pool, hipMemPoolReuseFollowEventDependencies, 0);
  EXPECT(take(pool, 4096, other) != block);
  set(pool, hipMemPoolReuseFollowEventDependencies, 1);
  EXPECT_EQ(take(pool, 4096, other), block);
  gate.open();
  HIP(hipDeviceSynchronize());
}

// test-skip: amd, because AMD's CLR ignores hipMemPoolReuseAllowInternalDependencies
// test-skip: nvidia, because the card maps memory in larger granules than these sizes
CASE(a_full_pool_makes_a_stream_wait_for_a_busy_block) {
  hipMemPool_t pool = new_pool(hipMemHandleTypeNone, 8192);
  hipStream_t freeing = new_stream(), other = new_stream();
  char* block = take(pool, 8192, freeing);
  void* none;
  HIP_FAILS(hipMallocFromPoolAsync(&none, 1, pool, other), hipErrorOutOfMemory);
  Gate gate(freeing);
  HIP(hipFreeAsync(block, freeing));
  HIP_FAILS(hipFreeAsync(block, freeing), hipErrorInvalidValue);
  EXPECT_EQ(take(pool, 8192, other), block);
  HIP_FAILS(hipStreamQuery(other), hipErrorNotReady);
  gate.open();
  HIP(hipStreamSynchronize(other));
}

// Each block is filled when it is taken, and read back just before it is freed.
CASE(random_traffic_never_gives_one_block_to_two_owners) {
  const int kSteps = 200;
  hipMemPool_t pool = new_pool();
  set(pool, hipMemPoolAttrReleaseThreshold, 16384);
  hipStream_t streams[] = {new_stream(), new_stream(), new_stream()};
  int* seen = pinned_zeros<int>(kSteps);
  struct Block { char* memory; hipStream_t stream; };
  std::map<int, Block> live;
  std::vector<int> checked;
  std::mt19937 random(3);
  for (int step = 1; step < kSteps; step++) {
    hipStream_t stream = streams[random() % 3];
    if (random() % 10 == 0) HIP(hipStreamSynchronize(stream));
    if (live.size() <= random() % 8) {
      live[step] = {take(pool, 1024 << random() % 4, stream), stream};
      HIP(hipMemsetD32Async(live[step].memory, step, 1, stream));
      continue;
    }
    auto [tag, block] = *std::next(live.begin(), random() % live.size());
    HIP(hipMemcpyAsync(seen + tag, block.memory, sizeof(int), hipMemcpyDeviceToHost, block.stream));
    HIP(hipFreeAsync(block.memory, block.stream));
    live.erase(tag);
    checked.push_back(tag);
  }
  HIP(hipDeviceSynchronize());
  EXPECT_GE(checked.size(), kSteps / 3);
  for (int tag : checked) EXPECT_EQ(seen[tag], tag);
}

__global__ void store(char* at, char value) { *at = value; }

// test-gpus: 2
// test-skip: no-peers, because it needs peer access
CASE(a_pool_opens_its_old_and_new_blocks_to_a_peer) {
  hipMemPool_t pool = new_pool();
  hipMemAccessDesc grant = {on_device(1), hipMemAccessFlagsProtReadWrite};
  hipMemAccessFlags flags;
  char* before = take(pool, 64, nullptr);
  HIP(hipMemPoolGetAccess(&flags, pool, &grant.location));
  EXPECT_EQ(flags, hipMemAccessFlagsProtNone);
  HIP(hipMemPoolSetAccess(pool, &grant, 1));
  HIP(hipMemPoolGetAccess(&flags, pool, &grant.location));
  EXPECT_EQ(flags, hipMemAccessFlagsProtReadWrite);
  char* after = take(pool, 64, nullptr);
  HIP(hipDeviceSynchronize());
  HIP(hipSetDevice(1));
  for (char* block : {before, after}) {
    store<<<1, 1>>>(block, 6);
    FINISH();
    EXPECT_EQ(contents(block, 1)[0], 6);
  }
  grant.location.id = 2;
  HIP_FAILS(hipMemPoolSetAccess(pool, &grant, 1), hipErrorInvalidDevice);
}

// test-gpus: 2
// test-skip: no-peers, because it needs peer access
// test-skip: amd, because AMD's CLR sometimes crashes on a handle that only its mapping keeps
CASE(a_mapping_knows_its_handle_and_its_access) {
  auto handle = new_physical(), found = handle;
  char* base = map(reserve(1), handle);
  HIP(hipMemRelease(handle));
  put(base, pattern(64));
  HIP(hipMemRetainAllocationHandle(&found, base + 1));
  EXPECT_EQ(found, handle);
  hipMemAllocationProp properties;
  HIP(hipMemGetAllocationPropertiesFromHandle(&properties, found));
  EXPECT(properties.requestedHandleType == kPhysical.requestedHandleType && properties.location.id == 0);

  unsigned long long flags;
  hipMemAccessDesc peer = {on_device(1), hipMemAccessFlagsProtReadWrite};
  HIP(hipMemGetAccess(&flags, &peer.location, base));
  EXPECT_EQ(flags, hipMemAccessFlagsProtNone);
  HIP(hipMemSetAccess(base, granule(), &peer, 1));
  HIP(hipMemGetAccess(&flags, &peer.location, base));
  EXPECT_EQ(flags, hipMemAccessFlagsProtReadWrite);
  HIP(hipSetDevice(1));
  store<<<1, 1>>>(base, 0);
  FINISH();
  HIP(hipSetDevice(0));
  EXPECT(contents(base, 2) == (Bytes{0, pattern(2)[1]}));
  HIP(hipMemUnmap(base, granule()));
  HIP(hipMemAddressFree(base, granule()));
}

CASE(a_reservation_takes_any_alignment) {
  for (size_t alignment = 1; alignment <= 4096; alignment *= 2) {
    void* base;
    HIP(hipMemAddressReserve(&base, granule(), alignment, nullptr, 0));
    EXPECT_EQ((uintptr_t)base % alignment, 0);
    HIP(hipMemAddressFree(base, granule()));
  }
}

// test-skip: amd, because AMD's CLR checks little of this, and leaves it to fail later
CASE(misused_mappings_are_refused) {
  const size_t size = granule();
  auto first = new_physical(), second = new_physical();
  char* base = reserve(3);
  map(base, first);
  map(base + size, second, hipMemAccessFlagsProtRead);
  HIP_FAILS(hipMemMap(base, size, 0, second, 0), hipErrorInvalidValue);
  HIP_FAILS(hipMemMap(base + 2 * size, 2 * size, 0, second, 0), hipErrorInvalidValue);
  HIP_FAILS(hipMemUnmap(base, size / 2), hipErrorInvalidValue);
  HIP_FAILS(hipMemAddressFree(base, 3 * size), hipErrorInvalidValue);
  HIP_FAILS(hipMemset(base + size - 4, 0, 8), hipErrorInvalidValue);
  HIP_FAILS(hipMemcpy(base, base + 2 * size - 4, 8, hipMemcpyDeviceToDevice), hipErrorInvalidValue);
  HIP_FAILS(hipFree(base), hipErrorInvalidValue);
  HIP(hipMemcpy(base, base + size - 4, 8, hipMemcpyDeviceToDevice));

  HIP(hipMemRelease(first));
  HIP_FAILS(hipMemRelease(first), hipErrorInvalidValue);
  HIP(hipMemUnmap(base, 2 * size));
  HIP_FAILS(hipMemMap(base, size, 0, first, 0), hipErrorInvalidValue);
  HIP(hipMemRelease(second));
  HIP(hipMemAddressFree(base, 3 * size));
}

CASE(a_stream_waits_until_its_condition_holds) {
  struct { unsigned flags; uint64_t value, mask, failing, passing; } rows[] = {
      {hipStreamWaitValueGte, 0x10, 0xff, 0x10f, 0x11},
      {hipStreamWaitValueEq, 0x10, 0xf0, 0x20, 0x1f},
      {hipStreamWaitValueAnd, 0x6, 0xc, 0xb, 0x4},
      {hipStreamWaitValueNor, 0x1, 0x3, 0x2, 0x1},
  };
  volatile uint64_t* words = pinned_zeros<uint64_t>(2);
  void *awaited = (void*)words, *done = (void*)(words + 1);
  hipStream_t stream = new_stream();
  for (auto row : rows)
    for (int shift : {0, 32}) {
      words[0] = row.failing << shift, words[1] = 0;
      if (shift) {
        HIP(hipStreamWaitValue64(stream, awaited, row.value << 32, row.flags, row.mask << 32));
        HIP(hipStreamWriteValue64(stream, done, 7ull << 32, 0));
      } else {
        HIP(hipStreamWaitValue32(stream, awaited, row.value, row.flags, row.mask));
        HIP(hipStreamWriteValue32(stream, done, 7, 0));
      }
      usleep(10000);
      EXPECT_EQ(words[1], 0);
      words[0] = row.passing << shift;
      EXPECT_EVENTUALLY(words[1] == 7ull << shift);
      HIP(hipStreamSynchronize(stream));
    }
  HIP_FAILS(hipStreamWaitValue32(stream, awaited, 0, 4, 0), hipErrorInvalidValue);
  HIP_FAILS(hipStreamWriteValue32(stream, &stream, 0, 0), hipErrorInvalidValue);
}

// test-env: GPU_MAX_HW_QUEUES=1
// test-skip: amd, because AMD's wait holds up the hardware queue that the write is in
CASE(a_batch_waits_for_a_write_that_is_submitted_later) {
  uint32_t* words = device_zeros<uint32_t>(4);
  hipStreamBatchMemOpParams batch[4] = {};
  batch[0].waitValue = {hipStreamMemOpWaitValue32, words, {5}, hipStreamWaitValueEq};
  batch[1].operation = hipStreamMemOpBarrier;
  batch[2].writeValue = {hipStreamMemOpWriteValue32, words + 1, {6}};
  hipStream_t waiter = new_stream();
  HIP_FAILS(hipStreamBatchMemOp(waiter, 4, batch, 0), hipErrorInvalidValue);
  HIP(hipStreamBatchMemOp(waiter, 3, batch, 0));
  HIP_FAILS(hipStreamQuery(waiter), hipErrorNotReady);
  HIP(hipStreamWriteValue32(new_stream(), words, 5, 0));
  HIP(hipStreamSynchronize(waiter));
  EXPECT_EQ(download(words, 2)[1], 6);
}
