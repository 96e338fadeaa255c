func.func @reads_out_of_bounds(%m: memref<9x10xf32>, %n: memref<3xindex>, %out0: memref<5x8xf32>, %out1: memref<7x6xf32>, %out2: memref<8xf32>, %out3: memref<8x3xf32>, %out4: memref<3xf32>) {
  %c0 = arith.constant 0 : index
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %pad = arith.constant 9.0 : f32
  %0 = vector.transfer_read %m[%i, %j], %pad : memref<9x10xf32>, vector<5x8xf32>
  %1 = vector.transfer_read %m[%j, %k], %pad {permutation_map = affine_map<(a, b) -> (b, a)>} : memref<9x10xf32>, vector<7x6xf32>
  %2 = vector.transfer_read %m[%k, %i], %pad {permutation_map = affine_map<(a, b) -> (a)>} : memref<9x10xf32>, vector<8xf32>
  %3 = vector.transfer_read %m[%i, %k], %pad {in_bounds = [false, true], permutation_map = affine_map<(a, b) -> (b, 0)>} : memref<9x10xf32>, vector<8x3xf32>
  %4 = vector.transfer_read %m[%i, %k], %pad {in_bounds = [true], permutation_map = affine_map<(a, b) -> (0)>} : memref<9x10xf32>, vector<3xf32>
  vector.transfer_write %0, %out0[%c0, %c0] : vector<5x8xf32>, memref<5x8xf32>
  vector.transfer_write %1, %out1[%c0, %c0] : vector<7x6xf32>, memref<7x6xf32>
  vector.store %2, %out2[%c0] : memref<8xf32>, vector<8xf32>
  vector.transfer_write %3, %out3[%c0, %c0] : vector<8x3xf32>, memref<8x3xf32>
  vector.store %4, %out4[%c0] : memref<3xf32>, vector<3xf32>
  return
}

func.func @masked_reads_of_three_axes(%m: memref<4x8x5x6xi16>, %n: memref<3xindex>, %out0: memref<5x4x3xi16>, %out1: memref<4x2x3xi16>) {
  %c0 = arith.constant 0 : index
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %pad = arith.constant -7 : i16
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %mask = vector.create_mask %c3, %j, %c3 : vector<4x3x5xi1>
  %0 = vector.transfer_read %m[%c1, %i, %c1, %c1], %pad, %mask {permutation_map = affine_map<(a, b, c, d) -> (d, b, c)>} : memref<4x8x5x6xi16>, vector<5x4x3xi16>
  %flat = vector.constant_mask [2, 3] : vector<3x4xi1>
  %1 = vector.mask %flat {
    vector.transfer_read %m[%c1, %k, %c0, %c1], %pad {in_bounds = [true, true, true], permutation_map = affine_map<(a, b, c, d) -> (d, 0, c)>} : memref<4x8x5x6xi16>, vector<4x2x3xi16>
  } : vector<3x4xi1> -> vector<4x2x3xi16>
  vector.transfer_write %0, %out0[%c0, %c0, %c0] : vector<5x4x3xi16>, memref<5x4x3xi16>
  vector.transfer_write %1, %out1[%c0, %c0, %c0] : vector<4x2x3xi16>, memref<4x2x3xi16>
  return
}

func.func @writes_out_of_bounds(%m: memref<9x10xf32>, %cube: memref<4x8x5xf32>, %v_in: memref<5x8xf32>, %w_in: memref<2x3x4xf32>, %n: memref<3xindex>) {
  %c0 = arith.constant 0 : index
  %no_f32 = ub.poison : f32
  %v = vector.transfer_read %v_in[%c0, %c0], %no_f32 : memref<5x8xf32>, vector<5x8xf32>
  %w = vector.transfer_read %w_in[%c0, %c0, %c0], %no_f32 : memref<2x3x4xf32>, vector<2x3x4xf32>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %c1 = arith.constant 1 : index
  vector.transfer_write %v, %m[%i, %j] {permutation_map = affine_map<(a, b) -> (b, a)>} : vector<5x8xf32>, memref<9x10xf32>
  %mask = vector.create_mask %k, %j, %i : vector<3x4x2xi1>
  vector.transfer_write %w, %cube[%c1, %i, %c1], %mask {permutation_map = affine_map<(a, b, c) -> (c, a, b)>} : vector<2x3x4xf32>, memref<4x8x5xf32>
  %row = vector.extract %v[2] : vector<8xf32> from vector<5x8xf32>
  vector.transfer_write %row, %m[%k, %c0] {permutation_map = affine_map<(a, b) -> (a)>} : vector<8xf32>, memref<9x10xf32>
  return
}

