// 2 x² + 2 y. IREE compiles the product and the sum, and Loom the `axpy` between them.
func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %two = arith.constant 2.0 : f32
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %squares = arith.mulf %x, %x : tensor<?xf32>
  %scaled = util.call @axpy(%n, %n, %two, %squares, %y)
      : (index, index, f32, tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %sum = arith.addf %scaled, %y : tensor<?xf32>
  return %sum : tensor<?xf32>
}
