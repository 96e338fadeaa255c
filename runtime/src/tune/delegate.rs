//! Has variants judged by whoever started the search, such as a Python executor.
//!
//! A request is a line of JSON with the `jobs`, each a string, and the `seconds` that are left or null.
//! The reply has a line from [`judge_job`] for each job that ended in time, in any order, and then an
//! empty one.

use super::{sweep::Settings, trial::Subject, variant::Variant, workers};
use crate::{Error, Result, error::refuse};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::{
    collections::BTreeSet,
    io::{BufRead, Write},
    time::Instant,
};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The two ends of the talk with it.
pub struct Delegate {
    pub requests: Box<dyn Write>,
    pub replies: Box<dyn BufRead>,
}

#[derive(Serialize, Deserialize)]
struct Job {
    release: String,
    settings: Settings,
    /// See [`super::trial::Trial::judge`].
    known: Option<Vec<u64>>,
}

impl Delegate {
    /// As [`workers::judge`].
    pub(super) fn judge(
        &mut self,
        (variants, known): (Vec<Settings>, Option<&[u64]>),
        deadline: Option<Instant>,
        mut ended: impl FnMut(Variant) -> Result<()>,
    ) -> Result<()> {
        let job = |settings: &Settings| Job {
            release: RELEASE.into(),
            settings: settings.clone(),
            known: known.map(Vec::from),
        };
        let jobs = Vec::from_iter(variants.iter().map(|it| json!(job(it)).to_string()));
        let left = deadline.map(|it| it.saturating_duration_since(Instant::now()));
        let request = json!({"jobs": jobs, "seconds": left.map(|it| it.as_secs_f64())});
        let sent = writeln!(self.requests, "{request}").and_then(|()| self.requests.flush());
        sent.map_err(Error::io("cannot hand out the variants"))?;
        let mut awaited = BTreeSet::from_iter(variants);
        for line in (&mut self.replies).lines() {
            let line = line.map_err(Error::io("cannot read a verdict"))?;
            match serde_json::from_str::<Variant>(&line) {
                _ if line.is_empty() => return Ok(()),
                Ok(variant) if awaited.remove(&variant.settings) => ended(variant)?,
                _ => refuse!("this is no verdict on a variant that was handed out: {line}"),
            }
        }
        refuse!("the verdicts end early")
    }
}

/// The line that answers one job of a request. It forks: see [`Worker::start`](crate::Worker::start).
pub fn judge_job(mut subject: Subject, job: &str) -> Result<String> {
    let job: Job = serde_json::from_str(job)
        .map_err(|cause| Error::Input(format!("the job is damaged: {cause}")))?;
    if job.release != RELEASE {
        refuse!(
            "the search is of release {}, and this of {RELEASE}",
            job.release
        );
    }
    subject.options.warn = None;
    let variant = workers::judge_one(&subject, (job.settings, job.known.as_deref()), None)?;
    Ok(json!(variant).to_string())
}
