func.func @softmax(%x: tensor<12x256xf32>) -> tensor<12x256xf32> {
  %empty = tensor.empty() : tensor<12x256xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<12x256xf32>) outs(%empty : tensor<12x256xf32>) -> tensor<12x256xf32>
  return %y : tensor<12x256xf32>
}
