/* What the tests of memory share. */
#include "cases.h"

using Bytes = std::vector<unsigned char>;

/* No byte is 0, and no two near ones are alike. */
inline Bytes pattern(size_t size, unsigned seed = 0) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; i++) bytes[i] = 1 + (i * 7 + i / 251 + seed) % 251;
  return bytes;
}

inline Bytes contents(const void* memory, size_t size) {
  Bytes bytes(size);
  HIP(hipDeviceSynchronize());
  HIP(hipMemcpy(bytes.data(), memory, size, hipMemcpyDefault));
  return bytes;
}

inline void put(void* memory, const Bytes& bytes) {
  HIP(hipMemcpy(memory, bytes.data(), bytes.size(), hipMemcpyDefault));
  HIP(hipDeviceSynchronize());
}

inline hipMemLocation on_device(int ordinal) { return {hipMemLocationTypeDevice, ordinal}; }

inline hipMemPool_t new_pool(hipMemAllocationHandleType handles = hipMemHandleTypeNone, size_t limit = 0) {
  hipMemPoolProps properties = {hipMemAllocationTypePinned, handles, on_device(0), nullptr, limit};
  hipMemPool_t pool;
  HIP(hipMemPoolCreate(&pool, &properties));
  return pool;
}

inline uint64_t pool_attribute(hipMemPool_t pool, hipMemPoolAttr attribute) {
  uint64_t bytes = 1;
  HIP(hipMemPoolGetAttribute(pool, attribute, &bytes));
  return bytes;
}

inline void set(hipMemPool_t pool, hipMemPoolAttr attribute, uint64_t value) {
  HIP(hipMemPoolSetAttribute(pool, attribute, &value));
}

inline char* take(hipMemPool_t pool, size_t size, hipStream_t stream) {
  char* memory;
  HIP(hipMallocFromPoolAsync((void**)&memory, size, pool, stream));
  return memory;
}

const hipMemAllocationProp kPhysical = {hipMemAllocationTypePinned, hipMemHandleTypePosixFileDescriptor,
                                        {hipMemLocationTypeDevice, 0}};

inline size_t granule() {
  size_t size = 0;
  HIP(hipMemGetAllocationGranularity(&size, &kPhysical, hipMemAllocationGranularityRecommended));
  return size;
}

inline hipMemGenericAllocationHandle_t new_physical() {
  hipMemGenericAllocationHandle_t handle;
  HIP(hipMemCreate(&handle, granule(), &kPhysical, 0));
  return handle;
}

inline char* reserve(size_t granules) {
  char* base;
  HIP(hipMemAddressReserve((void**)&base, granules * granule(), 0, nullptr, 0));
  return base;
}

inline char* map(char* at, hipMemGenericAllocationHandle_t handle,
                 hipMemAccessFlags flags = hipMemAccessFlagsProtReadWrite) {
  hipMemAccessDesc access = {on_device(0), flags};
  HIP(hipMemMap(at, granule(), 0, handle, 0));
  HIP(hipMemSetAccess(at, granule(), &access, 1));
  return at;
}
