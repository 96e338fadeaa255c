use super::*;

/// Instructions of one word each.
fn assemble(text: &str) -> Vec<Instruction> {
    let lines = text.lines().map(str::trim).filter(|it| !it.is_empty());
    (0..)
        .zip(lines)
        .map(|(index, text)| Instruction {
            offset: 4 * index,
            text: text.into(),
            source: None,
            is_spill: false,
        })
        .collect()
}

const READ_AHEAD: &str = "
    s_load_b64 s[0:1], s[0:1], 0x0
    s_mov_b32 s2, 0
    v_mov_b32_e32 v1, 0
    s_waitcnt lgkmcnt(0)
    global_load_b32 v2, v0, s[0:1]
    s_waitcnt vmcnt(0)
    v_add_f32_e32 v1, v1, v2
    global_load_b32 v3, v0, s[0:1] offset:4
    s_add_i32 s2, s2, 3
    s_cmp_lt_u32 s2, 20
    s_waitcnt vmcnt(0)
    v_mov_b32_e32 v2, v3
    s_cbranch_scc1 65528
    global_store_b32 v0, v1, s[0:1]
    s_endpgm";

#[test]
fn a_scalar_counter_gives_the_trip_count() {
    let code = assemble(READ_AHEAD);
    let counts = executions(&Program::of(&code));
    assert_eq!(
        [counts[4], counts[5], counts[12], counts[13]],
        [1, 7, 7, 1].map(Some)
    );

    let code = assemble(&READ_AHEAD.replace("s2, 20", "s2, s1"));
    let counts = executions(&Program::of(&code));
    assert_eq!([counts[4], counts[5], counts[13]], [Some(1), None, Some(1)]);
}

#[test]
fn waits_name_what_needs_them() {
    let code = assemble(READ_AHEAD);
    let found = waits(&Program::of(&code), false);
    let found: Vec<_> = found
        .iter()
        .map(|it| (it.counter, it.reason, it.outstanding, it.consumer))
        .collect();
    assert_eq!(
        found,
        [
            ("smem", "amdgpu.ssa_use", 1, Some(4)),
            ("vmem_load", "amdgpu.loop_entry_derived_ssa_use", 0, Some(6)),
            ("vmem_load", "amdgpu.ssa_use", 1, Some(11)),
        ]
    );
}

#[test]
fn moves_and_pressure() {
    let code = assemble(READ_AHEAD);
    let program = Program::of(&code);
    let causes: Vec<_> = moves(&program, &[]).iter().map(|it| it.cause).collect();
    assert_eq!(
        causes,
        [
            "constant_materialization",
            "constant_materialization",
            "branch_edge"
        ]
    );
    let live: Vec<_> = peaks(&program)
        .iter()
        .map(|it| (it.file, it.registers.len()))
        .collect();
    assert_eq!(live, [(File::Scalar, 3), (File::Vector, 3)]);
}

#[test]
fn widths_and_names_of_memory_instructions() {
    for (mnemonic, bytes, name) in [
        ("global_load_dwordx4", 16, "global_load_dwordx4"),
        ("global_load_d16_hi_u8", 1, "global_load_d16_hi_u8"),
        ("s_load_b256", 32, "s_load_b256"),
        ("ds_load_2addr_stride64_b32", 8, "ds_read2st64_b32"),
        ("ds_store_b128", 16, "ds_write_b128"),
        ("ds_read_u16_d16_hi", 2, "ds_load_u16_d16_hi"),
    ] {
        assert_eq!(
            (Class::of(mnemonic).bytes, packet_name(mnemonic)),
            (Some(bytes), name.into())
        );
    }
    assert_eq!(Class::of("ds_bpermute_b32").direction, None);
}
