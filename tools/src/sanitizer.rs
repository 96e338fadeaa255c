//! The flags that turn sanitizers on, in every tool that compiles.

use loom_compiler::{SanitizerChecks, SanitizerOptions, SanitizerReporting};

#[derive(clap::Args)]
pub struct SanitizerFlags {
    /// Checks the code as it runs: all, or some of access, value, operation and race
    #[arg(long, value_name = "CHECKS", default_value = "none")]
    sanitizer: SanitizerChecks,
    /// What a failed check does: default (reports and stops), trap or report-only
    #[arg(long, value_name = "MODE", default_value = "default")]
    sanitizer_reporting: SanitizerReporting,
}

impl SanitizerFlags {
    pub fn options(&self) -> SanitizerOptions {
        SanitizerOptions {
            checks: self.sanitizer,
            reporting: self.sanitizer_reporting,
        }
    }
}
