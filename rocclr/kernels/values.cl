// Watches words of device memory for the streams that wait for them. `Entry` and `Parameters` in
// src/stream/value_poller.rs mirror the structures.

typedef unsigned int uint;
typedef unsigned long ulong;

enum { AT_LEAST, EQUAL, ANY_IN_BOTH, ANY_IN_NEITHER };

typedef struct {
  ulong address, value, mask;
  uint condition, bytes;
} Entry;

typedef struct {
  ulong entries;
  ulong flags;  // in host memory: one word that says to stop, and then one for each entry that is met
  uint count, passes;
} Parameters;

#define GROUP_SIZE 64
#define LOAD(pointer) __scoped_atomic_load_n(pointer, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM)
#define SET(pointer) __scoped_atomic_store_n(pointer, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM)

static int is_met(Entry entry) {
  ulong word = entry.bytes == 8 ? LOAD((global ulong*)entry.address) : LOAD((global uint*)entry.address);
  switch (entry.condition) {
    case AT_LEAST: return (word & entry.mask) >= entry.value;
    case EQUAL: return (word & entry.mask) == entry.value;
    case ANY_IN_BOTH: return (word & entry.mask & entry.value) != 0;
    default: return (~(word | entry.value) & entry.mask) != 0;
  }
}

// One work-item for each entry. It ends as soon as one is met, and otherwise after a while, so that
// it holds no ring for long and trips no watchdog.
kernel void watch_words(Parameters parameters) {
  uint index = __builtin_amdgcn_workgroup_id_x() * GROUP_SIZE + __builtin_amdgcn_workitem_id_x();
  if (index >= parameters.count) return;
  Entry entry = ((global const Entry*)parameters.entries)[index];
  global uint* flags = (global uint*)parameters.flags;
  // The flags are set inside the loop: after it, a lane would have to wait for the rest of its wave.
  for (uint pass = 0; pass < parameters.passes; pass++) {
    if (is_met(entry)) {
      SET(&flags[1 + index]);
      SET(&flags[0]);
    }
    if (LOAD(&flags[0])) return;
    __builtin_amdgcn_s_sleep(1);
  }
}
