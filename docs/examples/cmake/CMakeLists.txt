# cmake -S docs/examples/cmake -B build -DLoom_DIR=$PWD/cmake && cmake --build build && build/fold
cmake_minimum_required(VERSION 3.20)
project(LoomExample C CXX)
find_package(Loom REQUIRED)

loom_add_kernels(fill TARGET amdgpu:gfx1151
                 SOURCES fill.loom LIBRARIES pattern.loom CONFIG fill.width=64)

# A program of our own that uses Loom's dialects and passes through MLIR's C API.
add_executable(fold fold.c)
target_link_libraries(fold PRIVATE "${LOOM_LLVM_PREFIX}/lib/libMLIRCAPIIR.a" Loom::Plugin)
set_target_properties(fold PROPERTIES LINKER_LANGUAGE CXX)
