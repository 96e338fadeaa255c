//! Diagnostics as plain data, which outlives the context that it speaks of.

pub use loom_core::Span;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
    Remark,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub span: Option<Span>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Boxed, so that a `Result` with a diagnostic stays small.
    pub span: Option<Box<Span>>,
    pub message: String,
    pub notes: Vec<Note>,
}

impl Diagnostic {
    pub fn error(span: Option<Span>, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            span: span.map(Box::new),
            message: shortened(message.into()),
            notes: Vec::new(),
        }
    }

    pub fn with_note(mut self, span: Option<Span>, message: impl Into<String>) -> Self {
        let message = shortened(message.into());
        self.notes.push(Note { span, message });
        self
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }
}

/// Cuts each word that is too long to read. A message may quote a token, which can fill its file.
fn shortened(message: String) -> String {
    const LONGEST_WORD: usize = 1000;
    if message.len() <= LONGEST_WORD {
        return message;
    }
    let words = message
        .split(' ')
        .map(|word| match word.len() > LONGEST_WORD {
            true => {
                let (start, end) = (
                    word.floor_char_boundary(80),
                    word.ceil_char_boundary(word.len() - 20),
                );
                format!("{}...{}", &word[..start], &word[end..])
            }
            false => word.to_owned(),
        });
    words.collect::<Vec<_>>().join(" ")
}

/// The reasons for a failure: at least one error.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// `Ok` if there is no diagnostic.
    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["error", "warning", "remark"][*self as usize])
    }
}

/// One line, without the source or the notes.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        write!(f, "{}: {}", self.severity, self.message)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Diagnostic::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}
