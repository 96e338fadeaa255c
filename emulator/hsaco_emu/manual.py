"""The only module that touches tinygrad: its copies of AMD's encodings, operands and pseudocode."""

import contextlib
import importlib
import re
from typing import Any

from .errors import Unsupported
from .numerics import INTEGER_RANGES
from .pseudocode import Library
from .tables import Layout, Operand, Routine, Tables

#: Pseudocode that replaces the manual's, keyed by a pattern for the name; `T` is the name's type.
#: The manual's division steps do not compose to a quotient as printed, so the last step, which
#: every division ends with, divides exactly. The other entries fill gaps in the printed text, from
#: the manual's prose or from what LLVM selects the instruction for.
REPLACED = {
    "V_DIV_SCALE_.*": "D0.T = S0.T; VCC.u64[laneId] = 0",
    "V_DIV_FIXUP_.*": "D0.T = S2.T / S1.T",
    "V_FREXP_EXP_I32_.*": "D0.i32 = frexp_exponent(S0.T)",
    "V_FREXP_EXP_I16_.*": "D0.i16 = frexp_exponent(S0.T)",
    "V_LDEXP_F(32|64)": "D0.T = ldexp(S0.T, S1.i32)",
    "V_LDEXP_F16": "D0.T = ldexp(S0.T, S1.i16)",
    # The result stays below 1, even where the difference would round to it.
    "V_FRACT_F16": "D0.T = fraction(S0.T, 11)",
    "V_FRACT_F32": "D0.T = fraction(S0.T, 24)",
    "V_FRACT_F64": "D0.T = fraction(S0.T, 53)",
    # These flush denormals in every mode.
    "V_(S_)?EXP_F32": "D0.T = flushed(pow(2.0, S0.T))",
    "V_(S_)?LOG_F32": "D0.T = log2(flushed(S0.T))",
    "V_(S_)?RCP(_IFLAG)?_F32": "D0.T = flushed(1.0 / flushed(S0.T))",
    "V_(S_)?RSQ_F32": "D0.T = 1.0 / sqrt(flushed(S0.T))",
    "V_(S_)?SQRT_F32": "D0.T = sqrt(flushed(S0.T))",
    # The manual's notes give these the order of `v_min` and `v_max`, for NaNs and zeros too.
    "(DS|.*_ATOMIC)_MIN(_RTN)?_F(32|64)": "RETURN_DATA = D0; D0.T = least(D0.T, S0.T)",
    "(DS|.*_ATOMIC)_MAX(_RTN)?_F(32|64)": "RETURN_DATA = D0; D0.T = greatest(D0.T, S0.T)",
    "V_CVT_PK_I16_I32": "D0 = { saturate(S1.i32, -32768, 32767).u16,"
    "saturate(S0.i32, -32768, 32767).u16 }",
    "V_CVT_PK_U16_U32": "D0 = { saturate(S1.u32, 0, 65535).u16, saturate(S0.u32, 0, 65535).u16 }",
    "[SV]_CVT_PK_?RTZ_F16_F32": "D0[15 : 0].f16 = f16_toward_zero(S0.f32);"
    "D0[31 : 16].f16 = f16_toward_zero(S1.f32)",
    "V_CVT_PK_I16_F32": "D0 = { f32_to_i16(S1.f32).u16, f32_to_i16(S0.f32).u16 }",
    "V_CVT_PK_U16_F32": "D0 = { f32_to_u16(S1.f32).u16, f32_to_u16(S0.f32).u16 }",
    # The manual defines these as rounding to the nearest even integer, and upstream uses them for
    # `roundevenf`. Read as float arithmetic, the printed floor(x + 0.5) rounds twice and loses -0.
    "[SV]_RNDNE_F(16|32|64)": "D0.T = rint(S0.T)",
    "V_SWAP_B32": "VGPR[laneId][SRC0.u32] = D0.b32; D0.b32 = S0.b32",
    "V_SWAP_B16": "low = SRC0[7] * 16; VGPR[laneId][SRC0[6 : 0]][low + 15 : low] = D0.b16;"
    "D0.b16 = S0.b16",
    "S_MOVRELS_B64": "D0.b64 = { SGPR[SRC0 + M0 + 1], SGPR[SRC0 + M0] }",
    "S_MOVRELD_B64": "to = DST + M0; SGPR[to] = S0[31 : 0]; SGPR[to + 1] = S0[63 : 32]",
    "V_MAD_LEGACY_[IU]16": "D0.T = S0.T * S1.T + S2.T",
    "V_ACCVGPR_.*": "D0.b32 = S0.b32",
}
#: Instructions whose pseudocode translates, but leaves out some of what they do.
REFUSED = {
    "V_(MAC|MAD|MADAK|MADMK|.*_LEGACY)_F16": "the legacy 16-bit floats are not modelled",
    "S_SET_GPR_IDX_(IDX|MODE)": "a change of the register index is not modelled",
    "V_ASHR_PK_I8_I32": "signed saturation to a byte is not modelled",
}
#: Rewrites that bring the manual's text into the subset that the translator reads.
REWRITES = [
    (r"//.*", ""),
    (r"(?s)\w+ = lambda\(.*?\) \(\n.*?\);\n(?=D0|if|tmp|declare|\n)", ""),
    (r"WAVE_MODE\.IEEE", "IEEE_MODE"),
    (r"SAT8\((.*?)\)", r"SAT8(\1).u8"),
    # gfx942 fuses these, under the names that later processors have. The sum is rounded to 32 bits
    # before it is narrowed.
    (r"in\[0\] \* in\[1\] \+ in\[2\]", "fma(in[0], in[1], in[2])"),
    (r"f32_to_f16\((fma\(.*\))\)", r"f32_to_f16(rounded_to_f32(\1))"),
    # A lane permutation has the fetch-inactive and bound-control bits of DPP in OPSEL.
    (
        r"(VGPR\[(?:row \* 16 \+ i|lane)\]\[VDST\.u32\]) = tmp\[(.*row.*)\]",
        r"from = \2; if OPSEL[0] || EXEC[from] then \1 = tmp[from]"
        r" elsif OPSEL[1] then \1 = 0 endif",
    ),
    (r"TRAPSTS\.\w+", "trap_status"),
    # The 8-bit floats of gfx12. Those of gfx942 are other formats, and their text does not match.
    (r"(fp8|bf8)_to_f32\(VGPR\[laneId\]\[SRC0\.u32\](\[.*?\])\.\w+\)", r"from_\1(S0\2.u32)"),
    (r"tmp = OPSEL\[0\]\.u1 \? VGPR.*\[15 : 0\];", "tmp = S0.u16;"),
    (r"(fp8|bf8)_to_f32\((tmp\[.*?\])\.\w+\)", r"from_\1(\2.u32)"),
    (r"32'F\((S\d\[.*?\])\.(fp8|bf8)\)", r"from_\2(\1.u32)"),
    # gfx942 orders the zeros of an extremum by comparing with +0.0 and -0.0, which means the sign.
    (
        r"\(\((\S+) == ([+-])0\.0\) && \((\S+) == ([+-])0\.0\)\)",
        r"(\1 == 0.0 && \3 == 0.0 && sign(\1) == sign(\g<2>1.0) && sign(\3) == sign(\g<4>1.0))",
    ),
    (r"wave32\.u1", "WAVE32"),
    (r"EXEC\.u64\[laneId\] = (D0\.u64\[laneId\] = )?", "D0.u64[laneId] = "),
    (r"\{ D1\.[ui]1, D0\.([ui]64) \} = (.*)", r"sum = \2; D0.\1 = sum; VCC[laneId] = sum[64]"),
    (r"addr = Calc\w+\(.*\);", ""),
    (r"MEM\[\w+(\.\w+)?\]", "D0"),
    (r"\bDATA2\b|\bDATA\[127 : 64\]", "S1"),
    (r"\bDATA\b", "S0"),
]


