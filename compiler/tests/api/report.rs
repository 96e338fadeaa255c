use crate::{SCALE, assert_fails, compiler_with, module, scale};
use loom_compiler::*;

fn report(module: &Module, tile: u32, mode: ReportMode) -> CompileReport {
    let artifact = module.compile(&scale(tile).with_report(mode)).unwrap();
    artifact.report().unwrap().clone()
}

#[test]
fn a_report_says_where_it_came_from_and_how_ops_were_expanded() {
    let module = compiler_with(|it| it.processor_mode = ProcessorMode::ComputeUnit).module(SCALE);
    assert!(module.compile(&scale(64)).unwrap().report().is_none());
    for mode in [ReportMode::Summary, ReportMode::Details] {
        let report = report(&module, 64, mode);
        assert_eq!(report.compiler_identity(), module.compiler().identity());
        let saved = serde_json::to_value(&report).unwrap();
        assert_eq!(saved["target"], "gfx1151");
        assert_eq!(saved["processor_mode"], "compute_unit");
        assert!(saved["document"]["backend"].is_string());

        let expansions = report.expansions().unwrap();
        let product = expansions.iter().find(|it| it.source_op == "scalar.mulf");
        assert_eq!(product.unwrap().selected_op_count, Some(1));
        assert_eq!(report.entries().unwrap()[0].local_bytes, Some(0));
    }
}

#[test]
fn what_is_not_known_is_none() {
    let on_cpu = compiler_with(|it| it.target = Target::new("cpu").unwrap()).module(SCALE);
    let report = report(&on_cpu, 64, ReportMode::Summary);
    assert_eq!(report.entries().unwrap()[0].vector_registers, None);
    assert_eq!(report.wait_reasons(), None);
}

#[test]
fn a_failed_compile_has_its_report() {
    let request = scale(65).with_report(ReportMode::Summary);
    let error = module(SCALE).compile(&request).unwrap_err();
    let document = error.compiler_report().unwrap().json();
    assert_ne!(document["status"]["code"], 0);
    assert_eq!(
        document["diagnostics"][0]["message"],
        *error.diagnostics()[0].message
    );
    let unasked = module(SCALE).compile(&scale(65)).unwrap_err();
    assert!(unasked.compiler_report().is_none());
}

#[test]
fn reports_compare_across_configurations_and_not_across_modes() {
    let before = report(&module(SCALE), 64, ReportMode::Summary);
    let changes = before.changes(&report(&module(SCALE), 128, ReportMode::Summary));
    assert_eq!(changes.unwrap()[0].delta["local_bytes"].delta, Some(0));

    let in_cu_mode = compiler_with(|it| it.processor_mode = ProcessorMode::ComputeUnit);
    for (other, cause) in [
        (
            report(&module(SCALE), 64, ReportMode::Details),
            "mode: summary != details",
        ),
        (
            report(&in_cu_mode.module(SCALE), 64, ReportMode::Summary),
            "default != compute_unit",
        ),
    ] {
        let refusal = before.ensure_comparable(&other);
        assert_fails(refusal.map_err(|it| Error::Invalid(it.to_string())), cause);
    }
}
