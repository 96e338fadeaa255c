//! The folder that keeps reports and code beside a run's results.

use anyhow::{Context, Result};
use loom_runtime::benchmark::KeptCode;
use loom_tools::{check_json::merge, write_output};
use serde_json::{Value, json};
use std::{
    fs,
    path::{Path, PathBuf},
};

pub struct Bundle {
    pub folder: PathBuf,
    /// All that has been written into its subfolders.
    pub files: Vec<PathBuf>,
}

fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make `{}`", folder.display()))
}

/// A kernel has one path. A command program has a list, under the key's plural.
fn set_paths(row: &mut Value, key: &str, mut paths: Vec<String>) {
    match paths.len() {
        0 => {}
        1 => row[key] = paths.remove(0).into(),
        _ => row[format!("{key}s")] = paths.into(),
    }
}

impl Bundle {
    pub fn at(folder: &Path) -> Result<Self> {
        make_folder(folder)?;
        Ok(Self {
            folder: folder.into(),
            files: Vec::new(),
        })
    }

    /// Writes each compile report of a row, with the row as its envelope, and adds the paths.
    pub fn keep_reports(&mut self, row: &mut Value) -> Result<()> {
        let mut envelope = merge([json!({"type": "compile_report"}), row.clone()]);
        let several = envelope
            .as_object_mut()
            .and_then(|it| it.remove("compile_reports"));
        let several = several.iter().filter_map(Value::as_array).flatten();
        let mut paths = Vec::new();
        for report in row.get("compile_report").into_iter().chain(several) {
            envelope["compile_report"] = report.clone();
            let name = format!("c{}-{}.json", row["candidate_index"], self.files.len());
            paths.push(self.write("compile_reports", name, format!("{envelope}\n"))?);
        }
        set_paths(row, "compile_report_path", paths);
        Ok(())
    }

    /// Writes the kernels of one entry, and adds their paths to its row.
    pub fn keep_code(&mut self, kernels: &[KeptCode], row: &mut Value) -> Result<()> {
        let (mut artifacts, mut listings, mut manifests) = (Vec::new(), Vec::new(), Vec::new());
        for kernel in kernels {
            let name = format!("kernel-{}.{}", self.files.len(), kernel.extension);
            artifacts.push(self.write("target_artifacts", name.clone(), &kernel.bytes)?);
            listings.push(self.write("target_listings", format!("{name}.s"), &kernel.listing)?);
            if let Some(manifest) = &kernel.manifest {
                let (name, text) = (format!("{name}.manifest.json"), format!("{manifest:#}\n"));
                manifests.push(self.write("target_artifacts", name, text)?);
            }
        }
        set_paths(row, "target_artifact_path", artifacts);
        set_paths(row, "target_listing_path", listings);
        set_paths(row, "artifact_manifest_path", manifests);
        Ok(())
    }

    fn write(&mut self, folder: &str, name: String, bytes: impl AsRef<[u8]>) -> Result<String> {
        let folder = self.folder.join(folder);
        make_folder(&folder)?;
        let path = self.files.push_mut(folder.join(name));
        write_output(&*path, bytes)?;
        Ok(path.to_string_lossy().into())
    }
}
