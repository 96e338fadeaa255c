"""Runs a few lines of assembly between a load and a store of all the state that they may touch."""

import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import hsaco_emu

from ..devices import Array
from ..numbers import Random
from ..tools import LLVM, execute, scratch_folder

#: The state has v0 to v11 and s8 to s19.
REGISTERS, FIRST_SCALAR = 12, 8
#: The bytes that each lane has in each address space.
SLOT = 32
#: `s_nop 0`, and the words that a case replaces.
NOP, GAP = bytes.fromhex("000080bf"), bytes.fromhex("efbeadde") * 32

#: A case finds its lane's slots at `v17` in LDS, at `v20` or `s21` in scratch, and in global memory
#: at `v17, s[6:7]` or `v[18:19]`. It may change v24 to v39, s24 to s31, and m0.
KERNEL = """
.amdgcn_target "amdgcn-amd-amdhsa--{processor}"
.macro slots, offset, store
  .irp part, 0, 16
    .if \\store
      global_store_dwordx4 v17, v[24+\\part/4:27+\\part/4], s[6:7] offset:\\offset+\\part
    .else
      global_load_dwordx4 v[24+\\part/4:27+\\part/4], v17, s[6:7] offset:\\offset+\\part
    .endif
  .endr
.endm
.globl bench
.p2align 8
.type bench,@function
bench:
  s_load_dwordx2 s[4:5], s[0:1], 0
  s_mul_i32 s6, {group}, {size}
  s_add_u32 s4, s4, s6
  s_addc_u32 s5, s5, 0
  s_add_u32 s6, s4, {slots}
  s_addc_u32 s7, s5, 0
  s_mov_b32 s21, 0
  v_mov_b32 v20, 0
  v_mul_u32_u24 v16, 48, v0
  v_lshlrev_b32 v17, 5, v0
  v_mad_u64_u32 v[18:19], {vcc}, v17, 1, s[6:7]
  slots -{stride}, 0
  ds_write_b128 v17, v[24:27]
  ds_write_b128 v17, v[28:31] offset:16
  slots {stride}, 0
  scratch_store_dwordx4 v20, v[24:27], off
  scratch_store_dwordx4 v20, v[28:31], off offset:16
  .irp at, 0, 4, 8
    global_load_dwordx4 v[\\at:\\at+3], v16, s[4:5] offset:128+4*\\at
  .endr
  s_load_dwordx16 s[32:47], s[4:5], 0
  s_load_dword s48, s[4:5], 64
  .irp at, 0, 2, 4, 6, 8, 10
    s_mov_b64 s[8+\\at:9+\\at], s[32+\\at:33+\\at]
  .endr
  s_mov_b64 vcc, s[44:45]
  s_mov_b64 exec, s[46:47]
  s_cmp_lg_u32 s48, 0
  .fill 32, 4, 0xdeadbeef
  s_cselect_b32 s24, 1, 0
  s_mov_b64 s[22:23], exec
  s_mov_b64 s[20:21], vcc
  s_mov_b64 exec, -1
  .irp at, 0, 4, 8
    global_store_dwordx4 v16, v[\\at:\\at+3], s[4:5] offset:128+4*\\at
  .endr
  .irp at, 0, 4, 8, 12
    .irp part, 0, 1, 2, 3
      v_mov_b32 v[\\part], s[8+\\at+\\part]
    .endr
    global_store_dwordx4 v20, v[0:3], s[4:5] offset:4*\\at
  .endr
  v_mov_b32 v0, s24
  global_store_dword v20, v0, s[4:5] offset:64
  ds_read_b128 v[24:27], v17
  ds_read_b128 v[28:31], v17 offset:16
  slots -{stride}, 1
  scratch_load_dwordx4 v[24:27], v20, off
  scratch_load_dwordx4 v[28:31], v20, off offset:16
  slots {stride}, 1
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel bench
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size {stride}
  .amdhsa_private_segment_fixed_size 32
  .amdhsa_enable_private_segment 1
  .amdhsa_float_denorm_mode_32 3
  .amdhsa_next_free_vgpr 40
  .amdhsa_next_free_sgpr 56
  {registers}
  {settings}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--{processor}
amdhsa.kernels:
  - {{.name: bench, .symbol: bench.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .group_segment_fixed_size: {stride}, .private_segment_fixed_size: 32, .wavefront_size: {wave},
     .sgpr_count: 56, .vgpr_count: 40, .max_flat_workgroup_size: {wave},
     .args: [{{.size: 8, .offset: 0, .value_kind: global_buffer, .address_space: global}}]}}
.end_amdgpu_metadata
"""


@dataclass(frozen=True)
class Case:
    """A state is a record for each of several waves, with the fields of `Bench.layout`."""

    #: Semicolons separate instructions.
    text: str
    #: Changes its first state as the instructions would. The second is what they did, from which
    #: it may take what the manual leaves open.
    effect: Callable[[Array, Array], object]
    #: Puts operands into a random state.
    prepare: Callable[[Array, Random], object] = lambda state, random: None
    waves: int = 4


