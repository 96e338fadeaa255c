//! On random programs, facts hold of every run, and specialization changes no result.
//!
//! `LOOM_SEEDS` sets how many programs each test tries.

use crate::{generate::Generator, interpret::Machine, load, profile, random::Random};
use loom_dialects::{Op, new_context};
use loom_passes::{Decisions, Facts, Uniformity, specialize};
use std::collections::HashMap;

fn seeds() -> u64 {
    std::env::var("LOOM_SEEDS").map_or(150, |it| it.parse().unwrap())
}

/// Runs `kernel` on some workitems, checks all that it computes against its facts, and returns the
/// stores of each run that is defined.
fn run_checked(
    kernel: Op,
    fuel: usize,
    arguments: &[i64],
    source: &str,
) -> Vec<Option<Vec<(i64, i64)>>> {
    let facts = Facts::of(kernel);
    let mut shared = HashMap::new();
    let run = |workitem: i64| {
        let mut machine = Machine::new(workitem, fuel);
        machine.call(kernel, arguments).ok()?;
        for seen in machine.sightings {
            let (value, number) = (seen.value, seen.number);
            let fail = |fact: String| {
                panic!(
                    "%{} is {number}, not {fact}, at {workitem} with {arguments:?}\n{source}",
                    value.name().unwrap_or_default()
                )
            };
            let range = seen
                .user
                .map_or(facts.range(value), |op| facts.range_at(value, op));
            if !range.contains(number) {
                fail(range.to_string());
            }
            if !number.unsigned_abs().is_multiple_of(facts.divisor(value)) {
                fail(format!("a multiple of {}", facts.divisor(value)));
            }
            let group = match facts.uniformity(value) {
                _ if seen.user.is_some() => continue,
                Uniformity::Workgroup => 0,
                Uniformity::Subgroup => workitem / 32,
                Uniformity::Varying => continue,
            };
            if *shared
                .entry((value, seen.iterations, group))
                .or_insert(number)
                != number
            {
                fail("uniform".into());
            }
        }
        Some(machine.stores)
    };
    [0, 1, 7, 31, 32, 45, 63].map(run).into()
}

#[test]
fn facts_hold_and_specialization_keeps_results() {
    let context = new_context();
    let mut compared = 0;
    for seed in 0..seeds() {
        let source = Generator::new(seed).kernel();
        let [written, specialized] = [(); 2].map(|()| load(&context, "random.loom", &source));
        let [written, specialized] = [&written, &specialized].map(Op::of_module);
        specialize(
            specialized,
            &["k".into()],
            &profile(),
            &mut Decisions::default(),
        )
        .and_then(|()| specialized.verify())
        .unwrap_or_else(|errors| panic!("{errors}\n{source}"));
        let [before, after] = [written, specialized].map(|it| it.find_symbol("k").unwrap());
        loom_passes::Entry::of(after).unwrap().store(before);
        let both = format!("{source}\n{}", loom_frontend::print(specialized));
        let mut random = Random(!seed);
        for _ in 0..3 {
            let arguments = [
                random.below(51) as i64,
                random.integer(32),
                random.integer(8),
            ];
            let [expected, found] = [(before, 1000), (after, 5000)]
                .map(|(kernel, fuel)| run_checked(kernel, fuel, &arguments, &both));
            for (expected, found) in expected.into_iter().zip(found).filter(|it| it.0.is_some()) {
                assert_eq!(expected, found, "with {arguments:?}\n{both}");
                compared += 1;
            }
        }
    }
    assert!(compared > seeds() * 8, "only {compared} runs were defined");
}

#[test]
fn structured_code_returns_what_the_jumps_did() {
    let context = new_context();
    let mut compared = 0;
    for seed in 0..seeds() {
        let source = Generator::new(seed).jumps();
        let [written, specialized] = [(); 2].map(|()| load(&context, "random.loom", &source));
        let [written, specialized] = [&written, &specialized].map(Op::of_module);
        specialize(
            specialized,
            &["main".into()],
            &profile(),
            &mut Decisions::default(),
        )
        .and_then(|()| specialized.verify())
        .unwrap_or_else(|errors| panic!("{errors}\n{source}"));
        let printed = loom_frontend::print(specialized);
        assert!(
            !printed.contains("cfg.") && !printed.contains("func.exit"),
            "{printed}"
        );
        let mut random = Random(!seed);
        for _ in 0..6 {
            let arguments = [random.integer(16), random.integer(32)];
            let run = |module: Op, fuel| {
                Machine::new(0, fuel).call(module.find_symbol("main").unwrap(), &arguments)
            };
            if let Ok(expected) = run(written, 500) {
                assert_eq!(
                    Some(expected),
                    run(specialized, 20_000).ok(),
                    "with {arguments:?}\n{source}\n{printed}"
                );
                compared += 1;
            }
        }
    }
    assert!(compared > seeds() * 2, "only {compared} runs were defined");
}
