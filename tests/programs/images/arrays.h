#include "cases.h"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

template <class T> std::vector<T> counting(size_t count, int first = 0) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; i++) values[i] = first + i;
  return values;
}

/* Copies a box of elements between dense rows in `memory` and an array. */
inline hipError_t copy_box(bool to_array, hipArray_t array, hipPos at, hipExtent box, void* memory, size_t element) {
  hipMemcpy3DParms copy = {};
  (to_array ? copy.dstArray : copy.srcArray) = array;
  (to_array ? copy.dstPos : copy.srcPos) = at;
  (to_array ? copy.srcPtr : copy.dstPtr) = make_hipPitchedPtr(memory, box.width * element, box.width, box.height);
  copy.extent = box;
  copy.kind = hipMemcpyDefault;
  return hipMemcpy3D(&copy);
}

inline hipExtent whole(hipExtent size) { return {size.width, size.height ?: 1, size.depth ?: 1}; }

inline size_t elements(hipExtent size) { return size.width * whole(size).height * whole(size).depth; }

/* An array whose elements count up from `first`. */
template <class T> hipArray_t counting_array(hipExtent size, unsigned flags = 0, int first = 0) {
  hipChannelFormatDesc format = hipCreateChannelDesc<T>();
  hipArray_t array;
  HIP(hipMalloc3DArray(&array, &format, size, flags));
  HIP(copy_box(true, array, {}, whole(size), counting<T>(elements(size), first).data(), sizeof(T)));
  return array;
}

template <class T> std::vector<T> contents(hipArray_t array) {
  hipExtent size;
  HIP(hipArrayGetInfo(nullptr, &size, nullptr, array));
  std::vector<T> seen(elements(size));
  HIP(copy_box(false, array, {}, whole(size), seen.data(), sizeof(T)));
  return seen;
}

#define EXPECT_VALUES(seen, ...)                                                \
  do {                                                                          \
    auto all_seen = seen;                                                       \
    decltype(all_seen) all_wanted = __VA_ARGS__;                                \
    EXPECT_EQ(all_seen.size(), all_wanted.size());                              \
    for (size_t i = 0; i < all_seen.size(); i++) EXPECT_NEAR(all_seen[i], all_wanted[i], 1e-3); \
  } while (0)
