// RUN: loom-opt %s --loom-fold --loom-dce | FileCheck %s

// CHECK:      %[[YES:.*]] = loom_scalar.constant true : i1
// CHECK-NEXT: loom_func.return %[[YES]] : i1
loom_func.def public @fits(%n: index) -> (i1) where [range(%n, 1, 64)] {
  %limit = loom_index.constant 100 : index
  %fits = loom_index.cmp slt, %n, %limit : index
  loom_func.return %fits : i1
}
