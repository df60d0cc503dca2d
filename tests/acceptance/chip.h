/* What a program may expect of the chip that `clr run` has asked the software GPU to be. */
#ifndef CHIP_H
#define CHIP_H

#include <stdlib.h>
#include <string.h>

static inline const char* expected_processor(void) {
  const char* named = getenv("SOFTGPU_TARGET");
  return named ? named : "gfx1100";
}

/* A processor's name ends in its minor version and its stepping. */
static inline int expected_major(void) { return expected_processor()[3] == '9' ? 9 : atoi(expected_processor() + 3) / 100; }
static inline int expected_minor(void) { return expected_processor()[strlen(expected_processor()) - 2] - '0'; }

static inline int expected_wave_size(void) { return expected_major() == 9 ? 64 : 32; }
static inline int expected_lds_bytes(void) { return (strcmp(expected_processor(), "gfx950") ? 64 : 160) << 10; }

#endif
