//! The models on worked examples, by their numbers. Those that source can produce are compiled too,
//! by the tests of the tools.

use super::{
    bank::{Model, UNVALIDATED},
    geometry::Geometry,
    lanes::{Active, Lanes, Proof},
    residency::{Limits, Residency, Usage},
};

fn usage(wave_size: u32, workitems: u64, registers: u64, local_bytes: u64) -> Usage {
    Usage {
        wave_size,
        cu_mode: false,
        workitems: Some(workitems),
        vector_registers: Some(registers),
        accumulator_registers: Some(0),
        scalar_registers: Some(16),
        local_bytes,
    }
}

fn residency(processor: &str, usage: Usage) -> Residency {
    Residency::of(&Limits::of(processor).unwrap(), &usage)
}

/// The tier, then each limiter with its reduction, then the next tier.
fn summary(residency: &Residency) -> String {
    let mut words = vec![residency.tier.unwrap().to_string()];
    for limiter in residency.limiters() {
        let reduction = limiter.reduction.map(|it| format!("-{it}"));
        words.push(limiter.name.replace("amdgpu.", "") + &reduction.unwrap_or_default());
    }
    words.extend(residency.next_tier.map(|next| format!("to {next}")));
    words.join(" ")
}

#[test]
fn tiers_limiters_and_reductions() {
    for (example, processor, usage, expected) in [
        (
            "W1",
            "gfx1151",
            usage(64, 256, 88, 15_616),
            "8 vgpr-4 lds-1280 to 9",
        ),
        (
            "W2",
            "gfx1151",
            usage(64, 256, 84, 15_616),
            "8 lds-1280 to 9",
        ),
        ("W3", "gfx1151", usage(64, 256, 88, 14_336), "8 vgpr-4 to 9"),
        (
            "W4",
            "gfx1151",
            usage(64, 256, 84, 14_336),
            "9 vgpr-12 lds-2048 to 10",
        ),
        ("W4", "gfx1151", usage(64, 256, 85, 14_336), "8 vgpr-1 to 9"),
        ("W4", "gfx1151", usage(64, 256, 84, 14_337), "8 lds-1 to 9"),
        ("W7", "gfx1250", usage(32, 64, 1, 0), "8 workgroup_slots"),
        (
            "W7",
            "gfx1250",
            usage(32, 64, 128, 20_480),
            "8 vgpr lds workgroup_slots",
        ),
        (
            "W8",
            "gfx11-generic",
            usage(64, 128, 160, 0),
            "3 vgpr-32 to 4",
        ),
        ("W8", "gfx1151", usage(64, 128, 160, 0), "4 vgpr-16 to 5"),
        (
            "W9",
            "gfx1151",
            usage(64, 128, 136, 14_848),
            "4 lds-512 to 5",
        ),
        (
            "W10",
            "gfx1151",
            usage(64, 128, 160, 14_848),
            "4 vgpr-16 lds-512 to 5",
        ),
        (
            "W11",
            "gfx11-generic",
            usage(64, 512, 81, 65_536),
            "4 lds-22528 to 5",
        ),
        ("W12", "gfx1100", usage(32, 32, 1, 2049), "11 lds-1 to 16"),
        (
            "W13",
            "gfx1151",
            usage(64, 128, 49, 5120),
            "12 vgpr-1 to 13",
        ),
        ("W14", "gfx1100", usage(32, 64, 1, 256), "16"),
        (
            "W18",
            "gfx1151",
            usage(32, 128, 64, 21_760),
            "5 lds-256 to 6",
        ),
    ] {
        assert_eq!(summary(&residency(processor, usage)), expected, "{example}");
    }
}

#[test]
fn occupancy_in_each_domain() {
    let in_cu_mode = Usage {
        cu_mode: true,
        ..usage(32, 128, 32, 40_000)
    };
    for (example, processor, usage, tier, percent) in [
        ("W1", "gfx1151", usage(64, 256, 88, 15_616), 8, 50),
        ("W15", "gfx1100", usage(32, 512, 1, 32_769), 12, 75),
        ("W15", "gfx942", usage(64, 512, 1, 32_769), 2, 25),
        ("W16", "gfx1250", usage(32, 512, 1, 108_545), 8, 50),
        ("W16", "gfx950", usage(64, 512, 1, 108_545), 2, 25),
        ("W17", "gfx1151", usage(32, 128, 32, 40_000), 3, 18),
        ("W17", "gfx1151", in_cu_mode, 2, 12),
    ] {
        let found = residency(processor, usage);
        assert_eq!(
            (found.tier, found.occupancy_percent()),
            (Some(tier), Some(percent)),
            "{example}"
        );
    }
    let limiter = |usage| residency("gfx1100", usage).limiting_resource();
    assert_eq!(limiter(usage(64, 256, 88, 15_616)), Some("amdgpu.vgpr"));
    assert_eq!(limiter(usage(32, 64, 1, 256)), Some("max_waves"));
}

