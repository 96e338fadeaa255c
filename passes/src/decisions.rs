//! What the passes decided, and why, as plain data for reports and remarks.

use loom_dialects::{Diagnostic, Op, Severity, Span};
use std::fmt;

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
        self.list.push(Decision {
            function: function.symbol_name().unwrap_or_default().to_string(),
            span: at.span(),
            what,
        });
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The entry that was being compiled.
    pub function: String,
    pub span: Option<Span>,
    pub what: Decided,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decided {
    Selection(Selection),
    Unroll {
        /// `None` where the loop is replaced by its copies.
        factor: Option<u64>,
        /// `None` where it is known only at run time.
        trips: Option<u64>,
        schedule: &'static str,
    },
    Pipeline {
        depth: u64,
        values_per_record: usize,
        /// The loads that move ahead.
        reads: usize,
        /// The name of each op in the body, and whether it is in the producer, the consumer or both.
        stages: Vec<(&'static str, Stage)>,
    },
    Projection(Projection),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Producer,
    Consumer,
    /// A branch whose loads move ahead, while the rest of it stays.
    Both,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    pub family: String,
    /// `None` where the site waits for more facts, or fails.
    pub winner: Option<String>,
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

/// Whether a vector that a loop carries was split into its components.
#[derive(Clone, Debug, PartialEq)]
pub struct Projection {
    /// The position among the carried values.
    pub value: usize,
    pub ty: String,
    /// `selected`, `preserved` or `rejected`.
    pub outcome: &'static str,
    pub reason: &'static str,
    /// The number of components, and their type.
    pub components: Option<(usize, String)>,
}

impl Decision {
    pub fn is_selection(&self) -> bool {
        matches!(self.what, Decided::Selection(_))
    }

    pub fn remark(&self) -> Diagnostic {
        let message = format!("in '@{}': {}", self.function, self.what);
        let remark = Diagnostic::error(self.span.clone(), message).with_severity(Severity::Remark);
        match &self.what {
            Decided::Selection(selection) => selection.annotate(remark),
            _ => remark,
        }
    }
}

impl Selection {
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

impl fmt::Display for Decided {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Selection(Selection { family, winner, .. }) => match winner {
                Some(winner) => write!(f, "selected '@{winner}' for '@{family}'"),
                None => write!(f, "'@{family}' is left undecided"),
            },
            Self::Unroll {
                factor,
                trips,
                schedule,
            } => {
                match factor {
                    Some(factor) => write!(f, "unrolled by {factor}")?,
                    None => f.write_str("unrolled fully")?,
                }
                trips.map_or(Ok(()), |trips| write!(f, " trips={trips}"))?;
                write!(f, " schedule={schedule}")
            }
            Self::Pipeline {
                depth,
                values_per_record,
                reads,
                ..
            } => write!(
                f,
                "{} depth={depth} queue_records={} values_per_record={values_per_record} reads={reads}",
                if *reads > 0 { "pipelined" } else { "serial" },
                if *reads > 0 { depth - 1 } else { 0 },
            ),
            Self::Projection(Projection {
                value,
                ty,
                outcome,
                reason,
                components,
            }) => {
                write!(f, "loop_state[{value}]: loop-vector-bank {outcome} {ty}")?;
                if let Some((count, component)) = components {
                    write!(f, " -> {count} x {component}")?;
                }
                write!(f, " reason={reason}")
            }
        }
    }
}
