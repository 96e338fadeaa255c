# Finds the library as llama.cpp does.
cmake_minimum_required(VERSION 3.14)
project(host C)
find_package(loomc CONFIG REQUIRED)

# llama.cpp names upstream's runtime first, whose prefix has upstream's own headers.
file(WRITE "${CMAKE_BINARY_DIR}/upstream/loomc/loomc.h" "#error this is not our header\n")
add_library(hrx::hrx INTERFACE IMPORTED)
target_include_directories(hrx::hrx INTERFACE "${CMAKE_BINARY_DIR}/upstream")

add_executable(host host.c)
target_compile_options(host PRIVATE -Wall -Wextra -Werror)
target_link_libraries(host PRIVATE hrx::hrx loomc::loomc)
