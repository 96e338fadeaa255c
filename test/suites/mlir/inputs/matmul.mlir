// C += A * B, in tiles of 8 by 16 for each workgroup and 2 by 2 for each invocation.
module attributes {transform.with_named_sequence} {
  func.func @matmul(%a: memref<24x40xf32>, %b: memref<40x32xf32>, %c: memref<24x32xf32>) {
    linalg.matmul ins(%a, %b : memref<24x40xf32>, memref<40x32xf32>) outs(%c : memref<24x32xf32>)
    return
  }

  transform.named_sequence @__transform_main(%module: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [8, 16]
      (mapping = [#gpu.block<y>, #gpu.block<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %part, %threads = transform.structured.tile_using_forall %tile tile_sizes [2, 2]
      (mapping = [#gpu.thread<y>, #gpu.thread<x>])
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %function = transform.structured.match ops{["func.func"]} in %module
      : (!transform.any_op) -> !transform.any_op
    %launch = transform.gpu.map_forall_to_blocks %function generate_gpu_launch
      : (!transform.any_op) -> !transform.any_op
    transform.gpu.map_nested_forall_to_threads %launch block_dims = [8, 4, 1]
      : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
