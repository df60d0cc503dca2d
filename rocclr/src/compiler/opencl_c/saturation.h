// A saturating conversion must turn NaN into 0, and the device library gives the lowest value. `saturation_header` adds
// a macro for each conversion, which passes the argument through this one. Overloads would slow every build.
#pragma clang system_header

// A newer comgr preprocesses first, so that this text counts as the program's. Comparing a variable with itself would warn.
#define __CLR_NOT_NAN(...)                                                 \
  ({                                                                       \
    __auto_type __clr_value = (__VA_ARGS__);                               \
    __auto_type __clr_copy = __clr_value;                                  \
    __clr_value == __clr_copy ? __clr_value : (__typeof__(__clr_value))0;  \
  })