func.func @vectors_with_no_axes(%one: memref<f32>, %m: memref<8xf32>, %n: memref<3xindex>, %out0: memref<f32>, %out1: memref<2x3xf32>) {
  %c0 = arith.constant 0 : index
  %i = affine.load %n[0] : memref<3xindex>
  %pad = ub.poison : f32
  %a = vector.transfer_read %one[], %pad : memref<f32>, vector<f32>
  %b = vector.transfer_read %m[%i], %pad : memref<8xf32>, vector<f32>
  %sum = arith.addf %a, %b : vector<f32>
  %0 = vector.extract %sum[] : f32 from vector<f32>
  %1 = vector.broadcast %b : vector<f32> to vector<2x3xf32>
  %product = arith.mulf %0, %0 : f32
  %back = vector.insert %product, %a[] : f32 into vector<f32>
  vector.transfer_write %back, %one[] : vector<f32>, memref<f32>
  memref.store %0, %out0[] : memref<f32>
  vector.transfer_write %1, %out1[%c0, %c0] : vector<2x3xf32>, memref<2x3xf32>
  return
}

func.func @gathers_and_scatters(%m: memref<4x24xf32>, %target: memref<24xf32>, %v_in: memref<2x4xf32>, %at_in: memref<8xindex>, %n: memref<3xindex>, %out0: memref<2x4xf32>) {
  %c0 = arith.constant 0 : index
  %no_f32 = ub.poison : f32
  %v = vector.transfer_read %v_in[%c0, %c0], %no_f32 : memref<2x4xf32>, vector<2x4xf32>
  %at = vector.load %at_in[%c0] : memref<8xindex>, vector<8xindex>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %c1 = arith.constant 1 : index
  %zero = arith.constant dense<0.0> : vector<2x4xf32>
  %mask = arith.cmpf ogt, %v, %zero : vector<2x4xf32>
  %words = arith.index_cast %at : vector<8xindex> to vector<8xi32>
  %offsets = vector.shape_cast %words : vector<8xi32> to vector<2x4xi32>
  %0 = vector.gather %m[%c1, %i] [%offsets], %mask, %v : memref<4x24xf32>, vector<2x4xi32>, vector<2x4xi1>, vector<2x4xf32> into vector<2x4xf32>
  %flags = vector.shape_cast %mask : vector<2x4xi1> to vector<8xi1>
  %row = vector.shape_cast %v : vector<2x4xf32> to vector<8xf32>
  %steps = vector.step : vector<8xindex>
  %doubled = arith.addi %steps, %steps : vector<8xindex>
  vector.scatter %target[%j] [%doubled], %flags, %row : memref<24xf32>, vector<8xindex>, vector<8xi1>, vector<8xf32>
  %1 = vector.expandload %m[%c0, %k], %flags, %row : memref<4x24xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  %2 = vector.maskedload %m[%c1, %k], %flags, %row : memref<4x24xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  vector.compressstore %m[%c1, %j], %flags, %1 : memref<4x24xf32>, vector<8xi1>, vector<8xf32>
  vector.maskedstore %m[%c0, %i], %flags, %2 : memref<4x24xf32>, vector<8xi1>, vector<8xf32>
  vector.transfer_write %0, %out0[%c0, %c0] : vector<2x4xf32>, memref<2x4xf32>
  return
}