def lane_bits(masks: Array, wave: int) -> Array:
    """For each wave and lane."""
    bits: Array = masks[:, None] >> np.arange(wave, dtype=np.uint64) & 1 == 1
    return bits


def mask_of(bits: Array) -> Array:
    mask: Array = (bits.astype(np.uint64) << np.arange(bits.shape[1], dtype=np.uint64)).sum(axis=1)
    return mask


def active(state: Array) -> Array:
    return lane_bits(state["exec"], state["v"].shape[1])


class Bench:
    def __init__(self, processor: str, wave: int, settings: str = "") -> None:
        """`settings` are directives for the kernel's descriptor."""
        self.processor, self.wave, self.settings = processor, wave, settings
        self.is_cdna, self.is_rdna4 = processor.startswith("gfx9"), processor.startswith("gfx12")
        self.vcc = "vcc" if wave == 64 else "vcc_lo"
        slots = [(space, "u1", (wave, SLOT)) for space in ("lds", "global", "scratch")]
        self.layout = np.dtype(
            [("s", "u4", REGISTERS), ("vcc", "u8"), ("exec", "u8"), ("scc", "u4")]
            + [("unused", "u4", 15), ("v", "u4", (wave, REGISTERS)), *slots]
        )

    def _assembler(self, source: str, *flags: str) -> subprocess.CompletedProcess[str]:
        features = "" if self.is_cdna else f"+real-true16,+wavefrontsize{self.wave}"
        target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={self.processor}", f"-mattr={features}"]
        command = [str(LLVM / "llvm-mc"), *target, *flags]
        return subprocess.run(command, input=source, capture_output=True, text=True)

    @cached_property
    def _template(self) -> bytes:
        waves = f".amdhsa_wavefront_size32 {int(self.wave == 32)}"
        source = KERNEL.format(
            processor=self.processor,
            wave=self.wave,
            vcc=self.vcc,
            group="ttmp9" if self.is_rdna4 else "s2",
            size=self.layout.itemsize,
            slots=self.layout.itemsize - 2 * SLOT * self.wave,
            stride=SLOT * self.wave,
            settings=self.settings,
            registers=".amdhsa_accum_offset 32" if self.is_cdna else waves,
        )
        with scratch_folder() as folder:
            result = self._assembler(source, "-filetype=obj", f"-o={folder / 'object'}")
            assert not result.returncode, result.stderr
            execute(LLVM / "ld.lld", "-shared", folder / "object", "-o", folder / "code")
            return (folder / "code").read_bytes()

    def assemble(self, choices: list[list[Case]]) -> Iterator[tuple[Case, bytes]]:
        """Of each list, the first case that the assembler accepts, if any."""
        cases = [case for each in choices for case in each]
        lines = (f"case{at}:\n" + case.text.replace(";", "\n") for at, case in enumerate(cases))
        outputs = re.split(r"case\d+:", self._assembler("\n".join(lines), "-show-encoding").stdout)
        codes = {}
        for case, output in zip(cases, outputs[1:], strict=True):
            encodings = re.findall(r"encoding: \[(.*)\]", output)
            if len(encodings) == case.text.count(";") + 1:
                codes[id(case)] = bytes.fromhex(re.sub("0x|,", "", "".join(encodings)))
        for each in choices:
            yield from [(case, codes[id(case)]) for case in each if id(case) in codes][:1]

    def state(self, random: Random, waves: int) -> Array:
        """Random, with most lanes active."""
        state = np.frombuffer(bytearray(random.bytes(waves * self.layout.itemsize)), self.layout)
        state["exec"] = mask_of(random.random((waves, self.wave)) < 7 / 8)
        state["scc"] &= 1
        return state

    def linked(self, code: bytes) -> bytes:
        return self._template.replace(GAP, code + NOP * ((len(GAP) - len(code)) // len(NOP)))

    def run(self, code: bytes, state: Array) -> frozenset[str]:
        """Changes the state, and gives the instructions that ran."""
        hsaco = hsaco_emu.CodeObject(self.linked(code))
        launch = hsaco_emu.Launch((state.size, 1, 1), (self.wave, 1, 1))
        return hsaco_emu.run(hsaco, None, launch, [hsaco_emu.Pointer(state.view("u1"))]).forms

    def check(self, case: Case, code: bytes, random: Random) -> frozenset[str]:
        """The case must have its effect, and no other."""
        before = self.state(random, case.waves)
        case.prepare(before, random)
        expected, actual = before.copy(), before.copy()
        forms = self.run(code, actual)
        with np.errstate(all="ignore"):
            case.effect(expected, actual)
        if expected.tobytes() != actual.tobytes():
            raise AssertionError(_difference(before, expected, actual))
        return forms


def _difference(before: Array, expected: Array, actual: Array) -> str:
    field = next(
        name for name in before.dtype.names or () if (expected[name] != actual[name]).any()
    )
    place = tuple(np.argwhere(expected[field] != actual[field])[0].tolist())
    sources = before["v"][place[:2]] if before[field].ndim == 3 else before["s"][place[0]]
    return (
        f"{field}{list(place)} is {actual[field][place]:#x} and must be "
        f"{expected[field][place]:#x}, from {' '.join(f'{each:x}' for each in sources)}"
    )
