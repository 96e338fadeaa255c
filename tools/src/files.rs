//! Reading inputs and writing outputs.

use crate::{Failure, progress, show_progress, tell};
use anyhow::{Context, Result, bail};
use loom_dialects::limits::SOURCE_SIZE;
use loom_runtime::inputs;
use std::{
    fs::{self, Permissions},
    io::{self, IsTerminal, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A file, or standard input, and what diagnostics call it.
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Input {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        note_input(path);
        if path.as_os_str() == "-" {
            if io::stdin().is_terminal() {
                show_progress("");
                tell("note: reading standard input until Ctrl-D; --help says how to name a file");
            }
            let bytes = read_start(io::stdin()).context("cannot read standard input")?;
            show_progress("working on standard input");
            return Self::within_limit("<stdin>".into(), bytes);
        }
        let name = path.display().to_string();
        if path.is_dir() {
            let example = path.join("*.loom");
            bail!(
                "'{name}' is a folder; name its files, as in {}",
                example.display()
            );
        }
        show_progress(format!("reading {name}"));
        let bytes = fs::File::open(path).and_then(read_start);
        let bytes = bytes.with_context(|| format!("cannot read '{name}'"))?;
        show_progress(format!("working on {name}"));
        Self::within_limit(name, bytes)
    }

    fn within_limit(name: String, bytes: Vec<u8>) -> Result<Self> {
        match loom_frontend::check_size(&name, &bytes) {
            Ok(()) => Ok(Self { name, bytes }),
            Err(error) => Err(Failure::quoting(&Default::default(), &error.into()).into()),
        }
    }

    /// Reads each file. An empty list gives no input.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        if paths.iter().filter(|it| it.as_os_str() == "-").count() > 1 {
            bail!("standard input ('-') is named twice");
        }
        paths.iter().map(|path| Self::read(path)).collect()
    }

    /// Reads each file, or standard input if the list is empty.
    pub fn read_all_or_stdin(paths: &[PathBuf]) -> Result<Vec<Self>> {
        match paths {
            [] => Self::read_all(&["-".into()]),
            _ => Self::read_all(paths),
        }
    }
}

/// Keeps every output from replacing a file, or the one that standard input is for `-`.
pub(crate) fn note_input(path: &Path) {
    inputs::note(match path.as_os_str() == "-" {
        true => Path::new("/dev/stdin"),
        false => path,
    });
}

/// Fails if an output would replace an input. [`write_output`] does so too, but by then a tool may have
/// worked for long, and written other files.
pub fn spare_inputs(output: impl AsRef<Path>) -> Result<()> {
    match is_standard_stream(&output) {
        true => Ok(()),
        false => Ok(inputs::spare(output.as_ref(), &[])?),
    }
}

/// Stops just past the limit on source size, so that an endless input is refused too.
fn read_start(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(SOURCE_SIZE.most + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Whether an output's path, being `-` or empty, means standard output.
pub fn is_standard_stream(path: impl AsRef<Path>) -> bool {
    let path = path.as_ref().as_os_str();
    path.is_empty() || path == "-"
}

/// Writes to standard output. Unlike `print!`, it does not panic on a closed pipe.
pub fn write_stdout(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let write = || (stdout.write_all(bytes.as_ref())).and_then(|()| stdout.flush());
    written(progress::aside(write), "to standard output")
}

fn written(outcome: io::Result<()>, place: &str) -> Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::ClosedPipe.into()),
        other => other.with_context(|| format!("cannot write {place}")),
    }
}

/// Writes a whole file or nothing, or standard output for `-` or an empty path. A file that exists
/// keeps its mode, and a symbolic link is followed. An input is refused.
pub fn write_output(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    spare_inputs(&path)?;
    write_over(path, bytes)
}

/// [`write_output`] for the new form of an input, which the user has asked to have updated.
pub fn write_over(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    if is_standard_stream(path) {
        return write_stdout(bytes);
    }
    written(
        replace(path, bytes.as_ref()),
        &format!("'{}'", path.display()),
    )
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].map(|it| path.starts_with(it));
    if is_descriptor.contains(&true) || existing.as_ref().is_some_and(|it| !it.is_file()) {
        // A device, a pipe or an open file cannot be replaced, and a folder gives its own error.
        return fs::File::options()
            .append(true)
            .open(path)?
            .write_all(bytes);
    }
    let path = follow_links(path)?;
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder.unwrap_or(Path::new(".")))
        // Without the temporary file's name, which means nothing to the user.
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            kind => kind.into(),
        })?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}

/// The file that `path` leads to, which need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(next) = fs::read_link(&path) else {
            return Ok(path);
        };
        path.pop();
        path.push(next);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_follows_a_link_and_keeps_the_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        std::os::unix::fs::symlink("file", &link).unwrap();
        write_output(&link, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o604)).unwrap();
        write_output(&link, "new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o604);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}
