// Moves a box of texels, bit for bit, to or from a tiled image. The images are seen in an unsigned format whose
// channels are at most 32 bits wide. `Parameters` in src/transfer/texels.rs mirrors the parameters.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef uint Texel __attribute__((ext_vector_type(4)));
typedef float Colour __attribute__((ext_vector_type(4)));
typedef uint Descriptor __attribute__((ext_vector_type(8), aligned(8)));

// A copy may start at any byte of a buffer.
typedef ushort Bytes2 __attribute__((aligned(1)));
typedef uint Bytes4 __attribute__((aligned(1)));
typedef uint Bytes8 __attribute__((ext_vector_type(2), aligned(1)));
typedef uint Bytes16 __attribute__((ext_vector_type(4), aligned(1)));

// HSA's geometries, and two more.
enum { D1, D2, D3, D1_ARRAY, D2_ARRAY, ROWS = 16, PATTERN };

typedef struct {
  Descriptor words;  // an image's descriptor, or the pattern
  ulong address, row, slice;
  uint origin[3];
  uint kind;
} End;

typedef struct {
  End to, from;
  uint size[3];
  uint group[2];
  uint texel_bytes;
} Box;

// These have no image instructions, and the runtime does not ask them for the kernel.
#if !defined(__gfx942__) && !defined(__gfx950__)

// Clang has no built-ins for these, and the device library's wrappers would tie the code to one release.
#define INTRINSICS(shape, ...)                                                                     \
  Colour load_##shape(uint channels, __VA_ARGS__, Descriptor, uint, uint)                          \
      __asm("llvm.amdgcn.image.load." #shape ".v4f32.i32.v8i32");                                  \
  void store_##shape(Colour, uint channels, __VA_ARGS__, Descriptor, uint, uint)                   \
      __asm("llvm.amdgcn.image.store." #shape ".v4f32.i32.v8i32");
INTRINSICS(1d, uint)
INTRINSICS(2d, uint, uint)
INTRINSICS(3d, uint, uint, uint)
INTRINSICS(1darray, uint, uint)
INTRINSICS(2darray, uint, uint, uint)

#define AT(T) (*(global T*)(end.address + z * end.slice + y * end.row + x * bytes))
#define LOAD(shape, ...) __builtin_astype(load_##shape(15, __VA_ARGS__, end.words, 0, 0), Texel)
#define STORE(shape, ...) store_##shape(__builtin_astype(texel, Colour), 15, __VA_ARGS__, end.words, 0, 0)

// The layers of a 1D array come as rows or as slices, and the other coordinate is 0.
static Texel load(End end, uint bytes, uint x, uint y, uint z) {
  x += end.origin[0], y += end.origin[1], z += end.origin[2];
  switch (end.kind) {
    case D1: return LOAD(1d, x);
    case D2: return LOAD(2d, x, y);
    case D3: return LOAD(3d, x, y, z);
    case D1_ARRAY: return LOAD(1darray, x, y + z);
    case D2_ARRAY: return LOAD(2darray, x, y, z);
    case PATTERN: return end.words.lo;
  }
  switch (bytes) {
    case 1: return (Texel)(AT(uchar), 0, 0, 0);
    case 2: return (Texel)(AT(Bytes2), 0, 0, 0);
    case 4: return (Texel)(AT(Bytes4), 0, 0, 0);
    case 8: return (Texel)(AT(Bytes8), 0, 0);
    default: return AT(Bytes16);
  }
}

static void store(End end, uint bytes, uint x, uint y, uint z, Texel texel) {
  x += end.origin[0], y += end.origin[1], z += end.origin[2];
  switch (end.kind) {
    case D1: STORE(1d, x); return;
    case D2: STORE(2d, x, y); return;
    case D3: STORE(3d, x, y, z); return;
    case D1_ARRAY: STORE(1darray, x, y + z); return;
    case D2_ARRAY: STORE(2darray, x, y, z); return;
  }
  switch (bytes) {
    case 1: AT(uchar) = texel.x; return;
    case 2: AT(Bytes2) = texel.x; return;
    case 4: AT(Bytes4) = texel.x; return;
    case 8: AT(Bytes8) = texel.xy; return;
    default: AT(Bytes16) = texel;
  }
}

kernel void move_texels(Box box) {
  uint x = __builtin_amdgcn_workgroup_id_x() * box.group[0] + __builtin_amdgcn_workitem_id_x();
  uint y = __builtin_amdgcn_workgroup_id_y() * box.group[1] + __builtin_amdgcn_workitem_id_y();
  uint z = __builtin_amdgcn_workgroup_id_z();
  if (x < box.size[0] && y < box.size[1])
    store(box.to, box.texel_bytes, x, y, z, load(box.from, box.texel_bytes, x, y, z));
}

#endif
