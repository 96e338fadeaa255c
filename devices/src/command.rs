//! Command programs, as `.loomcmd` files have them. `loom_compiler::CommandProgram` writes those, and
//! documents each field.

use crate::{Argument, Buffer, Device, Error, Grid, Number, Result, Scalar, error::refuse};
use serde::Deserialize;

/// The three `i32` counts of an indirect dispatch.
const COUNTS_BYTES: usize = 12;
/// What scratch holds before it is written: a NaN in every float format.
const UNWRITTEN: u8 = 0xFF;

#[derive(Deserialize)]
pub struct Schedule {
    pub symbol: String,
    pub bindings: Vec<Binding>,
    pub parameters: Vec<Parameter>,
    /// The symbols of its kernels.
    pub entries: Vec<String>,
    pub transient_bytes: usize,
    waves: Vec<Vec<Stored>>,
}

/// A buffer that a command program takes.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The name in the source, without `%`.
    pub name: String,
    /// Whether it holds parameters.
    pub fixed: bool,
    /// The end of the last view or parameter in it. A kernel that is given the whole buffer may
    /// reach further.
    pub minimum_bytes: usize,
}

/// Named constant data, such as a weight tensor, and its place.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub key: String,
    /// The position of the binding that holds it.
    pub binding: usize,
    /// The first byte within the binding.
    pub offset: usize,
    /// The size in bytes.
    pub length: usize,
}

#[derive(Deserialize)]
struct Stored {
    entry: usize,
    workgroups: Workgroups,
    workgroup_size: Option<[u32; 3]>,
    arguments: Vec<StoredArgument>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Workgroups {
    Direct([u32; 3]),
    Indirect(Range),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredArgument {
    Scalar { ty: Scalar, bits: u64 },
    Buffer(Range),
    Null,
}

#[derive(Deserialize)]
struct Range {
    storage: Storage,
    offset: usize,
    length: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Storage {
    Binding(usize),
    Transient,
}

/// What [`crate::Kernel::dispatch`] takes, for one of [`Schedule::entries`].
pub struct Dispatch {
    pub entry: usize,
    pub wave: usize,
    pub grid: Grid,
    pub size: Option<[u32; 3]>,
    pub arguments: Vec<Argument>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("the command program is damaged: {cause}"))
}

impl Schedule {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let schedule: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        let (bindings, entries) = (schedule.bindings.len(), schedule.entries.len());
        if (schedule.waves.iter().flatten()).any(|it| it.entry >= entries) {
            return Err(damaged("a dispatch has no entry"));
        }
        if schedule.parameters.iter().any(|it| it.binding >= bindings) {
            return Err(damaged("a parameter has no binding"));
        }
        Ok(schedule)
    }

    /// The dispatches of one issue, with a transient buffer of their own. They are in an order that
    /// the program allows; the members of a concurrent region follow one another.
    pub fn dispatches(&self, device: &dyn Device, bindings: &[Buffer]) -> Result<Vec<Dispatch>> {
        self.dispatches_in(&self.transient(device)?, bindings)
    }

    /// A transient buffer that nothing has written.
    pub fn transient(&self, device: &dyn Device) -> Result<Buffer> {
        let transient = device.allocate(self.transient_bytes)?;
        transient.bytes_mut()?.fill(UNWRITTEN);
        Ok(transient)
    }

    /// [`Schedule::dispatches`], with a given transient buffer.
    pub fn dispatches_in(&self, transient: &Buffer, bindings: &[Buffer]) -> Result<Vec<Dispatch>> {
        let (symbol, wanted) = (&self.symbol, &self.bindings);
        if bindings.len() != wanted.len() {
            refuse!(
                "`@{symbol}` takes {} bindings, not {}",
                wanted.len(),
                bindings.len()
            );
        }
        for (binding, buffer) in wanted.iter().zip(bindings) {
            let (name, needed, found) = (&binding.name, binding.minimum_bytes, buffer.len());
            if found < needed {
                refuse!("`@{symbol}` uses {needed} bytes of %{name}, which has {found}");
            }
        }
        let resolve = |range: &Range| {
            let whole = match range.storage {
                Storage::Binding(index) => bindings.get(index),
                Storage::Transient => Some(transient),
            };
            (whole.ok_or_else(|| damaged("a range has no binding"))?)
                .slice(range.offset, range.length)
        };
        let waves = self.waves.iter().enumerate();
        (waves.flat_map(|(wave, all)| all.iter().map(move |it| it.bind(wave, resolve)))).collect()
    }
}

impl Stored {
    fn bind(&self, wave: usize, resolve: impl Fn(&Range) -> Result<Buffer>) -> Result<Dispatch> {
        let grid = match &self.workgroups {
            Workgroups::Direct(counts) => Grid::Direct(*counts),
            Workgroups::Indirect(at) => Grid::Indirect(resolve(at)?.slice(0, Some(COUNTS_BYTES))?),
        };
        let arguments = self.arguments.iter().map(|argument| {
            Ok(match argument {
                StoredArgument::Scalar { ty, bits } => {
                    Argument::Scalar(Number::from_bits(*ty, *bits))
                }
                StoredArgument::Buffer(range) => Argument::Buffer(resolve(range)?),
                StoredArgument::Null => Argument::Null,
            })
        });
        Ok(Dispatch {
            entry: self.entry,
            wave,
            grid,
            size: self.workgroup_size,
            arguments: arguments.collect::<Result<_>>()?,
        })
    }
}
