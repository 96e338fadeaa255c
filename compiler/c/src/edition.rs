//! Contexts, which tell the two editions of upstream's ABI apart.
//!
//! Upstream put a field into the middle of a diagnostic, which has no size to go by. The options of
//! a context grew in the same release of `hrx-rs`, and they do have one.

use crate::{
    abi::*,
    foreign::{Out, cleared, grown},
    status::{guard, refuse_if},
};
use std::mem::offset_of;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Edition {
    /// That of `hrx-rs` 0.7 and 0.8.
    Early,
    /// That of the header.
    #[default]
    Current,
}

#[derive(Default)]
pub struct Context {
    pub edition: Edition,
}

/// `hrx-rs` 0.7 reads it up to the range.
#[repr(C)]
pub struct EarlyDiagnostic {
    severity: loomc_diagnostic_severity_t,
    code: loomc_string_view_t,
    message: loomc_string_view_t,
    range: loomc_source_range_t,
    related_locations: *const loomc_diagnostic_related_location_t,
    related_location_count: usize,
    related_location_omitted_count: usize,
}

impl From<&loomc_diagnostic_t> for EarlyDiagnostic {
    fn from(current: &loomc_diagnostic_t) -> Self {
        Self {
            severity: current.severity,
            code: current.code,
            message: current.message,
            range: current.range,
            related_locations: current.related_locations,
            related_location_count: current.related_location_count,
            related_location_omitted_count: current.related_location_omitted_count,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_context_create(
    options: *const loomc_context_options_t,
    _: loomc_allocator_t,
    out: Out<Context>,
) -> loomc_status_t {
    guard(|| {
        let (out, mut context) = (cleared(out)?, Box::<Context>::default());
        if !options.is_null() {
            let early_size = offset_of!(loomc_context_options_t, source_retention);
            let extensions = [LOOMC_STRUCTURE_TYPE_CONTEXT_TARGET_OPTIONS];
            let options = grown(options, early_size, &extensions)?;
            let is_known = options.source_retention <= LOOMC_SOURCE_RETENTION_METADATA_ONLY;
            refuse_if(!is_known, "such a retention of sources")?;
            if options.structure_size == early_size {
                context.edition = Edition::Early;
            }
        }
        *out = Some(context);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_context_release(_: Option<Box<Context>>) {}
