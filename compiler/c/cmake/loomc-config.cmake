# `find_package(loomc)`, for a checkout or an installed release. It gives the target `loomc::loomc`,
# as upstream's package does.

get_filename_component(_loomc_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/../Cargo.toml")
  set(LOOM_BINARY_DIR "${_loomc_root}/target/release" CACHE PATH "The folder of Loom's built tools")
  set(_loomc_library "${LOOM_BINARY_DIR}/libloomc.so")
  set(_loomc_headers "${_loomc_root}/compiler/c/include")
else()
  set(_loomc_library "${_loomc_root}/lib/libloomc.so")
  set(_loomc_headers "${_loomc_root}/include")
endif()

if(NOT EXISTS "${_loomc_library}")
  set(loomc_FOUND FALSE)
  set(loomc_NOT_FOUND_MESSAGE "${_loomc_library} is missing")
elseif(NOT TARGET loomc::loomc)
  # A host may also link upstream's runtime, whose prefix has upstream's `loomc/*.h`. Ours must be
  # found first, and the system's folders, where imported headers go by default, come last.
  add_library(loomc::loomc SHARED IMPORTED)
  set_target_properties(loomc::loomc PROPERTIES
    IMPORTED_LOCATION "${_loomc_library}"
    IMPORTED_SONAME libloomc.so
    IMPORTED_NO_SYSTEM TRUE
    INTERFACE_INCLUDE_DIRECTORIES "${_loomc_headers}")
endif()
