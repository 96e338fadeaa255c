# `find_package(Loom)`, for a checkout or an installed release. docs/mlir.md lists what it gives.

set(LOOM_LLVM_PREFIX "/usr/lib/llvm-22" CACHE PATH "The LLVM and MLIR that Loom was built against")
get_filename_component(_loom_root "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
if(EXISTS "${_loom_root}/Cargo.toml")
  set(LOOM_BINARY_DIR "${_loom_root}/target/release" CACHE PATH "The folder of Loom's built tools")
  set(Loom_PLUGIN "${LOOM_BINARY_DIR}/libloom_plugin.so")
  set(Loom_TABLEGEN_DIR "${_loom_root}/dialects/ods")
  set(_loom_headers "${_loom_root}/plugin/include")
else()
  get_filename_component(_loom_root "${_loom_root}/../.." ABSOLUTE)
  set(LOOM_BINARY_DIR "${_loom_root}/bin" CACHE PATH "The folder of Loom's tools")
  set(Loom_PLUGIN "${_loom_root}/lib/libloom_plugin.so")
  set(Loom_TABLEGEN_DIR "${_loom_root}/include/loom/ods")
  set(_loom_headers "${_loom_root}/include")
endif()

# The tools and the plugin ship apart, so a prefix may have either.
if(NOT EXISTS "${LOOM_BINARY_DIR}/loom-compile" AND NOT EXISTS "${Loom_PLUGIN}")
  set(Loom_FOUND FALSE)
  set(Loom_NOT_FOUND_MESSAGE
      "${LOOM_BINARY_DIR} has no tools: run `cargo build --release --workspace`, or set LOOM_BINARY_DIR")
  return()
endif()

if(EXISTS "${LOOM_BINARY_DIR}/loom-compile" AND NOT TARGET Loom::loom-compile)
  foreach(_loom_tool IN ITEMS compile format import-cxx link opt test translate)
    add_executable(Loom::loom-${_loom_tool} IMPORTED)
    set_target_properties(Loom::loom-${_loom_tool} PROPERTIES
                          IMPORTED_LOCATION "${LOOM_BINARY_DIR}/loom-${_loom_tool}")
  endforeach()
endif()

if(EXISTS "${Loom_PLUGIN}" AND NOT TARGET Loom::Plugin)
  # The process must hold one MLIR, so whoever links the plugin links the shared one too.
  add_library(Loom::Plugin SHARED IMPORTED)
  set_target_properties(Loom::Plugin PROPERTIES
    IMPORTED_LOCATION "${Loom_PLUGIN}"
    IMPORTED_NO_SONAME TRUE
    INTERFACE_INCLUDE_DIRECTORIES "${_loom_headers};${LOOM_LLVM_PREFIX}/include"
    INTERFACE_LINK_LIBRARIES "${LOOM_LLVM_PREFIX}/lib/libMLIR.so;${LOOM_LLVM_PREFIX}/lib/libLLVM.so")
endif()

# loom_add_kernels(<name> TARGET <amdgpu:gfx1151> SOURCES <file>...
#                  [LIBRARIES <file>...] [ROOTS <symbol>...] [CONFIG <key=value>...]
#                  [CONFIG_FILES <file>...] [FORMAT <format>] [OUTPUT <file>])
#
# Adds a target that compiles the roots, or else every kernel, to <name>.hsaco or OUTPUT, whose path
# is the target's LOOM_OUTPUT property. It is built again when an input, a header that one includes
# or the compiler changes.
cmake_policy(PUSH)
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()
function(loom_add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;FORMAT;OUTPUT"
                        "SOURCES;LIBRARIES;ROOTS;CONFIG;CONFIG_FILES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_TARGET OR NOT arg_SOURCES)
    message(FATAL_ERROR "usage: loom_add_kernels(<name> TARGET <target> SOURCES <file>... ...)")
  endif()
  if(NOT arg_OUTPUT)
    set(arg_OUTPUT "${name}.hsaco")
  endif()
  get_filename_component(output "${arg_OUTPUT}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")

  set(inputs "")
  set(flags "--target=${arg_TARGET}" "--output=${output}")
  set(flag_SOURCES "")
  set(flag_LIBRARIES "--library=")
  set(flag_CONFIG_FILES "--config-file=")
  foreach(kind IN ITEMS SOURCES LIBRARIES CONFIG_FILES)
    foreach(file IN LISTS arg_${kind})
      get_filename_component(file "${file}" ABSOLUTE)
      list(APPEND inputs "${file}")
      list(APPEND flags "${flag_${kind}}${file}")
    endforeach()
  endforeach()
  list(TRANSFORM arg_ROOTS PREPEND "--root=")
  list(TRANSFORM arg_CONFIG PREPEND "--config=")
  list(TRANSFORM arg_FORMAT PREPEND "--format=")

  # Before CMake 3.20 not every generator reads a depfile, and only the inputs count.
  set(headers "")
  if(POLICY CMP0116)
    set(depfile "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.loom.d")
    list(APPEND flags "--depfile=${depfile}")
    set(headers DEPFILE "${depfile}")
  endif()

  add_custom_command(
    OUTPUT "${output}"
    COMMAND Loom::loom-compile ${flags} ${arg_ROOTS} ${arg_CONFIG} ${arg_FORMAT}
    DEPENDS ${inputs} "${LOOM_BINARY_DIR}/loom-compile"
    ${headers}
    COMMENT "Compiling the Loom kernels ${name}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${output}")
  set_target_properties(${name} PROPERTIES LOOM_OUTPUT "${output}")
endfunction()
cmake_policy(POP)
