// Work waits only for what it depends on, and waiting costs no thread.
// test-skip: amd, because AMD's CLR shares its queues and engines, and stalls in most of these
#include <dlfcn.h>
#include <pthread.h>

#include <random>

#include "holds.h"

// Large enough for a copy engine.
constexpr size_t COPY_INTS = 1 << 14, COPY_BYTES = COPY_INTS * sizeof(int);

template <class Body> void with_each_hold(Body body) {
  for (int kind = 0; kind < HOLD_KINDS; kind++) {
    Hold hold(kind);
    body(hold);
    FINISH();
  }
}

void expect_to_finish(hipStream_t stream) { EXPECT_EVENTUALLY(hipStreamQuery(stream) == hipSuccess); }

hipError_t raise_cooperatively(int* flag, hipStream_t stream) {
  int times = 1;
  void* arguments[] = {&flag, &times};
  return hipLaunchCooperativeKernel((void*)raise_flag, 1, 1, arguments, 0, stream);
}

CASE(a_copy_passes_any_number_of_copies_that_wait) {
  constexpr int WAITING = 12;
  int* host = pinned_zeros<int>(2 * (WAITING + 1) * COPY_INTS);
  int* device = device_zeros<int>(2 * (WAITING + 1) * COPY_INTS);
  auto copy_both_ways = [&](int index, hipStream_t stream) {
    size_t first = 2 * index * COPY_INTS, second = first + COPY_INTS;
    HIP(hipMemcpyAsync(device + first, host + first, COPY_BYTES, hipMemcpyDefault, stream));
    HIP(hipMemcpy2DAsync(host + second, 1024, device + second, 1024, 512, 64, hipMemcpyDefault, stream));
  };
  with_each_hold([&](Hold& hold) {
    hipStream_t held = new_stream(), idle = new_stream();
    hipEvent_t event = new_event();
    hold.apply(held);
    HIP(hipEventRecord(event, held));
    for (int i = 0; i < WAITING; i++) {
      hipStream_t stream = new_stream();
      HIP(hipStreamWaitEvent(stream, event, 0));
      copy_both_ways(i, stream);
    }
    copy_both_ways(WAITING, idle);
    expect_to_finish(idle);
    hold.release();
  });
}

CASE(a_held_stream_holds_up_no_cooperative_launch) {
  with_each_hold([](Hold& hold) {
    int* flags = pinned_zeros<int>(2);
    hipStream_t held = new_stream(), other = new_stream();
    hold.apply(held);
    HIP(raise_cooperatively(flags, held));
    HIP(raise_cooperatively(flags + 1, other));
    expect_to_finish(other);
    EXPECT(!is_up(flags) && is_up(flags + 1));
    hold.release();
    EXPECT_EVENTUALLY(is_up(flags));
  });
}

CASE(more_cooperative_launches_than_their_queue_holds_all_run) {
  int* flags = pinned_zeros<int>(301);
  hipStream_t stream = new_stream();
  void* arguments[] = {&flags};
  HIP(hipLaunchCooperativeKernel((void*)spin_until, 1, 1, arguments, 0, stream));
  for (int i = 1; i <= 300; i++) HIP(raise_cooperatively(flags + i, stream));
  raise_on_host(flags);
  FINISH();
  for (int i = 1; i <= 300; i++) EXPECT(is_up(flags + i));
}

void kernels_pass_a_spinning_one() {
  int* flags = pinned_zeros<int>(41);
  hipStream_t busy = new_stream();
  hipEvent_t event = new_event();
  spin_until<<<1, 1, 0, busy>>>(flags);
  HIP(hipEventRecord(event, busy));
  // The first twenty wait for it, on every hardware queue that they can get.
  for (int i = 1; i <= 40; i++) {
    hipStream_t stream = new_stream();
    if (i <= 20) HIP(hipStreamWaitEvent(stream, event, 0));
    raise_flag<<<1, 1, 0, stream>>>(flags + i, 1);
  }
  for (int i = 21; i <= 40; i++) EXPECT_EVENTUALLY(is_up(flags + i));
  for (int i = 1; i <= 20; i++) EXPECT(!is_up(flags + i));
  raise_on_host(flags);
  FINISH();
  for (int i = 1; i <= 20; i++) EXPECT(is_up(flags + i));
}

