// The life of a process: starting, forking, exiting and loading, and work that nobody waits for.
// test-skip: amd, because AMD's CLR crashes, hangs or grows in most of these
#include <dlfcn.h>
#include <sys/socket.h>

#include "cases.h"
#include "children.h"

__global__ void add(int* out) { atomicAdd(out, 1); }

void launch_and_check() {
  int* out = device_zeros<int>(1);
  add<<<1, 2, 0, hipStreamPerThread>>>(out);
  FINISH();
  EXPECT_EQ(download(out, 1)[0], 2);
  HIP(hipFree(out));
}

CASE(first_calls_race_on_many_threads) {
  for (int run = 0; run < 5; run++)
    if (!fork_and_check("run", run)) {
      std::atomic<int> ready = 0;
      on_threads(16, [&](int) {
        for (ready++; ready < 16;) std::this_thread::yield();
        launch_and_check();
      });
      exit(0);
    }
}

CASE(a_child_forked_before_first_use_works_and_one_forked_after_gets_errors) {
  if (!fork_and_check("the early child", 0)) launch_and_check(), exit(0);
  std::atomic<bool> done = false;
  launch_and_check();
  // Its locks are held at any moment.
  std::thread busy([&] { while (!done) launch_and_check(); });
  for (int run = 0; run < 10; run++)
    if (!fork_and_check("late child", run)) {
      void* memory;
      HIP_FAILS(hipMalloc(&memory, 4), hipErrorNotInitialized);
      add<<<1, 1>>>(nullptr);
      HIP_FAILS(hipGetLastError(), hipErrorNotInitialized);
      exit(0);
    }
  done = true;
  busy.join();
}

// CLR_TEST_EXITS=1000 is the long form.
CASE(exit_is_clean_while_threads_launch) {
  for (long run = 0; run < repeats("CLR_TEST_EXITS", 6); run++)
    if (!fork_and_check("run", run)) {
      static std::atomic<int> launches;
      int* out = device_zeros<int>(1);
      for (int id = 0; id < 4; id++)
        std::thread([=] {
          hipStream_t stream = id ? new_stream() : nullptr;
          for (int turn = 0;; turn++, launches++) {
            add<<<1, 1, 0, stream>>>(out);
            if (id == 1) (void)hipLaunchHostFunc(stream, [](void*) {}, nullptr);
            if (id == 2 || turn % 64 == 0) (void)hipStreamSynchronize(stream);
          }
        }).detach();
      EXPECT_EVENTUALLY(launches > 20 + run % 100);
      exit(0);
    }
}

CASE(exit_is_clean_with_work_in_flight) {
  int* out = device_zeros<int>(1);
  hipStream_t stream = new_stream();
  HIP(hipLaunchHostFunc(stream, [](void*) { let_other_threads_run(); }, nullptr));
  for (int i = 0; i < 100; i++) add<<<1, 1, 0, stream>>>(out);
  HIP(hipGetLastError());
}

// test-stderr: a host function cannot wait for its own stream
CASE(a_host_function_cannot_wait_for_itself_and_may_exit) {
  launch_and_check();
  HIP(hipLaunchHostFunc(nullptr, [](void*) {
    HIP_FAILS(hipDeviceSynchronize(), hipErrorNotSupported);
    exit(0);
  }, nullptr));
  sleep(HANG_LIMIT_SECONDS);
  FAIL("expected the host function to end the process");
}

// Made before the fat binary is registered, and so destroyed after it is unregistered.
static struct Late {
  int* memory;
  hipStream_t stream;
  ~Late() {
    if (!memory) return;
    HIP(hipMemsetAsync(memory, 1, 4, stream));
    HIP(hipStreamDestroy(stream));
    EXPECT_EQ(download(memory, 1)[0], 0x01010101);
    HIP(hipMemsetAsync(memory, 0, 4, hipStreamPerThread));
    HIP(hipFree(memory));
    HIP(hipSetupArgument(&memory, sizeof memory, 0));
  }
} late __attribute__((init_priority(101)));

// test-skip: nvidia, because NVIDIA's driver has shut down by then
CASE(static_destructors_may_call_in) {
  launch_and_check();
  late.memory = device_zeros<int>(1), late.stream = new_stream();
  HIP(hipSetupArgument(&late.memory, sizeof late.memory, 0));
  atexit(launch_and_check);
}