def _table(family: str, name: str) -> Any:
    return importlib.import_module(f"tinygrad.runtime.autogen.amd.{family}.{name}")


def _opcodes(field: Any) -> dict[int, str]:
    names = {}
    for value in range(field.mask + 1):
        with contextlib.suppress(ValueError):
            names[value] = field.decode(value).name
    return names


def _layouts(family: str) -> dict[str, Layout]:
    dsl = importlib.import_module("tinygrad.renderer.amd.dsl")
    layouts = {}
    for name, kind in vars(_table(family, "ins")).items():
        if dsl.Inst in getattr(kind, "__mro__", ())[1:]:
            fields: dict[str, Any] = dict(kind._fields)
            fixed = [field for field in fields.values() if isinstance(field, dsl.FixedBitField)]
            opcodes = ("op", "opx", "opy") if name.isalnum() else ()
            layouts[name] = Layout(
                name,
                kind._size(),
                sum(field.mask << field.lo for field in fixed),
                sum(field.default << field.lo for field in fixed),
                tuple((key, field.lo, field.mask) for key, field in fields.items()),
                {key: _opcodes(fields[key]) for key in opcodes if key in fields},
            )
    return layouts


def _operands(family: str) -> dict[str, dict[str, Operand]]:
    return {
        op.name: {
            field: Operand(
                format.name.removeprefix("FMT_NUM_"), width, kind.name.removeprefix("OPR_")
            )
            for field, (format, width, kind) in operands.items()
        }
        for op, operands in _table(family, "operands").OPERANDS.items()
    }