CASE(a_spinning_kernel_holds_up_no_other_stream) { kernels_pass_a_spinning_one(); }

// test-env: GPU_MAX_HW_QUEUES=1
CASE(a_spinning_kernel_holds_up_no_other_stream_on_one_hardware_queue) { kernels_pass_a_spinning_one(); }

CASE(streams_that_never_run_dry_leave_room_for_another) {
  int* flags = pinned_zeros<int>(9);
  on_threads(9, [&](int id) {
    hipStream_t stream = new_stream();
    if (id < 8) {
      while (!is_up(flags + 8)) raise_flag<<<1, 1, 0, stream>>>(flags + id, 1);
    } else {
      for (int busy = 0; busy < 8; busy++) EXPECT_EVENTUALLY(is_up(flags + busy));
      raise_flag<<<1, 1, 0, stream>>>(flags + 8, 1);
    }
  });
}

CASE(a_stream_that_fills_its_ring_behind_a_spinning_kernel_can_still_end_it) {
  int* flags = pinned_zeros<int>(2);
  hipStream_t busy = new_stream();
  spin_until<<<1, 1, 0, busy>>>(flags);
  for (int i = 0; i < 2000; i++) raise_flag<<<1, 1, 0, busy>>>(flags + 1, 1);
  raise_flag<<<1, 1, 0, new_stream()>>>(flags, 1);
  FINISH();
  EXPECT(is_up(flags + 1));
}

CASE(a_word_of_device_memory_is_seen_beside_a_kernel_on_the_null_stream) {
  int *flag = pinned_zeros<int>(1), *word = device_zeros<int>(1);
  hipStream_t waiter = new_stream(), writer = new_stream();
  new_stream();  // With the null stream, one for each hardware queue.
  spin_until<<<1, 1>>>(flag);
  HIP(hipStreamWaitValue32(waiter, word, 1, hipStreamWaitValueEq));
  raise_flag<<<1, 1, 0, waiter>>>(flag, 1);
  HIP(hipStreamWriteValue32(writer, word, 1, 0));
  FINISH();
  EXPECT(is_up(flag));
}

CASE(each_of_many_value_waits_ends_with_its_own_word) {
  constexpr int STREAMS = 150;
  for (uint64_t* words : {device_zeros<uint64_t>(STREAMS), pinned_zeros<uint64_t>(STREAMS)}) {
    int* flags = pinned_zeros<int>(STREAMS);
    hipStream_t writer = new_stream();
    for (int i = 0; i < STREAMS; i++) {
      hipStream_t stream = new_stream();
      HIP(hipStreamWaitValue64(stream, words + i, 5ul << 32, hipStreamWaitValueGte));
      HIP(hipLaunchHostFunc(stream, raise_on_host, flags + i));
    }
    for (int parity : {1, 0}) {
      for (int i = parity; i < STREAMS; i += 2) EXPECT(!is_up(flags + i));
      for (int i = parity; i < STREAMS; i += 2) HIP(hipStreamWriteValue64(writer, words + i, 6ul << 32, 0));
      for (int i = parity; i < STREAMS; i += 2) EXPECT_EVENTUALLY(is_up(flags + i));
    }
    FINISH();
  }
}

