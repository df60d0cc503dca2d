// What a launch costs once its stream has met the kernel: no heap allocation, and one lock.
// test-skip: amd, because AMD's CLR allocates and takes several locks
#include <link.h>
#include <signal.h>

#include "cases.h"

__global__ void add(int* out, int amount) { *out += amount; }

static uintptr_t runtime_start, runtime_end;
static thread_local long allocations, locks, instructions;

static bool in_runtime(const void* code) { return uintptr_t(code) - runtime_start < runtime_end - runtime_start; }

extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void*, size_t), *__libc_memalign(size_t, size_t);
#define COUNTED(call) (allocations += in_runtime(__builtin_return_address(0)), call)
#ifndef __HIP_DEVICE_COMPILE__
void* malloc(size_t size) noexcept { return COUNTED(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) noexcept { return COUNTED(__libc_calloc(count, size)); }
void* realloc(void* old, size_t size) noexcept { return COUNTED(__libc_realloc(old, size)); }
int posix_memalign(void** out, size_t alignment, size_t size) noexcept { return !(*out = COUNTED(__libc_memalign(alignment, size))); }
#endif
}

__attribute__((constructor)) static void find_runtime() {
  dl_iterate_phdr([](dl_phdr_info* library, size_t, void*) {
    for (int i = 0; i < library->dlpi_phnum && strstr(library->dlpi_name, "libamdhip64"); i++)
      if (auto segment = library->dlpi_phdr[i]; segment.p_type == PT_LOAD && segment.p_flags & PF_X)
        runtime_start = library->dlpi_addr + segment.p_vaddr, runtime_end = runtime_start + segment.p_memsz;
    return 0;
  }, nullptr);
}

CASE(a_launch_allocates_nothing) {
  int* out = device_zeros<int>(1);
  for (hipStream_t stream : {new_stream(), hipStream_t{}}) {
    // A batch fills more than one chunk of arguments.
    auto batch = [&] {
      long before = allocations;
      for (int i = 0; i < 1200; i++) add<<<1, 1, 0, stream>>>(out, 1);
      long made = allocations - before;
      HIP(hipStreamSynchronize(stream));
      return made;
    };
    // The first batch allocates, which shows that the counting works. The next few may still grow the stream's lists.
    EXPECT_GE(batch(), 1);
    int quiet = 0;
    for (int tries = 0; tries < 20 && quiet < 3; tries++) quiet = batch() ? 0 : quiet + 1;
    EXPECT_EQ(quiet, 3);
  }
}

// Steps through a launch. Taking a lock is the one instruction with a lock prefix that the runtime may execute.
CASE(a_launch_takes_one_lock) {
  const long trap_flag = 0x100;
  struct sigaction on_step = {};
  on_step.sa_flags = SA_SIGINFO;
  on_step.sa_sigaction = [](int, siginfo_t*, void* context) {
    auto* next = (const unsigned char*)((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP];
    if (in_runtime(next)) instructions++, locks += next[0] == 0xf0;
  };
  sigaction(SIGTRAP, &on_step, nullptr);
  int* out = device_zeros<int>(1);
  hipStream_t stream = new_stream();
  add<<<1, 1, 0, stream>>>(out, 1);
#ifndef __HIP_DEVICE_COMPILE__
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | trap_flag);
  add<<<1, 1, 0, stream>>>(out, 2);
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~trap_flag);
#endif
  FINISH();
  EXPECT_EQ(download(out, 1)[0], 3);
  EXPECT_GE(instructions, 50);
  EXPECT_EQ(locks, 1);
}
