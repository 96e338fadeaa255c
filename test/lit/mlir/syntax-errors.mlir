// Mistakes in the MLIR syntax of Loom's ops.
//
// RUN: mlir-opt --load-dialect-plugin=%plugin --split-input-file --verify-diagnostics %s

loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected `,`, found `%x`}}
  %0 = loom_scalar.addf %x %x : f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected a value such as `%name`, found `1.0`}}
  %0 = loom_scalar.addf %x, 1.0 : f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected one of `nsw`, `nuw`, found `nnan`}}
  %0 = loom_scalar.addi<nnan> %x, %x : f32
}

// -----
// expected-note @+1 {{prior use here}}
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expects different type than prior uses}}
  %0 = loom_scalar.negf %x : f16
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{use of undeclared SSA value name}}
  %0 = loom_view.load %v[%i] : view<8xf32> -> f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{use of undeclared SSA value name}}
  %0 = loom_buffer.view %b[%o] : buffer -> view<[%m]xf32>
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{`indices` has type `f32`, but must be index}}
  %0 = loom_view.load %v[%x] : view<8xf32> -> f32
  loom_func.return
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected a value for each `?` here}}
  %0 = loom_buffer.view %b[%o] : buffer -> !loom.view<?xf32>
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected an extent or an element type, found `f99`}}
  %0 = loom_buffer.view %b[%o] : buffer -> view<8xf99>
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{an alignment must be a power of two}}
  %0 = loom_buffer.view %b[%o] : buffer -> view<8xf32, align(3)>
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected a value or an integer, found `0.5`}}
  %0 = loom_view.load %v[0.5] : view<8xf32> -> f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{the literal is out of range}}
  %0 = loom_view.load %v[-9223372036854775808] : view<8xf32> -> f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{has no attribute `cache`}}
  %0 = loom_view.load %v[0] {cache = device} : view<8xf32> -> f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{takes `my.note` in `attributes {...}`, at its end}}
  %0 = loom_view.load %v[0] {my.note = 1} : view<8xf32> -> f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{`cache_scope` is given twice}}
  %0 = loom_view.load %v[0] {cache_scope = cu, cache_scope = cu} : view<8xf32> -> f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{`a` is given twice}}
  %0 = loom_encoding.define a.b {a = %n : index, a = %n : index} : encoding
}

// -----
// expected-error @+1 {{`a` is given twice}}
loom_target.generic<reference> @t {a = 1, a = 2}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{unknown predicate `between`}}
  %0 = loom_index.assume %n [between(%n, 0, 1)] : index
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{`range` takes 3 arguments, not 2}}
  %0 = loom_index.assume %n [range(%n, 0)] : index
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected a type for each of 2 values}}
  %0:2 = loom_index.assume %n, %n [] : index loc(unknown)
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{the row has 2 values, not 1}}
  %0 = loom_scf.lookup %n {0 = (%x, %x)} default(%x) : f32
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected `default`, found}}
  loom_scf.switch %n { case 0 {} }
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{the first result's type must mention each other result}}
  %0:2 = loom_global.load @g : view<8xf32>
}

// -----
loom_func.def @f(%n: index, %x: f32, %b: buffer, %o: offset, %v: view<8xf32>) {
  // expected-error @+1 {{expected the block's arguments, in order}}
  loom_cfg.bind %x : f32, %n : index
}

// -----
// expected-error @+1 {{expected a literal, found `one`}}
%0 = loom_index.constant one : index

// -----
// expected-error @+1 {{integer value too large}}
%0 = loom_index.constant 9223372036854775808 : index

// -----
// expected-error @+1 {{the signature already has this name}}
loom_func.decl @f(%a: index) -> (%a: index)

// -----
// expected-error @+1 {{expected a name such as `%x:` first}}
loom_func.def @f(index) { loom_func.return }

// -----
// expected-error @+1 {{expected a symbol such as `@name`, found `f`}}
loom_func.decl f()

// -----
// expected-error @+1 {{expected two hexadecimal digits for each byte}}
loom_global.rodata.def @data = bytes("abc")

// -----
// expected-error @+1 {{the string is not UTF-8}}
loom_func.decl import("\FF") @f()

// -----
// expected-error @+1 {{attributes nest too deep}}
loom_config.def @deep = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]] : index

// -----
func.func @f(%c: i1, %m: memref<4xf32>) {
  // expected-error @+1 {{`memref<4xf32>` is not a Loom type}}
  %0 = loom_scf.select %c, %m, %m : memref<4xf32>
  return
}
