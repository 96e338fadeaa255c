//! What Loom's command-line tools share: start-up and exit, files, and configuration flags.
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
mod config;
mod files;
mod prefix;
mod run;
mod running;
mod schema;
mod syntax;

pub use config::ConfigFlags;
pub use files::{Input, is_standard_stream, write_output, write_stderr, write_stdout};
pub use prefix::prefix_map;
pub use run::{Failure, run};
pub use running::{CheckFlags, RunFlags, refuse_flag, reported};
pub use schema::{config_schema, unresolved_configs};
pub use syntax::Syntax;
