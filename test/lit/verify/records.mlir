// What only hand-written MLIR can get wrong.
//
// RUN: loom-opt --split-input-file --verify-diagnostics %s
// RUN: mlir-opt --load-dialect-plugin=%plugin --split-input-file --verify-diagnostics %s

// expected-error @+1 {{wrong number of operands for (lhs, rhs)}}
%0 = loom_index.add -> index

// -----
// expected-error @+1 {{wrong number of results for (result)}}
loom_index.constant {value = 1}

// -----
// expected-error @+1 {{wrong number of regions or successors}}
%0 = "loom_buffer.null"() ({}) : () -> !loom.buffer

// -----
// expected-error @+1 {{the attribute `value` is missing}}
%0 = loom_index.constant -> index

// -----
// expected-error @+1 {{unknown attribute `valve`}}
%0 = loom_index.constant {value = 1, valve = 2, other.note} -> index

// -----
// expected-error @+1 {{`axis` must be one of `x`, `y`, `z`}}
%0 = loom_kernel.workitem.id {axis = "w"} -> index

// -----
// expected-error @+1 {{`sym_name` must be a name of letters, digits and `_$-.`}}
loom_target.decl @"two words"

// -----
// expected-error @+1 {{the list of literals does not have one hole for each value}}
%0 = loom_encoding.layout.strided {static_strides = array<i64: -9223372036854775808>} -> !loom.encoding<layout>

// -----
// expected-error @+1 {{`slots` must bind each dynamic extent and layout to a value}}
%0 = loom_vector.poison {slots = array<i32: 3>} -> !loom.vector<?xf32>

// -----
// expected-error @+1 {{`tensor<4xf32>` is not a Loom type}}
%0 = loom_config.get {symbol = @c} -> tensor<4xf32>

// -----
%0 = loom_index.constant {value = 1} -> index
// expected-error @+1 {{`predicates` is malformed}}
%1 = loom_index.assume(%0) {predicates = [["range", 1]]} : index -> index

// -----
// expected-error @+1 {{needs at least one value, and one result for each}}
%0 = loom_index.assume -> index

// -----
// expected-error @+1 {{undefined symbol `@nowhere`}}
loom_func.call {callee = @nowhere}

// -----
%0 = loom_encoding.layout.dense -> !loom.encoding<layout>
// expected-error @+1 {{`names` must have one string for each named operand}}
%1 = loom_encoding.define(%0) {spec = #loom.family<"encoding.storage">} : !loom.encoding<layout> -> !loom.encoding<storage>

// -----
// expected-error @+1 {{needs at least one vector}}
%0 = loom_vector.concat {axis = 0} -> !loom.vector<4xf32>

// -----
%0 = loom_index.constant {value = 1} -> index
// expected-error @+1 {{needs at least one result}}
loom_scf.lookup(%0) {cases = []} : index

// -----
%0 = loom_index.constant {value = 1} -> index
// expected-error @+1 {{takes `unroll` or a factor, and not both}}
loom_scf.for(%0, %0, %0, %0) {unroll, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 1>} : index, index, index, index body(%i: index) {
  loom_scf.yield
}

// -----
// expected-error @+1 {{the region `body` takes no ops}}
loom_func.decl @f body { loom_func.return } returns()

// -----
// expected-error @+1 {{need that clause}}
loom_func.decl @f {import_name = "f"} body() returns()

// -----
// expected-error @+1 {{`workload_count` exceeds the parameters}}
loom_command.program.decl @p {workload_count = 1} body()

// -----
loom_func.def @outer body {
  // expected-error @+1 {{must stand at the top level of a module}}
  loom_target.decl @inner
  loom_func.return
} returns()

// -----
// expected-error @+1 {{an `asm` body holds instructions and nothing else}}
loom_low.instruction {mnemonic = "s_nop"}

// -----
// expected-error @+1 {{must start a later block}}
loom_cfg.bind

// -----
// expected-error @+1 {{must start with `cfg.bind`}}
loom_func.def @f body {
  loom_func.return
^later(%w: !loom.view<?xf32>):
  loom_func.return
} returns()

// -----
func.func @f() {
  // expected-error @+1 {{must end a region of a Loom op}}
  loom_func.return
}
