// Built without HIP's headers or device libraries, which would take most of the tests' time.
#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE extern "C" __attribute__((device, used, noinline, visibility("protected")))
#define SHARED __attribute__((shared))
#define LOCAL __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()
#define BARRIER                                          \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
  __builtin_amdgcn_s_barrier();                          \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#define READ(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define ADD(place, amount) __atomic_fetch_add(place, amount, __ATOMIC_ACQ_REL)
typedef unsigned word;

KERNEL copy(word* to, const word* from) { to[GROUP * 64 + LOCAL] = from[GROUP * 64 + LOCAL]; }

// Groups are 8 x 3 x 2, and the grid is at most 32 x 32 wide.
KERNEL count_items(word* counts) {
  word x = GROUP * 8 + LOCAL, y = __builtin_amdgcn_workgroup_id_y() * 3 + __builtin_amdgcn_workitem_id_y();
  word z = __builtin_amdgcn_workgroup_id_z() * 2 + __builtin_amdgcn_workitem_id_z();
  ADD(&counts[(z * 32 + y) * 32 + x], 1);
}

// Wave n leaves after n rounds. In each round, every wave that is left takes its right neighbour's value.
KERNEL leave_early(word* out) {
  SHARED word ring[256];
  word value = LOCAL, wave = __builtin_amdgcn_readfirstlane(LOCAL / 32);
  for (word round = 0; round < wave; round++) {
    ring[LOCAL] = value;
    BARRIER;
    if (wave % 2) __builtin_amdgcn_s_sleep(1);
    value += wave == 7 ? 1 : ring[LOCAL + 32];
    BARRIER;
  }
  out[GROUP * 256 + LOCAL] = value;
}

// The waves go in reverse order, with no barrier between their turns.
KERNEL take_turns(word* order) {
  SHARED volatile word turn;
  turn = 3;
  BARRIER;
  word wave = __builtin_amdgcn_readfirstlane(LOCAL / 32);
  while (turn != wave) {}
  if (LOCAL % 32 == 0) order[wave] = ADD(&order[4], 1), turn = wave - 1;
}

// Reuses the word that it has broadcast, with no barrier after the reads.
KERNEL share_tickets(word* tickets, word* sums) {
  SHARED volatile word broadcast;
  word sum = 0;
  for (word round = 0; round < 5; round++) {
    if (LOCAL == 0) broadcast = ADD(tickets, 1);
    BARRIER;
    sum += broadcast;
  }
  sums[LOCAL] = sum;
}

KERNEL meet(word* arrived, word* seen, word groups, word sleep) {
  if (LOCAL == 0) {
    ADD(arrived, 1);
    while (READ(arrived) < groups)
      if (sleep) __builtin_amdgcn_s_sleep(1);
  }
  BARRIER;
  seen[GROUP] = READ(arrived);
}

// As `meet`, but the second wave waits for the first by spinning on the LDS.
KERNEL meet_spinning(word* arrived, word* seen, word groups) {
  SHARED volatile word all_came;
  all_came = 0;
  BARRIER;
  if (LOCAL == 0) {
    ADD(arrived, 1);
    while (READ(arrived) < groups) {}
    all_came = 1;
  }
  if (__builtin_amdgcn_readfirstlane(LOCAL) != 0)
    while (!all_came) {}
  seen[GROUP] = READ(arrived);
}

KERNEL answer(word* mine, word* theirs) {
  ADD(mine, 1);
  while (!READ(theirs)) {}
}

KERNEL forever(word* started) {
  ADD(started, 1);
  for (;;) asm volatile("s_nop 0");
}

DEVICE word fibonacci(word n) {
  volatile word kept[2] = {n, 0};
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(kept[0] - 2) + kept[1];
}

KERNEL call(word* out, word (*function)(word)) { out[LOCAL] = function(LOCAL % 12); }

KERNEL through_flat(word* out) {
  SHARED word shared[64];
  word own[4] = {}, *places[] = {&shared[LOCAL], &own[LOCAL % 4], &out[64 + LOCAL]};
  word* volatile place = places[LOCAL % 3];
  shared[LOCAL] = 0;
  *place = 7;
  out[LOCAL] = shared[LOCAL] * 100 + own[LOCAL % 4] * 10 + out[64 + LOCAL];
}

KERNEL read_lds(word* out, word index) {
  extern SHARED word dynamic[];
  dynamic[LOCAL] = LOCAL + 1;
  BARRIER;
  out[LOCAL] = dynamic[index + LOCAL];
}

KERNEL trap(word* out) {
  if (GROUP == 3 && LOCAL == 40) __builtin_trap();
  BARRIER;
  out[0] = 1;
}

KERNEL illegal() { asm volatile("s_nop 0\n.long 0xffffffff"); }

// Lifting this to its end fails.
DEVICE void huge() { asm volatile(".rept 50000\ns_nop 0\n.endr\n.long 0xffffffff"); }

KERNEL may_call_huge(word* out, word calls) {
  if (calls) huge();
  out[LOCAL] = LOCAL + 1;
}

KERNEL churn(word* out, word turns) {
  word state = GROUP * 64 + LOCAL;
  for (word turn = 0; turn < turns; turn++) state = (state ^ state >> 7) * 2654435761u + turn;
  out[GROUP * 64 + LOCAL] = state;
}

// Each group adds up `count` words of its row, `stride` apart. Waves beyond the count have nothing to add.
KERNEL sum_rows(word* sums, const word* rows, const word* bias, word count, word stride) {
  SHARED word parts[128];
  word sum = 0;
  for (word column = LOCAL; column < count; column += 128) sum += rows[(GROUP * count + column) * stride];
  parts[LOCAL] = sum;
  for (word width = 64; width > 0; width /= 2) {
    BARRIER;
    if (LOCAL < width) parts[LOCAL] += parts[LOCAL + width];
  }
  if (LOCAL == 0) sums[GROUP] = parts[0] + (bias ? bias[GROUP] : 0);
}

