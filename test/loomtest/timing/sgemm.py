"""Eight SGEMMs of 4096 on a Radeon RX 7900 XTX, from seb-v/fp32_sgemm_amd (MIT), with the times of
its README. The last three are assembly, so their code is exactly what was timed."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hsaco_emu import Triple

from ..estimates import Argument, Buffer, Estimate, estimate
from ..tools import LLVM, execute, scratch_folder

REPOSITORY, COMMIT = "seb-v/fp32_sgemm_amd", "abf7530c379b5d37a5976dafd72e3197de74739e"
DIGEST = "91cf2b8198928108a3b8cc0c9ec3b06d10c5341ead86553181ec17b0d34803ed"
N = 4096
MATRICES = (Buffer(4 * N * N),) * 3
#: What the kernels take from HIP's headers.
PRELUDE = """
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(size) __attribute__((amdgpu_flat_work_group_size(1, size)))
#define AXES(name) (Axes{__builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y()})
#define threadIdx AXES(workitem_id)
#define blockIdx AXES(workgroup_id)
#define blockDim AXES(workgroup_size)
#define FENCE(order) __builtin_amdgcn_fence(order, "workgroup")
#define __syncthreads() \\
  (FENCE(__ATOMIC_RELEASE), __builtin_amdgcn_s_barrier(), FENCE(__ATOMIC_ACQUIRE))
struct Axes { unsigned x, y; };
"""
SIGNATURE = "(float *, float *, float *, int, float, float)"


class Sgemm(NamedTuple):
    title: str
    file: str
    measured_ms: float
    #: The side of the part of the result that a workgroup has.
    tile: int
    workgroup: Triple
    scalars: tuple[Argument, ...] = (N, 1.0, 0.0)
    #: The template that it is an instance of.
    template: str = ""
    flags: tuple[str, ...] = ()

    @property
    def is_in_cu_mode(self) -> bool:
        return "-mcumode" in self.flags or self.file.endswith(".s")


SERIES = [
    Sgemm("naive", "kernel1_naive.cpp", 136.006, 16, (16, 16, 1), (N, N, N, 1.0, 0.0)),
    Sgemm("LDS tiles", "kernel2_lds.cpp", 34.2059, 32, (32, 32, 1), (N,)),
    Sgemm("register tiles", "kernel3_registers.cpp", 6.0341, 128, (256, 1, 1)),
    Sgemm("prefetch", "kernel4_gmem_df.cpp", 5.3772, 128, (256, 1, 1), template="kernel4_gmem_db"),
    Sgemm(
        *("LDS padding, CU mode", "kernel5_lds_optim.cpp", 4.0994, 128, (128, 1, 1)),
        template="kernel5_lds_optim",
        flags=("-mcumode",),
    ),
    Sgemm("dual issue", "kernel6_valu_optim.s", 3.6368, 128, (128, 1, 1)),
    Sgemm("unrolled", "kernel7_unroll.s", 3.3314, 128, (128, 1, 1)),
    Sgemm("batched loads", "kernel8_batched_gmem.s", 2.8032, 128, (128, 1, 1)),
]


def is_in(folder: Path) -> bool:
    files = [folder / "src" / kernel.file for kernel in SERIES]
    if not all(file.exists() for file in files):
        return False
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest() == DIGEST


def _build(kernel: Sgemm, source: Path) -> bytes:
    with scratch_folder() as folder:
        flags = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100"]
        if source.suffix == ".cpp":
            device = source.read_text().partition("\nvoid Kernel")[0]
            lines = [line for line in device.splitlines() if not line.startswith("#include")]
            if kernel.template:
                lines.append(f"template __global__ void {kernel.template}<1>{SIGNATURE};")
            source = folder / "kernel.hip"
            source.write_text(PRELUDE + "\n".join(lines))
            flags = ["-O3", "--offload-arch=gfx1100", "--offload-device-only", *kernel.flags]
            flags += ["-nogpuinc", "-nogpulib", "--no-gpu-bundle-output"]
        else:
            flags.append("-nogpulib")
        execute(LLVM / "clang", *flags, source, "-o", folder / "code")
        return (folder / "code").read_bytes()


def estimate_in(
    folder: Path, kernel: Sgemm, variations: Sequence[Mapping[str, float]] = ()
) -> Estimate:
    shape = (N // kernel.tile, N // kernel.tile, 1), kernel.workgroup
    hsaco = _build(kernel, folder / "src" / kernel.file)
    return estimate(hsaco, shape, (*MATRICES, *kernel.scalars), variations)