CASE(a_graph_branch_goes_on_while_others_wait_for_it) {
  with_each_hold([](Hold& hold) {
    constexpr int BRANCHES = 10;
    int* flags = pinned_zeros<int>(BRANCHES + 1);
    hipStream_t origin = new_stream();
    hipEvent_t fork = new_event(), join = new_event();
    hipGraph_t graph;
    hipGraphExec_t instance;
    HIP(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
    HIP(hipEventRecord(fork, origin));
    hold.apply(origin);
    for (int i = 0; i < BRANCHES; i++) {
      hipStream_t branch = new_stream();
      HIP(hipStreamWaitEvent(branch, fork, 0));
      raise_flag<<<1, 1, 0, branch>>>(flags + i, 0);
      raise_flag<<<1, 1, 0, branch>>>(flags + i, 1);
      HIP(hipEventRecord(join, branch));
      HIP(hipStreamWaitEvent(origin, join, 0));
    }
    raise_flag<<<1, 1, 0, origin>>>(flags + BRANCHES, 1);
    HIP(hipStreamEndCapture(origin, &graph));
    HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    HIP(hipGraphLaunch(instance, new_stream()));
    for (int i = 0; i < BRANCHES; i++) EXPECT_EVENTUALLY(is_up(flags + i));
    EXPECT(!is_up(flags + BRANCHES));
    hold.release();
    EXPECT_EVENTUALLY(is_up(flags + BRANCHES));
  });
}

// test-skip: --strict, because it keeps a clock for each signal, which makes so many slow
CASE(ten_thousand_waiting_streams_take_no_threads) {
  constexpr int STREAMS = 10000;
  static std::atomic<int> calls;
  int* flag = pinned_zeros<int>(1);
  hipStream_t first = new_stream();
  hipEvent_t done = new_event();
  spin_until<<<1, 1, 0, first>>>(flag);
  HIP(hipEventRecord(done, first));
  for (int i = 0; i < STREAMS; i++) {
    hipStream_t stream = new_stream();
    if (i % 2) HIP(hipStreamWaitEvent(stream, done, 0));
    else HIP(hipStreamWaitValue32(stream, flag, 1, hipStreamWaitValueEq));
    HIP(hipLaunchHostFunc(stream, [](void*) { calls++; }, nullptr));
  }
  EXPECT_LE(thread_count(), 30 + 2 * std::thread::hardware_concurrency());
  EXPECT_EQ(calls, 0);
  raise_on_host(flag);
  FINISH();
  EXPECT_EQ(calls, STREAMS);
}

static std::atomic<bool> refuses_threads;
static std::atomic<int> refusals;

#ifndef __HIP_DEVICE_COMPILE__
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*), void* data) noexcept {
  if (refuses_threads) return refusals++, EAGAIN;
  return ((decltype(&pthread_create))dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, run, data);
}
#endif

CASE(a_thread_that_cannot_be_started_loses_no_host_function) {
  int* flags = pinned_zeros<int>(3);
  hipStream_t blocked = new_stream(), other = new_stream();
  refuses_threads = true;
  HIP_FAILS(hipLaunchHostFunc(other, raise_on_host, flags + 2), hipErrorOutOfMemory);
  refuses_threads = false;
  HIP(hipLaunchHostFunc(blocked, block_until, flags));
  refusals = 0, refuses_threads = true;
  HIP(hipLaunchHostFunc(other, raise_on_host, flags + 1));
  EXPECT_EVENTUALLY(refusals >= 3);
  refuses_threads = false;
  EXPECT_EVENTUALLY(is_up(flags + 1));
  raise_on_host(flags);
  FINISH();
  EXPECT(!is_up(flags + 2));
}

void exit_while_held(int kind, hipStream_t stream) {
  alarm(30);
  Hold hold(kind);
  hold.apply(stream);
  raise_flag<<<1, 1, 0, stream>>>(pinned_zeros<int>(1), 1);
  HIP_FAILS(hipStreamQuery(stream), hipErrorNotReady);
  raise_flag<<<1, 1, 0, new_stream()>>>(pinned_zeros<int>(1), 1);
  let_other_threads_run();
}

CASE(the_process_exits_while_a_kernel_spins) { exit_while_held(SPINNING_KERNEL, new_stream()); }
CASE(the_process_exits_while_a_host_function_blocks) { exit_while_held(HOST_FUNCTION, hipStreamPerThread); }
CASE(the_process_exits_while_a_stream_waits_for_a_word) { exit_while_held(DEVICE_WORD, new_stream()); }

static int* raised_before_exit;

__attribute__((destructor(101))) static void check_after_unloading() {
  if (raised_before_exit) EXPECT(is_up(raised_before_exit));
}

