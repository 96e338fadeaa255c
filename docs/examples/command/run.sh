#!/usr/bin/env bash
# Takes a command program of three files to GPU code, in the current folder, showing each command.
set -euo pipefail
here=$(dirname "$0")

run() {
  echo "\$ $*"
  "$@"
}

run loom-link "$here/program.loom" --library="$here/kernel.loom" --library="$here/double.loom" \
  --root=double_once --to=bc --output=linked.loombc
run loom-compile linked.loombc --target=amdgpu:gfx11-generic --format=loom-command \
  --emit-kernel-requests=kernels --emit-kernels=kernels
run loom-compile kernels/kernel-0.loombc --target=amdgpu:gfx11-generic --format=llvmir-text
