/* Tells a program whether its HIP runtime is clr-rs. Before glibc 2.34, link with -ldl. */
#ifndef CLR_RS_H
#define CLR_RS_H

#include <dlfcn.h>
#include <hip/hip_version.h>
#include <stddef.h>

/* The release that the program is built against. */
#define CLR_RS_VERSION "@VERSION@"

/* The CMake and pkg-config files define CLR_RS_HIP as the generation of the library that they link. */
#if defined(CLR_RS_HIP) && CLR_RS_HIP != HIP_VERSION_MAJOR
#error "ROCm's headers are of another HIP than the clr-rs library that this is linked to: use clr-rs-hipN for HIP N"
#endif

/* The release of clr-rs that the program is running on, or NULL on AMD's runtime. */
static inline const char* clrRunningVersion(void) {
  const char* (*version)(void);
  /* A null handle is RTLD_DEFAULT, whose name needs _GNU_SOURCE. */
  *(void**)&version = dlsym(NULL, "clrVersion");
  return version ? version() : NULL;
}

#endif