// test-skip: nvidia, because NVIDIA's driver has unmapped the flag by then
CASE(exit_waits_for_work_that_makes_progress) {
  int* flag = pinned_zeros<int>(1);
  raise_flag<<<1, 1>>>(flag, 0);
  for (int i = 0; i < 15; i++) HIP(hipLaunchHostFunc(nullptr, [](void*) { let_other_threads_run(); }, nullptr));
  raise_flag<<<1, 1>>>(flag, 1);
  raised_before_exit = flag;
}

// test-gpus: 2
// test-skip: --strict, because it reports the stray write, and the wait that follows it
// test-skip: nvidia, because a fault ends all use of the card
// test-skip: hardware, because faults can take a machine's GPUs down
CASE(a_page_fault_on_a_second_device_is_found_too) {
  for (int device = 0; device < 2; device++) {
    HIP(hipSetDevice(device));
    raise_flag<<<1, 1>>>((int*)0x1000, 1);
    HIP_FAILS(hipDeviceSynchronize(), hipErrorIllegalAddress);
  }
}

__global__ void trap_when(int* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(1);
  __builtin_trap();
}

// test-gpus: 3
// test-skip: nvidia, because a fault ends all use of the card
// test-skip: hardware, because faults can take a machine's GPUs down
CASE(waiting_for_a_device_that_then_stops_is_an_error) {
  int* flags = pinned_zeros<int>(3);
  hipEvent_t event = new_event();
  trap_when<<<1, 1>>>(flags);
  HIP(hipEventRecord(event, nullptr));
  // One waits on its ring, and one on the host.
  for (int device : {1, 2}) {
    HIP(hipSetDevice(device));
    HIP(hipStreamWaitEvent(nullptr, event, 0));
    if (device == 2) HIP(hipLaunchHostFunc(nullptr, [](void*) {}, nullptr));
    raise_flag<<<1, 1>>>(flags + device, 1);
  }
  raise_on_host(flags);
  for (int device : {1, 2}) {
    HIP(hipSetDevice(device));
    EXPECT(hipDeviceSynchronize() != hipSuccess && !is_up(flags + device));
  }
}

// ---- Random work, of which one piece is held ----

