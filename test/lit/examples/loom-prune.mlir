// RUN: loom-opt %s --loom-prune=root=main | FileCheck %s

// CHECK-NOT: @unused
// CHECK:     loom_func.decl @used()
// CHECK:     loom_func.def public @main()
loom_func.decl @unused()
loom_func.decl @used()
loom_func.def public @main() {
  loom_func.call @used() : ()
  loom_func.return
}
