//! Link indexes and modules. A module with named roots is the recipe for a link, which the compile
//! carries out: the sources stay parsed, so that costs less than passing linked IR between the calls.

use crate::{
    abi::*,
    describe::describe,
    edition::{Context, Edition},
    foreign::{Out, cleared, extension, grown, required, slice, structure, text, texts},
    outcome::Outcome,
    setup::{Token, likely_compiler},
    specialization::Targeted,
    status::{Result, Status, guard, refuse_other_flags},
};
use loom_compiler::{Compiler, Source, SourceRole, Specialization, link};
use std::{collections::BTreeMap, ffi::c_void, mem::offset_of, sync::Mutex};

/// Both the builder and the index that it makes.
#[derive(Clone, Default)]
pub struct Index {
    sources: Vec<Source>,
    edition: Edition,
}

impl Index {
    /// Adds a source under a name of its own: upstream does not ask that identifiers differ.
    fn add(&mut self, source: &Source, provider: &str, role: SourceRole) {
        let mut names = [source.identifier(), provider].into_iter();
        let name = names.find(|it| !it.is_empty()).unwrap_or("<source>");
        let name = match self.sources.iter().any(|it| it.identifier() == name) {
            true => format!("{name}#{}", self.sources.len()),
            false => name.into(),
        };
        let source = match name == source.identifier() {
            true => source.clone(),
            false => Source::loom(name, source.contents()),
        };
        self.sources.push(source.with_role(role));
    }
}

fn role(role: loomc_link_provider_role_t) -> Result<SourceRole> {
    match role {
        LOOMC_LINK_PROVIDER_ROLE_INPUT => Ok(SourceRole::Direct),
        LOOMC_LINK_PROVIDER_ROLE_LIBRARY => Ok(SourceRole::Library),
        other => Err(Status::invalid(format!("no provider role is {other}"))),
    }
}

pub struct Module {
    pub sources: Vec<Source>,
    pub roots: Vec<String>,
    config: BTreeMap<String, String>,
    options: link::Options,
    /// The one whose target prunes the providers.
    compiler: Option<Compiler>,
    pub edition: Edition,
    /// What `loomc_compile_module` has compiled, for `loomc_emit_module`.
    pub compiled: Mutex<Option<Targeted>>,
}

impl Module {
    /// All of one source.
    pub fn of(source: Source) -> Self {
        let mut options = link::Options::default();
        options.merge = true;
        Self {
            sources: vec![source],
            roots: Vec::new(),
            config: BTreeMap::new(),
            options,
            compiler: None,
            edition: Edition::Current,
            compiled: Mutex::default(),
        }
    }

    unsafe fn recipe(given: &loomc_link_options_t) -> Result<Self> {
        let request = bind(Specialization::default(), &given.config)?;
        let Index { sources, edition } = providers(given)?;
        let mut recipe = Self {
            sources,
            roots: texts(given.root_symbols, given.root_symbol_count)?,
            config: request.configuration().clone(),
            options: link_options(given)?,
            compiler: None,
            edition,
            compiled: Mutex::default(),
        };
        if recipe.options.merge && !recipe.roots.is_empty() {
            return Err(Status::invalid("a merge takes no roots"));
        }
        if let Some(extra) = extension::<loomc_link_extra_options_t>(given.next)? {
            recipe.options.include_input_tests = extra.include_input_tests;
            recipe.compiler = extra.target_profile.cast::<Compiler>().as_ref().cloned();
        }
        for &ordinal in slice(given.root_provider_ordinals, given.root_provider_count)? {
            recipe.add_root_provider(ordinal)?;
        }
        if let Some(targeted) = Targeted::read(given.next)? {
            targeted.check_covers(&recipe.roots)?;
            if recipe.compiler.replace(targeted.compiler).is_some() {
                return Err(Status::invalid("the link is given a target twice"));
            }
        }
        if recipe.compiler.is_some() {
            recipe.options.pruning = link::Pruning::ThisTarget;
        }
        Ok(recipe)
    }

