use crate::{SCALE, compiler_with, module, scale};
use loom_compiler::*;
use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Barrier,
    thread,
    time::{Duration, SystemTime},
};

/// Each call has a new compiler, as a new process would.
fn through(cache: &DiskCache, request: &Specialization) -> Artifact {
    let compiler = compiler_with(|it| it.disk_cache = Some(cache.clone()));
    compiler.module(SCALE).compile(request).unwrap()
}

fn entry(folder: &Path, tile: u32) -> PathBuf {
    folder.join(module(SCALE).key(&scale(tile)) + ".artifact")
}

fn age(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_hours(24 * days);
    File::open(path).unwrap().set_modified(then).unwrap();
}

#[test]
fn the_key_covers_what_changes_the_artifact_and_nothing_else() {
    let key =
        |adjust: fn(&mut CompilerOptions)| compiler_with(adjust).module(SCALE).key(&scale(64));
    let of_sources = |sources| {
        compiler_with(|_| ())
            .sources(sources)
            .unwrap()
            .key(&scale(64))
    };
    let (a, b) = (Source::loom("a", SCALE), Source::loom("b", ""));
    let keys = [
        key(|_| ()),
        key(|it| it.target = Target::new("gfx1100").unwrap()),
        key(|it| it.processor_mode = ProcessorMode::WorkgroupProcessor),
        key(|it| it.processor_mode = ProcessorMode::ComputeUnit),
        module(&format!("{SCALE}\n")).key(&scale(64)),
        module(SCALE).key(&scale(96)),
        module(SCALE).key(&Specialization::new("other").with_config("scale.tile", 64)),
        module(SCALE).key(&scale(64).with_listing(true)),
        module(SCALE).key(&scale(64).with_format(Format::LlvmText)),
        module(SCALE).key(&scale(64).with_template_explanations(true)),
        module(SCALE).key(&scale(64).with_report(ReportMode::Summary)),
        module(SCALE).key(&scale(64).with_report(ReportMode::Details)),
        of_sources(vec![a.clone()]),
        of_sources(vec![a.clone(), b.clone()]),
        of_sources(vec![b, a.clone()]),
        of_sources(vec![a, Source::library("b", "")]),
    ];
    assert_eq!(HashSet::<&String>::from_iter(&keys).len(), keys.len());
    assert_eq!(keys[0], key(|it| it.workers = it.workers.saturating_add(1)));
    assert_eq!(keys[0], key(|it| it.memory_cache_bytes = 0));
}

#[test]
fn a_hit_from_disk_has_all_that_the_compile_gave() {
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path().join("new/folder"));
    let request = scale(64)
        .with_listing(true)
        .with_report(ReportMode::Details);
    let (made, found) = (through(&cache, &request), through(&cache, &request));
    assert_eq!(
        (made.origin(), found.origin()),
        (Origin::Compiled, Origin::DiskCache)
    );
    assert_eq!(made.bytes(), found.bytes());
    assert_eq!(made.manifest(), found.manifest());
    assert_eq!(made.kernels(), found.kernels());
    assert_eq!(made.launch_bytes(), found.launch_bytes());
    assert_eq!(made.listing(), found.listing());
    assert_eq!(made.report().unwrap(), found.report().unwrap());
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path());
    let expected = through(&cache, &scale(64));
    through(&cache, &scale(96));
    let path = entry(folder.path(), 64);
    let whole = fs::read(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let mut damaged = vec![Vec::new(), fs::read(entry(folder.path(), 96)).unwrap()];
    for _ in 0..4 {
        let mut flipped = whole.clone();
        flipped[random.usize(..whole.len())] ^= 1 << random.u32(0..8);
        damaged.extend([flipped, whole[..random.usize(..whole.len())].to_vec()]);
    }
    for bytes in damaged {
        fs::write(&path, bytes).unwrap();
        let artifact = through(&cache, &scale(64));
        assert_eq!(
            (artifact.origin(), artifact.bytes()),
            (Origin::Compiled, expected.bytes())
        );
        assert_eq!(fs::read(&path).unwrap(), whole);
    }
}

#[test]
fn a_limit_and_a_cleaning_remove_the_least_recently_used() {
    let folder = tempfile::tempdir().unwrap();
    let cache = DiskCache::at(folder.path());
    let has = |tile| entry(folder.path(), tile).exists();
    let bystander = folder.path().join("notes.artifact");
    fs::write(&bystander, "not ours").unwrap();
    age(&bystander, 100);
    for (tile, days) in [(32, 50), (64, 40), (96, 20)] {
        through(&cache, &scale(tile));
        age(&entry(folder.path(), tile), days);
    }
    // A hit is a use.
    through(&cache, &scale(32));
    assert_eq!(
        cache.clean(Duration::from_hours(24 * 30)).unwrap().entries,
        1
    );
    assert_eq!([32, 64, 96].map(has), [true, false, true]);

    let room_for_two = cache.usage().unwrap().bytes * 5 / 4;
    through(&cache.with_limit(room_for_two), &scale(128));
    assert_eq!([32, 96, 128].map(has), [true, false, true]);
    assert!(bystander.exists());
}

#[test]
fn threads_that_want_one_artifact_compile_it_once() {
    let (module, start) = (module(SCALE), Barrier::new(6));
    let ask = || {
        start.wait();
        module.compile(&scale(64)).unwrap().origin()
    };
    let origins = thread::scope(|scope| {
        [(); 6]
            .map(|()| scope.spawn(ask))
            .map(|it| it.join().unwrap())
    });
    assert_eq!(
        origins.iter().filter(|it| **it == Origin::Compiled).count(),
        1
    );
}

#[test]
fn the_memory_cache_keeps_to_its_limit_and_trims() {
    let one = module(SCALE).compile(&scale(32)).unwrap().bytes().len();
    let module = compiler_with(|it| it.memory_cache_bytes = 4 * one).module(SCALE);
    let is_hit = |tile| module.compile(&scale(tile)).unwrap().origin() == Origin::MemoryCache;
    assert!(!is_hit(32));
    for tile in [64, 96, 128, 160] {
        assert!(!is_hit(tile) && is_hit(32));
    }
    assert!(!is_hit(64));
    module.compiler().trim();
    assert!(!is_hit(64) && is_hit(64));
}
