func.func private @steps_to_one(%start: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  cf.br ^test(%start, %c0 : index, index)
^test(%n: index, %steps: index):
  %done = arith.cmpi ule, %n, %c1 : index
  cf.cond_br %done, ^end, ^step
^step:
  %next = arith.addi %steps, %c1 : index
  %odd = arith.index_cast %n : index to i1
  cf.cond_br %odd, ^triple, ^halve
^triple:
  %thrice = arith.muli %n, %c3 : index
  %up = arith.addi %thrice, %c1 : index
  cf.br ^test(%up, %next : index, index)
^halve:
  %down = arith.divui %n, %c2 : index
  cf.br ^test(%down, %next : index, index)
^end:
  return %steps : index
}

func.func @blocks_and_calls(%n: memref<16xindex>, %out: memref<16xindex>) {
  affine.for %i = 0 to 16 {
    %start = affine.load %n[%i] : memref<16xindex>
    %once = func.call @steps_to_one(%start) : (index) -> index
    %twice = func.call @steps_to_one(%once) : (index) -> index
    affine.store %twice, %out[%i] : memref<16xindex>
  }
  return
}

func.func @a_loop_with_two_entries(%n: memref<16xindex>, %out: memref<16xi32>) {
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %limit = arith.constant 100 : i32
  affine.for %i = 0 to 16 {
    %index = affine.load %n[%i] : memref<16xindex>
    %key = arith.index_cast %index : index to i32
    %result = scf.execute_region -> i32 {
      %fits = arith.cmpi ult, %key, %limit : i32
      cf.assert %fits, "keys are small"
      cf.switch %key : i32, [default: ^add(%key : i32), 1: ^multiply(%three : i32), 4: ^multiply(%one : i32), 5: ^early, 99: ^never]
    ^add(%a: i32):
      %sum = arith.addi %a, %one : i32
      %more = arith.cmpi slt, %sum, %limit : i32
      cf.cond_br %more, ^multiply(%sum : i32), ^end(%sum : i32)
    ^multiply(%m: i32):
      %product = arith.muli %m, %three : i32
      cf.br ^add(%product : i32)
    ^early:
      scf.yield %limit : i32
    ^never:
      ub.unreachable
    ^end(%e: i32):
      scf.yield %e : i32
    }
    affine.store %result, %out[%i] : memref<16xi32>
  }
  return
}

func.func @unsigned_loops(%n: memref<2xindex>, %out: memref<2xi64>) {
  %zero = arith.constant 0 : i64
  %index = affine.load %n[0] : memref<2xindex>
  %few = arith.index_cast %index : index to i8
  %c100 = arith.constant 100 : i8
  %c200 = arith.constant 200 : i8
  %c7 = arith.constant 7 : i8
  %from = arith.addi %few, %c100 : i8
  %0 = scf.for unsigned %i = %from to %c200 step %c7 iter_args(%sum = %zero) -> i64 : i8 {
    %term = arith.extui %i : i8 to i64
    %next = arith.addi %sum, %term : i64
    scf.yield %next : i64
  }
  %low = arith.index_cast %index : index to i64
  %high = arith.constant 0xC000000000000000 : i64
  %step = arith.constant 0x1000000000000001 : i64
  %1 = scf.for unsigned %i = %low to %high step %step iter_args(%sum = %zero) -> i64 : i64 {
    %next = arith.xori %sum, %i : i64
    scf.yield %next : i64
  }
  affine.store %0, %out[0] : memref<2xi64>
  affine.store %1, %out[1] : memref<2xi64>
  return
}

func.func @parallel_loops(%x: memref<3x5xf32>, %out: memref<3x5xf32>, %totals: memref<2xf32>) {
  scf.forall (%i, %j) in (3, 5) {
    %v = memref.load %x[%i, %j] : memref<3x5xf32>
    %square = arith.mulf %v, %v : f32
    memref.store %square, %out[%i, %j] : memref<3x5xf32>
  }
  %r:2 = affine.parallel (%i, %j) = (0, 1) to (3, 5) reduce ("addf", "maximumf") -> (f32, f32) {
    %v = affine.load %x[%i, %j] : memref<3x5xf32>
    affine.yield %v, %v : f32, f32
  }
  affine.store %r#0, %totals[0] : memref<2xf32>
  affine.store %r#1, %totals[1] : memref<2xf32>
  return
}