def _corrected(name: str, text: str) -> str:
    for pattern, replacement in REPLACED.items():
        if re.fullmatch(pattern, name):
            return replacement.replace(".T", f".{name[-3:].lower()}")
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def _clamped(text: str) -> str:
    """Pseudocode with the clamp bit applied: floats to [0, 1], integers to their range."""
    if "VGPR" in text:
        raise Unsupported("its clamp bit is not modelled")
    reals = set(re.findall(r"(?:D0|tmp)((?:\[\d+ : \d+\])?\.f\d+) =", text))
    if reals:
        return text + "".join(f"; D0{part} = clamp_unit(D0{part})" for part in sorted(reals))

    def saturated(store: re.Match[str]) -> str:
        low, high = INTEGER_RANGES[store[2]]
        value = re.sub(r"^tmp\.[ui]32$", "tmp", store[3])
        return f"{store[1]}.{store[2]} = saturate({value}, {low}, {high})"

    integer_store = r"((?:D0|tmp)(?:\[\d+ : \d+\])?)\.([ui]16|[ui]32) = ([^;\n]+)"
    clamped, stores = re.subn(integer_store, saturated, text)
    if not stores:
        raise Unsupported("its clamp bit is not modelled")
    return clamped


def _routines(family: str, library: Library) -> dict[tuple[str, bool], Routine | str]:
    printed = (
        dict.fromkeys(_table(family, "operands").OPERANDS, "") | _table(family, "str_pcode").PCODE
    )
    texts = {}
    for op, text in printed.items():
        name = re.sub(r"_E(32|64)$", "", op.name)
        if text := _corrected(name, text):
            texts[name] = text

    routines: dict[tuple[str, bool], Routine | str] = {}
    for name, text in texts.items():
        if not (name.startswith(("S_", "V_")) or "RETURN_DATA" in text) or re.search(
            "WMMA|MFMA", name
        ):
            continue
        can_clamp = name.startswith("V_") and not name.startswith("V_CMP")
        refusal = next((why for which, why in REFUSED.items() if re.fullmatch(which, name)), None)
        for clamp in (False, True):
            try:
                if refusal:
                    raise Unsupported(refusal)
                routines[name, clamp] = library.add(
                    _clamped(text) if clamp and can_clamp else text, texts
                )
            except Unsupported as error:
                routines[name, clamp] = str(error)
    return routines


def read_family(family: str, library: Library) -> Tables:
    """Adds the family's pseudocode to `library`."""
    layouts = _layouts(family)
    bases = (each for each in layouts.values() if each.opcodes and each.name != "VOP3PX2")
    encodings = sorted(
        (each for each in bases if each.fixed_bits),
        key=lambda each: (-each.fixed_bits.bit_count(), each.name != "VOP3SD"),
    )
    return Tables(layouts, encodings, _operands(family), _routines(family, library))
