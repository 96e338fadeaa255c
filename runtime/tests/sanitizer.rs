//! Loading instrumented kernels and collecting their reports, on `cpu` and the emulator.

use loom_compiler::{
    Artifact, Compiler, CompilerOptions, SanitizerAccess, SanitizerCheck, SanitizerChecks,
    SanitizerOptions, SanitizerReporting, SanitizerReports, Specialization, Target,
};
use loom_runtime::{
    Argument, Buffer, Device, DeviceKind, Error, Launch, LoadedKernel, MemoryBudget, Number,
    SanitizerRuntimeOptions, Scalar, open_device,
};
use std::rc::Rc;

const SOURCE: &str = include_str!("sanitizer.loom");

fn compiler(target: &str, checks: SanitizerChecks, reporting: SanitizerReporting) -> Compiler {
    let mut options = CompilerOptions::for_target(&Target::new(target).unwrap());
    options.sanitizer = SanitizerOptions { checks, reporting };
    Compiler::shared(options).unwrap()
}

fn compile(compiler: &Compiler, root: &str) -> Artifact {
    let request = Specialization::new(root);
    compiler.module(SOURCE).compile(&request).unwrap()
}

struct Bench {
    device: Rc<dyn Device>,
    compiler: Compiler,
}

/// Each device, in wave32 and wave64.
fn on_each(test: impl Fn(&Bench)) {
    for (kind, prefix) in [(DeviceKind::Cpu, "cpu"), (DeviceKind::Emulator, "amdgpu")] {
        let device = open_device(kind, None).unwrap();
        for processor in ["gfx1151", "gfx1151:wave64"] {
            let target = format!("{prefix}:{processor}");
            test(&Bench {
                device: device.clone(),
                compiler: compiler(
                    &target,
                    SanitizerChecks::ALL,
                    SanitizerReporting::ReportOnly,
                ),
            });
        }
    }
}

impl Bench {
    fn load(&self, root: &str, options: &SanitizerRuntimeOptions) -> Rc<LoadedKernel> {
        let artifact = compile(&self.compiler, root);
        Rc::new(LoadedKernel::load_sanitized(&self.device, artifact, options).unwrap())
    }

    fn buffer(&self, length: usize) -> Buffer {
        self.device.allocate(length).unwrap()
    }
}

fn with_capacity(capacity_bytes: usize) -> SanitizerRuntimeOptions {
    SanitizerRuntimeOptions {
        capacity_bytes,
        ..<_>::default()
    }
}

fn launch(kernel: &Rc<LoadedKernel>, (ty, bits): (Scalar, u64), out: &Buffer) -> Launch {
    let number = Argument::Scalar(Number::from_bits(ty, bits));
    (kernel.launch(&[], vec![number, Argument::Buffer(out.clone())])).unwrap()
}

fn run(kernel: &LoadedKernel, launch: &Launch, times: usize) -> SanitizerReports {
    (0..times).for_each(|_| launch.issue().unwrap());
    kernel.wait().unwrap();
    kernel.sanitizer_reports().unwrap()
}

fn line_of(text: &str) -> u32 {
    SOURCE.lines().position(|it| it.contains(text)).unwrap() as u32 + 1
}

#[test]
fn a_failed_assertion_is_reported_once_and_stops_later_stores() {
    on_each(|bench| {
        let (kernel, out) = (
            bench.load("store_unless_zero", &<_>::default()),
            bench.buffer(4),
        );
        let failing = launch(&kernel, (Scalar::I32, 0), &out);
        failing.issue().unwrap();
        assert!(matches!(kernel.sanitizer_reports(), Err(Error::Busy)));
        let found = run(&kernel, &failing, 0);
        assert_eq!(*out.bytes().unwrap(), [0; 4]);
        assert_eq!(kernel.sanitizer_reports().unwrap(), <_>::default());

        let sound = launch(&kernel, (Scalar::I32, 2), &out);
        assert_eq!(run(&kernel, &sound, 1), <_>::default());
        assert_eq!(*out.bytes().unwrap(), [9, 0, 0, 0]);

        drop((kernel, failing, sound));
        let [report] = &found.reports[..] else {
            panic!("{found:?}")
        };
        assert_eq!(report.check, SanitizerCheck::Assertion);
        assert_eq!(report.site.start, [line_of("%checked ="), 3]);
        assert_eq!(
            (&*report.site.predicate, &*report.operands),
            ("ne(%v, 0)", &[0][..])
        );
    });
}

