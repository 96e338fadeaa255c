//! What the passes decided, and why, as plain data for reports and remarks.

use loom_decisions::Decided;
use loom_dialects::{Diagnostic, Op, Severity, Span};

/// The sink that passes record into.
#[derive(Clone, Debug, Default)]
pub struct Decisions {
    list: Vec<Decision>,
    warnings: Vec<Diagnostic>,
    is_explaining: bool,
}

impl Decisions {
    /// A sink in which each selection also says why every other provider lost.
    pub fn explaining() -> Self {
        Self {
            is_explaining: true,
            ..Self::default()
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Decision> {
        self.list.iter()
    }

    /// What was accepted, and is likely to be a mistake.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The copies of an op get one warning.
    pub(crate) fn warn(&mut self, warning: Diagnostic) {
        if self.warnings.iter().all(|it| it.span != warning.span) {
            self.warnings.push(warning.with_severity(Severity::Warning));
        }
    }

    /// Keeps the warnings among `found`, and returns the rest.
    pub(crate) fn sift(&mut self, mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
        (self.warnings).extend(found.extract_if(.., |it| it.severity == Severity::Warning));
        found
    }

    pub(crate) fn is_explaining(&self) -> bool {
        self.is_explaining
    }

    pub(crate) fn record(&mut self, function: Op, at: loom_dialects::Loc, what: Decided) {
        self.record_explained(function, at, what, Explanation::default());
    }

    pub(crate) fn record_explained(
        &mut self,
        function: Op,
        at: loom_dialects::Loc,
        what: Decided,
        explanation: Explanation,
    ) {
        self.list.push(Decision {
            function: function.symbol_name().unwrap_or_default().to_string(),
            span: at.span(),
            what,
            explanation,
        });
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The entry that was being compiled.
    pub function: String,
    pub span: Option<Span>,
    pub what: Decided,
    pub explanation: Explanation,
}

/// Why a provider was chosen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    /// Each provider with its verdict. Empty unless the sink is [`Decisions::explaining`].
    pub candidates: Vec<Candidate>,
    /// What was known of each operand and of the target. Likewise.
    pub facts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub name: String,
    pub span: Option<Span>,
    pub priority: i64,
    /// Such as "rejected: `eq(%n, 3)` is false".
    pub verdict: String,
}

impl Decision {
    pub fn is_selection(&self) -> bool {
        matches!(self.what, Decided::Selection { .. })
    }

    pub fn remark(&self) -> Diagnostic {
        let message = format!("in '@{}': {}", self.function, self.what);
        let remark = Diagnostic::error(self.span.clone(), message).with_severity(Severity::Remark);
        self.explanation.annotate(remark)
    }
}

impl Explanation {
    /// Adds the candidates and the facts as notes.
    pub(crate) fn annotate(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        for Candidate {
            name,
            span,
            priority,
            verdict,
        } in &self.candidates
        {
            let message = format!("'@{name}' (priority {priority}) {verdict}");
            diagnostic = diagnostic.with_note(span.clone(), message);
        }
        match self.facts.is_empty() {
            true => diagnostic,
            false => diagnostic.with_note(None, format!("known here: {}", self.facts.join("; "))),
        }
    }
}
