func.func @extended_words(%x: memref<2x8xi32>, %out: memref<6x8xi32>) {
  %v = affine.vector_load %x[0, 0] : memref<2x8xi32>, vector<8xi32>
  %w = affine.vector_load %x[1, 0] : memref<2x8xi32>, vector<8xi32>
  %s:2 = arith.mulsi_extended %v, %w : vector<8xi32>
  %u:2 = arith.mului_extended %v, %w : vector<8xi32>
  %sum, %carry = arith.addui_extended %v, %w : vector<8xi32>, vector<8xi1>
  %wide = arith.extui %carry : vector<8xi1> to vector<8xi32>
  affine.vector_store %s#0, %out[0, 0] : memref<6x8xi32>, vector<8xi32>
  affine.vector_store %s#1, %out[1, 0] : memref<6x8xi32>, vector<8xi32>
  affine.vector_store %u#0, %out[2, 0] : memref<6x8xi32>, vector<8xi32>
  affine.vector_store %u#1, %out[3, 0] : memref<6x8xi32>, vector<8xi32>
  affine.vector_store %sum, %out[4, 0] : memref<6x8xi32>, vector<8xi32>
  affine.vector_store %wide, %out[5, 0] : memref<6x8xi32>, vector<8xi32>
  return
}

func.func @extended_longs_and_bytes(%x: memref<2x16xi64>, %out: memref<2x16xi64>, %bytes: memref<2x16xi8>) {
  affine.for %i = 0 to 16 {
    %a = affine.load %x[0, %i] : memref<2x16xi64>
    %b = affine.load %x[1, %i] : memref<2x16xi64>
    %s:2 = arith.mulsi_extended %a, %b : i64
    %u:2 = arith.mului_extended %a, %b : i64
    affine.store %s#1, %out[0, %i] : memref<2x16xi64>
    affine.store %u#1, %out[1, %i] : memref<2x16xi64>
    %c = arith.trunci %a : i64 to i8
    %d = arith.trunci %b : i64 to i8
    %t:2 = arith.mulsi_extended %c, %d : i8
    %v:2 = arith.mului_extended %c, %d : i8
    affine.store %t#1, %bytes[0, %i] : memref<2x16xi8>
    affine.store %v#1, %bytes[1, %i] : memref<2x16xi8>
  }
  return
}

func.func @index_dialect(%x: memref<16xi16>, %out: memref<12x16xindex>) {
  %seven = index.constant 7
  %two = index.constant 2
  affine.for %i = 0 to 16 {
    %short = affine.load %x[%i] : memref<16xi16>
    %s = index.casts %short : i16 to index
    %u = index.castu %short : i16 to index
    %0 = index.divs %s, %seven
    %1 = index.ceildivs %s, %seven
    %2 = index.floordivs %s, %seven
    %3 = index.rems %s, %seven
    %4 = index.divu %s, %seven
    %5 = index.ceildivu %u, %seven
    %6 = index.remu %u, %seven
    %7 = index.maxu %s, %seven
    %8 = index.mins %s, %seven
    %9 = index.shrs %s, %two
    %less = index.cmp ult(%s, %u)
    %10 = arith.index_cast %less : i1 to index
    %product = index.mul %s, %u
    %shifted = index.shl %s, %two
    %11 = index.xor %product, %shifted
    affine.store %0, %out[0, %i] : memref<12x16xindex>
    affine.store %1, %out[1, %i] : memref<12x16xindex>
    affine.store %2, %out[2, %i] : memref<12x16xindex>
    affine.store %3, %out[3, %i] : memref<12x16xindex>
    affine.store %4, %out[4, %i] : memref<12x16xindex>
    affine.store %5, %out[5, %i] : memref<12x16xindex>
    affine.store %6, %out[6, %i] : memref<12x16xindex>
    affine.store %7, %out[7, %i] : memref<12x16xindex>
    affine.store %8, %out[8, %i] : memref<12x16xindex>
    affine.store %9, %out[9, %i] : memref<12x16xindex>
    affine.store %10, %out[10, %i] : memref<12x16xindex>
    affine.store %11, %out[11, %i] : memref<12x16xindex>
  }
  return
}