func.func @transposes_and_shuffles(%v_in: memref<2x3x4xi32>, %w_in: memref<3x4xi32>, %out0: memref<4x2x3xi32>, %out1: memref<5x4xi32>, %out2: memref<3xi32>, %out3: memref<3x8xi32>, %out4: memref<2x3x2xi32>, %out5: memref<2x3x2xi32>, %out6: memref<3x8xi16>, %out7: memref<2x2xi32>, %out8: memref<2x4x3xi32>) {
  %c0 = arith.constant 0 : index
  %no_i32 = ub.poison : i32
  %v = vector.transfer_read %v_in[%c0, %c0, %c0], %no_i32 : memref<2x3x4xi32>, vector<2x3x4xi32>
  %w = vector.transfer_read %w_in[%c0, %c0], %no_i32 : memref<3x4xi32>, vector<3x4xi32>
  %0 = vector.transpose %v, [2, 0, 1] : vector<2x3x4xi32> to vector<4x2x3xi32>
  %front = vector.extract %v[1] : vector<3x4xi32> from vector<2x3x4xi32>
  %1 = vector.shuffle %front, %w [5, 0, 0, 3, 2] : vector<3x4xi32>, vector<3x4xi32>
  %row = vector.extract %w[2] : vector<4xi32> from vector<3x4xi32>
  %long = vector.shape_cast %front : vector<3x4xi32> to vector<12xi32>
  %2 = vector.shuffle %row, %long [15, 1, 7] : vector<4xi32>, vector<12xi32>
  %3 = vector.interleave %front, %w : vector<3x4xi32> -> vector<3x8xi32>
  %4, %5 = vector.deinterleave %v : vector<2x3x4xi32> -> vector<2x3x2xi32>
  %6 = vector.bitcast %w : vector<3x4xi32> to vector<3x8xi16>
  %e:12 = vector.to_elements %w : vector<3x4xi32>
  %7 = vector.from_elements %e#11, %e#0, %e#5, %e#6 : vector<2x2xi32>
  %column = vector.shape_cast %row : vector<4xi32> to vector<4x1xi32>
  %8 = vector.broadcast %column : vector<4x1xi32> to vector<2x4x3xi32>
  vector.transfer_write %0, %out0[%c0, %c0, %c0] : vector<4x2x3xi32>, memref<4x2x3xi32>
  vector.transfer_write %1, %out1[%c0, %c0] : vector<5x4xi32>, memref<5x4xi32>
  vector.store %2, %out2[%c0] : memref<3xi32>, vector<3xi32>
  vector.transfer_write %3, %out3[%c0, %c0] : vector<3x8xi32>, memref<3x8xi32>
  vector.transfer_write %4, %out4[%c0, %c0, %c0] : vector<2x3x2xi32>, memref<2x3x2xi32>
  vector.transfer_write %5, %out5[%c0, %c0, %c0] : vector<2x3x2xi32>, memref<2x3x2xi32>
  vector.transfer_write %6, %out6[%c0, %c0] : vector<3x8xi16>, memref<3x8xi16>
  vector.transfer_write %7, %out7[%c0, %c0] : vector<2x2xi32>, memref<2x2xi32>
  vector.transfer_write %8, %out8[%c0, %c0, %c0] : vector<2x4x3xi32>, memref<2x4x3xi32>
  return
}

