//! C and C++ import.

use crate::{
    abi::*,
    edition::Context,
    foreign::{Out, cleared, required, slice, structure, text, texts, view},
    link::Module,
    outcome::Outcome,
    setup::{Token, likely_compiler},
    status::{Result, Status, guard, refuse_if},
};
use loom_compiler::{CxxFpModel, CxxSource, Source};
use loom_cxx::Unit;
use std::ptr;

/// Asks the host for each header that the unit may include.
unsafe fn collect_headers(
    source: &mut CxxSource,
    provider: loomc_cxx_source_provider_t,
) -> Result<()> {
    let Some(provide) = provider.fn_ else {
        return Ok(());
    };
    loom_cxx::collect_headers(source, |path| {
        let mut found = ptr::null_mut();
        Status::adopt(provide(provider.user_data, view(path), &mut found))?;
        let header = (!found.is_null()).then(|| Box::from_raw(found.cast::<Source>()));
        Ok(header.map(|it| String::from_utf8_lossy(it.contents()).into()))
    })
}

unsafe fn map_paths(source: &mut CxxSource, mapper: loomc_cxx_source_path_mapper_t) -> Result<()> {
    let Some(map) = mapper.fn_ else {
        return Ok(());
    };
    for path in source.headers.keys().chain([&source.identifier]) {
        let mut name = view(path);
        Status::adopt(map(mapper.user_data, view(path), &mut name))?;
        (source.source_identifiers).insert(path.clone(), text(name)?.into());
    }
    Ok(())
}

unsafe fn unit(input: &Source, options: *const loomc_cxx_import_options_t) -> Result<Unit> {
    let name = Some(input.identifier()).filter(|it| !it.is_empty());
    let mut source = CxxSource::new(
        name.unwrap_or("<source>"),
        String::from_utf8_lossy(input.contents()),
    );
    if options.is_null() {
        return Unit::new(source).map_err(Status::invalid);
    }
    let options = structure(options, &[])?;
    let (standard, triple) = (text(options.standard)?, text(options.triple)?);
    let is_lp64 = options.data_model == LOOMC_CXX_DATA_MODEL_LP64;
    let is_ours = is_lp64 && (triple.is_empty() || loom_cxx::has_our_layout(triple));
    refuse_if(
        !is_ours,
        "a layout of C types other than that of x86-64 Linux",
    )?;
    if options.flags & !LOOMC_CXX_IMPORT_FLAG_NO_BUILTIN_INCLUDES != 0 {
        return Err(Status::invalid(format!(
            "no import flags are {}",
            options.flags
        )));
    }
    if !standard.is_empty() {
        source.standard = standard.parse().map_err(|it: String| Status::invalid(it))?;
    }
    source.fp_model = match options.fp_model {
        LOOMC_CXX_FP_MODEL_PRECISE => CxxFpModel::Precise,
        LOOMC_CXX_FP_MODEL_FAST => CxxFpModel::Fast,
        other => return Err(Status::invalid(format!("no float model is {other}"))),
    };
    source.include_paths = [
        texts(options.include_paths, options.include_path_count)?,
        texts(
            options.system_include_paths,
            options.system_include_path_count,
        )?,
    ]
    .concat();
    for define in slice(options.defines, options.define_count)? {
        (source.defines).push((text(define.name)?.into(), text(define.value)?.into()));
    }
    source.roots = texts(options.roots, options.root_count)?;
    collect_headers(&mut source, options.source_provider)?;
    map_paths(&mut source, options.source_path_mapper)?;
    let mut unit = Unit::new(source).map_err(Status::invalid)?;
    unit.has_builtin_headers = options.flags == 0;
    Ok(unit)
}

/// Imports a unit, which a worker then keeps for the link or the compile that follows.
fn import(unit: &Unit) -> Result<(Option<Source>, Box<Outcome>)> {
    let source = Source::loom(unit.name(), unit.to_bytes());
    let module = likely_compiler()?.sources(vec![source.clone()])?;
    let texts = (unit.texts()).map(|(path, text)| Source::loom(unit.name_of(path), text));
    Outcome::of(module.roots().map(|_| source), &Vec::from_iter(texts))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_module_import_cxx(
    _context: Option<&Context>,
    _workspace: Option<&Token>,
    source: Option<&Source>,
    options: *const loomc_cxx_import_options_t,
    _: loomc_allocator_t,
    out: Out<Module>,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out, out_result) = (cleared(out)?, cleared(out_result)?);
        let (source, outcome) = import(&unit(required(source, "the source")?, options)?)?;
        (*out, *out_result) = (source.map(|it| Box::new(Module::of(it))), Some(outcome));
        Ok(())
    })
}

/// A preamble holds nothing: each import parses its headers again, which gives the same module.
#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_cxx_preamble_create(
    _context: Option<&Context>,
    source: Option<&Source>,
    options: *const loomc_cxx_import_options_t,
    _: loomc_allocator_t,
    out: Out<Token>,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out, out_result) = (cleared(out)?, cleared(out_result)?);
        let source = required(source, "the source")?;
        unit(source, options)?;
        if !loom_cxx::has_includes(&String::from_utf8_lossy(source.contents())) {
            return Err(Status::invalid(
                "a preamble needs a source that includes something",
            ));
        }
        (*out, *out_result) = (Some(Box::default()), Some(Box::default()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_cxx_preamble_release(_: Option<Box<Token>>) {}
