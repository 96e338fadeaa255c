// Loom ops under MLIR's own control flow, which stock passes know how to move code across.
//
// RUN: mlir-opt --load-dialect-plugin=%plugin --control-flow-sink --loop-invariant-code-motion --cse %s | FileCheck %s

// A pure op sinks into the branch that uses it. A collective neither sinks nor merges.
// CHECK-LABEL: @divergent
// CHECK-NEXT: loom_kernel.subgroup.reduce
// CHECK-NEXT: scf.if
// CHECK-NEXT: loom_scalar.negi
// CHECK-NEXT: loom_kernel.subgroup.reduce
func.func @divergent(%x: i32, %is_low: i1, %out: memref<i32>) {
  %all = loom_kernel.subgroup.reduce(%x) {kind = "addi"} : i32 -> i32
  %negated = loom_scalar.negi(%x) : i32 -> i32
  scf.if %is_low {
    %some = loom_kernel.subgroup.reduce(%x) {kind = "addi"} : i32 -> i32
    memref.store %all, %out[] : memref<i32>
    memref.store %some, %out[] : memref<i32>
    memref.store %negated, %out[] : memref<i32>
  }
  return
}

// A pure op leaves a loop. An assumption and a division stay under their guard.
// CHECK-LABEL: @guarded
// CHECK: loom_index.mul
// CHECK-NEXT: scf.for
// CHECK-NEXT: loom_index.assume
// CHECK-NEXT: loom_index.div
func.func @guarded(%zero: index, %n: index, %one: index, %out: memref<?xindex>) {
  scf.for %i = %zero to %n step %one {
    %square = loom_index.mul(%n, %n) : index, index -> index
    %positive = loom_index.assume(%n) {predicates = [["ge", array<i32: 0>, 1]]} : index -> index
    %share = loom_index.div(%square, %n) : index, index -> index
    memref.store %share, %out[%positive] : memref<?xindex>
  }
  return
}