func.func @slices_and_positions(%v_in: memref<3x4x8xf32>, %w_in: memref<2x3xf32>, %n: memref<3xindex>, %out0: memref<2x2x8xf32>, %out1: memref<3x4x8xf32>, %out2: memref<f32>, %out3: memref<3x4x8xf32>) {
  %c0 = arith.constant 0 : index
  %no_f32 = ub.poison : f32
  %v = vector.transfer_read %v_in[%c0, %c0, %c0], %no_f32 : memref<3x4x8xf32>, vector<3x4x8xf32>
  %w = vector.transfer_read %w_in[%c0, %c0], %no_f32 : memref<2x3xf32>, vector<2x3xf32>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %0 = vector.extract_strided_slice %v {offsets = [1, 1], sizes = [2, 2], strides = [1, 1]} : vector<3x4x8xf32> to vector<2x2x8xf32>
  %1 = vector.insert_strided_slice %w, %v {offsets = [1, 2, 4], strides = [1, 1]} : vector<2x3xf32> into vector<3x4x8xf32>
  %2 = vector.extract %v[2, 1, %i] : f32 from vector<3x4x8xf32>
  %3 = vector.insert %2, %v[0, 3, %j] : f32 into vector<3x4x8xf32>
  vector.transfer_write %0, %out0[%c0, %c0, %c0] : vector<2x2x8xf32>, memref<2x2x8xf32>
  vector.transfer_write %1, %out1[%c0, %c0, %c0] : vector<3x4x8xf32>, memref<3x4x8xf32>
  memref.store %2, %out2[] : memref<f32>
  vector.transfer_write %3, %out3[%c0, %c0, %c0] : vector<3x4x8xf32>, memref<3x4x8xf32>
  return
}

func.func @masks_as_values(%v_in: memref<3x5xi32>, %n: memref<3xindex>, %out0: memref<3x5xi32>, %out1: memref<5x3xi8>, %out2: memref<1xi8>, %out3: memref<i32>) {
  %c0 = arith.constant 0 : index
  %no_i32 = ub.poison : i32
  %v = vector.transfer_read %v_in[%c0, %c0], %no_i32 : memref<3x5xi32>, vector<3x5xi32>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %c2 = arith.constant 2 : index
  %negative = arith.subi %k, %c2 : index
  %mask = vector.create_mask %negative, %j : vector<3x5xi1>
  %zero = arith.constant dense<0> : vector<3x5xi32>
  %0 = arith.select %mask, %v, %zero : vector<3x5xi1>, vector<3x5xi32>
  %turned = vector.transpose %mask, [1, 0] : vector<3x5xi1> to vector<5x3xi1>
  %1 = arith.extsi %turned : vector<5x3xi1> to vector<5x3xi8>
  %eight = vector.create_mask %i : vector<8xi1>
  %2 = vector.bitcast %eight : vector<8xi1> to vector<1xi8>
  %any = vector.reduction <xor>, %eight : vector<8xi1> into i1
  %3 = arith.extui %any : i1 to i32
  vector.transfer_write %0, %out0[%c0, %c0] : vector<3x5xi32>, memref<3x5xi32>
  vector.transfer_write %1, %out1[%c0, %c0] : vector<5x3xi8>, memref<5x3xi8>
  vector.store %2, %out2[%c0] : memref<1xi8>, vector<1xi8>
  memref.store %3, %out3[] : memref<i32>
  return
}

