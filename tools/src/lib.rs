//! What Loom's command-line tools share: start-up and exit, messages, progress, files, and configuration flags.
//!
//! ```text
//! fn main() -> ExitCode {
//!     loom_tools::run(|flags: Flags| {
//!         let input = Input::read(&flags.file)?;
//!         write_output(&flags.output, &input.bytes)
//!     })
//! }
//! ```

pub mod check_json;
mod command_line;
mod config;
mod cxx;
mod debugging;
mod device;
mod failure;
mod files;
mod form;
mod message;
pub mod op_reference;
mod prefix;
mod progress;
mod run;
mod running;
mod stderr;
mod stream;
mod syntax;
mod terminal;
mod time;
mod trace_folder;

pub use command_line::usage_error;
pub use config::ConfigFlags;
pub use cxx::CxxFlags;
pub use debugging::DebugFlags;
pub use device::ListingFlags;
pub use failure::{Failure, messages_of};
pub use files::{Input, is_standard_stream, spare_inputs, write_output, write_over, write_stdout};
pub use form::{Reading, Writing};
pub use message::{Message, print_diagnostics};
pub use prefix::prefix_map;
pub use progress::show_progress;
pub use run::{run, run_on_words};
pub use running::{CheckFlags, CompareFlags, RunFlags, refuse_flag, seconds, spare_fixtures};
pub use stderr::{tell, write_stderr};
pub use syntax::Syntax;
pub use terminal::{Colour, has_colour, is_speaking_json};
pub use time::{duration, estimated};
pub use trace_folder::write_trace_folder;

// Cargo has no linker flags for unit tests alone: see `build.rs`.
#[cfg(test)]
#[link(name = "loom_copied")]
#[allow(unsafe_code)]
unsafe extern "C" {}
