// RUN: loom-opt --loom-raise --split-input-file --verify-diagnostics %s

gpu.module @m {
  // expected-error @+1 {{cannot raise `gpu.func` without `known_block_size`}}
  gpu.func @k() kernel {
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%i: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    // expected-error @+1 {{cannot raise `affine.apply`; run `lower-affine` first}}
    %j = affine.apply affine_map<(i) -> (2 * i)>(%i)
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{cannot raise a value of type `i4` here}}
  gpu.func @k(%x: i4) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{it is no strided memref of scalars}}
  gpu.func @k(%m: memref<4xvector<2xf32>>) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%n: index) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    // expected-error @+1 {{cannot raise an allocation that has a dynamic size or a layout}}
    %m = memref.alloca(%n) : memref<?xf32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%m: memref<?xf32>, %i: index, %pad: f32) kernel attributes {known_block_size = array<i32: 1, 1, 1>} {
    // expected-error @+1 {{unless it is in bounds, with no mask and no permutation}}
    %v = vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<4xf32>
    gpu.return
  }
}

// -----
// expected-note @+1 {{the other definition is here}}
loom_func.def @f body { loom_func.return } returns()
gpu.module @m {
  // expected-error @+1 {{`@f` is also defined outside its `gpu.module`}}
  loom_func.def @f body { loom_func.return } returns()
}
