//! Locations: a source range, with notes fused on, inside the call sites that were inlined.

use super::{Attr, Ctx, Loc, string_ref, text};
use crate::{Diagnostic, Span};
use mlir_sys::*;
use std::ptr;

impl Ctx {
    pub fn unknown_loc(self) -> Loc {
        Loc(unsafe { mlirLocationUnknownGet(self.0) })
    }

    pub fn loc(self, span: &Span) -> Loc {
        let (start, end) = ((span.line, span.column), (span.end_line, span.end_column));
        self.range_loc(&span.file, start, end)
    }

    /// The range between two pairs of a line and a column.
    pub fn range_loc(self, file: &str, start: (u32, u32), end: (u32, u32)) -> Loc {
        let file = string_ref(file);
        Loc(unsafe {
            mlirLocationFileLineColRangeGet(self.0, file, start.0, start.1, end.0, end.1)
        })
    }

    /// A line and a column.
    pub fn point_loc(self, file: &str, (line, column): (u32, u32)) -> Loc {
        Loc(unsafe { mlirLocationFileLineColGet(self.0, string_ref(file), line, column) })
    }

    pub fn fused_loc(self, parts: &[Loc], metadata: Option<Attr>) -> Loc {
        let metadata = metadata.map_or(MlirAttribute { ptr: ptr::null() }, |it| it.0);
        let (count, parts) = (parts.len() as isize, parts.as_ptr().cast());
        Loc(unsafe { mlirLocationFusedGet(self.0, count, parts, metadata) })
    }

    pub fn named_loc(self, name: &str, inner: Loc) -> Loc {
        Loc(unsafe { mlirLocationNameGet(self.0, string_ref(name), inner.0) })
    }
}

impl Loc {
    pub fn ctx(self) -> Ctx {
        Ctx(unsafe { mlirLocationGetContext(self.0) })
    }

    /// This location, in a body that was inlined at `caller`.
    pub fn inlined_at(self, caller: Loc) -> Loc {
        Loc(unsafe { mlirLocationCallSiteGet(self.0, caller.0) })
    }

    /// The callee and the caller of a call site.
    fn call_site(self) -> Option<(Loc, Loc)> {
        unsafe {
            mlirLocationIsACallSite(self.0).then(|| {
                let callee = Loc(mlirLocationCallSiteGetCallee(self.0));
                (callee, Loc(mlirLocationCallSiteGetCaller(self.0)))
            })
        }
    }

    /// The location that this one wraps, or the first of those that it fuses.
    fn inner(self) -> Option<Loc> {
        unsafe {
            if mlirLocationIsAFused(self.0) {
                let mut parts = vec![self.0; mlirLocationFusedGetNumLocations(self.0) as usize];
                mlirLocationFusedGetLocations(self.0, parts.as_mut_ptr());
                parts.first().map(|first| Loc(*first))
            } else if mlirLocationIsAName(self.0) {
                Some(Loc(mlirLocationNameGetChildLoc(self.0)))
            } else {
                self.call_site().map(|(callee, _)| callee)
            }
        }
    }

    fn layers(self) -> impl Iterator<Item = Loc> {
        std::iter::successors(Some(self), |loc| loc.inner())
    }

    /// The calls that this location was inlined at, the innermost first.
    pub fn callers(self) -> Vec<Loc> {
        let Some((callee, caller)) = self.layers().find_map(Loc::call_site) else {
            return Vec::new();
        };
        [callee.callers(), vec![caller], caller.callers()].concat()
    }

    /// Where the op was written.
    pub fn span(self) -> Option<Span> {
        unsafe {
            let range = self
                .layers()
                .find(|it| mlirLocationIsAFileLineColRange(it.0))?
                .0;
            let file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(range));
            Some(Span {
                file: text(file).to_owned(),
                line: mlirLocationFileLineColRangeGetStartLine(range) as u32,
                column: mlirLocationFileLineColRangeGetStartColumn(range) as u32,
                end_line: mlirLocationFileLineColRangeGetEndLine(range) as u32,
                end_column: mlirLocationFileLineColRangeGetEndColumn(range) as u32,
            })
        }
    }

    /// The name that an importer has given to the function in which the op was written.
    pub fn function_name(self) -> Option<String> {
        let is_name = |it: &Loc| unsafe { mlirLocationIsAName(it.0) };
        let named = self.layers().find(is_name)?;
        Some(unsafe { text(mlirIdentifierStr(mlirLocationNameGetName(named.0))) }.to_owned())
    }

    fn own_note_text(self) -> Option<Attr> {
        unsafe {
            let fused = mlirLocationIsAFused(self.0).then_some(self.0)?;
            Attr::from_raw(mlirLocationFusedGetMetadata(fused))
                .filter(|it| mlirAttributeIsAString(it.0))
        }
    }

    /// The encoded [`crate::Notes`].
    pub(crate) fn note_text(&self) -> &str {
        let notes = self.layers().find_map(Loc::own_note_text);
        // The string lives as long as the location that holds it.
        notes.map_or("", |it| unsafe { text(mlirStringAttrGetValue(it.0)) })
    }

    pub(crate) fn with_note_text(self, notes: &str) -> Loc {
        let ctx = self.ctx();
        let bare = match self.own_note_text() {
            Some(_) => self.inner().unwrap_or(ctx.unknown_loc()),
            None => self,
        };
        if notes.is_empty() && bare.note_text().is_empty() {
            return bare;
        }
        ctx.fused_loc(&[bare], Some(ctx.string(notes)))
    }
}

impl Loc {
    /// An error here, with a note for each call that was inlined on the way.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        let error = Diagnostic::error(self.span(), message);
        (self.callers().into_iter()).fold(error, |error, caller| {
            error.with_note(caller.span(), "inlined here")
        })
    }
}
