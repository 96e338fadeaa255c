memref.global "private" constant @table : memref<2x4xi16> = dense<[[3, -1, 4, 1], [-5, 9, 2, 6]]>
memref.global "private" constant @sevens : memref<8xf32> = dense<7.0>
memref.global "private" constant @truths : memref<8xi1> = dense<[true, false, false, true, true, true, false, true]>

func.func @constant_globals(%n: memref<8xindex>, %out: memref<8xf32>) {
  %table = memref.get_global @table : memref<2x4xi16>
  %flat = memref.collapse_shape %table [[0, 1]] : memref<2x4xi16> into memref<8xi16>
  %sevens = memref.get_global @sevens : memref<8xf32>
  %truths = memref.get_global @truths : memref<8xi1>
  affine.for %i = 0 to 8 {
    %at = affine.load %n[%i] : memref<8xindex>
    %short = memref.load %flat[%at] : memref<8xi16>
    %seven = memref.load %sevens[%at] : memref<8xf32>
    %truth = memref.load %truths[%at] : memref<8xi1>
    %float = arith.sitofp %short : i16 to f32
    %v = arith.select %truth, %float, %seven : f32
    affine.store %v, %out[%i] : memref<8xf32>
  }
  return
}

func.func @reshapes(%x: memref<4x12xf32>, %n: memref<1xindex>, %out: memref<3x4x2xf32>, %again: memref<6x8xf32>, %tail: memref<8xf32>) {
  %half = memref.subview %x[0, 1] [4, 6] [1, 2] : memref<4x12xf32> to memref<4x6xf32, strided<[12, 2], offset: 1>>
  %split = memref.expand_shape %half [[0], [1, 2]] output_shape [4, 3, 2]
    : memref<4x6xf32, strided<[12, 2], offset: 1>> into memref<4x3x2xf32, strided<[12, 4, 2], offset: 1>>
  %turned = memref.transpose %split (a, b, c) -> (b, a, c)
    : memref<4x3x2xf32, strided<[12, 4, 2], offset: 1>> to memref<3x4x2xf32, strided<[4, 12, 2], offset: 1>>
  memref.copy %turned, %out : memref<3x4x2xf32, strided<[4, 12, 2], offset: 1>> to memref<3x4x2xf32>
  %shape = memref.alloca() : memref<2xi32>
  %six = arith.constant 6 : i32
  %eight = arith.constant 8 : i32
  affine.store %six, %shape[0] : memref<2xi32>
  affine.store %eight, %shape[1] : memref<2xi32>
  %other = memref.reshape %x(%shape) : (memref<4x12xf32>, memref<2xi32>) -> memref<?x?xf32>
  memref.copy %other, %again : memref<?x?xf32> to memref<6x8xf32>
  %at = affine.load %n[0] : memref<1xindex>
  %column = memref.subview %again[1, %at] [4, 1] [1, 1] : memref<6x8xf32> to memref<4x1xf32, strided<[8, 1], offset: ?>>
  %line = memref.collapse_shape %column [[0, 1]] : memref<4x1xf32, strided<[8, 1], offset: ?>> into memref<4xf32, strided<[8], offset: ?>>
  %front = memref.subview %tail[2] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 2>>
  memref.copy %line, %front : memref<4xf32, strided<[8], offset: ?>> to memref<4xf32, strided<[1], offset: 2>>
  return
}

func.func @metadata(%x: memref<9x10xi32>, %n: memref<2xindex>, %numbers: memref<7xindex>, %out: memref<3xi32>) {
  %c1 = arith.constant 1 : index
  %i = affine.load %n[0] : memref<2xindex>
  %j = affine.load %n[1] : memref<2xindex>
  %part = memref.subview %x[%i, 1] [2, %j] [1, 1] : memref<9x10xi32> to memref<2x?xi32, strided<[10, 1], offset: ?>>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %part
    : memref<2x?xi32, strided<[10, 1], offset: ?>> -> memref<i32>, index, index, index, index, index
  %axis = arith.andi %i, %c1 : index
  %extent = memref.dim %part, %axis : memref<2x?xi32, strided<[10, 1], offset: ?>>
  %unranked = memref.cast %part : memref<2x?xi32, strided<[10, 1], offset: ?>> to memref<*xi32>
  %rank = memref.rank %unranked : memref<*xi32>
  %all = vector.from_elements %offset, %sizes#0, %sizes#1, %strides#0, %strides#1, %extent, %rank : vector<7xindex>
  affine.vector_store %all, %numbers[0] : memref<7xindex>, vector<7xindex>
  %slant = memref.reinterpret_cast %base to offset: [%offset], sizes: [3], strides: [%j]
    : memref<i32> to memref<3xi32, strided<[?], offset: ?>>
  memref.copy %slant, %out : memref<3xi32, strided<[?], offset: ?>> to memref<3xi32>
  return
}

