"""Reports of real kernels against LLVM's own tools, and against the code without a report."""

import re
from pathlib import Path

import pytest

from loomtest import compile_ours, corpus
from loomtest.benchmark.code import in_whole_workgroups, instructions, modeled_waves
from loomtest.reports import compile_reported
from loomtest.tools import LLVM, execute

PROGRAMS = corpus.kernels() | corpus.rejected_by_peer()


@pytest.mark.parametrize("name", PROGRAMS)
def test_artifact_facts_agree_with_llvm(name, tmp_path: Path):
    hsaco = compile_ours(PROGRAMS[name])
    (tmp_path / "code").write_bytes(hsaco)
    notes = execute(LLVM / "llvm-readobj", "--notes", tmp_path / "code")
    metadata = {key: int(value) for key, value in re.findall(r"\.(\w+): +(\d+)\n", notes)}
    code = instructions(hsaco)
    needs = "wavefront_size", "max_flat_workgroup_size", "vgpr_count", "group_segment_fixed_size"
    waves = modeled_waves("gfx1151", *(metadata[key] for key in needs))

    def count(pattern):
        return sum(bool(re.match(pattern, each.mnemonic)) for each in code)

    for mode in "summary", "details":
        reported, report = compile_reported(PROGRAMS[name], mode=mode)
        assert reported == hsaco
        [entry] = report["entries"]["rows"]
        resources, mix = entry["target_resources"], entry["static_instruction_mix"]
        assert resources["vector"]["final"]["register_count"] == metadata["vgpr_count"]
        assert resources["scalar"]["final"]["register_count"] == metadata["sgpr_count"]
        assert entry["local_memory_bytes"] == metadata["group_segment_fixed_size"]
        assert entry["private_memory_bytes"] == metadata["private_segment_fixed_size"]
        assert entry["allocation_spill_count"] == metadata["vgpr_spill_count"]
        assert entry["instruction_count"] == len(code)
        assert entry["code_byte_count"] == sum(each.size for each in code)
        assert entry["coissued_instruction_count"] == count("v_dual")
        assert mix["vector_alu_count"] == count("v_(?!wmma|nop)")
        assert mix["wmma_count"] == count("v_wmma")
        assert mix["global_load_count"] == count("global_load")
        assert mix["global_store_count"] == count("global_store")
        assert mix["local_memory_count"] == count("ds_")
        assert mix["unknown_count"] == 0
        shape = (metadata[key] for key in needs[:2])
        assert in_whole_workgroups(resources["resident_subgroups_per_simd"], *shape) == waves
        live = resources["vector"]["scheduled_pressure"]["peak_live_units"]
        assert 0 < live <= metadata["vgpr_count"]
    assert any("location" in row for row in report["source_low"]["memory_rows"])