class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed), hold_(seed % HOLD_KINDS), seed_(seed) {
    streams_.resize(2 + pick(10));
    for (ModelStream& model : streams_) model.stream = new_stream();
  }

  void run() {
    const int held_at = pick(ACTIONS / 2);
    for (int action = 0; action < ACTIONS; action++) {
      ModelStream& model = streams_[pick(streams_.size())];
      if (pick(8) == 0) launch_graph(model, action == held_at);
      else if (action == held_at) hold(model);
      else act(model, streams_, true);
    }
    for (Piece piece : pieces_)
      if (!piece.is_held) EXPECT_EVENTUALLY(is_up(piece.flag));
    for (size_t i = 0; i < pieces_.size(); i++)
      if (pieces_[i].is_held && is_up(pieces_[i].flag)) FAIL("expected piece %zu of seed %u to wait, saw it done", i, seed_);
    hold_.release();
    FINISH();
    for (Piece piece : pieces_) EXPECT(is_up(piece.flag));
    for (ModelStream model : streams_) HIP(hipStreamDestroy(model.stream));
    HIP(hipFreeHost(memory_));
    HIP(hipFree(ones_));
    HIP(hipFree(words_));
  }

 private:
  static constexpr int ACTIONS = 60, MOST_PIECES = 400;

  /* A stream, and whether its next work would depend on the held piece. */
  struct ModelStream {
    hipStream_t stream;
    bool is_held = false;
  };

  /* Work that raises its flag. */
  struct Piece {
    int* flag;
    bool is_held;
  };

  size_t pick(size_t choices) { return random_() % choices; }

  int* new_flag(const ModelStream& model) {
    EXPECT_LE(pieces_.size(), MOST_PIECES - 1);
    int* flag = memory_ + pieces_.size() * SLOT_INTS;
    *flag = 0;
    pieces_.push_back({flag, model.is_held});
    return flag;
  }

  void hold(ModelStream& model) {
    hold_.apply(model.stream);
    model.is_held = true;
  }

  void follow(ModelStream& later, const ModelStream& earlier) {
    hipEvent_t event = new_event(pick(2) ? hipEventDisableTiming : hipEventDefault);
    HIP(hipEventRecord(event, earlier.stream));
    HIP(hipStreamWaitEvent(later.stream, event, 0));
    HIP(hipEventDestroy(event));
    later.is_held |= earlier.is_held;
  }

  /* The wait comes first, so that it really waits. */
  void follow_through_word(ModelStream& later, const ModelStream& earlier) {
    int* word = pick(2) ? new_flag(earlier) : words_ + next_word_++;
    HIP(hipStreamWaitValue32(later.stream, word, 1, hipStreamWaitValueEq));
    HIP(hipStreamWriteValue32(earlier.stream, word, 1, 0));
    later.is_held |= earlier.is_held;
  }

  void act(ModelStream& model, std::vector<ModelStream>& others, bool may_use_words) {
    ModelStream& other = others[pick(others.size())];
    hipStream_t stream = model.stream;
    switch (pick(9)) {
      case 0: HIP(hipLaunchHostFunc(stream, raise_on_host, new_flag(model))); break;
      case 1: HIP(hipMemcpyAsync(new_flag(model), ones_, sizeof(int), hipMemcpyDefault, stream)); break;
      case 2: HIP(hipMemcpyAsync(new_flag(model), ones_, SLOT_INTS * sizeof(int), hipMemcpyDefault, stream)); break;
      case 3: HIP(raise_cooperatively(new_flag(model), stream)); break;
      case 4: if (&other != &model && may_use_words) follow_through_word(model, other); break;
      case 5: follow(model, other); break;
      default: raise_flag<<<1, 1, 0, stream>>>(new_flag(model), 1);
    }
  }

  void launch_graph(ModelStream& model, bool holds) {
    std::vector<ModelStream> branches(1 + pick(6));
    for (ModelStream& branch : branches) branch = {new_stream(), model.is_held};
    ModelStream& origin = branches[0];
    HIP(hipStreamBeginCapture(origin.stream, hipStreamCaptureModeRelaxed));
    for (size_t i = 1; i < branches.size(); i++) follow(branches[i], origin);
    const int nodes = 2 + pick(14), held_at = holds ? pick(nodes) : -1;
    for (int node = 0; node < nodes; node++) {
      ModelStream& branch = branches[pick(branches.size())];
      if (node == held_at) hold(branch);
      else act(branch, branches, false);
    }
    for (size_t i = 1; i < branches.size(); i++) follow(origin, branches[i]);
    hipGraph_t graph;
    hipGraphExec_t instance;
    HIP(hipStreamEndCapture(origin.stream, &graph));
    HIP(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    HIP(hipGraphLaunch(instance, model.stream));
    HIP(hipGraphExecDestroy(instance));
    HIP(hipGraphDestroy(graph));
    model.is_held = origin.is_held;
    for (ModelStream branch : branches) HIP(hipStreamDestroy(branch.stream));
  }

  static int* pinned(size_t ints) {
    int* memory;
    HIP(hipHostMalloc(&memory, ints * sizeof(int)));
    return memory;
  }

  // Just too large for a kernel to copy.
  static constexpr size_t SLOT_INTS = 4200;
  std::mt19937 random_;
  Hold hold_;
  unsigned seed_;
  std::vector<ModelStream> streams_;
  std::vector<Piece> pieces_;
  int* memory_ = pinned(MOST_PIECES * SLOT_INTS);
  int* ones_ = upload(std::vector<int>(SLOT_INTS, 1));
  int* words_ = device_zeros<int>(ACTIONS);
  int next_word_ = 0;
};

// CLR_TEST_SEEDS=1000 is the long form.
CASE(all_that_does_not_depend_on_a_held_piece_completes) {
  const char* seeds = getenv("CLR_TEST_SEEDS");
  for (int seed = 0; seed < (seeds ? atoi(seeds) : 16); seed++) Trial(seed).run();
}