    fn add_root_provider(&mut self, ordinal: usize) -> Result<()> {
        let source = (self.sources.get_mut(ordinal))
            .ok_or_else(|| Status::invalid(format!("no provider has the ordinal {ordinal}")))?;
        if source.role() != SourceRole::Direct {
            *source = source.clone().with_role(SourceRole::RootLibrary);
        } else if !self.options.merge {
            let symbols = self.parsed()?.symbols()?.into_iter();
            let exports = symbols.filter(|it| it.source == ordinal && it.is_export);
            self.roots.extend(exports.map(|it| it.name));
        }
        Ok(())
    }

    fn parsed(&self) -> Result<loom_compiler::Module> {
        let compiler = self.compiler.clone().map_or_else(likely_compiler, Ok)?;
        Ok(compiler.sources(self.sources.clone())?)
    }

    fn linked(&self, options: &link::Options) -> Result<loom_compiler::Result<link::Linked>> {
        let roots = self.roots.iter().filter(|_| !options.merge);
        let request = Specialization::for_symbols(roots).with_configuration(&self.config);
        Ok(self.parsed()?.link(&request, options))
    }

    /// Carries out the link, with `adjust` applied to its options.
    fn link(
        &self,
        adjust: impl FnOnce(&mut link::Options),
    ) -> Result<loom_compiler::Result<Source>> {
        let mut options = self.options.clone();
        adjust(&mut options);
        Ok(self.linked(&options)?.map(|it| it.source().clone()))
    }

