//! Gets a list of kernels as a host would at start-up, and prints what that took.
//!
//! `measure_cache WORKERS [CACHE_FOLDER] < kernels.json`, where each kernel is an object with
//! `sources` (paths), `root` and `config`. `scripts/benchmark cache` runs it.

use loom_compiler::{Compiler, CompilerOptions, DiskCache, Origin, Source, Specialization};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::{
    collections::{BTreeMap, HashMap},
    env,
    error::Error,
    fs, io,
    time::Instant,
};

#[derive(Deserialize)]
struct Kernel {
    sources: Vec<String>,
    root: String,
    config: BTreeMap<String, String>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut options = CompilerOptions::default();
    options.workers = env::args().nth(1).ok_or("how many workers?")?.parse()?;
    options.disk_cache = env::args().nth(2).map(DiskCache::at);
    let kernels: Vec<Kernel> = serde_json::from_reader(io::stdin().lock())?;

    let start = Instant::now();
    let compiler = Compiler::shared(options)?;
    let mut files = HashMap::new();
    let mut jobs = Vec::new();
    for kernel in &kernels {
        for path in &kernel.sources {
            if !files.contains_key(path) {
                files.insert(path, Source::loom(path, fs::read(path)?));
            }
        }
        let sources = kernel.sources.iter().map(|path| files[path].clone());
        let request = Specialization::new(&kernel.root).with_configuration(&kernel.config);
        jobs.push((compiler.sources(sources.collect())?, request));
    }
    let requests: Vec<_> = jobs.iter().map(|job| (&job.0, &job.1)).collect();
    let artifacts = compiler.compile_all(&requests).into_iter();
    let artifacts = artifacts.collect::<Result<Vec<_>, _>>()?;
    let first = start.elapsed();

    let start = Instant::now();
    for (module, request) in requests {
        assert_eq!(module.compile(request)?.origin(), Origin::MemoryCache);
    }
    let again = start.elapsed();

    let code = (artifacts.iter()).fold(Sha256::new(), |sum, it| sum.chain_update(it.bytes()));
    let figures = serde_json::json!({
        "first_ms": first.as_secs_f64() * 1e3,
        "again_ms": again.as_secs_f64() * 1e3,
        "compiled": artifacts.iter().filter(|it| it.origin() == Origin::Compiled).count(),
        "code_sha256": format!("{:x}", code.finalize()),
    });
    println!("{figures}");
    Ok(())
}
