//! What became of a sample, as plain data.

use super::Suite;
use crate::{Death, DeviceKind, Disagreement, Error, Location};
use loom_devices::compare::Difference;
use loom_dialects::{Diagnostic, Field, Op};
use serde::{Deserialize, Serialize};

/// The result of one sample or trial. It has passed if it has no failure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// The expectations that were evaluated.
    pub expectation_count: usize,
    /// The launches whose buffers were compared with those of a second device.
    pub comparison_count: usize,
    pub failures: Vec<Failure>,
    /// The entropy of a trial, as 32 hexadecimal digits.
    pub entropy: Option<String>,
    /// What it adds to a recording.
    pub recorded: Vec<loom_replay::Row>,
}

impl Outcome {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self {
            failures: vec![failure],
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// An expectation, with the number that upstream gives its kind.
    Expectation(u8),
    /// Something did not compile.
    Compile,
    /// A value could not be made, or a launch was not valid.
    Input,
    /// The device could not do what was asked.
    Device,
    /// A kernel or a function misbehaved.
    Fault,
    /// A sanitizer reported something that the check does not expect.
    Sanitizer,
    Timeout,
    /// A launch gave other results on a second device.
    Mismatch,
}

impl Cause {
    /// The stable name, such as `EXPECT/001` or `fault`.
    pub fn code(self) -> String {
        match self {
            Self::Expectation(number) => format!("EXPECT/{number:03}"),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    /// The name of the check's op that failed, if that is known.
    pub op: Option<String>,
    pub location: Option<Location>,
    /// The cause, in one line.
    pub message: String,
    /// All of it, with source lines.
    pub text: String,
    pub difference: Option<Difference>,
    /// What the compiler said, if something did not compile.
    pub diagnostics: Vec<loom_compiler::Diagnostic>,
}

/// Why a test is not run here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Skip {
    pub provider: String,
    /// `requires` or `skip_if`.
    pub op: String,
    pub code: String,
    pub display_message: String,
}

impl Suite {
    pub(crate) fn failure(&self, cause: Cause, diagnostic: Diagnostic) -> Box<Failure> {
        Box::new(Failure {
            cause,
            op: None,
            location: diagnostic.span.clone().map(|span| *span),
            message: diagnostic.message.clone(),
            text: self.render(diagnostic),
            difference: None,
            diagnostics: Vec::new(),
        })
    }

    /// An error that an op of a check met.
    pub(crate) fn failure_at(&self, op: Op, error: Error) -> Box<Failure> {
        use loom_compiler::Error::{Compile, Invalid, Launch};
        let here = op.error(error.to_string());
        let mut failure = match error {
            Error::Compiler(Compile {
                ref diagnostics, ..
            }) => {
                let first = diagnostics
                    .iter()
                    .min_by_key(|it| std::cmp::Reverse(it.severity));
                let message = first.map_or("", |it| &it.message);
                let mut failure = self.failure(Cause::Compile, op.error(message));
                failure.text = error.to_string();
                failure.diagnostics = diagnostics.clone();
                failure
            }
            Error::Fault {
                message,
                location: Some(location),
            } => {
                let fault = Diagnostic::error(Some(location), message);
                self.failure(
                    Cause::Fault,
                    fault.with_note(op.loc().span(), "run from here"),
                )
            }
            Error::Fault { .. } => self.failure(Cause::Fault, here),
            Error::Compiler(Invalid(_) | Launch { .. }) | Error::Input(_) | Error::Io { .. } => {
                self.failure(Cause::Input, here)
            }
            Error::Compiler(_) | Error::Source(_) => self.failure(Cause::Compile, here),
            Error::Device(_) | Error::Unsupported(_) | Error::Busy => {
                self.failure(Cause::Device, here)
            }
        };
        failure.op = Some(op.name().into());
        failure
    }

    /// A sanitizer's report of the kernel that `launch` ran.
    pub(crate) fn failure_of_report(&self, (launch, report): (Op, Diagnostic)) -> Failure {
        let report = report.with_note(launch.loc().span(), "run from here");
        Failure {
            op: Some(launch.name().into()),
            ..*self.failure(Cause::Sanitizer, report)
        }
    }

    /// `devices` are the one that ran `launch` and its twin.
    pub(crate) fn failure_of_twin(
        &self,
        launch: Op,
        found: &Disagreement,
        devices: [DeviceKind; 2],
    ) -> Failure {
        let name = launch.values(Field::Arguments)[found.argument].name();
        let name = name.map_or(format!("argument {}", found.argument), |it| {
            format!("%{it}")
        });
        Failure {
            op: Some(launch.name().into()),
            difference: Some(found.difference.clone()),
            ..*self.failure(
                Cause::Mismatch,
                found.diagnostic(launch.loc().span(), &name, devices),
            )
        }
    }

    /// The end of a worker that was running `record`.
    pub(crate) fn failure_of_death(&self, record: Op, death: Death) -> Failure {
        let cause = if death.timed_out {
            Cause::Timeout
        } else {
            Cause::Fault
        };
        let span = death.location.or(record.loc().span());
        *self.failure(cause, Diagnostic::error(span, death.message))
    }
}
