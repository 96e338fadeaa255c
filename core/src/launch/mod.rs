//! Launch programs: a kernel's launch region as plain data, evaluated with no compiler.

mod evaluate;
mod file;
mod program;
mod promise;

pub use evaluate::{Grid, LAUNCH_STEPS};
pub use file::{Code, Export, File};
pub use program::{Action, Arithmetic, Body, Program, Slot, Step};
pub use promise::{Part, Promise};
