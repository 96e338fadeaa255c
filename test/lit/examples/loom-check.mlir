// RUN: not loom-opt %s --loom-check 2>&1 | FileCheck %s

loom_func.def public @last(%items: view<8xf32>) -> (f32) {
  %c8 = loom_index.constant 8 : index
  // CHECK: :[[@LINE+1]]:11: error: {{.*}}outside
  %item = loom_view.load %items[%c8] : view<8xf32> -> f32
  loom_func.return %item : f32
}
