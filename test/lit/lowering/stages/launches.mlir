// RUN: loom-opt %s --gpu-kernel-outlining --loom-raise -o %t.mlir
// RUN: loom-opt %t.mlir --loom-convert-kernels=target=gfx1151 | FileCheck %s --implicit-check-not=gpu.module
// RUN: loom-opt %t.mlir --loom-sanitize --loom-convert-kernels=target=gfx1151 2>&1 | FileCheck %s --check-prefix=CHECKED
// RUN: loom-opt %t.mlir --loom-convert-kernels=target=cpu 2>&1 | FileCheck %s --check-prefix=HOST --implicit-check-not=launch_func
// RUN: sed s/64xf32/16384xf32/g %s | loom-opt --gpu-kernel-outlining --loom-raise --loom-convert-kernels=target=sm_80 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DYNAMIC
// RUN: loom-opt %t.mlir --loom-convert-kernels=target=spirv:vulkan1.3+bda 2>&1 | FileCheck %s --check-prefix=OWN

// The launch goes to the lowered kernel, with a float as its bits and a memref as its address.
// CHECK-DAG: %[[BITS:.+]] = arith.bitcast %arg1 : f32 to i32
// CHECK-DAG: %[[POINTER:.+]] = llvm.inttoptr
// CHECK: gpu.launch_func @loom_kernels::@host_kernel {{.*}} args(%[[BITS]] : i32, %[[POINTER]] : !llvm.ptr<1>)
// CHECK: gpu.module @loom_kernels
// CHECKED: warning: this still launches the original kernel, and not Loom's: an instrumented kernel needs a sanitizer's memory
// OWN: warning: this still launches the original kernel, and not Loom's: its code takes its arguments in a way of its own
// HOST: llvm.call @loom_kernel_host_kernel
// DYNAMIC: warning: this still launches the original kernel, and not Loom's: it needs dynamic shared memory
func.func @host(%out: memref<8xf32>, %value: f32) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %c1, %g1 = %c1, %g2 = %c1)
      threads(%t0, %t1, %t2) in (%s0 = %c1, %s1 = %c1, %s2 = %c1)
      workgroup(%shared: memref<64xf32, #gpu.address_space<workgroup>>) {
    memref.store %value, %shared[%t0] : memref<64xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %first = memref.load %shared[%t1] : memref<64xf32, #gpu.address_space<workgroup>>
    memref.store %first, %out[%t0] : memref<8xf32>
    gpu.terminator
  }
  return
}