func.func private @row(%m: memref<8x6xf32>, %i: index) -> memref<?xf32, strided<[?], offset: ?>> {
  %row = memref.subview %m[%i, 0] [1, 6] [1, 1] : memref<8x6xf32> to memref<6xf32, strided<[1], offset: ?>>
  %any = memref.cast %row : memref<6xf32, strided<[1], offset: ?>> to memref<?xf32, strided<[?], offset: ?>>
  return %any : memref<?xf32, strided<[?], offset: ?>>
}

func.func @memrefs_through_loops_and_branches(%x: memref<8x6xf32>, %y: memref<8x6xf32>, %n: memref<4xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %i = affine.load %n[0] : memref<4xindex>
  %j = affine.load %n[1] : memref<4xindex>
  %first = func.call @row(%x, %i) : (memref<8x6xf32>, index) -> memref<?xf32, strided<[?], offset: ?>>
  %column = memref.subview %y[1, 2] [6, 1] [1, 1] : memref<8x6xf32> to memref<6xf32, strided<[6], offset: 8>>
  %second = memref.cast %column : memref<6xf32, strided<[6], offset: 8>> to memref<?xf32, strided<[?], offset: ?>>
  %trips = arith.addi %j, %c3 : index
  %last:2 = scf.for %t = %c0 to %trips step %c1 iter_args(%from = %first, %to = %second)
      -> (memref<?xf32, strided<[?], offset: ?>>, memref<?xf32, strided<[?], offset: ?>>) {
    %count = memref.dim %from, %c0 : memref<?xf32, strided<[?], offset: ?>>
    scf.for %k = %c1 to %count step %c1 {
      %before = arith.subi %k, %c1 : index
      %a = memref.load %from[%k] : memref<?xf32, strided<[?], offset: ?>>
      %b = memref.load %from[%before] : memref<?xf32, strided<[?], offset: ?>>
      %d = arith.subf %a, %b : f32
      memref.store %d, %to[%k] : memref<?xf32, strided<[?], offset: ?>>
    }
    scf.yield %to, %from : memref<?xf32, strided<[?], offset: ?>>, memref<?xf32, strided<[?], offset: ?>>
  }
  %less = arith.cmpi slt, %i, %j : index
  %picked = arith.select %less, %last#0, %last#1 : memref<?xf32, strided<[?], offset: ?>>
  %other = scf.if %less -> memref<8x6xf32> { scf.yield %y : memref<8x6xf32> } else { scf.yield %x : memref<8x6xf32> }
  %v = memref.load %picked[%c3] : memref<?xf32, strided<[?], offset: ?>>
  memref.store %v, %other[%c0, %c0] : memref<8x6xf32>
  return
}

func.func @an_extent_that_is_negative_where_it_is_not_one(%x: memref<8xf32>, %y: memref<8xf32>, %n: memref<8xindex>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  affine.for %i = 0 to 8 {
    %given = affine.load %n[%i] : memref<8xindex>
    %count = arith.subi %given, %c4 : index
    %some = arith.cmpi sgt, %count, %c0 : index
    scf.if %some {
      %from = memref.subview %x[0] [%count] [1] : memref<8xf32> to memref<?xf32, strided<[1]>>
      %to = memref.subview %y[0] [%count] [1] : memref<8xf32> to memref<?xf32, strided<[1]>>
      memref.copy %from, %to : memref<?xf32, strided<[1]>> to memref<?xf32, strided<[1]>>
    }
    %rest = affine.apply affine_map<()[n] -> (n mod 3)>()[%count]
    affine.store %rest, %n[%i] : memref<8xindex>
  }
  return
}
