#ifndef CAPTURED_OUTPUT_H
#define CAPTURED_OUTPUT_H

#include "check.h"

/* What `body` and the kernels that it launches write to stdout. */
template <class Body> std::string output_of(Body body) {
  FILE* file = tmpfile();
  int saved = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  body();
  FINISH();
  fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  std::string text(lseek(fileno(file), 0, SEEK_END), '\0');
  EXPECT_EQ(pread(fileno(file), text.data(), text.size(), 0), text.size());
  return text;
}

#endif
