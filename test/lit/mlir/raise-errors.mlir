// RUN: loom-opt --loom-raise --split-input-file --verify-diagnostics %s

gpu.module @m {
  // expected-error @+1 {{cannot raise `gpu.func`: `i4` has no counterpart in Loom}}
  gpu.func @k(%x: i4) kernel {
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{has no rank or no strides}}
  gpu.func @k(%x: memref<*xf32>) kernel {
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{has elements that Loom has no type for}}
  gpu.func @k(%x: memref<4xcomplex<f32>>) kernel {
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{packs bits, which a parameter cannot}}
  gpu.func @k(%x: memref<4xvector<8xi1>>) kernel {
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{has no static size}}
  gpu.func @k(%x: memref<?xf32, #gpu.address_space<workgroup>>) kernel {
    gpu.return
  }
}

// -----
gpu.module @m {
  // expected-error @+1 {{its `loom.subgroup_size` is neither 32 nor 64}}
  gpu.func @k() kernel attributes {loom.subgroup_size = 16} {
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: i8, %m: memref<i8>) kernel {
    // expected-error @+1 {{cannot raise `arith.trunci`: `i4` has no counterpart in Loom}}
    %low = arith.trunci %x : i8 to i4
    %wide = arith.uitofp %low : i4 to f32
    vector.print %wide : f32
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: f32) kernel {
    // expected-error @+1 {{cannot raise `gpu.printf`: `%d` in the format takes an integer as value 1, and not `f32`}}
    gpu.printf "%d", %x : f32
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: f32, %m: memref<4xf32>) kernel {
    // expected-error @+1 {{cannot raise `linalg.fill`; run `convert-linalg-to-loops` first}}
    linalg.fill ins(%x : f32) outs(%m : memref<4xf32>)
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: f32, %m: memref<4xf32>) kernel {
    // expected-error @+1 {{cannot raise `scf.forall` that is mapped to processors}}
    scf.forall (%i) in (4) {
      memref.store %x, %m[%i] : memref<4xf32>
    } {mapping = [#gpu.thread<x>]}
    gpu.return
  }
}

// -----
gpu.module @m {
  func.func private @elsewhere()
  gpu.func @k() kernel {
    // expected-error @+1 {{the `gpu.module` has no body for `@elsewhere`}}
    func.call @elsewhere() : () -> ()
    gpu.return
  }
}

// -----
gpu.module @m {
  func.func @again() {
    // expected-error @+1 {{cannot raise `func.call`: `@again` calls itself}}
    func.call @again() : () -> ()
    return
  }
  gpu.func @k() kernel {
    func.call @again() : () -> ()
    gpu.return
  }
}

// -----
gpu.module @m {
  memref.global @counter : memref<f32> = dense<0.0>
  gpu.func @k(%x: f32) kernel {
    // expected-error @+1 {{unless the global is a constant, or uninitialized workgroup memory}}
    %g = memref.get_global @counter : memref<f32>
    memref.store %x, %g[] : memref<f32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: f32, %m: memref<f32>) kernel {
    // expected-error @+1 {{across 128 lanes, since no subgroup has more than 64}}
    %v, %valid = gpu.rotate %x, 1, 128 : f32
    memref.store %v, %m[] : memref<f32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%h: vector<16xf16>, %s: vector<8xf32>, %x: f32, %m: memref<8xf32>, %i: index) kernel {
    // expected-note @+1 {{this needs subgroups of 32}}
    %d = amdgpu.wmma 16x16x16 %h * %h + %s : vector<16xf16>, vector<16xf16>, vector<8xf32>
    vector.store %d, %m[%i] : memref<8xf32>, vector<8xf32>
    // expected-error @+1 {{cannot raise `gpu.rotate`: it needs subgroups of 64}}
    %v, %valid = gpu.rotate %x, 1, 64 : f32
    memref.store %v, %m[%i] : memref<8xf32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: f64, %s: vector<4xf64>, %m: memref<4xf64>, %i: index) kernel {
    // expected-error @+1 {{Loom has no instruction of this shape and these types}}
    %d = amdgpu.mfma 16x16x4 %x * %x + %s blgp = none : f64, f64, vector<4xf64>
    vector.store %d, %m[%i] : memref<4xf64>, vector<4xf64>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: f32, %s: vector<4xf32>, %m: memref<4xf32>, %i: index) kernel {
    // expected-error @+1 {{cannot raise `amdgpu.mfma` with `blgp`}}
    %d = amdgpu.mfma 16x16x4 %x * %x + %s blgp = bcast_first_32 : f32, f32, vector<4xf32>
    vector.store %d, %m[%i] : memref<4xf32>, vector<4xf32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%m: memref<4xi32>, %x: i32, %i: index) kernel {
    // expected-error @+1 {{cannot raise `gpu.subgroup_broadcast` of `memref<4xi32>`}}
    %same = gpu.subgroup_broadcast %m, first_active_lane : memref<4xi32>
    memref.store %x, %same[%i] : memref<4xi32>
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%x: i32) kernel {
    // expected-error @+1 {{cannot raise `affine.parallel` that reduces with `assign`}}
    %r = affine.parallel (%i) = (0) to (1) reduce ("assign") -> i32 { affine.yield %x : i32 }
    gpu.return
  }
}

// -----
gpu.module @m {
  gpu.func @k(%m: memref<4096xf32>, %i: index, %j: index) kernel {
    // expected-error @+1 {{cannot raise `vector.load`: a vector has 3000 elements}}
    %v = vector.load %m[%i] : memref<4096xf32>, vector<3000xf32>
    vector.store %v, %m[%j] : memref<4096xf32>, vector<3000xf32>
    gpu.return
  }
}

// -----
module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%a: memref<4xf32, 3>, %b: memref<1x4xf32, 3>) kernel { gpu.return }
  }
  func.func @host(%n: index) {
    %a = memref.alloc() : memref<4xf32, 3>
    %b = memref.expand_shape %a [[0, 1]] output_shape [1, 4] : memref<4xf32, 3> into memref<1x4xf32, 3>
    // expected-error @+1 {{with two views of one local allocation}}
    gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n)
      args(%a : memref<4xf32, 3>, %b : memref<1x4xf32, 3>)
    return
  }
}

// -----
func.func @host(%n: index) {
  // expected-warning @+1 {{this kernel is left as it is: run `gpu-kernel-outlining` first}}
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    gpu.terminator
  }
  return
}

// -----
// expected-note @+1 {{the other definition is here}}
loom_func.def @f body { loom_func.return } returns()
gpu.module @m {
  // expected-error @+1 {{`@f` is also defined outside its `gpu.module`}}
  loom_func.def @f body { loom_func.return } returns()
}
