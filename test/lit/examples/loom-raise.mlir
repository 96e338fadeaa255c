// RUN: loom-opt %s --loom-raise=isolate=true --to=mlir | FileCheck %s

// CHECK:      loom_kernel.def @fill()
// CHECK:      } launch(%[[X:.*]]: f32, %{{.*}}: buffer) {
// CHECK:        loom_kernel.workitem.id<x> : index
// CHECK:        loom_view.store %[[X]], {{.*}} : f32, view<32xf32>
gpu.module @kernels {
  gpu.func @fill(%x: f32, %items: memref<32xf32>) kernel
      attributes {known_block_size = array<i32: 32, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %lane = gpu.thread_id x
    memref.store %x, %items[%lane] : memref<32xf32>
    gpu.return
  }
}