#[test]
fn a_full_channel_counts_what_it_drops_and_keeps_the_first() {
    on_each(|bench| {
        let (kernel, out) = (bench.load("store_at", &with_capacity(128)), bench.buffer(4));
        let launches = [8, 12, 16, 20].map(|it| launch(&kernel, (Scalar::Offset, it), &out));
        launches.iter().for_each(|it| it.issue().unwrap());
        let found = run(&kernel, &launches[0], 0);
        assert_eq!((found.reports.len(), found.dropped), (1, 3));
        assert_eq!(found.reports[0].operands, [4, 8, 4]);

        let kernel = bench.load("race", &with_capacity(256));
        let found = run(
            &kernel,
            &kernel.launch_on_grid([1; 3], None, Vec::new()).unwrap(),
            8,
        );
        assert_eq!((found.reports.len(), found.dropped), (1, 7));
    });
}

#[test]
fn exactly_the_bytes_of_an_allocation_are_accessible() {
    on_each(|bench| {
        let (kernel, out) = (bench.load("store_at", &<_>::default()), bench.buffer(5));
        let store =
            |byte, out: &Buffer| run(&kernel, &launch(&kernel, (Scalar::Offset, byte), out), 1);
        let bases = [4, 8, 4096, 1 << 62, -4i64 as u64].map(|byte| {
            let found = store(byte, &out);
            let [report] = &found.reports[..] else {
                panic!("{found:?}")
            };
            let address = report.address.unwrap();
            assert_eq!(report.check, SanitizerCheck::InvalidAccess);
            assert_eq!(
                (address.access, address.access_bytes),
                (SanitizerAccess::Write, 4)
            );
            address.fault_address.wrapping_sub(byte)
        });
        assert!(
            bases
                .iter()
                .all(|it| *it == bases[0] && it % 256 == 0 && *it > 0)
        );
        assert_eq!(*out.bytes().unwrap(), [0; 5]);
        assert_eq!(store(0, &out), <_>::default());
        assert_eq!(*out.bytes().unwrap(), [255, 255, 255, 255, 0]);

        // A slice sets no tighter limit than its allocation.
        let slice = bench.buffer(16).slice(4, Some(4)).unwrap();
        assert_eq!(
            [8, 12].map(|byte| store(byte, &slice).reports.len()),
            [0, 1]
        );
        let null = vec![
            Argument::Scalar(Number::from_bits(Scalar::Offset, 0)),
            Argument::Null,
        ];
        let found = run(&kernel, &kernel.launch(&[], null).unwrap(), 1);
        assert_eq!(found.reports[0].address.unwrap().fault_address, 0);
    });
}

#[test]
fn each_workgroup_reports_both_sides_of_its_race_in_every_replay() {
    on_each(|bench| {
        let kernel = bench.load("race", &<_>::default());
        let launch = kernel.launch_on_grid([2, 3, 2], None, Vec::new()).unwrap();
        for _ in 0..3 {
            let found = run(&kernel, &launch, 1);
            let mut groups: Vec<_> = found.reports.iter().map(|it| it.workgroup).collect();
            groups.sort_unstable();
            let all: Vec<_> = (0..12).map(|it| [it / 6, it / 2 % 3, it % 2]).collect();
            assert_eq!(groups, all);
            for report in &found.reports {
                let race = report.race.as_ref().unwrap();
                let mut sides = [
                    (
                        report.workitem,
                        report.site.start[0],
                        race.memory_address,
                        race.access_bytes,
                    ),
                    (
                        race.prior_workitem,
                        race.prior_site.start[0],
                        race.prior_memory_address,
                        race.prior_access_bytes,
                    ),
                ];
                sides.sort_unstable();
                let [long, word] = ["%longs[1]", "%words[3]"].map(line_of);
                assert_eq!(sides, [([0, 0, 0], long, 8, 8), ([0, 1, 0], word, 12, 4)]);
                assert_eq!(race.prior_workgroup, report.workgroup);
            }
        }
    });
}

