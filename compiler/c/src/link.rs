//! Link indexes and modules. A module is the recipe for a link, which the compile carries out: the
//! sources stay parsed, so that costs less than passing linked IR between the calls.

use crate::{
    abi::*,
    foreign::{Out, cleared, required, slice, structure, text, texts},
    outcome::Outcome,
    setup::{Token, likely_compiler},
    status::{Result, Status, guard, refuse_if},
};
use loom_compiler::{Source, Specialization};
use std::{collections::BTreeMap, ffi::c_void};

/// Both the builder and the index that it makes.
#[derive(Clone, Default)]
pub struct Index {
    sources: Vec<Source>,
    direct: Vec<Source>,
}

pub struct Module {
    pub sources: Vec<Source>,
    pub roots: Vec<String>,
    config: BTreeMap<String, String>,
}

impl Module {
    /// The link's configuration comes first, and a later one may not bind a key again.
    pub unsafe fn request(
        &self,
        roots: &[String],
        more: Option<&loomc_config_options_t>,
    ) -> Result<Specialization> {
        let request = Specialization::for_symbols(roots).with_configuration(&self.config);
        more.into_iter()
            .try_fold(request, |request, more| bind(request, more))
    }
}

unsafe fn bind(
    mut request: Specialization,
    options: &loomc_config_options_t,
) -> Result<Specialization> {
    for binding in slice(options.bindings, options.binding_count)? {
        request = request.with_new_config(text(binding.key)?, text(binding.value)?)?;
    }
    match text(options.json_object)? {
        "" => Ok(request),
        json => Ok(request.with_config_json(json)?),
    }
}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_builder_allocate(
    _context: Option<&Token>,
    _options: *const c_void,
    _: loomc_allocator_t,
    out: Out<Index>,
) -> loomc_status_t {
    guard(|| {
        *cleared(out)? = Some(Box::default());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_link_index_builder_add_source(
    builder: Option<&mut Index>,
    source: Option<&Source>,
    options: Option<&loomc_link_index_source_options_t>,
    out_slot: Option<&mut loomc_link_index_source_slot_t>,
) -> loomc_status_t {
    guard(|| {
        let (builder, source) = (
            required(builder, "the builder")?,
            required(source, "the source")?,
        );
        let ordinal = builder.sources.len();
        let provider = options.map_or(Ok(""), |it| text(it.provider_name))?;
        let names = [source.identifier(), provider]
            .into_iter()
            .filter(|it| !it.is_empty());
        let name = names.chain(["<source>"]).next().unwrap_or_default();
        // Upstream does not ask that identifiers differ.
        let name = match builder.sources.iter().any(|it| it.identifier() == name) {
            true => format!("{name}#{ordinal}"),
            false => name.into(),
        };
        let added = match options.map_or(LOOMC_LINK_PROVIDER_ROLE_INPUT, |it| it.role) {
            LOOMC_LINK_PROVIDER_ROLE_INPUT => builder
                .direct
                .push_mut(Source::loom(name, source.contents()))
                .clone(),
            LOOMC_LINK_PROVIDER_ROLE_LIBRARY => Source::library(name, source.contents()),
            other => return Err(Status::invalid(format!("no provider role is {other}"))),
        };
        builder.sources.push(added);
        if let Some(slot) = out_slot {
            slot.ordinal = ordinal;
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_builder_finish(
    builder: Option<&Index>,
    out: Out<Index>,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out, out_result) = (cleared(out)?, cleared(out_result)?);
        let builder = required(builder, "the builder")?;
        let module = likely_compiler()?.sources(builder.sources.clone())?;
        let (parsed, outcome) = Outcome::of(module.roots(), &builder.sources)?;
        (*out, *out_result) = (parsed.map(|_| Box::new(builder.clone())), Some(outcome));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_builder_free(_: Option<Box<Index>>) {}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_release(_: Option<Box<Index>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_link_module(
    _linker: Option<&Token>,
    _workspace: Option<&Token>,
    options: *const loomc_link_options_t,
    out: Out<Module>,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out, out_result) = (cleared(out)?, cleared(out_result)?);
        let options = structure(options, &[])?;
        refuse_if(options.root_provider_count > 0, "root providers")?;
        refuse_if(options.module_provider_count > 0, "modules as providers")?;
        let index = required(options.link_index.cast::<Index>().as_ref(), "the index")?;
        let roots = texts(options.root_symbols, options.root_symbol_count)?;
        let request = bind(Specialization::for_symbols(&roots), &options.config)?;
        let module = Module {
            sources: match options.mode {
                LOOMC_LINK_MODE_MERGE => index.direct.clone(),
                LOOMC_LINK_MODE_LINK => index.sources.clone(),
                other => return Err(Status::invalid(format!("no link mode is {other}"))),
            },
            config: request.configuration().clone(),
            roots,
        };
        let may_stay_open = options.flags & LOOMC_LINK_FLAG_ALLOW_UNRESOLVED_SYMBOLS != 0;
        let checked = match may_stay_open || module.roots.is_empty() {
            true => Ok(()),
            false => (likely_compiler()?
                .sources(module.sources.clone())?
                .link(&request))
            .map(drop),
        };
        let (linked, outcome) = Outcome::of(checked, &module.sources)?;
        (*out, *out_result) = (linked.map(|()| Box::new(module)), Some(outcome));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_module_serialize_to_source(
    module: Option<&Module>,
    options: *const loomc_module_serialize_options_t,
    _: loomc_allocator_t,
    out: Out<Source>,
) -> loomc_status_t {
    guard(|| {
        let (out, options) = (cleared(out)?, structure(options, &[])?);
        let module = required(module, "the module")?;
        let as_text = options.format != LOOMC_SOURCE_FORMAT_BYTECODE;
        refuse_if(as_text, "serializing a module as text")?;
        let sources = likely_compiler()?.sources(module.sources.clone())?;
        let bytecode = sources.link(&module.request(&module.roots, None)?)?;
        *out = Some(Box::new(Source::loom(text(options.identifier)?, bytecode)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_module_release(_: Option<Box<Module>>) {}
