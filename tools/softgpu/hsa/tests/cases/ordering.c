// Order between queues and copy engines. On a card the device hands work over before its dependencies have fired,
// so these also run on the NVIDIA executor, over the stand-in for its driver.
#include "harness.h"

#define ALSO_ON_CARD "ALSO_ON_CARD=1 "

enum { QUEUES = 3, STEPS = 400, LONGEST_RUN = 100 };

// Sets a word to its source's value plus `added`, once `earlier` has written that.
typedef struct Step {
  struct Step *earlier;
  uint32_t *word;
  uint32_t expected;
  int on_host;
  hsa_signal_t done;
} Step;

static int pick(int count) { return rand() % count; }

static void submit_kernels(hsa_queue_t *queue, Step *step, hsa_signal_t gate) {
  barrier(queue, SYSTEM, step->earlier->done, NO_SIGNAL);
  if (gate.handle) barrier(queue, NONE, gate, NO_SIGNAL);
  submit(queue, KERNEL(increment, 1, AT(step->word), AT(step->earlier->word)));
  // Some runs are long enough to go to a card as a batch, and only the last kernel may have the signal.
  // Behind a gate, a run must fit in the ring.
  int more = pick(8) || gate.handle ? pick(2) : pick(LONGEST_RUN);
  int has_own_signal = more && pick(2);
  Dispatch again = KERNEL(increment, 1, AT(step->word), AT(step->word));
  for (int index = 1; index <= more; index++) {
    if (index == more && has_own_signal) again.completion_signal = step->done;
    submit(queue, again);
  }
  if (!has_own_signal) barrier(queue, SYSTEM, NO_SIGNAL, step->done);
  step->expected = step->earlier->expected + 1 + more;
}

static void submit_copy(Step *step, hsa_signal_t gate) {
  hsa_signal_t dependencies[] = {step->earlier->done, gate};
  hsa_agent_t target = step->on_host ? cpu : gpu;
  hsa_agent_t source = step->earlier->on_host ? cpu : gpu;
  OK(hsa_amd_memory_async_copy(step->word, target, step->earlier->word, source, 4, gate.handle ? 2 : 1, dependencies,
                               step->done));
  step->expected = step->earlier->expected;
}

static void random_work(unsigned seed) {
  srand(seed);
  hsa_queue_t *queues[QUEUES];
  for (int index = 0; index < QUEUES; index++) {
    queues[index] = new_queue(gpu);
    OK(hsa_amd_profiling_set_profiler_enabled(queues[index], index % 2));
  }
  uint32_t *host = memset(allocate(fine_pool, STEPS * 64), 0, STEPS * 64);
  uint32_t *vram = allocate(vram_pool, STEPS * 64);
  Step steps[STEPS] = {{.word = host, .on_host = 1, .done = new_signal(0)}};
  for (int index = 1; index < STEPS; index++) {
    Step *step = &steps[index];
    step->earlier = &steps[index - 1 - pick(index < 4 ? index : 4)];
    step->on_host = pick(2);
    step->word = (step->on_host ? host : vram) + index * 16;
    step->done = new_signal(1);
    // Now and then the host holds a step back too.
    hsa_signal_t gate = pick(10) ? NO_SIGNAL : new_signal(1);
    if (pick(3))
      submit_kernels(queues[pick(QUEUES)], step, gate);
    else
      submit_copy(step, gate);
    if (!gate.handle) continue;
    usleep(pick(300));
    EXPECT(hsa_signal_load_scacquire(step->done) == 1);
    hsa_signal_store_screlease(gate, 0);
  }

  // Whoever sees a signal must find those before it fired, and the data there.
  for (Step *step = &steps[STEPS - 1]; step > steps; step--) {
    await(step->done);
    for (Step *earlier = step->earlier; earlier; earlier = earlier->earlier)
      EXPECT(hsa_signal_load_scacquire(earlier->done) == 0);
    uint32_t found;
    OK(hsa_memory_copy(&found, step->word, 4));
    EXPECT(found == step->expected);
  }
  for (int index = 0; index < QUEUES; index++) OK(hsa_queue_destroy(queues[index]));
}

CASE_WITH(random_work_over_queues_and_copy_engines_keeps_its_order, 0, PLAIN ALSO_ON_CARD, "") {
  for (unsigned seed = 1; seed <= 3; seed++) random_work(seed);
}

CASE_WITH(a_signal_that_needs_two_packets_holds_a_barrier_for_both, 0, ALSO_ON_CARD, "") {
  hsa_queue_t *late = new_queue(gpu), *waiting = new_queue(gpu);
  hsa_signal_t both = new_signal(2), done = new_signal(1), gate = hold(late);
  uint32_t *words = memset(allocate(fine_pool, 128), 0, 128);
  Dispatch first = KERNEL(increment, 1, AT(words), AT(words));
  Dispatch second = KERNEL(increment, 1, AT(words + 16), AT(words + 16));
  first.completion_signal = second.completion_signal = both;
  submit(late, second);
  submit(queue, first);
  barrier(waiting, SYSTEM, both, done);
  synchronize(queue, SYSTEM);
  usleep(10000);
  EXPECT(hsa_signal_load_scacquire(done) == 1);
  hsa_signal_store_screlease(gate, 0);
  await(done);
  EXPECT(words[0] == 1 && words[16] == 1);
}

CASE_WITH(timestamps_follow_the_order_of_a_queue, 0, ALSO_ON_CARD, "") {
  enum { KERNELS = 20 };
  OK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
  uint32_t *word = memset(allocate(fine_pool, 4), 0, 4);
  Dispatch packets[KERNELS];
  for (int index = 0; index < KERNELS; index++) {
    packets[index] = KERNEL(increment, 1, AT(word), AT(word));
    packets[index].completion_signal = new_signal(1);
  }
  for (int index = 0; index < KERNELS; index++) submit(queue, packets[index]);
  uint64_t previous_end = 1;
  for (int index = 0; index < KERNELS; index++) {
    hsa_amd_profiling_dispatch_time_t time;
    await(packets[index].completion_signal);
    OK(hsa_amd_profiling_get_dispatch_time(gpu, packets[index].completion_signal, &time));
    // ROCr's conversion between clocks drifts as it is recalibrated.
    EXPECT(time.start <= time.end && (getenv("ON_ROCR") || previous_end <= time.start));
    previous_end = time.end;
  }
}

CASE_WITH(packets_before_a_bad_one_complete, 0, PLAIN OURS ALSO_ON_CARD, "0 dimensions") {
  uint32_t *word = memset(allocate(fine_pool, 4), 0, 4);
  Dispatch good = KERNEL(increment, 1, AT(word), AT(word)), bad = good;
  good.completion_signal = new_signal(1);
  bad.setup = 0;
  hsa_signal_t gate = hold(queue);
  submit(queue, good);
  submit(queue, bad);
  hsa_signal_store_screlease(gate, 0);
  await(failed);
  EXPECT(hsa_signal_load_scacquire(good.completion_signal) == 0 && *word == 1);
}

CASE_WITH(a_faulting_kernel_is_reported_and_never_completes, 0, PLAIN ALSO_ON_CARD, "in kernel increment") {
  Dispatch wild = KERNEL(increment, 1, 0, 0);
  wild.completion_signal = new_signal(1);
  submit(queue, wild);
  await(faulted);
  EXPECT(hsa_signal_load_scacquire(wild.completion_signal) == 1);
}
