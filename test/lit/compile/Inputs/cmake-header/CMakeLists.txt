# After g.h changes, `cmake --build` rebuilds u.hsaco.
cmake_minimum_required(VERSION 3.20)
project(P NONE)
find_package(Loom REQUIRED)
loom_add_kernels(u TARGET amdgpu:gfx1151 SOURCES u.hip)
