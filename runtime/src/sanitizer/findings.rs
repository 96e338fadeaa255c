//! Reports as diagnostics.

use loom_compiler::{SanitizerReport, SanitizerSite};
use loom_dialects::{Diagnostic, Span};

fn span(file: &str, [line, column]: [u32; 2], [end_line, end_column]: [u32; 2]) -> Option<Span> {
    (line > 0).then(|| Span {
        file: file.into(),
        line,
        column,
        end_line,
        end_column,
    })
}

fn span_of(site: &SanitizerSite) -> Option<Span> {
    span(&site.source_name, site.start, site.end)
}

fn who([x, y, z]: [u32; 3], [i, j, k]: [u32; 3]) -> String {
    format!("work-item ({x}, {y}, {z}) of workgroup ({i}, {j}, {k})")
}

fn explain(report: &SanitizerReport) -> Diagnostic {
    let site = &report.site;
    let mut error = Diagnostic::error(span_of(site), &report.message);
    for (file, start) in &site.inlined_at {
        error = error.with_note(span(file, *start, *start), "inlined here");
    }
    let culprit = who(report.workitem, report.workgroup);
    error = error.with_note(None, format!("in {culprit} of `@{}`", site.function));
    let Some(race) = &report.race else {
        return error;
    };
    let (access, bytes, offset) = (
        race.prior_access,
        race.prior_access_bytes,
        race.prior_offset,
    );
    let other = who(race.prior_workitem, race.prior_workgroup);
    let note =
        format!("the other is this {access} of {bytes} bytes from byte {offset}, in {other}");
    error.with_note(span_of(&race.prior_site), note)
}

/// An error for each place in the source that has reports, and word of those that were dropped.
pub fn explain_reports<'a>(
    reports: impl IntoIterator<Item = &'a SanitizerReport>,
    dropped: u64,
) -> Vec<Diagnostic> {
    let mut places = Vec::<(&SanitizerReport, usize)>::new();
    let place = |it: &'a SanitizerReport| (it.check, &it.site.source_name, it.site.start);
    for report in reports {
        match places.iter_mut().find(|it| place(it.0) == place(report)) {
            Some((_, more)) => *more += 1,
            None => places.push((report, 0)),
        }
    }
    let explained = places.into_iter().map(|(first, more)| match more {
        0 => explain(first),
        _ => explain(first).with_note(None, format!("more reports of this line: {more}")),
    });
    let mut errors: Vec<_> = explained.collect();
    if dropped > 0 {
        let message = format!("reports that did not fit the feedback channel: {dropped}");
        let last = errors.pop().map(|it| it.with_note(None, &message));
        errors.push(last.unwrap_or_else(|| Diagnostic::error(None, message)));
    }
    errors
}
