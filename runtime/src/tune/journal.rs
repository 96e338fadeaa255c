//! The verdicts of earlier runs: a line of JSON for each variant, added as it ends.

use super::{
    sweep::Settings,
    variant::{Variant, Verdict},
};
use crate::{Error, Result, check::Cause, inputs};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

/// Its name in the folder of a search's state.
pub const JOURNAL: &str = "journal.jsonl";

#[derive(Serialize, Deserialize)]
struct Row {
    /// See [`super::survey::Survey::identity`].
    identity: String,
    variant: Variant,
}

pub(super) struct Journal {
    path: PathBuf,
    file: File,
    identity: String,
    known: BTreeMap<Settings, Verdict>,
}

impl Journal {
    /// A line that is cut short, or that is of another search, counts for nothing.
    pub fn open(folder: &Path, identity: String) -> Result<Self> {
        let path = folder.join(JOURNAL);
        inputs::spare(&path, &[])?;
        let mut bytes = Vec::new();
        let mut open = || {
            fs::create_dir_all(folder)?;
            let mut file = (File::options().read(true).append(true).create(true)).open(&path)?;
            file.read_to_end(&mut bytes)?;
            if bytes.last().is_some_and(|it| *it != b'\n') {
                file.write_all(b"\n")?;
            }
            Ok(file)
        };
        let file = open().map_err(Error::io(format!("cannot open `{}`", path.display())))?;
        let rows = (bytes.split(|it| *it == b'\n')).flat_map(serde_json::from_slice::<Row>);
        let own = rows.filter(|it| it.identity == identity);
        Ok(Self {
            known: own
                .map(|it| (it.variant.settings, it.variant.verdict))
                .collect(),
            path,
            file,
            identity,
        })
    }

    pub fn find(&self, settings: &Settings) -> Option<Verdict> {
        self.known.get(settings).cloned()
    }

    /// It leaves out what may go otherwise the next time.
    pub fn add(&mut self, variant: &Variant) -> Result<()> {
        if let Verdict::Dropped(failure) = &variant.verdict
            && matches!(failure.cause, Cause::Timeout | Cause::Device | Cause::Fault)
        {
            return Ok(());
        }
        let (identity, variant) = (self.identity.clone(), variant.clone());
        let line = serde_json::to_string(&Row { identity, variant }).expect("a row is plain data");
        (self.file.write_all(format!("{line}\n").as_bytes()))
            .map_err(Error::io(format!("cannot write `{}`", self.path.display())))
    }
}
