//! Reading what C passes.

use crate::{
    abi::*,
    status::{Result, Status},
};
use std::{ffi::c_void, mem::MaybeUninit};

/// Where a call leaves a new handle.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<Option<Box<T>>>>;

/// Sets the handle to null, which is what the caller sees if the call then fails.
pub fn cleared<T>(out: Out<'_, T>) -> Result<&mut Option<Box<T>>> {
    Ok(required(out, "a place for the output")?.write(None))
}

pub fn required<T>(argument: Option<T>, what: &str) -> Result<T> {
    argument.ok_or_else(|| Status::invalid(format!("{what} is NULL")))
}

pub unsafe fn slice<'a, T>(data: *const T, length: usize) -> Result<&'a [T]> {
    match length {
        0 => Ok(&[]),
        _ if data.is_null() => Err(Status::invalid("an array is NULL and not empty")),
        _ => Ok(std::slice::from_raw_parts(data, length)),
    }
}

pub unsafe fn text<'a>(view: loomc_string_view_t) -> Result<&'a str> {
    str::from_utf8(slice(view.data.cast(), view.size)?)
        .map_err(|_| Status::invalid("a string is not UTF-8"))
}

pub unsafe fn texts(views: *const loomc_string_view_t, count: usize) -> Result<Vec<String>> {
    let views = slice(views, count)?.iter();
    views.map(|view| Ok(text(*view)?.into())).collect()
}

pub fn view(text: &str) -> loomc_string_view_t {
    loomc_string_view_t {
        data: text.as_ptr().cast(),
        size: text.len(),
    }
}

pub fn span(bytes: &[u8]) -> loomc_byte_span_t {
    loomc_byte_span_t {
        data: bytes.as_ptr(),
        data_length: bytes.len(),
    }
}

/// A structure that starts with `LOOMC_STRUCTURE_HEADER`.
pub trait Structure {
    const TYPE: loomc_structure_type_t;
}

macro_rules! structures {
    ($($name:ident = $tag:ident,)*) => {$(
        impl Structure for $name {
            const TYPE: loomc_structure_type_t = $tag;
        }
    )*};
}

structures! {
    loomc_amdgpu_emit_options_t = LOOMC_STRUCTURE_TYPE_AMDGPU_EMIT_OPTIONS,
    loomc_amdgpu_profile_execution_options_t = LOOMC_STRUCTURE_TYPE_AMDGPU_PROFILE_EXECUTION_OPTIONS,
    loomc_amdgpu_profile_options_t = LOOMC_STRUCTURE_TYPE_AMDGPU_PROFILE_OPTIONS,
    loomc_artifact_manifest_options_t = LOOMC_STRUCTURE_TYPE_ARTIFACT_MANIFEST_OPTIONS,
    loomc_compile_artifact_options_t = LOOMC_STRUCTURE_TYPE_COMPILE_ARTIFACT_OPTIONS,
    loomc_compile_options_t = LOOMC_STRUCTURE_TYPE_COMPILE_OPTIONS,
    loomc_compile_report_options_t = LOOMC_STRUCTURE_TYPE_COMPILE_REPORT_OPTIONS,
    loomc_context_options_t = LOOMC_STRUCTURE_TYPE_CONTEXT_OPTIONS,
    loomc_cxx_import_options_t = LOOMC_STRUCTURE_TYPE_CXX_IMPORT_OPTIONS,
    loomc_emit_options_t = LOOMC_STRUCTURE_TYPE_EMIT_OPTIONS,
    loomc_launch_config_t = LOOMC_STRUCTURE_TYPE_LAUNCH_CONFIG,
    loomc_link_extra_options_t = LOOMC_STRUCTURE_TYPE_LINK_EXTRA_OPTIONS,
    loomc_link_options_t = LOOMC_STRUCTURE_TYPE_LINK_OPTIONS,
    loomc_module_serialize_options_t = LOOMC_STRUCTURE_TYPE_MODULE_SERIALIZE_OPTIONS,
    loomc_option_dict_t = LOOMC_STRUCTURE_TYPE_OPTION_DICT,
    loomc_pass_trace_options_t = LOOMC_STRUCTURE_TYPE_PASS_TRACE_OPTIONS,
    loomc_sanitizer_options_t = LOOMC_STRUCTURE_TYPE_SANITIZER_OPTIONS,
    loomc_source_options_t = LOOMC_STRUCTURE_TYPE_SOURCE_OPTIONS,
    loomc_target_pipeline_options_t = LOOMC_STRUCTURE_TYPE_TARGET_PIPELINE_OPTIONS,
    loomc_target_specialization_options_t = LOOMC_STRUCTURE_TYPE_TARGET_SPECIALIZATION_OPTIONS,
}

