// RUN: loom-opt %s --loom-select-templates=target=gfx1151 2>&1 | FileCheck %s --implicit-check-not=warning
// RUN: loom-opt %s --loom-specialize=target=gfx1151 2>&1 | FileCheck %s --implicit-check-not=warning --implicit-check-not=loom_template
// RUN: sed 's/constant 7 :/constant 2000 :/; s/@any(%%n: index) -> (index)/& where [ge(%%n, 5000)]/' %s \
// RUN:   | not loom-opt --loom-select-templates=target=gfx1151 2>&1 | FileCheck %s --check-prefix=NONE
loom_template.decl @step(%n: index) -> (index)
loom_template.def<@step> priority(1) @small(%n: index) -> (index) where [range(%n, 1, 64)] {
  %twice = loom_index.add %n, %n : index
  loom_template.return %twice : index
}
loom_template.def<@step> @any(%n: index) -> (index) {
  %square = loom_index.mul %n, %n : index
  loom_template.return %square : index
}

// A constant of `arith` decides, and so does an assumption, across the ops of other dialects.
// CHECK-LABEL: func.func @host
// CHECK-SAME:    (%[[N:.+]]: index, %[[OUT:.+]]: memref<4xindex>)
// CHECK-NOT:   loom_index.mul
// CHECK:       memref.store
// CHECK:       scf.for
// CHECK:         %[[SMALL:.+]] = loom_index.assume %[[N]]
// CHECK:         %[[SUM:.+]] = loom_index.add %[[SMALL]], %[[SMALL]]
// CHECK:         memref.store %[[SUM]], %[[OUT]]
// CHECK:       ^bb1:
// CHECK:         %[[SQUARE:.+]] = loom_index.mul %[[N]], %[[N]]
// CHECK:         return %[[SQUARE]]
func.func @host(%n: index, %out: memref<4xindex>) -> index {
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  // NONE: [[@LINE+1]]:{{[0-9]+}}: error:
  %constant = loom_template.apply<@step>(%c7) : (index) -> (index)
  %small = loom_index.assume %n [range(%n, 1, 8)] : index
  memref.store %constant, %out[%c1] : memref<4xindex>
  scf.for %i = %c1 to %n step %c1 {
    %assumed = loom_template.apply<@step>(%small) : (index) -> (index)
    memref.store %assumed, %out[%i] : memref<4xindex>
  }
  cf.br ^end
^end:
  %unknown = loom_template.apply<@step>(%n) : (index) -> (index)
  return %unknown : index
}
