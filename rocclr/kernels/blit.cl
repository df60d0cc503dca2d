// Copies and fills a box of bytes, in units of 1, 4, 8 or 16 bytes. It uses no device library and no hidden argument,
// so the prebuilt code suits every ROCm release. `Parameters` in src/transfer/blit.rs mirrors the parameters.

typedef unsigned char uchar;
typedef unsigned int uint;
typedef unsigned long ulong;

typedef struct {
  ulong to, to_row, to_slice;
  ulong from, from_row, from_slice;
  ulong width, height, depth;  // the width in units
  ulong row_bytes;
  uint pattern[4];
  uint group[2];
  uint grid[3];                // in work-items; a larger box is covered in strides
} Box;

#define FOR_EACH_UNIT(box)                                                                                  \
  for (ulong z = __builtin_amdgcn_workgroup_id_z(); z < box.depth; z += box.grid[2])                        \
    for (ulong y = __builtin_amdgcn_workgroup_id_y() * box.group[1] + __builtin_amdgcn_workitem_id_y();     \
         y < box.height; y += box.grid[1])                                                                  \
      for (ulong x = __builtin_amdgcn_workgroup_id_x() * box.group[0] + __builtin_amdgcn_workitem_id_x();   \
           x < box.width; x += box.grid[0])

#define TO(T) ((global T*)(box.to + z * box.to_slice + y * box.to_row))[x]
#define FROM(T) ((const global T*)(box.from + z * box.from_slice + y * box.from_row))[x]

typedef uint Wide __attribute__((ext_vector_type(4)));

static uint word(Box box, uint index) {
  return index & 2 ? (index & 1 ? box.pattern[3] : box.pattern[2]) : (index & 1 ? box.pattern[1] : box.pattern[0]);
}

kernel void copy_1(Box box) { FOR_EACH_UNIT(box) TO(uchar) = FROM(uchar); }
kernel void copy_4(Box box) { FOR_EACH_UNIT(box) TO(uint) = FROM(uint); }
kernel void copy_8(Box box) { FOR_EACH_UNIT(box) TO(ulong) = FROM(ulong); }
kernel void copy_16(Box box) { FOR_EACH_UNIT(box) TO(Wide) = FROM(Wide); }

typedef Wide __attribute__((aligned(1))) UnalignedWide;
typedef uint __attribute__((aligned(1))) UnalignedWord;

// For any alignment. A unit is what a row has of 16 aligned bytes of the destination, and the hardware takes the
// unaligned load.
kernel void copy_unaligned(Box box) {
  FOR_EACH_UNIT(box) {
    ulong row = box.to + z * box.to_slice + y * box.to_row;
    ulong distance = box.from + z * box.from_slice + y * box.from_row - row;
    ulong unit = (row & ~15ul) + 16 * x;
    ulong at = unit < row ? row : unit;
    ulong end = unit + 16 < row + box.row_bytes ? unit + 16 : row + box.row_bytes;
    if (at + 16 == end) {
      *(global Wide*)at = *(const global UnalignedWide*)(at + distance);
      continue;
    }
    // Whole words are not torn, since somebody may be polling one.
    while (at < end) {
      if (at % 4 == 0 && at + 4 <= end) {
        *(global uint*)at = *(const global UnalignedWord*)(at + distance);
        at += 4;
      } else {
        *(global uchar*)at = *(const global uchar*)(at + distance);
        at += 1;
      }
    }
  }
}

// Each row starts at the pattern's first byte.
kernel void fill_1(Box box) { FOR_EACH_UNIT(box) TO(uchar) = word(box, (uint)x >> 2) >> ((uint)x & 3) * 8; }
kernel void fill_4(Box box) { FOR_EACH_UNIT(box) TO(uint) = word(box, (uint)x); }
kernel void fill_8(Box box) {
  FOR_EACH_UNIT(box) TO(ulong) = word(box, 2 * (uint)x) | (ulong)word(box, 2 * (uint)x + 1) << 32;
}
kernel void fill_16(Box box) {
  FOR_EACH_UNIT(box) TO(Wide) = (Wide)(box.pattern[0], box.pattern[1], box.pattern[2], box.pattern[3]);
}