#[repr(C)]
struct Header {
    tag: loomc_structure_type_t,
    size: usize,
    next: *const Header,
}

/// Checks a structure's header, and that its chain holds only the `extensions`. A type or a size of
/// 0 is taken on trust, as upstream takes it.
pub unsafe fn structure<'a, T: Structure>(
    pointer: *const T,
    extensions: &[loomc_structure_type_t],
) -> Result<&'a T> {
    let first = required(pointer.cast::<Header>().as_ref(), "an options structure")?;
    let mut link = first;
    // Each extension comes at most once, which also ends a chain that loops.
    let mut allowed = extensions.to_vec();
    while let Some(next) = link.next.as_ref() {
        let position = allowed.iter().position(|tag| *tag == next.tag);
        let refusal = || Status::unimplemented(format!("structure type {} here", next.tag));
        allowed.swap_remove(position.ok_or_else(refusal)?);
        link = next;
    }
    checked(first)
}

/// [`structure`], for one that has grown at its end. If it has its `former_size`, the fields that
/// came since are zero.
pub unsafe fn grown<T: Structure + Copy>(
    pointer: *const T,
    former_size: usize,
    extensions: &[loomc_structure_type_t],
) -> Result<T> {
    if (pointer.cast::<Header>().as_ref()).is_none_or(|it| it.size != former_size) {
        return structure(pointer, extensions).copied();
    }
    let mut whole = MaybeUninit::<T>::zeroed();
    let header = whole.as_mut_ptr().cast::<Header>();
    (header.cast::<u8>()).copy_from_nonoverlapping(pointer.cast(), former_size);
    (*header).size = size_of::<T>();
    structure(header.cast::<T>(), extensions)?;
    (*header).size = former_size;
    Ok(whole.assume_init())
}

/// One structure of a chain.
#[derive(Clone, Copy)]
pub struct Link(*const Header);

impl Link {
    /// `None` if it is of another type.
    pub unsafe fn get<'a, T: Structure>(self) -> Result<Option<&'a T>> {
        let is_wanted = (*self.0).tag == T::TYPE;
        is_wanted.then(|| checked(self.0)).transpose()
    }
}

/// A chain that [`structure`] has checked, in order.
pub unsafe fn links(next: *const c_void) -> impl Iterator<Item = Link> {
    let link = |header: *const Header| (!header.is_null()).then_some(Link(header));
    std::iter::successors(link(next.cast()), move |it| link((*it.0).next))
}

/// The `T` in a chain that [`structure`] has checked.
pub unsafe fn extension<'a, T: Structure>(next: *const c_void) -> Result<Option<&'a T>> {
    links(next).find_map(|it| it.get().transpose()).transpose()
}

unsafe fn checked<'a, T: Structure>(header: *const Header) -> Result<&'a T> {
    let Header { tag, size, .. } = *header;
    if ![0, T::TYPE].contains(&tag) || (1..size_of::<T>()).contains(&size) {
        return Err(Status::invalid(format!(
            "expected structure type {} of {} bytes, and found type {tag} of {size}",
            T::TYPE,
            size_of::<T>()
        )));
    }
    Ok(&*header.cast())
}