func.func @float_reductions(%v_in: memref<3x4x5xf32>, %acc_in: memref<4xf32>, %n: memref<3xindex>, %out0: memref<4xf32>, %out1: memref<4xf32>, %out2: memref<f32>, %out3: memref<4xf32>, %out4: memref<f32>, %out5: memref<4xf32>, %out6: memref<4xf32>, %out7: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %no_f32 = ub.poison : f32
  %v = vector.transfer_read %v_in[%c0, %c0, %c0], %no_f32 : memref<3x4x5xf32>, vector<3x4x5xf32>
  %acc = vector.load %acc_in[%c0] : memref<4xf32>, vector<4xf32>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %mask = vector.create_mask %i, %j, %k : vector<3x4x5xi1>
  %first = vector.extract %acc[0] : f32 from vector<4xf32>
  %add = vector.multi_reduction <add>, %v, %acc [0, 2] : vector<3x4x5xf32> to vector<4xf32>
  %masked_add = vector.mask %mask { vector.multi_reduction <add>, %v, %acc [0, 2] : vector<3x4x5xf32> to vector<4xf32> } : vector<3x4x5xi1> -> vector<4xf32>
  %maximumf = vector.multi_reduction <maximumf>, %v, %first [0, 1, 2] : vector<3x4x5xf32> to f32
  %masked_maximumf = vector.mask %mask { vector.multi_reduction <maximumf>, %v, %acc [0, 2] : vector<3x4x5xf32> to vector<4xf32> } : vector<3x4x5xi1> -> vector<4xf32>
  %minnumf = vector.reduction <minnumf>, %acc : vector<4xf32> into f32
  %masked_minnumf = vector.mask %mask { vector.multi_reduction <minnumf>, %v, %acc [0, 2] : vector<3x4x5xf32> to vector<4xf32> } : vector<3x4x5xi1> -> vector<4xf32>
  %mul = vector.multi_reduction <mul>, %v, %acc [0, 2] : vector<3x4x5xf32> to vector<4xf32>
  %masked_mul = vector.mask %mask { vector.multi_reduction <mul>, %v, %acc [0, 2] : vector<3x4x5xf32> to vector<4xf32> } : vector<3x4x5xi1> -> vector<4xf32>
  vector.store %add, %out0[%c0] : memref<4xf32>, vector<4xf32>
  vector.store %masked_add, %out1[%c0] : memref<4xf32>, vector<4xf32>
  memref.store %maximumf, %out2[] : memref<f32>
  vector.store %masked_maximumf, %out3[%c0] : memref<4xf32>, vector<4xf32>
  memref.store %minnumf, %out4[] : memref<f32>
  vector.store %masked_minnumf, %out5[%c0] : memref<4xf32>, vector<4xf32>
  vector.store %mul, %out6[%c0] : memref<4xf32>, vector<4xf32>
  vector.store %masked_mul, %out7[%c0] : memref<4xf32>, vector<4xf32>
  return
}

func.func @integer_reductions(%v_in: memref<3x4x5xi16>, %acc_in: memref<4xi16>, %n: memref<3xindex>, %out0: memref<4xi16>, %out1: memref<4xi16>, %out2: memref<i16>, %out3: memref<4xi16>, %out4: memref<i16>, %out5: memref<4xi16>, %out6: memref<4xi16>, %out7: memref<4xi16>, %out8: memref<i16>, %out9: memref<4xi16>, %out10: memref<i16>, %out11: memref<4xi16>) {
  %c0 = arith.constant 0 : index
  %no_i16 = ub.poison : i16
  %v = vector.transfer_read %v_in[%c0, %c0, %c0], %no_i16 : memref<3x4x5xi16>, vector<3x4x5xi16>
  %acc = vector.load %acc_in[%c0] : memref<4xi16>, vector<4xi16>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %mask = vector.create_mask %i, %j, %k : vector<3x4x5xi1>
  %first = vector.extract %acc[0] : i16 from vector<4xi16>
  %minsi = vector.multi_reduction <minsi>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16>
  %masked_minsi = vector.mask %mask { vector.multi_reduction <minsi>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16> } : vector<3x4x5xi1> -> vector<4xi16>
  %maxui = vector.multi_reduction <maxui>, %v, %first [0, 1, 2] : vector<3x4x5xi16> to i16
  %masked_maxui = vector.mask %mask { vector.multi_reduction <maxui>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16> } : vector<3x4x5xi1> -> vector<4xi16>
  %and = vector.reduction <and>, %acc : vector<4xi16> into i16
  %masked_and = vector.mask %mask { vector.multi_reduction <and>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16> } : vector<3x4x5xi1> -> vector<4xi16>
  %maxsi = vector.multi_reduction <maxsi>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16>
  %masked_maxsi = vector.mask %mask { vector.multi_reduction <maxsi>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16> } : vector<3x4x5xi1> -> vector<4xi16>
  %xor = vector.multi_reduction <xor>, %v, %first [0, 1, 2] : vector<3x4x5xi16> to i16
  %masked_xor = vector.mask %mask { vector.multi_reduction <xor>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16> } : vector<3x4x5xi1> -> vector<4xi16>
  %minui = vector.reduction <minui>, %acc : vector<4xi16> into i16
  %masked_minui = vector.mask %mask { vector.multi_reduction <minui>, %v, %acc [0, 2] : vector<3x4x5xi16> to vector<4xi16> } : vector<3x4x5xi1> -> vector<4xi16>
  vector.store %minsi, %out0[%c0] : memref<4xi16>, vector<4xi16>
  vector.store %masked_minsi, %out1[%c0] : memref<4xi16>, vector<4xi16>
  memref.store %maxui, %out2[] : memref<i16>
  vector.store %masked_maxui, %out3[%c0] : memref<4xi16>, vector<4xi16>
  memref.store %and, %out4[] : memref<i16>
  vector.store %masked_and, %out5[%c0] : memref<4xi16>, vector<4xi16>
  vector.store %maxsi, %out6[%c0] : memref<4xi16>, vector<4xi16>
  vector.store %masked_maxsi, %out7[%c0] : memref<4xi16>, vector<4xi16>
  memref.store %xor, %out8[] : memref<i16>
  vector.store %masked_xor, %out9[%c0] : memref<4xi16>, vector<4xi16>
  memref.store %minui, %out10[] : memref<i16>
  vector.store %masked_minui, %out11[%c0] : memref<4xi16>, vector<4xi16>
  return
}