func.func @views_of_bytes(%x: memref<2x4xf32>, %n: memref<1xindex>, %out: memref<4xi16>) {
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c2 = arith.constant 2 : index
  %bytes = memref.alloc() : memref<64xi8>
  %floats = memref.view %bytes[%c8][%c4] : memref<64xi8> to memref<2x?xf32>
  memref.copy %x, %floats : memref<2x4xf32> to memref<2x?xf32>
  %i = affine.load %n[0] : memref<1xindex>
  %twice = arith.muli %i, %c2 : index
  %start = arith.addi %twice, %c8 : index
  %shorts = memref.view %bytes[%start][] : memref<64xi8> to memref<4xi16>
  memref.alloca_scope {
    memref.copy %shorts, %out : memref<4xi16> to memref<4xi16>
  }
  memref.dealloc %bytes : memref<64xi8>
  return
}

func.func @an_allocation_of_a_bounded_size(%x: memref<16xf32>, %n: memref<1xindex>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %i = affine.load %n[0] : memref<1xindex>
  %count = affine.min affine_map<()[n] -> (n + 5, 9)>()[%i]
  %scratch = memref.alloca(%count) : memref<?xf32>
  %front = memref.subview %x[0] [%count] [1] : memref<16xf32> to memref<?xf32, strided<[1]>>
  memref.copy %front, %scratch : memref<?xf32, strided<[1]>> to memref<?xf32>
  scf.for %k = %c0 to %count step %c1 {
    %mirror = affine.apply affine_map<(k)[n] -> (n - 1 - k)>(%k)[%count]
    %v = memref.load %scratch[%mirror] : memref<?xf32>
    memref.store %v, %x[%k] : memref<16xf32>
  }
  return
}

func.func @memrefs_of_vectors(%x: memref<3x4xf32>, %n: memref<1xindex>, %out: memref<4xf32>, %whole: memref<3x4xf32>) {
  %c3 = arith.constant 3 : index
  %cast = vector.type_cast %x : memref<3x4xf32> to memref<vector<3x4xf32>>
  %all = memref.load %cast[] : memref<vector<3x4xf32>>
  %scratch = memref.alloca() : memref<vector<3x4xf32>>
  %squares = arith.mulf %all, %all : vector<3x4xf32>
  memref.store %squares, %scratch[] : memref<vector<3x4xf32>>
  %rows = vector.type_cast %scratch : memref<vector<3x4xf32>> to memref<3xvector<4xf32>>
  %i = affine.load %n[0] : memref<1xindex>
  %at = arith.remui %i, %c3 : index
  %row = memref.load %rows[%at] : memref<3xvector<4xf32>>
  affine.vector_store %row, %out[0] : memref<4xf32>, vector<4xf32>
  %triples = memref.alloca() : memref<3xvector<3xf32>>
  %short = vector.extract_strided_slice %row {offsets = [1], sizes = [3], strides = [1]} : vector<4xf32> to vector<3xf32>
  memref.store %short, %triples[%at] : memref<3xvector<3xf32>>
  %back = memref.load %triples[%at] : memref<3xvector<3xf32>>
  affine.vector_store %back, %whole[1, 1] : memref<3x4xf32>, vector<3xf32>
  return
}

