// RUN: loom-opt %s --loom-inline | FileCheck %s

loom_func.def @square(%x: f32) -> (f32) {
  %square = loom_scalar.mulf<nnan> %x, %x : f32
  loom_func.return %square : f32
}

// CHECK:      loom_func.def public @area(%[[SIDE:.*]]: f32)
// CHECK-NEXT:   loom_scalar.mulf<nnan> %[[SIDE]], %[[SIDE]] : f32
loom_func.def public @area(%side: f32) -> (f32) {
  %area = loom_func.call @square(%side) : (f32) -> (f32)
  loom_func.return %area : f32
}
