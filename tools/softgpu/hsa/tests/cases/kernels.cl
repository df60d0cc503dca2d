// Kernels for the cases. They use no device library, so they reach hidden arguments by offset.
#define ID (__builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x())
#define HIDDEN(type, offset) (*(constant type *)((constant char *)__builtin_amdgcn_implicitarg_ptr() + offset))
#define POINTER(type, offset) ((volatile global type *)HIDDEN(ulong, offset))

#ifdef KERNELS
kernel void nothing(void) {}
kernel void fill(global uint *out, uint value) { out[ID] = value; }
kernel void increment(global uint *out, global const uint *in) { out[ID] = in[ID] + 1; }
kernel void trap(void) { __builtin_trap(); }
kernel void illegal(void) { __asm__ volatile(".long 0xffffffff"); }
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void groups_of_64(void) {}

kernel void spin(volatile global uint *flags) {
  flags[1] = 1;
  while (!flags[0]) __builtin_amdgcn_s_sleep(1);
}

kernel void use_lds(global uint *out, uint index) {
  volatile local uint shared[64];
  shared[index] = 1;
  *out = shared[0];
}

kernel void use_scratch(global uint *out, uint index) {
  volatile uint stack[64];
  stack[index] = 1;
  *out = stack[index];
}

// Adds 1 to an amd_signal_t and raises its event, as the device library does.
kernel void raise(global ulong *signal) {
  __atomic_fetch_add(signal + 1, 1, __ATOMIC_RELEASE);
  *(volatile global ulong *)signal[2] = (uint)signal[3];
  __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane((uint)signal[3] & 0xff));
}

kernel void read_texel(global float *out, constant int *image, int x, int y, int z) {
  typedef int Descriptor __attribute__((ext_vector_type(8)));
  extern float load_3d(int, int, int, int, Descriptor, int, int) __asm("llvm.amdgcn.image.load.3d.f32.i32.v8i32");
  *out = load_3d(1, x, y, z, *(constant Descriptor *)image, 0, 0);
}

kernel void use_heap(global ulong *out) { *out = *POINTER(ulong, 96); }
kernel void use_sync_record(global uint *out) { *out = POINTER(uint, 88)[8]; }

// Puts packet 0 on the ready stack, waits for its control word to clear, and reads the reply.
kernel void call_host(global ulong *out) {
  volatile global ulong *buffer = POINTER(ulong, 80);
  buffer[4] = buffer[5] + 1;
  while (((volatile global uint *)buffer[0])[5]) __builtin_amdgcn_s_sleep(1);
  *out = *(volatile global ulong *)buffer[1];
}
#endif

#ifdef PRINTF
global char *__printf_alloc(uint size) { return (global char *)POINTER(char, 72) + 8; }
kernel void print(void) { printf("%d\n", 1); }
#endif

#ifdef EXTERNAL
extern __attribute__((weak, visibility("default"))) constant uint outside;
__attribute__((visibility("default"))) constant uint inside = 5;
kernel void add_variables(global uint *out) { *out = outside + *(volatile constant uint *)&inside; }
#endif

#ifdef LIFETIME
#define VISIBLE __attribute__((visibility("protected")))
VISIBLE int state;
VISIBLE int *managed;
VISIBLE int managed_value __asm("managed.managed");
__attribute__((constructor)) static void begin(void) { *(volatile int *)&state = 1; }
__attribute__((destructor)) static void end(void) { *(volatile int *)&state = 2; }
VISIBLE __attribute__((amdgpu_kernel)) void nothing(void) {}
#endif
