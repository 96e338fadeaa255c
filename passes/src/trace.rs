//! Traces of the IR around passes: which points are wanted, their numbers, and the row of each.
//! The compiler and `loom-opt` each bring the IR, their own fields, and a place to write.

use serde_json::Value as Json;

/// Whether an observer is called before a step or after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

impl Moment {
    pub fn word(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
        }
    }
}

/// The passes at one side of which the IR is wanted.
pub enum Filter {
    All,
    Named(Vec<String>),
}

/// Follows one run of passes.
pub struct Trace {
    before: Filter,
    after: Filter,
    events: usize,
    invocations: usize,
}

/// The IR at one point, and the JSON object that says which.
pub struct Event {
    pub row: Json,
    pub ir: String,
}

impl Trace {
    pub fn new(before: Filter, after: Filter) -> Self {
        Self {
            before,
            after,
            events: 0,
            invocations: 0,
        }
    }

    pub fn wants(&self, moment: Moment, pass: &str) -> bool {
        match self.filter(moment) {
            Filter::All => true,
            Filter::Named(passes) => passes.iter().any(|it| it == pass),
        }
    }

    /// Whether it wants the IR at this side of any pass.
    pub fn wants_any(&self, moment: Moment) -> bool {
        !matches!(self.filter(moment), Filter::Named(passes) if passes.is_empty())
    }

    fn filter(&self, moment: Moment) -> &Filter {
        match moment {
            Moment::Before => &self.before,
            Moment::After => &self.after,
        }
    }

    /// The `invocation_ordinal` of the pass that is running, which is how many have ended.
    pub fn invocation(&self) -> usize {
        self.invocations
    }

    pub fn end_pass(&mut self) {
        self.invocations += 1;
    }

    /// The next event. `row` has the `pass` and the tool's own fields, and gets the point and the
    /// event's number after those.
    pub fn event(&mut self, moment: Moment, mut row: Json, ir: String) -> Event {
        row["point"] = moment.word().into();
        row["event_ordinal"] = self.events.into();
        self.events += 1;
        Event { row, ir }
    }
}

impl Event {
    pub fn point(&self) -> &str {
        self.row["point"].as_str().unwrap_or_default()
    }

    pub fn pass(&self) -> &str {
        self.row["pass"].as_str().unwrap_or_default()
    }

    /// One line of JSON, with the IR last.
    pub fn into_line(mut self) -> String {
        self.row["ir"] = self.ir.into();
        format!("{}\n", self.row)
    }

    /// Reads what [`Event::into_line`] wrote.
    pub fn from_line(line: &str) -> serde_json::Result<Self> {
        let mut row: serde_json::Map<String, Json> = serde_json::from_str(line)?;
        let ir = serde_json::from_value(row.shift_remove("ir").unwrap_or_default())?;
        let row = row.into();
        Ok(Self { row, ir })
    }
}