func.func @affine_of_negative_numbers(%out: memref<20x6xindex>) {
  affine.for %i = -9 to 11 {
    %0 = affine.apply affine_map<(i) -> (i floordiv 4)>(%i)
    %1 = affine.apply affine_map<(i) -> (i ceildiv 4)>(%i)
    %2 = affine.apply affine_map<(i) -> (i mod 4)>(%i)
    %3 = affine.min affine_map<(i) -> (5 - i, 3)>(%i)
    %moved = affine.apply affine_map<(i) -> (i + 9)>(%i)
    %4:2 = affine.delinearize_index %moved into (4, 5) : index, index
    %5 = affine.linearize_index [%4#1, %4#0] by (5, 4) : index
    affine.store %0, %out[%i + 9, 0] : memref<20x6xindex>
    affine.store %1, %out[%i + 9, 1] : memref<20x6xindex>
    affine.store %2, %out[%i + 9, 2] : memref<20x6xindex>
    affine.store %3, %out[%i + 9, 3] : memref<20x6xindex>
    affine.if affine_set<(i) : (i mod 3 == 0)>(%i) {
      affine.store %5, %out[%i + 9, 4] : memref<20x6xindex>
    }
  }
  return
}

func.func @powers(%x: memref<16xf32>, %n: memref<16xindex>, %out: memref<3x16xf32>, %whole: memref<16xi32>) {
  %three = arith.constant 3 : i32
  %minus = arith.constant -5 : i32
  affine.for %i = 0 to 16 {
    %base = affine.load %x[%i] : memref<16xf32>
    %index = affine.load %n[%i] : memref<16xindex>
    %count = arith.index_cast %index : index to i32
    %exponent = arith.subi %count, %three : i32
    %0 = math.fpowi %base, %exponent : f32, i32
    %1 = math.fpowi %base, %three : f32, i32
    %2 = math.fpowi %base, %minus : f32, i32
    affine.store %0, %out[0, %i] : memref<3x16xf32>
    affine.store %1, %out[1, %i] : memref<3x16xf32>
    affine.store %2, %out[2, %i] : memref<3x16xf32>
    %cut = arith.fptosi %base : f32 to i32
    %one = arith.constant 1 : i32
    %odd = arith.ori %cut, %one : i32
    %3 = math.ipowi %odd, %exponent : i32
    affine.store %3, %whole[%i] : memref<16xi32>
  }
  return
}

func.func @remaining_math(%x: memref<8xf32>, %out: memref<4x8xf32>) {
  %v = affine.vector_load %x[0] : memref<8xf32>, vector<8xf32>
  %high = arith.constant dense<2.0> : vector<8xf32>
  %sin, %cos = math.sincos %v : vector<8xf32>
  %signed = math.copysign %high, %v : vector<8xf32>
  %rest = arith.remf %v, %high : vector<8xf32>
  affine.vector_store %sin, %out[0, 0] : memref<4x8xf32>, vector<8xf32>
  affine.vector_store %cos, %out[1, 0] : memref<4x8xf32>, vector<8xf32>
  affine.vector_store %signed, %out[2, 0] : memref<4x8xf32>, vector<8xf32>
  affine.vector_store %rest, %out[3, 0] : memref<4x8xf32>, vector<8xf32>
  return
}

func.func @scaled_conversions(%x: memref<2x8xf32>, %out: memref<2x8xf32>) {
  %v = affine.vector_load %x[0, 0] : memref<2x8xf32>, vector<8xf32>
  %w = affine.vector_load %x[1, 0] : memref<2x8xf32>, vector<8xf32>
  %size = math.absf %w : vector<8xf32>
  %scale = arith.truncf %size : vector<8xf32> to vector<8xf8E8M0FNU>
  %small = arith.scaling_truncf %v, %scale : vector<8xf32>, vector<8xf8E8M0FNU> to vector<8xf16>
  %back = arith.scaling_extf %small, %scale : vector<8xf16>, vector<8xf8E8M0FNU> to vector<8xf32>
  %power = arith.extf %scale : vector<8xf8E8M0FNU> to vector<8xf32>
  affine.vector_store %back, %out[0, 0] : memref<2x8xf32>, vector<8xf32>
  affine.vector_store %power, %out[1, 0] : memref<2x8xf32>, vector<8xf32>
  return
}

func.func @the_bits_of_nans(%n: memref<1xindex>, %words: memref<3xi32>, %halves: memref<4xf16>) {
  %quiet = arith.constant dense<[0xFFC12345, 0x7F800001]> : vector<2xf32>
  %signalling = arith.constant 0x7F800002 : f32
  %shorts = arith.constant dense<[-1, 32001, 5, -600]> : vector<4xi16>
  %i = affine.load %n[0] : memref<1xindex>
  %both = vector.insert %signalling, %quiet[0] : f32 into vector<2xf32>
  %odd = arith.index_cast %i : index to i1
  %chosen = arith.select %odd, %quiet, %both : vector<2xf32>
  %bits = arith.bitcast %chosen : vector<2xf32> to vector<2xi32>
  affine.vector_store %bits, %words[1] : memref<3xi32>, vector<2xi32>
  %same = arith.bitcast %shorts : vector<4xi16> to vector<4xf16>
  affine.vector_store %same, %halves[0] : memref<4xf16>, vector<4xf16>
  return
}
