"""Bank service: the worked examples from source, and the proofs against the emulator."""

import re
from collections import Counter

import numpy as np
import pytest

from hsaco_emu import build
from hsaco_emu.machine import EXEC, Status
from loomtest import ROOT, Kernel, Program
from loomtest.reports import Probe, bank_rows, compile_reported, findings, json_view, report_of

SPANS = "2*(lane%16) + 96*(lane//16)"
W39 = "64*(lane//16) + 16*(lane%4) + 128*((lane//4)%4)"
WAVE64 = (64, 1, 1)


def store(address, x, y=1, z=1):
    return Probe(address, 16, is_store=True, size=(x, y, z))


def guarded(*guards, size=WAVE64):
    return Probe("8*lane", 8, size=size, guards=guards)


#: The wave size, the access, and its required, uncontended and extra rounds or its missing proof.
EXAMPLES = {
    "W19": (32, store("16*x + 512*y", 32, 2), (4, 4, 0)),
    "W20": (32, store("16*x + 512*y", 4, 8), (8, 4, 4)),
    "W21": (32, store("16*x + 512*y", 12, 8), "address-wave-profiles-differ"),
    "W22": (32, store("144*(x//8) + 16*(x%8)", 128), (4, 4, 0)),
    "W22 shift": (32, store("144*(x>>3) + 16*(x&7)", 128), (4, 4, 0)),
    "W22 lane": (32, store("144*(lane//8) + 16*(lane%8)", 128), (4, 4, 0)),
    "W23": (32, store("144*((x+1)//8) + 16*((x+1)%8)", 128), (8, 4, 4)),
    "W24": (32, Probe("8*lane", 8), (2, 2, 0)),
    "W25": (32, Probe("128*lane", 8), (32, 2, 30)),
    "W26 read": (32, Probe("8*n", 8), (2, 2, 0)),
    "W26 write": (32, Probe("8*n", 8, is_store=True), (32, 2, 30)),
    "W27": (64, guarded("lane//16 == 1"), (1, 1, 0)),
    "W27 unguarded": (64, guarded(), (4, 4, 0)),
    "W28": (64, guarded("not lane//16 == 1"), (3, 3, 0)),
    "W29 opaque": (64, guarded("opaque < 9"), "active-lane-predicate-unproven"),
    "W29 second": (64, guarded("lane < 48", "lane%2 == 1"), "active-lane-control-not-uniform"),
    "W29 implied": (64, guarded("lane < 16 and opaque < 9"), "active-lane-predicate-unproven"),
    "W29 loop": (
        64,
        Probe("8*i0", 8, True, WAVE64, ("for lane",)),
        "active-lane-control-not-uniform",
    ),
    "W29 by wave": (64, guarded("x < 80", size=(128, 1, 1)), "active-lane-predicate-unproven"),
    "W30": (64, Probe("2*(lane%16)", 2, size=WAVE64), (2, 2, 0)),
    "W31 read": (32, Probe("2*lane", 2), (1, 1, 0)),
    "W31 write": (32, Probe("2*lane", 2, is_store=True), (1, 1, 0)),
    "W31 words": (32, Probe("128*(lane%2)", 2), (2, 1, 1)),
    "W32": (32, Probe(SPANS, 2), (1, 1, 0)),
    "W33": (32, Probe(SPANS + " + 2", 2), (2, 1, 1)),
    "W34 even": (32, Probe(SPANS + " + 2*n", 2), "address-base-residue-unproven"),
    "W34 words": (32, Probe(SPANS + " + 4*n", 2), (1, 1, 0)),
    "W36 stride": (32, Probe("16*lane*n", 16), "address-dynamic-stride"),
    "W36 opaque": (32, Probe("16*opaque", 16), "address-varying-term-unproven"),
    "W37 bytes": (32, Probe("lane", 1), "packet-wave-model-unavailable"),
    "W39 read": (32, Probe(W39, 16), (4, 4, 0)),
    "W39 write": (32, store(W39, 32), (8, 4, 4)),
    "W40 rows": (64, store("16*x + 512*y", 64, 2), (8, 8, 0)),
    "W40 columns": (64, store("16*x + 512*y", 4, 16), (16, 8, 8)),
    "W41 flat": (32, store("16*x + 64*y + 512*z", 4, 2, 4), (4, 4, 0)),
    "W41 deep": (32, store("16*x + 512*y + 1024*z", 2, 2, 8), (16, 4, 12)),
    "partial wave": (32, store("16*x", 40), "active-lane-partial-subgroup"),
}


