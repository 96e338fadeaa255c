//! Allocators, byte sequences and sources.

use crate::{
    abi::*,
    foreign::{Out, cleared, required, slice, span, structure, text, view},
    status::{Status, guard},
};
use loom_compiler::Source;
use std::{ffi::c_void, mem::MaybeUninit, ptr};

pub struct Bytes(pub Vec<u8>);

#[unsafe(no_mangle)]
extern "C" fn loomc_allocator_system() -> loomc_allocator_t {
    loomc_allocator_t {
        self_: ptr::null_mut(),
        ctl: Some(use_the_c_heap),
    }
}

unsafe extern "C" fn use_the_c_heap(
    _: *mut c_void,
    command: loomc_allocator_command_t,
    params: *const c_void,
    pointer: *mut *mut c_void,
) -> loomc_status_t {
    guard(|| {
        let pointer = required(pointer.as_mut(), "the allocator's pointer")?;
        let size = || required(params.cast::<usize>().as_ref(), "the size").map(|it| 1.max(*it));
        let block = match command {
            LOOMC_ALLOCATOR_COMMAND_MALLOC => libc::malloc(size()?),
            LOOMC_ALLOCATOR_COMMAND_CALLOC => libc::calloc(1, size()?),
            LOOMC_ALLOCATOR_COMMAND_REALLOC => libc::realloc(*pointer, size()?),
            LOOMC_ALLOCATOR_COMMAND_FREE => {
                libc::free(std::mem::take(pointer));
                return Ok(());
            }
            _ => return Err(Status::unimplemented("this allocator command")),
        };
        if block.is_null() {
            return Err(Status::new(LOOMC_STATUS_RESOURCE_EXHAUSTED, "no memory"));
        }
        *pointer = block;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_allocator_free(allocator: loomc_allocator_t, mut pointer: *mut c_void) {
    if let Some(control) = allocator.ctl.filter(|_| !pointer.is_null()) {
        let command = LOOMC_ALLOCATOR_COMMAND_FREE;
        _ = Status::adopt(control(allocator.self_, command, ptr::null(), &mut pointer));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_byte_sequence_create_copy(
    contents: loomc_byte_span_t,
    _: loomc_allocator_t,
    out: Out<Bytes>,
) -> loomc_status_t {
    guard(|| {
        let out = cleared(out)?;
        let bytes = slice(contents.data, contents.data_length)?;
        *out = Some(Box::new(Bytes(bytes.into())));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_byte_sequence_length(sequence: Option<&Bytes>) -> u64 {
    sequence.map_or(0, |it| it.0.len() as u64)
}

#[unsafe(no_mangle)]
extern "C" fn loomc_byte_sequence_try_get_contiguous_span(
    sequence: Option<&Bytes>,
    out: Option<&mut MaybeUninit<loomc_byte_span_t>>,
) -> bool {
    let Some(out) = out else { return false };
    out.write(span(sequence.map_or(&[], |it| &it.0)));
    sequence.is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_byte_sequence_clone(
    sequence: Option<&Bytes>,
    allocator: loomc_allocator_t,
    out: Option<&mut loomc_byte_span_t>,
) -> loomc_status_t {
    guard(|| {
        let (Bytes(bytes), out) = (
            required(sequence, "the sequence")?,
            required(out, "the span")?,
        );
        let (mut copy, length) = (ptr::null_mut::<c_void>(), bytes.len());
        if length > 0 {
            let control = required(allocator.ctl, "the allocator")?;
            let (command, size) = (LOOMC_ALLOCATOR_COMMAND_MALLOC, (&raw const length).cast());
            Status::adopt(control(allocator.self_, command, size, &mut copy))?;
            copy.copy_from_nonoverlapping(bytes.as_ptr().cast(), length);
        }
        (out.data, out.data_length) = (copy.cast(), length);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_byte_sequence_release(_: Option<Box<Bytes>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_source_create(
    options: *const loomc_source_options_t,
    _: loomc_allocator_t,
    out: Out<Source>,
) -> loomc_status_t {
    guard(|| {
        let (out, options) = (cleared(out)?, structure(options, &[])?);
        let contents = slice(options.contents.data, options.contents.data_length)?;
        *out = Some(Box::new(Source::loom(text(options.identifier)?, contents)));
        if let (LOOMC_SOURCE_STORAGE_EXTERNAL, Some(release)) = (options.storage, options.release) {
            release(options.release_user_data, options.contents);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_source_identifier(source: Option<&Source>) -> loomc_string_view_t {
    view(source.map_or("", Source::identifier))
}

#[unsafe(no_mangle)]
extern "C" fn loomc_source_contents(source: Option<&Source>) -> loomc_byte_span_t {
    span(source.map_or(&[], Source::contents))
}

#[unsafe(no_mangle)]
extern "C" fn loomc_source_release(_: Option<Box<Source>>) {}
