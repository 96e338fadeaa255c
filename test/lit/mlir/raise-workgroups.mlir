// RUN: loom-opt %s --loom-raise --split-input-file --verify-diagnostics | FileCheck %s

// A function gives the workload and the workgroup counts.
// CHECK:      loom_kernel.def @k(%[[ROWS:[a-z0-9]+]]: index) {
// CHECK:        %[[TWICE:.+]] = loom_index.add %[[ROWS]], %[[ROWS]]
// CHECK:        loom_kernel.launch.config workgroups(%[[TWICE]], %[[ROWS]], %[[ROWS]])
gpu.module @m {
  func.func @counts(%rows: index) -> (index, index, index) {
    %twice = arith.addi %rows, %rows : index
    return %twice, %rows, %rows : index, index, index
  }
  gpu.func @k() kernel attributes {known_block_size = array<i32: 8, 1, 1>, loom.workgroups = @counts} {
    gpu.return
  }
}

// -----

gpu.module @m {
  func.func @counts(%rows: index) -> index {
    return %rows : index
  }
  // expected-error @below {{its `loom.workgroups` names no function that returns three indices}}
  gpu.func @k() kernel attributes {known_block_size = array<i32: 8, 1, 1>, loom.workgroups = @counts} {
    gpu.return
  }
}