func.func @scans_and_outer_products(%v_in: memref<3x4xf32>, %a_in: memref<3xf32>, %b_in: memref<4xf32>, %out0: memref<3x4xf32>, %out1: memref<3xf32>, %out2: memref<3x4xf32>, %out3: memref<3x4xf32>) {
  %c0 = arith.constant 0 : index
  %no_f32 = ub.poison : f32
  %v = vector.transfer_read %v_in[%c0, %c0], %no_f32 : memref<3x4xf32>, vector<3x4xf32>
  %a = vector.load %a_in[%c0] : memref<3xf32>, vector<3xf32>
  %b = vector.load %b_in[%c0] : memref<4xf32>, vector<4xf32>
  %0, %1 = vector.scan <add>, %v, %a {inclusive = false, reduction_dim = 1} : vector<3x4xf32>, vector<3xf32>
  %2, %3 = vector.scan <maxnumf>, %v, %b {inclusive = true, reduction_dim = 0} : vector<3x4xf32>, vector<4xf32>
  %4 = vector.outerproduct %a, %b, %v : vector<3xf32>, vector<4xf32>
  %5 = vector.outerproduct %a, %b, %v {kind = #vector.kind<minimumf>} : vector<3xf32>, vector<4xf32>
  %6 = vector.fma %v, %4, %5 : vector<3x4xf32>
  vector.transfer_write %0, %out0[%c0, %c0] : vector<3x4xf32>, memref<3x4xf32>
  vector.store %1, %out1[%c0] : memref<3xf32>, vector<3xf32>
  vector.transfer_write %2, %out2[%c0, %c0] : vector<3x4xf32>, memref<3x4xf32>
  vector.transfer_write %6, %out3[%c0, %c0] : vector<3x4xf32>, memref<3x4xf32>
  return
}

func.func @contractions(%a_in: memref<2x3x5xf32>, %b_in: memref<5x2x4xf32>, %c_in: memref<2x4x3xf32>, %d_in: memref<3x2x5xf32>, %e_in: memref<2xf32>, %out0: memref<2x4x3xf32>, %out1: memref<2xf32>, %out2: memref<f32>) {
  %c0 = arith.constant 0 : index
  %no_f32 = ub.poison : f32
  %a = vector.transfer_read %a_in[%c0, %c0, %c0], %no_f32 : memref<2x3x5xf32>, vector<2x3x5xf32>
  %b = vector.transfer_read %b_in[%c0, %c0, %c0], %no_f32 : memref<5x2x4xf32>, vector<5x2x4xf32>
  %c = vector.transfer_read %c_in[%c0, %c0, %c0], %no_f32 : memref<2x4x3xf32>, vector<2x4x3xf32>
  %d = vector.transfer_read %d_in[%c0, %c0, %c0], %no_f32 : memref<3x2x5xf32>, vector<3x2x5xf32>
  %e = vector.load %e_in[%c0] : memref<2xf32>, vector<2xf32>
  %0 = vector.contract {
    indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (k, b, n)>, affine_map<(b, m, n, k) -> (b, n, m)>],
    iterator_types = ["parallel", "parallel", "parallel", "reduction"]} %a, %b, %c : vector<2x3x5xf32>, vector<5x2x4xf32> into vector<2x4x3xf32>
  %1 = vector.contract {
    indexing_maps = [affine_map<(p, b, q) -> (b, p, q)>, affine_map<(p, b, q) -> (p, b, q)>, affine_map<(p, b, q) -> (b)>],
    iterator_types = ["reduction", "parallel", "reduction"]} %a, %d, %e : vector<2x3x5xf32>, vector<3x2x5xf32> into vector<2xf32>
  %first = vector.extract %e[1] : f32 from vector<2xf32>
  %2 = vector.contract {
    indexing_maps = [affine_map<(p, b, q) -> (b, p, q)>, affine_map<(p, b, q) -> (p, b, q)>, affine_map<(p, b, q) -> ()>],
    iterator_types = ["reduction", "reduction", "reduction"]} %a, %d, %first : vector<2x3x5xf32>, vector<3x2x5xf32> into f32
  vector.transfer_write %0, %out0[%c0, %c0, %c0] : vector<2x4x3xf32>, memref<2x4x3xf32>
  vector.store %1, %out1[%c0] : memref<2xf32>, vector<2xf32>
  memref.store %2, %out2[] : memref<f32>
  return
}

