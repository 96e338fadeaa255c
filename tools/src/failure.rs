//! Why a tool fails, and what it then says.

use crate::Message;
use loom_dialects::Diagnostics;
use loom_frontend::Sources;

/// The errors that [`run`](crate::run()) does not print as `TOOL: error: MESSAGE`.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", Vec::from_iter(.0.iter().map(Message::to_string)).join("\n"))]
    Diagnostics(Vec<Message>),
    /// The tool has said why it fails.
    #[error("the run failed")]
    Reported,
    /// The reader of the output has gone, as `head` does.
    #[error("standard output is closed")]
    ClosedPipe,
}

impl Failure {
    /// Diagnostics, which quote their lines from `sources`.
    pub fn quoting(sources: &Sources, diagnostics: &Diagnostics) -> Self {
        let messages = diagnostics.0.iter().map(|it| Message::quoting(sources, it));
        Self::Diagnostics(messages.collect())
    }
}

/// All that there is to say of an error: nothing if it has been reported.
pub fn messages_of(error: &anyhow::Error) -> Vec<Message> {
    use loom_runtime::Error::{Compiler, Source};
    let compiler = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Failure::Diagnostics(messages)), _) => return messages.clone(),
        (Some(Failure::Reported | Failure::ClosedPipe), _) => return Vec::new(),
        (_, Some(Source(all))) => {
            return all
                .iter()
                .map(|(it, text)| Message::rendered(it, text))
                .collect();
        }
        (_, Some(Compiler(inner))) => Some(inner),
        _ => error.downcast_ref(),
    };
    match compiler.map(loom_compiler::Error::diagnostics) {
        None | Some([]) => vec![Message::placeless(&format!("{error:#}"))],
        Some(diagnostics) => diagnostics.iter().map(Message::from).collect(),
    }
}