func.func @atomics_and_hints(%x: memref<4xf32>, %k: memref<4xi32>, %old: memref<2xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %aligned = memref.assume_alignment %x, 4 : memref<4xf32>
  memref.prefetch %k[%c1], read, locality<3>, data : memref<4xi32>
  %v = memref.load %aligned[%c3] {nontemporal = true} : memref<4xf32>
  %w = memref.load %k[%c3] : memref<4xi32>
  %0 = memref.atomic_rmw maximumf %v, %x[%c0] : (f32, memref<4xf32>) -> f32
  %1 = memref.atomic_rmw assign %v, %x[%c1] : (f32, memref<4xf32>) -> f32
  %2 = memref.atomic_rmw addf %v, %x[%c2] : (f32, memref<4xf32>) -> f32
  %3 = memref.generic_atomic_rmw %k[%c0] : memref<4xi32> {
  ^bb0(%current: i32):
    %next = arith.muli %current, %w : i32
    memref.atomic_yield %next : i32
  }
  %4 = memref.atomic_rmw xori %w, %k[%c1] : (i32, memref<4xi32>) -> i32
  %5 = memref.atomic_rmw minu %3, %k[%c2] : (i32, memref<4xi32>) -> i32
  memref.store %0, %old[%c0] {nontemporal = true} : memref<2xf32>
  memref.store %1, %old[%c1] : memref<2xf32>
  return
}

func.func @rows_of_private_arrays(%x: memref<4x8xf32>, %at: memref<4x8xindex>, %out: memref<8xf32>) {
  %c0 = arith.constant 0 : index
  %all = vector.constant_mask [8] : vector<8xi1>
  %zeros = arith.constant dense<0.0> : vector<8xf32>
  %values = memref.alloca() : memref<4x8xf32>
  %places = memref.alloca() : memref<4x8xi16>
  %table = memref.alloca() : memref<8xf32>
  memref.copy %x, %values : memref<4x8xf32> to memref<4x8xf32>
  memref.copy %out, %table : memref<8xf32> to memref<8xf32>
  affine.for %i = 0 to 4 {
    %wide = affine.vector_load %at[%i, 0] : memref<4x8xindex>, vector<8xindex>
    %short = arith.index_cast %wide : vector<8xindex> to vector<8xi16>
    affine.vector_store %short, %places[3 - %i, 0] : memref<4x8xi16>, vector<8xi16>
  }
  %total = affine.for %i = 0 to 4 iter_args(%sum = %zeros) -> vector<8xf32> {
    %row = affine.vector_load %values[%i, 0] : memref<4x8xf32>, vector<8xf32>
    %offsets = affine.vector_load %places[%i, 0] : memref<4x8xi16>, vector<8xi16>
    %found = vector.gather %table[%c0] [%offsets], %all, %zeros
      : memref<8xf32>, vector<8xi16>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    %next = vector.fma %row, %found, %sum : vector<8xf32>
    affine.yield %next : vector<8xf32>
  }
  affine.vector_store %total, %out[0] : memref<8xf32>, vector<8xf32>
  return
}

func.func @backward_and_across_rows(%x: memref<4x4xf32>, %n: memref<1xindex>, %out: memref<2x8xf32>, %same: memref<2xi1>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = vector.load %x[%c1, %c1] : memref<4x4xf32>, vector<8xf32>
  vector.store %rows, %out[%c0, %c0] : memref<2x8xf32>, vector<8xf32>
  %back = memref.reinterpret_cast %x to offset: [15], sizes: [16], strides: [-1]
    : memref<4x4xf32> to memref<16xf32, strided<[-1], offset: 15>>
  %i = affine.load %n[0] : memref<1xindex>
  affine.for %k = 0 to 8 {
    %at = arith.addi %i, %k : index
    %v = memref.load %back[%at] : memref<16xf32, strided<[-1], offset: 15>>
    affine.store %v, %out[1, %k] : memref<2x8xf32>
  }
  %own = memref.alloca() : memref<4x4xf32>
  %other = memref.alloca() : memref<4x4xf32>
  %odd = arith.index_cast %i : index to i1
  %either = arith.select %odd, %own, %other : memref<4x4xf32>
  %p = memref.extract_aligned_pointer_as_index %own : memref<4x4xf32> -> index
  %q = memref.extract_aligned_pointer_as_index %either : memref<4x4xf32> -> index
  %is = arith.cmpi eq, %p, %q : index
  affine.store %is, %same[0] : memref<2xi1>
  return
}