func.func @mixed_and_masked_contractions(%a_in: memref<3x5xi8>, %b_in: memref<5x4xi8>, %c_in: memref<3x4xi32>, %n: memref<3xindex>, %out0: memref<3x4xi32>, %out1: memref<3x4xi32>, %out2: memref<3x4xi32>) {
  %c0 = arith.constant 0 : index
  %no_i8 = ub.poison : i8
  %a = vector.transfer_read %a_in[%c0, %c0], %no_i8 : memref<3x5xi8>, vector<3x5xi8>
  %b = vector.transfer_read %b_in[%c0, %c0], %no_i8 : memref<5x4xi8>, vector<5x4xi8>
  %no_i32 = ub.poison : i32
  %c = vector.transfer_read %c_in[%c0, %c0], %no_i32 : memref<3x4xi32>, vector<3x4xi32>
  %i = affine.load %n[0] : memref<3xindex>
  %j = affine.load %n[1] : memref<3xindex>
  %k = affine.load %n[2] : memref<3xindex>
  %0 = vector.contract {
    indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
    iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<3x5xi8>, vector<5x4xi8> into vector<3x4xi32>
  %1 = vector.contract {
    indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
    iterator_types = ["parallel", "parallel", "reduction"], kind = #vector.kind<maxsi>} %a, %b, %c : vector<3x5xi8>, vector<5x4xi8> into vector<3x4xi32>
  %mask = vector.create_mask %i, %j, %k : vector<3x4x5xi1>
  %2 = vector.mask %mask { vector.contract {
    indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>],
    iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<3x5xi8>, vector<5x4xi8> into vector<3x4xi32> } : vector<3x4x5xi1> -> vector<3x4xi32>
  vector.transfer_write %0, %out0[%c0, %c0] : vector<3x4xi32>, memref<3x4xi32>
  vector.transfer_write %1, %out1[%c0, %c0] : vector<3x4xi32>, memref<3x4xi32>
  vector.transfer_write %2, %out2[%c0, %c0] : vector<3x4xi32>, memref<3x4xi32>
  return
}
