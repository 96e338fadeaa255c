// RUN: loom-opt %s --loom-unroll | FileCheck %s

// CHECK-NOT:     loom_scf.for
// CHECK-COUNT-3: loom_scalar.mulf
// CHECK-NEXT:    loom_func.return
loom_func.def public @fourth_power(%x: f32) -> (f32) {
  %c0 = loom_index.constant 0 : index
  %c1 = loom_index.constant 1 : index
  %c3 = loom_index.constant 3 : index
  %power = loom_scf.for %i = [%c0 to %c3 step %c1](%product = %x : f32) -> (f32) unroll {
    %next = loom_scalar.mulf %product, %x : f32
    loom_scf.yield %next : f32
  }
  loom_func.return %power : f32
}
