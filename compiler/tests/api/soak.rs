//! What the compiler does to its process. `LOOM_SOAK=10000` gives the full soak.

use crate::{SCALE, compiler_with, scale};
use loom_compiler::{DiskCache, Origin};
use std::{env, fs, num::NonZeroUsize, process::Command, thread};

/// Whether this process runs no other test. If not, the test has been run in one that does.
fn is_alone() -> bool {
    if env::var_os("LOOM_TEST_ALONE").is_some() {
        return true;
    }
    let status = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env("LOOM_TEST_ALONE", "")
        .status();
    assert!(status.unwrap().success());
    false
}

/// Of this thread: the main one blocks every signal while it starts another.
/// Of this thread: the main one blocks every signal for a moment while it starts another.
fn status(field: &str) -> String {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.unwrap().split_whitespace().next().unwrap().into()
}

#[test]
fn distinct_compiles_leave_memory_and_signals_as_they_were() {
    if !is_alone() {
        return;
    }
    let count: usize = env::var("LOOM_SOAK").map_or(1200, |it| it.parse().unwrap());
    let signals = || ["SigCgt:", "SigIgn:", "SigBlk:"].map(status);
    let signals_before = signals();
    let compiler = compiler_with(|it| {
        it.workers = NonZeroUsize::new(2).unwrap();
        it.memory_cache_bytes = 1 << 20;
    });
    let compile = |number: usize| {
        let constant = format!("%k{number} = scalar.constant {number}.5 : f32\n%new = ");
        let text = (SCALE.replace("%new = ", &constant))
            .replace("%old, %factor", &format!("%old, %k{number}"));
        let (text, tile) = match number % 8 {
            0 => (text.replace("view.store", "view.stor"), 64),
            1 => (text, 65),
            _ => (text, 32 * (number as u32 % 32 + 1)),
        };
        let outcome = compiler.module(text).compile(&scale(tile));
        assert_eq!(outcome.is_ok(), number % 8 > 1, "{number}: {outcome:?}");
    };
    let peak_after_half = |half: usize| {
        thread::scope(|scope| {
            for first in 0..4 {
                let numbers = (half * count / 2 + first..(half + 1) * count / 2).step_by(4);
                scope.spawn(|| numbers.for_each(compile));
            }
        });
        status("VmHWM:").parse::<usize>().unwrap()
    };
    let (first, second) = (peak_after_half(0), peak_after_half(1));
    println!(
        "peak memory: {first} KiB after {} compiles, {second} KiB after {count}",
        count / 2
    );
    assert!(second < first + first / 20);
    assert_eq!(signals(), signals_before);
}

#[test]
fn a_hit_starts_no_worker_and_so_makes_no_context() {
    if !is_alone() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let compile = || {
        let compiler = compiler_with(|it| it.disk_cache = Some(DiskCache::at(folder.path())));
        let threads = || status("Threads:").parse::<usize>().unwrap();
        let before = threads();
        let origin = compiler.module(SCALE).compile(&scale(64)).unwrap().origin();
        (origin, threads() - before, compiler)
    };
    let (miss, hit) = (compile(), compile());
    assert_eq!((miss.0, miss.1), (Origin::Compiled, 1));
    assert_eq!((hit.0, hit.1), (Origin::DiskCache, 0));
}
