// An op that its record does not describe is printed in the generic form.
//
// RUN: mlir-opt --load-dialect-plugin=%plugin --mlir-very-unsafe-disable-verifier-on-parsing \
// RUN:   --verify-each=false --mlir-print-assume-verified %s | FileCheck %s

// CHECK:      loom_index.constant 1 : index
// CHECK-NEXT: "loom_index.add"(%0)
// CHECK-NEXT: "loom_scf.for"(%0)
// CHECK-NEXT: "loom_scf.lookup"(%0, %0)
// CHECK-NEXT: "loom_vector.poison"() {slots = array<i32: 9>}
%0 = "loom_index.constant"() {value = 1} : () -> index
%1 = "loom_index.add"(%0) : (index) -> index
"loom_scf.for"(%0) : (index) -> ()
%2 = "loom_scf.lookup"(%0, %0) {cases = [1, 2]} : (index, index) -> index
%3 = "loom_vector.poison"() {slots = array<i32: 9>} : () -> !loom.vector<?xf32>
