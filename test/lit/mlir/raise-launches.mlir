// RUN: loom-opt %s --loom-raise --to=mlir | FileCheck %s
// RUN: loom-opt %s --loom-raise=isolate=true --to=loom -o %t.loom
// RUN: loom-compile %t.loom --target=gfx1151 --config=open.block_size_y=3 -o %t.hsaco
// RUN: not loom-compile %t.loom --target=gfx1151 -o %t.hsaco 2>&1 | FileCheck %s --check-prefix=UNBOUND

// UNBOUND: error: {{.*}}open.block_size_y
module attributes {gpu.container_module} {
  // Launches of two sizes need two kernels.
  // CHECK-LABEL: loom_kernel.def @fill(
  // CHECK:         loom_index.constant 64
  // CHECK:         loom_buffer.alloca<workgroup>
  // CHECK-LABEL: loom_kernel.def @fill_1(
  // CHECK:         loom_index.constant 48
  gpu.module @first {
    gpu.func @fill(%x: i8) kernel {
      %t = gpu.thread_id x
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      memref.store %x, %bytes[%t] : memref<?xi8, #gpu.address_space<workgroup>>
      gpu.return
    }
  }

  // CHECK:       loom_kernel.def export("fill_0") @fill.raised(
  // CHECK:       loom_config.decl @open.block_size_y
  // CHECK-LABEL: loom_kernel.def @open(
  gpu.module @second {
    gpu.func @fill() kernel { gpu.return }
    gpu.func @open() kernel { gpu.return }
  }

  // CHECK-LABEL: func.func private @over
  // CHECK:         gpu.launch_func @first::@fill_1
  func.func private @over(%items: memref<?xf32>, %x: i8) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %bytes = arith.constant 64 : i32
    %n = memref.dim %items, %c0 : memref<?xf32>
    gpu.launch_func @first::@fill blocks in (%n, %c1, %c1) threads in (%c64, %c1, %c1)
      dynamic_shared_memory_size %bytes args(%x : i8)
    gpu.launch_func @first::@fill blocks in (%c1, %c1, %c1) threads in (%n, %c1, %c1)
      dynamic_shared_memory_size %bytes args(%x : i8)
    return
  }

  func.func @main(%items: memref<48xf32>, %x: i8, %n: index) {
    %c1 = arith.constant 1 : index
    %any = memref.cast %items : memref<48xf32> to memref<?xf32>
    call @over(%any, %x) : (memref<?xf32>, i8) -> ()
    gpu.launch_func @second::@fill blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
    gpu.launch_func @second::@open blocks in (%c1, %c1, %c1) threads in (%c1, %n, %c1)
    return
  }
}
