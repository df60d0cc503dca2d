/* Runs parts of a test in fresh processes. Call these before the first use of the GPU, unless that is the point. */
#ifndef CHILDREN_H
#define CHILDREN_H

#include <fcntl.h>
#include <sys/wait.h>

#include "check.h"

/* A count that a longer run raises through the environment. */
static inline long repeats(const char* variable, long quick) { return getenv(variable) ? atol(getenv(variable)) : quick; }

/* In the child, returns 0 and arranges to be killed if it hangs. In the parent, checks that it exited with 0. */
static inline pid_t fork_and_check(const char* what, long number) {
  pid_t child = fork();
  int status = -1;
  if (!child) return alarm(HANG_LIMIT_SECONDS), 0;
  waitpid(child, &status, 0);
  if (status) FAIL("expected %s %ld to exit with 0, saw the wait status %#x", what, number, status);
  return child;
}

static inline void read_and_remove(const char* path, char* text, size_t room) {
  int file = open(path, O_RDONLY);
  ssize_t size = read(file, text, room - 1);
  text[size > 0 ? size : 0] = 0;
  close(file), unlink(path);
}

/* Runs `workload` twice in each of many processes, of which the Nth has its Nth HSA call fail. None may be left
 * with more HSA objects than a process in which nothing failed, unless it skipped the count with _exit. */
static inline void fail_each_call_in_turn(void (*workload)(void)) {
  const char* kinds[] = {"live allocations", "live locks", "live queues", "live code", "live images", "live mappings", "live signals"};
  long usual[7];
  char counts[64], text[4096];
  snprintf(counts, sizeof counts, "/tmp/clr-counts-%d", getpid());
  for (long call = 0;; call++) {
    if (!fork_and_check("the process with a failure at call", call)) {
      snprintf(text, sizeof text, "call=%ld", call);
      setenv("SOFTGPU_FAIL", text, 1), setenv("SOFTGPU_STATS", counts, 1);
      workload(), workload();
      exit(0);
    }
    read_and_remove(counts, text, sizeof text);
    if (call && !*text) continue;
    for (int kind = 0; kind < 7; kind++) {
      EXPECT(strstr(text, kinds[kind]));
      long live = atol(strstr(text, kinds[kind]) + strlen(kinds[kind]));
      /* The pool of signals is as large as it has ever had to be, which depends on timing. */
      if (!call) usual[kind] = live + (kind == 6 ? 12 : 0);
      if (live > usual[kind]) FAIL("expected at most %ld %s after a failure at call %ld, saw %ld", usual[kind], kinds[kind], call, live);
    }
    if (call && !strstr(text, "failed calls\t1")) {
      EXPECT_GE(call, 50);
      return;
    }
  }
}

#endif