#[test]
fn w5_a_missing_figure_gives_no_transition() {
    let whole = usage(64, 256, 88, 15_616);
    for (processor, usage, reason) in [
        (
            "gfx1151",
            Usage {
                workitems: None,
                ..whole
            },
            "unknown_workgroup_size",
        ),
        (
            "gfx1151",
            Usage {
                vector_registers: None,
                ..whole
            },
            "incomplete_resource_counts",
        ),
        (
            "gfx942",
            Usage {
                accumulator_registers: None,
                ..whole
            },
            "incomplete_resource_counts",
        ),
    ] {
        let found = residency(processor, usage);
        assert_eq!(found.unavailable_reasons, [reason]);
        assert_eq!((found.tier, found.next_tier), (None, None));
        assert!(found.constraints.iter().any(|it| it.units == Some(15_616)));
        assert!(found.constraints.iter().all(|it| it.reduction.is_none()));
    }
}

#[test]
fn w6_w9_the_next_worse_cliff() {
    let cliff = |found: &Residency| found.limiters().next().unwrap().cliff;
    let found = residency("gfx1151", usage(32, 128, 64, 27_904));
    assert_eq!((found.tier, cliff(&found)), (Some(4), Some((32_769, 3))));
    assert_eq!(found.local_headroom(), Some(4864));
    assert_eq!(
        cliff(&residency("gfx1151", usage(64, 128, 136, 14_848))),
        Some((18_433, 3))
    );
}

fn rounds(processor: &str, wave: u32, packet: &str, address: &Lanes) -> Proof<[u64; 3]> {
    let service = Model::of(processor, wave, packet)?.prove(address, &[0], Active::all(wave))?;
    Ok([service.required(), service.uncontended(), service.extra()])
}

#[test]
fn halfword_instructions() {
    let repeated = Lanes::from_fn(64, |lane| 2 * (lane % 16));
    for packet in ["ds_read_u16", "ds_load_u16_d16", "ds_load_u16_d16_hi"] {
        assert_eq!(
            rounds("gfx1151", 64, packet, &repeated),
            Ok([2, 2, 0]),
            "W30"
        );
    }
    // Two lanes that write the same half are not disjoint.
    assert_eq!(
        rounds("gfx1151", 64, "ds_write_b16", &repeated),
        Ok([4, 2, 2])
    );
}

#[test]
fn w37_w38_which_models_exist() {
    let address = Lanes::from_fn(64, |lane| 128 * lane);
    for processor in ["gfx1101", "gfx11-generic", "gfx1200", "gfx1201"] {
        assert_eq!(
            rounds(processor, 32, "ds_write_b128", &address),
            Err("target-model-unavailable")
        );
    }
    for (processor, packet) in [
        ("gfx940", "ds_read_b32"),
        ("gfx942", "ds_load_u16_d16"),
        ("gfx1151", "ds_read_u8"),
        ("gfx1151", "ds_read2_b32"),
        ("gfx1250", "ds_read_b128"),
    ] {
        assert_eq!(
            rounds(processor, 64, packet, &address),
            Err("packet-wave-model-unavailable")
        );
    }
    assert_eq!(
        rounds("gfx940", 64, "ds_read_b128", &address),
        Ok([64, 8, 56])
    );
    assert_eq!(
        rounds("gfx1250", 32, "ds_read_b128", &address),
        Ok([32, 8, 24])
    );
    assert_eq!(
        Model::of("gfx1250", 32, "ds_read_b128").unwrap().evidence,
        UNVALIDATED
    );
}

#[test]
fn w36_a_wide_access_needs_alignment() {
    let address = Lanes {
        multiple: 4,
        ..Lanes::from_fn(32, |lane| 16 * lane)
    };
    assert_eq!(
        rounds("gfx1151", 32, "ds_read_b128", &address),
        Err("address-packet-alignment-unproven")
    );
}

#[test]
fn w51_geometry() {
    let address = Lanes::from_fn(32, |lane| 64 * (lane % 16));
    let found = Geometry::prove(&address, 32, Active::all(32)).unwrap();
    assert_eq!(
        [found.requested, found.unique, found.span],
        [1024, 512, 992]
    );
    assert_eq!([found.largest_gap, found.largest_adjacent_delta], [32, 960]);
    assert!(!found.is_dense() && found.is_overlapping());
    let terms = found.terms.unwrap();
    assert_eq!(
        terms
            .iter()
            .map(|it| [it.divisor, it.modulus, it.byte_stride])
            .collect::<Vec<_>>(),
        [[1, 16, 64]]
    );
}
