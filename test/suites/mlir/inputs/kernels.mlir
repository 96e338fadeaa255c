// Kernels that between them use each family of ops that `loom-raise` knows.
gpu.module @kernels {
  loom_template.decl @double body(%v: !loom.vector<4xf32>) returns(%r: !loom.vector<4xf32>)
  loom_template.def @by_adding {family = @double} body(%v: !loom.vector<4xf32>) {
    %sum = loom_vector.addf(%v, %v) : !loom.vector<4xf32>, !loom.vector<4xf32> -> !loom.vector<4xf32>
    loom_template.return(%sum) : !loom.vector<4xf32>
  } returns(%r: !loom.vector<4xf32>)

  // One workgroup for each row: out[row] = reverse(sum of (2 * sqrt|x| * [1, 2, 3, 4]) over fours).
  gpu.func @rows(%in: memref<?x128xf32>, %out: memref<?x32xf32>, %totals: memref<8xf32>)
      workgroup(%shared: memref<32xf32, #gpu.address_space<workgroup>>)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %c4 = arith.constant 4 : index
    %c31 = arith.constant 31 : index
    %weights = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
    %row = gpu.block_id x
    %lane = gpu.thread_id x
    %line = memref.subview %in[%row, 0] [1, 128] [1, 1]
      : memref<?x128xf32> to memref<128xf32, strided<[1], offset: ?>>
    %first = arith.muli %lane, %c4 : index
    %x = vector.load %line[%first] : memref<128xf32, strided<[1], offset: ?>>, vector<4xf32>
    %size = math.absf %x : vector<4xf32>
    %root = math.sqrt %size : vector<4xf32>
    %given = builtin.unrealized_conversion_cast %root : vector<4xf32> to !loom.vector<4xf32>
    %applied = loom_template.apply(%given) {callee = @double} : !loom.vector<4xf32> -> !loom.vector<4xf32>
    %doubled = builtin.unrealized_conversion_cast %applied : !loom.vector<4xf32> to vector<4xf32>
    %weighted = arith.mulf %doubled, %weights fastmath<contract> : vector<4xf32>
    %sum = vector.reduction <add>, %weighted : vector<4xf32> into f32
    memref.store %sum, %shared[%lane] : memref<32xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %mirror = arith.subi %c31, %lane : index
    %other = memref.load %shared[%mirror] : memref<32xf32, #gpu.address_space<workgroup>>
    memref.store %other, %out[%row, %lane] : memref<?x32xf32>
    %largest = gpu.subgroup_reduce maxnumf %sum : (f32) -> f32
    %is_first = arith.cmpi eq, %lane, %c31 : index
    scf.if %is_first {
      memref.store %largest, %totals[%row] : memref<8xf32>
    }
    gpu.return
  }

  // For each x: x / 3 toward zero, its low byte unsigned, its bit length, a choice by x mod 3, its
  // neighbour, and three times x.
  gpu.func @integers(%in: memref<32xi32>, %out: memref<6x32xi32>, %total: memref<i32>)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, known_grid_size = array<i32: 1, 1, 1>} {
    %rows = arith.constant dense<[0, 1, 2, 3, 4, 5]> : vector<6xindex>
    %zero_axis = arith.constant 0 : index
    %c3 = arith.constant 3 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %three = arith.constant 3 : i32
    %width = arith.constant 32 : i32
    %lane = gpu.global_id x
    %x = memref.load %in[%lane] : memref<32xi32>
    %signed = arith.index_cast %x : i32 to index
    %quotient = arith.divsi %signed, %c3 : index
    %r0 = arith.index_cast %quotient : index to i32
    %byte = arith.trunci %x : i32 to i8
    %unsigned = arith.index_castui %byte : i8 to index
    %r1 = arith.index_cast %unsigned : index to i32
    %r2:2 = scf.while (%rest = %x, %bits = %zero) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi ne, %rest, %zero : i32
      scf.condition(%more) %rest, %bits : i32, i32
    } do {
    ^bb0(%rest: i32, %bits: i32):
      %half = arith.shrui %rest, %one : i32
      %next = arith.addi %bits, %one overflow<nsw> : i32
      scf.yield %half, %next : i32, i32
    }
    %key = arith.remui %unsigned, %c3 : index
    %r3 = scf.index_switch %key -> i32
    case 2 { scf.yield %width : i32 }
    case 0 { scf.yield %one : i32 }
    default { scf.yield %x : i32 }
    %r4, %valid = gpu.shuffle xor %x, %one, %width : i32
    %r5 = scf.for %i = %zero to %three step %one iter_args(%sum = %zero) -> i32 : i32 {
      %term = arith.muli %i, %x : i32
      %next = arith.addi %sum, %term : i32
      scf.yield %next : i32
    }
    %all = vector.from_elements %r0, %r1, %r2#1, %r3, %r4, %r5 : vector<6xi32>
    %c0 = vector.extract %rows[0] : index from vector<6xindex>
    %c1 = vector.extract %rows[1] : index from vector<6xindex>
    %count = memref.dim %out, %zero_axis : memref<6x32xi32>
    scf.for %row = %c0 to %count step %c1 {
      %value = vector.extract %all[%row] : i32 from vector<6xi32>
      memref.store %value, %out[%row, %lane] : memref<6x32xi32>
    }
    %old = memref.atomic_rmw addi %x, %total[] : (i32, memref<i32>) -> i32
    gpu.return
  }
}
