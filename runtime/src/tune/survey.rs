//! What must be known before any variant is tried.

use super::trial::Subject;
use crate::{
    Error, Next, Result, Session, Worker,
    check::{Test, runner::Devices},
};
use loom_compiler::Specialization;
use serde::{Deserialize, Serialize};
use std::{env, fs, path::PathBuf};

#[derive(Serialize, Deserialize)]
pub(super) struct Survey {
    /// The GPU that the device is or stands for.
    pub target: String,
    /// The config keys that the sources declare.
    pub keys: Vec<String>,
    /// A digest of all that a variant's verdict depends on, but for its settings.
    pub identity: String,
}

/// The size and the age of a file.
fn stamp(path: PathBuf) -> String {
    let metadata = fs::metadata(&path).ok();
    format!(
        "{path:?} {:?}",
        metadata.map(|it| (it.len(), it.modified().ok()))
    )
}

fn spell(test: &Test) -> String {
    let points = Vec::from_iter(test.points.clone().map(|it| test.point(it).to_string()));
    format!("{} {} {points:?}", test.file, test.name)
}

fn survey(subject: &Subject) -> Result<Survey> {
    let (suite, options) = (subject.suite, &subject.options);
    let devices = Devices::open(options)?;
    let files = Vec::from_iter(
        suite
            .fixtures()
            .into_iter()
            .chain(options.parameters.paths().cloned())
            .chain(env::current_exe())
            .map(stamp),
    );
    let tests = [&subject.checked, &subject.timed].map(|it| Vec::from_iter(it.iter().map(spell)));
    let device = (options.device, options.modeled, devices.target.processor());
    let setting = format!("{files:?} {tests:?} {device:?} {}", options.seed);
    let request = Specialization::default()
        .with_configuration(&options.config)
        .with_retargeting(options.retarget)
        .with_config(" tuning", setting);
    let mut found = Survey {
        target: String::new(),
        keys: Vec::new(),
        identity: String::new(),
    };
    let mut mains = Vec::from_iter(
        subject
            .checked
            .iter()
            .chain(&subject.timed)
            .map(|it| it.file_index),
    );
    mains.dedup();
    for main in mains {
        let program = suite.program(main, options, devices.target.processor());
        let target = Session::new(devices.target.clone(), program.clone())?.target;
        let module = program
            .compiler(options.device, &target)?
            .sources(program.sources)?;
        let symbols = module.symbols()?.into_iter();
        (found.keys).extend(symbols.filter(|it| it.is_config).map(|it| it.name));
        found.identity = module.key(&request.clone().with_config(" before", &found.identity));
        found.target = target.to_string();
    }
    Ok(found)
}

impl Survey {
    /// It works in a process of its own, so that this one can go on to fork others.
    pub fn of(subject: &Subject) -> Result<Self> {
        let mut worker = Worker::start(|send| send(survey(subject).map_err(|it| it.to_string())))?;
        match worker.next(None) {
            Next::Message(survey) => survey.map_err(Error::Input),
            Next::Died(death) => Err(Error::Device(death.message)),
            Next::Finished => Err(Error::Device("a worker ended with no answer".into())),
        }
    }
}
