// Times shapes.h as kernels.hip times kernels.h.
#define SHAPES
#include "kernels.hip"