// Each thread has 8 by 4 sums. `spread` is how many threads share the rows of `a`.
template <class Number, word spread>
__attribute__((device, always_inline)) void multiply(Number* out, const Number* a, const Number* b, word depth) {
  SHARED Number left[4][512], right[4][256];
  Number sums[8][4] = {};
  for (word done = 0; done < depth; done += 4) {
    for (word step = 0; step < 4; step++) {
      for (word row = LOCAL; row < 512; row += 64) left[step][row] = a[(done + step) * 512 + row];
      for (word column = LOCAL; column < 256; column += 64) right[step][column] = b[(done + step) * 256 + column];
    }
    BARRIER;
#pragma unroll
    for (word term = 0; term < 4 * 32; term++) {
      word step = term / 32, i = term / 4 % 8, j = term % 4;
      sums[i][j] += left[step][LOCAL / spread * 8 + i] * right[step][LOCAL * 4 + j];
    }
    BARRIER;
  }
#pragma unroll
  for (word sum = 0; sum < 32; sum++) out[LOCAL * 32 + sum] = sums[sum / 4][sum % 4];
}

KERNEL multiply_shared_rows(float* out, const float* a, const float* b, word depth) { multiply<float, 16>(out, a, b, depth); }
KERNEL multiply_own_rows(float* out, const float* a, const float* b, word depth) { multiply<float, 1>(out, a, b, depth); }
KERNEL multiply_doubles(double* out, const double* a, const double* b, word depth) { multiply<double, 16>(out, a, b, depth); }

// The rows of `to` are `pitch` apart, so a wave's words are consecutive unless it meets the end of a row.
KERNEL fill_rows(word* to, word width, word pitch) {
  word item = GROUP * 64 + LOCAL;
  to[item / width * pitch + item % width] = item + 1;
}

// Halves that are each lane's own, that two, four or all lanes share, and that have just been rounded.
KERNEL mix_halves(_Float16* out, const _Float16* in) {
  word item = GROUP * 64 + LOCAL;
  const _Float16* own = in + GROUP * 256;
  _Float16 first = __builtin_fmaf16(own[LOCAL], own[64 + LOCAL / 4 * 3], own[255]);
  out[item] = __builtin_fmaf16(first, own[128 + LOCAL * 2 + 1], own[LOCAL / 2] * own[128 + LOCAL * 2]);
}

// All groups read the same `weights`. The second read is of what the wave itself has stored, unless `out` is apart.
KERNEL weigh(word* out, word* weights, word* changed) {
  word first = weights[LOCAL % 32];
  changed[LOCAL % 32] = 7;
  out[GROUP * 64 + LOCAL] = first * (GROUP + 1) + weights[32 + LOCAL % 32];
}

// The waves hand floats on through the LDS: in place, turned about, and over a word that some lanes replace.
KERNEL hand_on(float* out, const float* in) {
  SHARED float words[3][32];
  word lane = LOCAL % 32;
  float own = in[GROUP * 128 + LOCAL] * in[GROUP * 128 + 127 - LOCAL];
  if (LOCAL >= 32) words[LOCAL / 32 - 1][lane] = own;
  BARRIER;
  if (LOCAL >= 32) return;
  if (lane < 5) words[2][lane] = 0;
  out[GROUP * 64 + lane] = own + words[0][lane] + words[1][31 - lane] + words[2][lane] + 0.0f;
  out[GROUP * 64 + 32 + lane] = words[0][lane];
}

// Some lanes leave before the others swap words.
KERNEL swap_among_few(word* out, const word* in, word count) {
  word item = GROUP * 64 + LOCAL;
  if (item >= count) return;
  word sum = in[item];
  for (word distance = 16; distance > 0; distance /= 2) sum += __builtin_amdgcn_ds_bpermute((LOCAL ^ distance) * 4, sum);
  out[item] = sum;
}

// Two runs of three matrix instructions. The middle result of the second is stored too.
KERNEL multiply_on(float* out, const _Float16* in) {
  typedef _Float16 Halves __attribute__((ext_vector_type(16)));
  typedef float Sums __attribute__((ext_vector_type(8)));
  Halves factors[4];
  for (word index = 0; index < 4; index++) factors[index] = ((const Halves*)in)[(GROUP * 4 + index) * 16 + LOCAL % 16];
  Sums first = {}, second = {}, middle;
  for (word step = 0; step < 3; step++) {
    first = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(factors[step], factors[step + 1], first);
    second = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(factors[3 - step], factors[step], second);
    if (step == 1) middle = second;
  }
  Sums* own = (Sums*)out + (GROUP * 64 + LOCAL) * 3;
  own[0] = first, own[1] = second, own[2] = middle;
}

// Only the waves at the ends have lanes that disagree, and the last test follows a store.
KERNEL blur(word* out, const word* in, word count) {
  int item = GROUP * 64 + LOCAL;
  if (item >= count) return;
  if (item < 1 || item > 3000) {
    out[item] += in[item];
  } else {
    out[item] += in[item - 1] + in[item + 1];
  }
  __builtin_amdgcn_wave_barrier();
  if (item < 1000) out[4096 + item] = in[item + 7];
}

KERNEL long_hash(word* out) {
  word state = LOCAL;
#pragma unroll
  for (word turn = 0; turn < 800; turn++) state = (state ^ state >> 7) * 2654435761u + turn;
  out[LOCAL] = state;
}
