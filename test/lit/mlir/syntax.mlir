// Loom's ops as a person writes them in MLIR text, and what is printed for them.
//
// DEFINE: %{stock} = mlir-opt --load-dialect-plugin=%plugin --split-input-file
// RUN: %{stock} %s -o %t && FileCheck %s < %t
// RUN: %{stock} --mlir-print-op-generic %s -o %t.generic
// RUN: %{stock} --mlir-print-op-generic %t | diff - %t.generic
// RUN: %{stock} --mlir-print-debuginfo %s | %{stock} | diff - %t

// Beside other dialects, with types in either spelling.
// CHECK-LABEL: func.func @guest
// CHECK: loom_view.load %{{.*}}[%arg0, 0] : view<[%arg0]x4xf32> -> f32
// CHECK: loom_vector.negf %{{.*}} : vector<4xf32>
// CHECK: loom_scalar.extf %arg3 : f8E4M3 to f32
// CHECK: loom_scf.select %true, %arg4, %arg4 : !loom.opaque<"my.handle<1>">
// CHECK: loom_scalar.negf %{{.*}} : f32 attributes {my.flag, my.map = #map}
func.func @guest(%n: index, %b: !loom.buffer, %v: vector<4xf32>, %q: f8E4M3FN,
                 %h: !loom.opaque<"my.handle<1>">) -> f32 {
  %o = loom_index.constant 0 : !loom.offset
  %w = loom_buffer.view %b[%o] : !loom.buffer -> view<[%n]x4xf32>
  %x = loom_view.load %w[%n, 0] : !loom.view<?x4xf32> -> f32
  %same = loom_view.load %w[%n, 0] : view<?x4xf32> -> f32
  %lanes = builtin.unrealized_conversion_cast %v : vector<4xf32> to !loom.vector<4xf32>
  %negated = loom_vector.negf %lanes : vector<4xf32>
  %wide = loom_scalar.extf %q : f8E4M3FN to f32
  %true = arith.constant true
  %picked = loom_scf.select %true, %h, %h : !loom.opaque<"my.handle<1>">
  %y = arith.addf %x, %x : f32
  %z = loom_scalar.negf %y : f32 attributes {my.flag, my.map = affine_map<(i) -> (i + 1)>}
  return %z : f32
}

// -----
// Types that the spelling leaves out come from the values, and a terminator may be left out.
// CHECK-LABEL: @unwritten
// CHECK:      loom_scf.for %[[AT:.*]] = [%arg0 to %arg0 step %arg0] {
// CHECK-NEXT:   loom_buffer.view %arg1[%[[AT]]] : buffer -> view<8xf32, %arg2>
// CHECK-NEXT:   loom_scf.yield
// CHECK:      loom_scalar.assume %arg3 [lt(%arg3, %arg4)] : i32
// CHECK:      loom_scalar.constant -0.0 : f32
// CHECK:      loom_scalar.constant 5.0e-324 : f64
// CHECK:      loom_scalar.constant -9223372036854775808 : i64
// CHECK:      loom_scalar.mulf<reassoc|nnan|ninf|nsz|arcp|contract|afn>
// CHECK:      loom_buffer.assume.memory_space<global> %arg1 : buffer
loom_func.def @unwritten(%o: offset, %b: buffer, %e: encoding<storage>, %a: i32, %limit: i32) {
  loom_scf.for %at = [%o to %o step %o] {
    %w = loom_buffer.view %b[%at] : buffer -> view<8xf32, %e>
  }
  %small = loom_scalar.assume %a [lt(%a, %limit)] : i32
  %zero = loom_scalar.constant -0.0 : f32
  %tiny = loom_scalar.constant 4.9406564584124654e-324 : f64
  %least = loom_scalar.constant -9223372036854775808 : i64
  %square = loom_scalar.mulf<fast> %zero, %zero : f32
  %global = loom_buffer.assume.memory_space %b {memory_space = global} : buffer
  loom_func.return
}

// -----
// CHECK: loom_check.requires<"a-b"> {kind = #loom.word<"x-y">, list = [word, "a\00\"\n", ggml.q4_0<>, #loom.word<nan>]}
loom_check.case @words {
  loom_check.requires<"a-b"> {kind = #loom.word<"x-y">,
                              list = [word, "a\00\"\n", #loom.family<ggml.q4_0>, #loom.word<nan>]}
  loom_check.return
}

// -----
// A value that is defined further down has the type that its place implies, or else the op that
// uses it is generic.
// CHECK-LABEL: @forward
// CHECK: loom_vector.splat %{{.*}} : vector<[%{{.*}}]xindex>
// CHECK: "loom_vector.splat"
loom_func.def @forward() {
  loom_cfg.br ^define
^use:
  %indices = loom_vector.splat %n : vector<[%n]xindex>
  %floats = "loom_vector.splat"(%x) : (f32) -> !loom.vector<4xf32>
  loom_func.return
^define:
  %n = loom_index.constant 4 : index
  %x = loom_scalar.constant 1.0 : f32
  loom_cfg.br ^use
}

// -----
// What the spelling would not give back exactly: an integer that is no `i64`, a NaN with a payload,
// flags out of order, and one value mentioned by two operands, as stock `cse` leaves it.
// CHECK-LABEL: @inexact
// CHECK-NEXT: "loom_scalar.constant"() {value = 1 : i32}
// CHECK-NEXT: "loom_scalar.constant"() {value = 0x7FF8000000000001 : f64}
// CHECK-NEXT: "loom_scalar.negf"
// CHECK-NEXT: "loom_vector.poison"(%arg0, %arg0)
// CHECK-NEXT: loom_func.return
loom_func.def @inexact(%n: index) {
  %0 = loom_scalar.constant {value = 1 : i32} -> i32
  %1 = loom_scalar.constant {value = 0x7FF8000000000001 : f64} -> f64
  %2 = loom_scalar.negf(%1) {flags = "nsz|nnan"} : f64 -> f64
  %3 = loom_vector.poison(%n, %n) {mentions = 2, slots = array<i32: 0, 1>} : index, index -> !loom.vector<?x?xf32>
  loom_func.return
}

// -----
// CHECK-LABEL: @bound
// CHECK:      loom_cfg.bind %[[V:.*]] : vector<[%[[N:.*]]]xf32>
// CHECK:      loom_cfg.bind{{$}}
// CHECK-NEXT: loom_index.assume %[[N]], %[[N]]
loom_func.def @bound(%n: index, %v: vector<[%n]xf32>) {
  loom_cfg.br ^first(%n: index, %v: vector<[%n]xf32>)
^first(%m: index, %w: !loom.vector<?xf32>):
  loom_cfg.bind %w : vector<[%m]xf32>
  loom_cfg.br ^second
^second:
  loom_cfg.bind
  %both:2 = loom_index.assume %m, %m [ge(%m, 0)] : index, index
  loom_func.return
}
