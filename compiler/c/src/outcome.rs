//! Results: diagnostics and artifacts, laid out for C.

use crate::{
    abi::*,
    edition::{EarlyDiagnostic, Edition},
    foreign::view,
    memory::Bytes,
    status::Result,
};
use loom_compiler::{Diagnostic, Error, Severity, Source};
use std::{any::Any, ffi::c_void, ptr};

/// What C calls a result.
#[derive(Default)]
pub struct Outcome {
    failed: bool,
    diagnostics: Vec<loomc_diagnostic_t>,
    /// The same diagnostics, for a host that reads them in that layout.
    early_diagnostics: Option<Vec<EarlyDiagnostic>>,
    artifacts: Vec<loomc_artifact_t>,
    /// What those point into.
    owned: Vec<Box<dyn Any>>,
}

impl Outcome {
    /// An error of the program becomes a failed result. Any other error stays a status.
    pub fn of<T>(
        attempt: loom_compiler::Result<T>,
        sources: &[Source],
    ) -> Result<(Option<T>, Box<Self>)> {
        let mut outcome = Box::<Self>::default();
        match attempt {
            Ok(value) => Ok((Some(value), outcome)),
            Err(Error::Compile { diagnostics, .. }) => {
                outcome.failed = true;
                outcome.add_diagnostics(&diagnostics, sources);
                Ok((None, outcome))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The finished result, as a host of that edition reads it.
    pub fn laid_out(mut self: Box<Self>, edition: Edition) -> Box<Self> {
        if edition == Edition::Early {
            self.early_diagnostics = Some(self.diagnostics.iter().map(Into::into).collect());
        }
        self
    }

    pub fn summary(&self) -> serde_json::Value {
        serde_json::json!({
            "state": if self.failed { "failed" } else { "succeeded" },
            "diagnostic_count": self.diagnostics.len(),
            "artifact_count": self.artifacts.len(),
        })
    }

    pub fn add_artifact(
        &mut self,
        kind: loomc_artifact_kind_t,
        format: &str,
        identifier: &str,
        contents: impl Into<Vec<u8>>,
    ) {
        let artifact = loomc_artifact_t {
            kind,
            format: self.keep_text(format),
            identifier: self.keep_text(identifier),
            contents: self.keep(vec![Bytes(contents.into())]).cast_mut().cast(),
        };
        self.artifacts.push(artifact);
    }

    pub fn add_diagnostics(&mut self, diagnostics: &[Diagnostic], sources: &[Source]) {
        for it in diagnostics {
            let related = (it.related_locations.iter())
                .map(|it| {
                    let ends = [(it.line, it.column), (it.end_line, it.end_column)];
                    loomc_diagnostic_related_location_t {
                        label: self.keep_text(&it.label),
                        range: self.range(sources, &it.source, ends),
                    }
                })
                .collect();
            let parameters = (it.parameters.iter())
                .map(|it| loomc_diagnostic_parameter_t {
                    name: self.keep_text(&it.name),
                    value: self.keep_text(&it.value),
                })
                .collect();
            let ends = [(it.line, it.column), (it.end_line, it.end_column)];
            let diagnostic = loomc_diagnostic_t {
                severity: match it.severity {
                    Severity::Note => LOOMC_DIAGNOSTIC_SEVERITY_NOTE,
                    Severity::Warning => LOOMC_DIAGNOSTIC_SEVERITY_WARNING,
                    Severity::Error => LOOMC_DIAGNOSTIC_SEVERITY_ERROR,
                },
                code: self.keep_text(&it.code),
                message: self.keep_text(&it.message),
                formatted_text: self.keep_text(&it.formatted_text),
                range: self.range(sources, &it.source, ends),
                related_locations: self.keep(related),
                related_location_count: it.related_locations.len(),
                related_location_omitted_count: it.related_location_omitted_count,
                parameters: self.keep(parameters),
                parameter_count: it.parameters.len(),
            };
            self.diagnostics.push(diagnostic);
        }
    }

    fn range(
        &mut self,
        sources: &[Source],
        name: &str,
        [start, end]: [(u32, u32); 2],
    ) -> loomc_source_range_t {
        // A location in bytecode names a text that we were not given.
        let source = sources.iter().find(|it| it.identifier() == name);
        let source = source.map_or_else(|| Source::loom(name, ""), Source::clone);
        loomc_source_range_t {
            start: byte_offset(source.contents(), start),
            end: byte_offset(source.contents(), end),
            source: match name {
                "" => ptr::null(),
                _ => self.keep(vec![source]).cast(),
            },
            start_line: start.0,
            start_column: start.1,
            end_line: end.0,
            end_column: end.1,
        }
    }

    /// A vector's elements stay where they are when the vector moves.
    fn keep<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let first = items.as_ptr();
        self.owned.push(Box::new(items));
        first
    }

    fn keep_text(&mut self, text: &str) -> loomc_string_view_t {
        let data = self.keep(Vec::from(text)).cast();
        loomc_string_view_t { data, ..view(text) }
    }
}

fn byte_offset(contents: &[u8], (line, column): (u32, u32)) -> usize {
    let whole = contents.utf8_chunks().next().map_or("", |it| it.valid());
    let text = whole.trim_start_matches('\u{feff}');
    let mut lines = text.split_inclusive('\n');
    let before: usize = (lines
        .by_ref()
        .take(line.saturating_sub(1) as usize)
        .map(str::len))
    .sum();
    let within = lines.next().unwrap_or("").chars();
    let within = within.take(column.saturating_sub(1) as usize);
    whole.len() - text.len() + before + within.map(char::len_utf8).sum::<usize>()
}

#[unsafe(no_mangle)]
extern "C" fn loomc_result_succeeded(result: Option<&Outcome>) -> bool {
    result.is_some_and(|it| !it.failed)
}

#[unsafe(no_mangle)]
extern "C" fn loomc_result_diagnostic_count(result: Option<&Outcome>) -> usize {
    result.map_or(0, |it| it.diagnostics.len())
}

#[unsafe(no_mangle)]
extern "C" fn loomc_result_diagnostic_at(result: Option<&Outcome>, index: usize) -> *const c_void {
    let found = result.and_then(|it| match &it.early_diagnostics {
        Some(early) => Some(ptr::from_ref(early.get(index)?).cast()),
        None => Some(ptr::from_ref(it.diagnostics.get(index)?).cast()),
    });
    found.unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn loomc_result_artifact_count(result: Option<&Outcome>) -> usize {
    result.map_or(0, |it| it.artifacts.len())
}

#[unsafe(no_mangle)]
extern "C" fn loomc_result_artifact_at(
    result: Option<&Outcome>,
    index: usize,
) -> Option<&loomc_artifact_t> {
    result?.artifacts.get(index)
}

#[unsafe(no_mangle)]
extern "C" fn loomc_result_release(_: Option<Box<Outcome>>) {}