    /// The module as one source. An empty name leaves it that of the link.
    pub fn serialize(&self, name: &str, encoding: link::Encoding) -> Result<Source> {
        Ok(self.link(|it| {
            name_result(it, name);
            it.encoding = encoding;
        })??)
    }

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

pub fn check_config_flags(flags: u32) -> Result<()> {
    let known = LOOMC_CONFIG_POLICY_FLAG_REQUIRE_RESOLVED;
    refuse_other_flags(flags, known, "a configuration")
}

unsafe fn bind(
    mut request: Specialization,
    options: &loomc_config_options_t,
) -> Result<Specialization> {
    check_config_flags(options.flags)?;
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
    _context: Option<&Context>,
    options: *const c_void,
    allocator: loomc_allocator_t,
    out: Out<Index>,
) -> loomc_status_t {
    // No host of the early edition knows this name.
    loomc_link_index_builder_create(None, options, allocator, out)
}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_builder_create(
    context: Option<&Context>,
    _options: *const c_void,
    _: loomc_allocator_t,
    out: Out<Index>,
) -> loomc_status_t {
    guard(|| {
        *cleared(out)? = Some(Box::new(Index {
            sources: Vec::new(),
            edition: context.map_or(Edition::Current, |it| it.edition),
        }));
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
        let role = options.map_or(Ok(SourceRole::Direct), |it| role(it.role))?;
        builder.add(source, provider, role);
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
        *out = parsed.map(|_| Box::new(builder.clone()));
        *out_result = Some(outcome.laid_out(builder.edition));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_builder_free(_: Option<Box<Index>>) {}

#[unsafe(no_mangle)]
extern "C" fn loomc_link_index_builder_release(_: Option<Box<Index>>) {}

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
        let options = read_options(options)?;
        let recipe = Module::recipe(&options)?;
        let (sources, edition) = (recipe.sources.clone(), recipe.edition);
        let is_plain = !recipe.options.include_input_exports
            && !recipe.options.include_input_tests
            && recipe.compiler.is_none()
            && options.root_provider_count == 0;
        let mut warnings = Vec::new();
        let linked = if recipe.roots.is_empty() || !is_plain {
            recipe.linked(&recipe.options)?.map(|linked| {
                warnings = linked.diagnostics().to_vec();
                Module {
                    roots: recipe.roots,
                    edition,
                    ..Module::of(linked.source().clone())
                }
            })
        } else if recipe.options.allow_unresolved {
            Ok(recipe)
        } else {
            let quickly = |it: &mut link::Options| {
                (it.pruning, it.verify) = (link::Pruning::Off, false);
                it.require_resolved_config = false;
            };
            recipe.link(quickly)?.map(|_| recipe)
        };
        let (module, mut outcome) = Outcome::of(linked, &sources)?;
        outcome.add_diagnostics(&warnings, &sources);
        (*out, *out_result) = (module.map(Box::new), Some(outcome.laid_out(edition)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_link_describe(
    options: *const loomc_link_options_t,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let out_result = cleared(out_result)?;
        let recipe = Module::recipe(&read_options(options)?)?;
        let (linked, mut outcome) = Outcome::of(recipe.linked(&recipe.options)?, &recipe.sources)?;
        // An invalid provider has failed the link too, with the same diagnostics.
        if let Ok(document) = describe(&recipe.parsed()?, linked.as_ref()) {
            let (kind, name) = (LOOMC_ARTIFACT_KIND_REPORT, &recipe.options.identifier);
            outcome.add_artifact(kind, "loom-link-json", name, document.to_string());
        }
        *out_result = Some(outcome.laid_out(recipe.edition));
        Ok(())
    })
}

unsafe fn read_options(options: *const loomc_link_options_t) -> Result<loomc_link_options_t> {
    let extensions = [
        LOOMC_STRUCTURE_TYPE_LINK_EXTRA_OPTIONS,
        LOOMC_STRUCTURE_TYPE_TARGET_SPECIALIZATION_OPTIONS,
    ];
    let former_size = offset_of!(loomc_link_options_t, module_providers);
    grown(options, former_size, &extensions)
}

/// The sources of the index, and then the modules.
unsafe fn providers(options: &loomc_link_options_t) -> Result<Index> {
    let modules = slice(options.module_providers, options.module_provider_count)?;
    let mut index = match options.link_index.cast::<Index>().as_ref() {
        None if !modules.is_empty() => Index::default(),
        index => required(index, "the index")?.clone(),
    };
    for provider in modules {
        let module = required(provider.module.cast::<Module>().as_ref(), "a provider")?;
        let name = text(provider.provider_name)?;
        let source = module.serialize(name, link::Encoding::Bytecode)?;
        index.add(&source, name, role(provider.role)?);
    }
    Ok(index)
}

unsafe fn link_options(given: &loomc_link_options_t) -> Result<link::Options> {
    let mut options = link::Options::default();
    options.merge = match given.mode {
        LOOMC_LINK_MODE_MERGE => true,
        LOOMC_LINK_MODE_LINK => false,
        other => return Err(Status::invalid(format!("no link mode is {other}"))),
    };
    let known = LOOMC_LINK_FLAG_INCLUDE_INPUT_EXPORTS
        | LOOMC_LINK_FLAG_ALLOW_UNRESOLVED_SYMBOLS
        | LOOMC_LINK_FLAG_STRIP_TEST_SYMBOLS;
    refuse_other_flags(given.flags, known, "a link")?;
    let has = |flag| given.flags & flag != 0;
    // A merge has the exports anyway.
    options.include_input_exports = has(LOOMC_LINK_FLAG_INCLUDE_INPUT_EXPORTS) && !options.merge;
    options.allow_unresolved = has(LOOMC_LINK_FLAG_ALLOW_UNRESOLVED_SYMBOLS);
    options.strip_checks = has(LOOMC_LINK_FLAG_STRIP_TEST_SYMBOLS);
    options.require_resolved_config =
        given.config.flags & LOOMC_CONFIG_POLICY_FLAG_REQUIRE_RESOLVED != 0;
    name_result(&mut options, text(given.module_name)?);
    Ok(options)
}

fn name_result(options: &mut link::Options, name: &str) {
    if !name.is_empty() {
        options.identifier = name.into();
    }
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
        let encoding = match options.format {
            LOOMC_SOURCE_FORMAT_BYTECODE => link::Encoding::Bytecode,
            _ => link::Encoding::Text,
        };
        let source = module.serialize(text(options.identifier)?, encoding)?;
        *out = Some(Box::new(source));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_module_release(_: Option<Box<Module>>) {}