#[test]
fn a_failed_workitem_still_meets_the_others() {
    on_each(|bench| {
        let kernel = bench.load("fails_before_barriers", &<_>::default());
        let (trips, out) = (bench.buffer(1), bench.buffer(128));
        trips.bytes_mut().unwrap()[0] = 3;
        let arguments = [trips, out.clone()].map(Argument::Buffer).into();
        let found = run(&kernel, &kernel.launch(&[], arguments).unwrap(), 1);
        assert_eq!(
            Vec::from_iter(found.reports.iter().map(|it| it.workitem)),
            [[5, 0, 0]]
        );
        let wanted: Vec<_> = (0..128).map(|it| if it == 5 { 0 } else { 3 }).collect();
        assert_eq!(*out.bytes().unwrap(), wanted);
    });
}

#[test]
fn memory_is_limited_and_stays_charged_until_its_last_use_ends() {
    on_each(|bench| {
        let budget = MemoryBudget::new(1 << 20);
        let mut options = with_capacity(128);
        options.memory_budget = Some(budget.clone());
        let kernel = bench.load("race", &options);
        let loaded = budget.used_bytes();
        assert_eq!(loaded, 192 + kernel.artifact().bytes().len() as u64);
        let launch = kernel.launch_on_grid([1; 3], None, Vec::new()).unwrap();
        let prepared = budget.used_bytes();
        assert!(prepared > loaded);
        run(&kernel, &launch, 3);
        launch.issue().unwrap();
        drop(kernel);
        assert_eq!(budget.used_bytes(), prepared);
        drop(launch);
        assert_eq!(budget.used_bytes(), 0);

        options.maximum_shadow_bytes = prepared - loaded - 1;
        let refusal = bench
            .load("race", &options)
            .launch_on_grid([1; 3], None, Vec::new())
            .err();
        assert!(
            refusal
                .unwrap()
                .to_string()
                .contains("bytes of shadow memory, and the limit is")
        );
        let tight = MemoryBudget::new(loaded);
        (options.maximum_shadow_bytes, options.memory_budget) = (u64::MAX, Some(tight.clone()));
        let kernel = bench.load("race", &options);
        assert!(kernel.launch_on_grid([1; 3], None, Vec::new()).is_err());
        assert_eq!(tight.used_bytes(), loaded);
    });
}

#[test]
fn each_kind_of_loading_refuses_the_other_kind_of_code() {
    use SanitizerReporting::{Default, ReportOnly, Trap};
    let device = open_device(DeviceKind::Emulator, None).unwrap();
    let value = "value".parse().unwrap();
    let builds = [
        (<_>::default(), Default),
        (value, Trap),
        (value, ReportOnly),
    ];
    let compilers = builds.map(|(checks, reporting)| compiler("gfx1151", checks, reporting));
    let request = Specialization::new("store_unless_zero");
    let [a, b, c] = compilers
        .each_ref()
        .map(|it| it.module(SOURCE).key(&request));
    assert!(a != b && b != c && a != c);

    let [plain, trapping, reporting] = compilers.map(|it| compile(&it, "store_unless_zero"));
    let sanitized = |artifact: &Artifact, capacity| {
        LoadedKernel::load_sanitized(&device, artifact.clone(), &with_capacity(capacity)).err()
    };
    let ordinary = LoadedKernel::load(&*device, reporting.clone());
    assert!(matches!(ordinary, Err(Error::Unsupported(_))));
    assert!(matches!(
        sanitized(&plain, 128),
        Some(Error::Unsupported(_))
    ));
    let ordinary = LoadedKernel::load(&*device, trapping).unwrap();
    assert!(matches!(
        ordinary.sanitizer_reports(),
        Err(Error::Unsupported(_))
    ));
    for capacity in [64, 192, 32 << 20] {
        assert!(matches!(
            sanitized(&reporting, capacity),
            Some(Error::Input(_))
        ));
    }
    let foreign = compile(&compiler("cpu", value, ReportOnly), "store_unless_zero");
    assert!(matches!(
        sanitized(&foreign, 128),
        Some(Error::Unsupported(_))
    ));
}