CASE(libraries_can_be_opened_and_closed_in_a_loop) {
  auto open_use_and_close = [] {
    for (const char* name : {"libamdhip64.so.5", "libamdhip64.so.7"}) {
      void* library = dlopen(name, RTLD_NOW);
      EXPECT(library);
      HIP(((hipError_t(*)(hipStream_t, hipHostFn_t, void*))dlsym(library, "hipLaunchHostFunc"))(nullptr, [](void*) {}, nullptr));
      EXPECT_EQ(dlclose(library), 0);
    }
  };
  expect_memory_to_level_off([&] { for (int i = 0; i < 200; i++) open_use_and_close(); });
  launch_and_check();
}

// test-skip: nvidia, because memory on the card cannot be shared between processes
CASE(a_killed_ipc_peer_leaves_its_memory_readable_and_its_event_over) {
  struct { hipIpcMemHandle_t memory; hipIpcEventHandle_t event; } handles;
  int ends[2];
  EXPECT_EQ(pipe(ends), 0);
  pid_t peer = fork();
  if (!peer) {
    hipEvent_t event = new_event(hipEventInterprocess | hipEventDisableTiming);
    HIP(hipIpcGetMemHandle(&handles.memory, upload(std::vector<int>(1024, 9))));
    HIP(hipIpcGetEventHandle(&handles.event, event));
    hipStream_t stream = new_stream();
    Gate never_opened(stream);
    HIP(hipEventRecord(event, stream));
    EXPECT_EQ(write(ends[1], &handles, sizeof handles), sizeof handles);
    pause();
  }
  EXPECT_EQ(read(ends[0], &handles, sizeof handles), sizeof handles);
  void* memory;
  hipEvent_t event;
  HIP(hipIpcOpenMemHandle(&memory, handles.memory, hipIpcMemLazyEnablePeerAccess));
  HIP(hipIpcOpenEventHandle(&event, handles.event));
  HIP(hipStreamWaitEvent(nullptr, event, 0));
  HIP_FAILS(hipEventQuery(event), hipErrorNotReady);
  kill(peer, SIGKILL), waitpid(peer, nullptr, 0);
  EXPECT(hipEventSynchronize(event) != hipSuccess);
  EXPECT_EQ(download((int*)memory, 1024)[1023], 9);
  HIP(hipIpcCloseMemHandle(memory));
  EXPECT(hipIpcOpenMemHandle(&memory, handles.memory, hipIpcMemLazyEnablePeerAccess) != hipSuccess);
  (void)hipGetLastError();
  launch_and_check();
}

CASE(a_long_queue_of_host_functions_runs_in_order) {
  static long next;
  hipStream_t stream = new_stream();
  Gate gate(stream);
  for (long i = 0; i < 120000; i++) HIP(hipLaunchHostFunc(stream, [](void* i) { EXPECT_EQ(next++, i); }, (void*)i));
  gate.open();
  HIP(hipStreamSynchronize(stream));
  EXPECT_EQ(next, 120000);
}

CASE(submitting_to_a_held_stream_meets_back_pressure) {
  const long total = 400000;
  std::atomic<long> submitted = 0;
  hipStream_t stream = new_stream();
  Gate gate(stream);
  std::thread producer([&] {
    for (; submitted < total; submitted++) HIP(hipLaunchHostFunc(stream, [](void*) {}, nullptr));
  });
  for (long seen = -1; seen < 100000 || seen != submitted; let_other_threads_run()) seen = submitted;
  EXPECT_LE(submitted, total / 2);
  gate.open();
  producer.join();
}

CASE(a_blocked_host_function_stalls_no_other_stream) {
  int* out = device_zeros<int>(1);
  std::vector<hipStream_t> streams(24);
  for (hipStream_t& stream : streams) stream = new_stream();
  // More held streams than hardware queues, each with work behind it.
  std::vector<std::unique_ptr<Gate>> gates;
  for (int i = 0; i < 12; i++) {
    gates.push_back(std::make_unique<Gate>(streams[i]));
    add<<<1, 1, 0, streams[i]>>>(out);
  }
  int seen;
  for (int i = 12; i < 24; i++) {
    add<<<1, 1, 0, streams[i]>>>(out);
    HIP(hipMemcpyWithStream(&seen, out, 4, hipMemcpyDefault, streams[i]));
  }
  EXPECT_EQ(seen, 12);
  for (auto& gate : gates) gate->open();
  FINISH();
  EXPECT_EQ(download(out, 1)[0], 24);
}