def outcome(probe, target):
    [row] = bank_rows(report_of(probe.source(), target))
    service = row["bank_service"]
    if service["proof"] != "exact":
        assert "required_rounds" not in service
        return service["unknown_reason"]
    assert (service["model"]["packet_bytes"], service["model"]["bank_word_bytes"]) == (
        probe.width,
        4,
    )
    return service["required_rounds"], service["uncontended_rounds"], service["extra_rounds"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_worked_example(name):
    wave, probe, expected = EXAMPLES[name]
    for processor in "gfx1100", "gfx1151":
        assert outcome(probe, f"{processor}:wave{wave}") == expected


@pytest.mark.parametrize("processor", ["gfx1101", "gfx11-generic", "gfx1200", "gfx1201"])
def test_w37_other_processors_are_unmodeled(processor):
    assert outcome(EXAMPLES["W19"][1], processor) == "target-model-unavailable"


def test_w38_an_unvalidated_model_is_experimental():
    probe = Probe("128*lane", 16)
    assert outcome(probe, "gfx1250") == (32, 8, 24)
    report = report_of(probe.source(), "gfx1250")
    assert not findings(report, "amdgpu.lds_bank")
    [finding] = findings(report, "amdgpu.lds_bank", "--include-experimental")
    assert finding["confidence"] == "experimental"


def test_w6_w35_totals_headroom_and_the_diff():
    def report(address):
        offsets = tuple(range(0, 32 * 256, 256))
        probe = Probe(address, 16, size=(256, 1, 1), offsets=offsets, allocation=27904)
        return report_of(probe.source(), "gfx1151:wave64")

    def rounds(report):
        totals = report["source_low"]["memory"]["bank_service"]["structural"]
        return [totals[f"{key}_round_count"] for key in ("required", "uncontended", "extra")]

    conflicted, padded, unknown = map(report, ["128*lane", "144*lane", "16*opaque"])
    assert (rounds(conflicted), rounds(padded)) == ([2048, 256, 1792], [256, 256, 0])
    worse = conflicted["target_resources"]["residency"]["unique_limiting_resource"]["next_worse"]
    assert worse == {"tier": 3, "cliff_units": 32769, "additional_units": 4865}
    [finding] = findings(conflicted, "amdgpu.lds_bank")
    assert "16 bytes per lane" in finding["action"] and "4864 bytes" in finding["action"]

    assert json_view("diff", conflicted, padded)["bank_service"]["proof_loss"] is False
    assert json_view("diff", conflicted, unknown)["bank_service"]["proof_loss"] is True


def watch(monkeypatch, hsaco, report, *arguments):
    """Runs one workgroup, an instruction at a time. Returns, for each run by a wave of an
    instruction with an exact proof, that proof and the address of each active lane."""
    texts = {row["offset"]: row["text"] for row in report["instruction_rows"]["rows"]}
    proofs = {row["instruction_offset"]: row["bank_service"] for row in bank_rows(report)}
    seen, entries, advance = [], [], build.advance

    def step(machine, wave):
        entries.append(wave.pc)
        budget, status = machine.budget, Status.OUT_OF_TIME
        while status == Status.OUT_OF_TIME:
            offset, request = wave.pc - entries[0], None
            if proofs.get(offset, {}).get("proof") == "exact":
                text, mask = texts[offset], wave.s[EXEC] | wave.s[EXEC + 1] << 32
                register = re.findall(r"v\[?(\d+)", text)[bool(re.match("ds_(load|read)", text))]
                added = int((re.findall(r"offset:(\d+)", text) or [0])[0])
                lanes = [lane for lane in range(wave.size) if mask >> lane & 1]
                request = {lane: (wave.v[int(register)][lane] + added) % 2**32 for lane in lanes}
            machine.budget = 1
            status = advance(machine, wave)
            if request and wave.pc - entries[0] != offset:
                seen.append((proofs[offset], request))
        machine.budget = budget
        return status

    with monkeypatch.context() as patched:
        patched.setattr(build, "advance", step)
        Kernel(hsaco).launch(1, *arguments)
    return seen


def rounds_by_counting(model, addresses):
    width, is_read = model["packet_bytes"], ".read." in model["key"]

    def phase(lane):
        if width == 16 and is_read:
            return lane // 32 * 4 + [0, 1, 2, 3, 1, 0, 3, 2][lane % 32 // 4]
        return lane // min(128 // width, 32)

    rounds = [0] * (phase(model["wave_size"] - 1) // 4 * 4 + 4)
    for number in range(len(rounds)):
        own = [address for lane, address in addresses.items() if phase(lane) == number]
        requests = Counter(address + byte for address in own for byte in range(0, width, 4))
        words = Counter()
        for address, count in requests.items():
            words[address // 4] = 1 if is_read else max(words[address // 4], count)
        rounds[number] = max(Counter(word % 32 for word in words.elements()).values(), default=0)
    return rounds[: len(model["phase_lane_counts"])]


def random_probe(random, wave):
    width = int(random.choice([2, 4, 8, 16]))
    terms = []
    for _ in range(random.integers(1, 4)):
        name = random.choice(["x", "y", "lane", "lane", "(x + 64*n)"])
        divisor, modulus = 2 ** random.integers(0, 4), 2 ** random.integers(1, 6)
        digit = f"(({name} + {random.integers(0, 3)}) // {divisor}) % {modulus}"
        swizzle = random.choice(["0", "0", "lane % 4"])
        terms.append(f"{random.choice([1, 2, 3, 8, 9, 16, 17, 32])} * (({digit}) ^ ({swizzle}))")
    guards = [(), (), ("lane < 20",), ("not lane%4 == 1",), ("for 3",), ("n < 60", "lane//8 == 2")]
    return Probe(
        address=f"{width} * (({' + '.join(terms)}) % 2048 + {random.integers(0, 3)}*n)",
        width=width,
        is_store=bool(random.integers(2)),
        size=[(wave, 1, 1), (16, 8, 1), (128, 1, 1), (8, 8, 1)][random.integers(4)],
        guards=guards[random.integers(len(guards))],
        allocation=65536,
    )


def test_exact_proofs_hold_for_the_addresses_that_run(monkeypatch, random):
    exact = conflicted = 0
    for _ in range(80):
        target, wave = [("gfx1151", 32), ("gfx1100:wave64", 64), ("gfx942", 64)][random.integers(3)]
        probe = random_probe(random, wave)
        hsaco, report = compile_reported(Program.of(probe.source(), "f"), target)
        data = np.zeros(8192, np.int32)
        seen = watch(monkeypatch, hsaco, report, int(random.integers(0, 60)), data)
        for proof, addresses in seen:
            assert (
                rounds_by_counting(proof["model"], addresses) == proof["phase_required_rounds"]
            ), probe
        exact += bool(seen)
        conflicted += any(proof["extra_rounds"] for proof, _ in seen)
    assert exact > 30 and conflicted > 10


@pytest.mark.parametrize("pitch", [32, 40])
def test_exact_proofs_hold_for_fragments(monkeypatch, pitch):
    source = (ROOT / "test/programs/classic/gemm.loom").read_text()
    source = source.replace("64x40x", f"64x{pitch}x").replace("[1, 40]", f"[1, {pitch}]")
    hsaco, report = compile_reported(Program.of(source, "gemm"))
    a, b, c = (
        np.ones((64, 64), np.float16),
        np.ones((64, 64), np.float16),
        np.ones((64, 64), np.float32),
    )
    seen = watch(monkeypatch, hsaco, report, 64, 64, a, b, c)
    assert len(seen) == 4 * 2 * len(bank_rows(report)) > 0
    for proof, addresses in seen:
        assert rounds_by_counting(proof["model"], addresses) == proof["phase_required_rounds"]
    assert pitch == 40 or any(proof["extra_rounds"] for proof, _ in seen)
