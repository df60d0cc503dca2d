/* Several tests in one program, since each compilation takes seconds. Write each as
 *
 *     CASE(name_of_the_promise) { ... }
 *
 * at the start of a line. The runner starts a fresh process for each, as `program NAME`. */
#ifndef CASES_H
#define CASES_H

#include "check.h"

static struct Case {
  const char* name;
  void (*run)(void);
  const struct Case* next;
} const* all_cases;

#define CASE(name)                                                  \
  static void case_##name(void);                                    \
  __attribute__((constructor)) static void register_##name(void) {  \
    static struct Case entry = {#name, case_##name, NULL};          \
    entry.next = all_cases;                                         \
    all_cases = &entry;                                             \
  }                                                                 \
  static void case_##name(void)

int main(int argc, char** argv) {
  for (const struct Case* entry = all_cases; entry; entry = entry->next)
    if (argc == 2 && !strcmp(argv[1], entry->name)) return entry->run(), 0;
  fprintf(stderr, "usage: %s CASE, which is one of:\n", argv[0]);
  for (const struct Case* entry = all_cases; entry; entry = entry->next) fprintf(stderr, "  %s\n", entry->name);
  return 2;
}

#endif
