# find_package(clr-rs): HIP and hipRTC from clr-rs, for host code that is built with ROCm's headers.
#
# Defines the targets clr-rs::hip and clr-rs::hiprtc. They are of the generation of the headers, clr-rs_HIP_VERSION_MAJOR.

find_path(clr-rs_HIP_INCLUDE_DIR hip/hip_version.h
  HINTS ${ROCM_PATH} ENV ROCM_PATH
  PATHS /opt/rocm
  PATH_SUFFIXES include
  DOC "The directory that holds ROCm's hip/hip_version.h")
if(NOT EXISTS "${clr-rs_HIP_INCLUDE_DIR}/hip/hip_version.h")
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "ROCm's HIP headers were not found: install them, or set ROCM_PATH")
  return()
endif()

file(STRINGS "${clr-rs_HIP_INCLUDE_DIR}/hip/hip_version.h" clr-rs_HIP_VERSION_MAJOR REGEX "^#define HIP_VERSION_MAJOR ")
string(REGEX MATCH "[0-9]+" clr-rs_HIP_VERSION_MAJOR "${clr-rs_HIP_VERSION_MAJOR}")

get_filename_component(clr-rs_PREFIX "${CMAKE_CURRENT_LIST_DIR}/.." REALPATH)
if(NOT EXISTS "${clr-rs_PREFIX}/lib/libamdhip64.so.${clr-rs_HIP_VERSION_MAJOR}")
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE
    "the headers in ${clr-rs_HIP_INCLUDE_DIR} are of HIP ${clr-rs_HIP_VERSION_MAJOR}, which clr-rs does not provide")
  return()
endif()

function(_clr_rs_import target library)
  if(TARGET ${target})
    return()
  endif()
  set(soname ${library}.so.${clr-rs_HIP_VERSION_MAJOR})
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${clr-rs_PREFIX}/lib/${soname}"
    IMPORTED_SONAME ${soname}
    INTERFACE_COMPILE_DEFINITIONS "__HIP_PLATFORM_AMD__;CLR_RS_HIP=${clr-rs_HIP_VERSION_MAJOR}"
    INTERFACE_INCLUDE_DIRECTORIES "${clr-rs_PREFIX}/include;${clr-rs_HIP_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
endfunction()

_clr_rs_import(clr-rs::hip libamdhip64)
_clr_rs_import(clr-rs::hiprtc libhiprtc)
