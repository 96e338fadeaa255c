//! Target profiles, and the handles that upstream's ABI asks for and this library has no use for.

use crate::{
    abi::*,
    foreign::{Out, cleared, extension, structure, text},
    outcome::Outcome,
    status::{Result, Status, guard, refuse_if},
};
use loom_compiler::{
    Compiler, CompilerOptions, ProcessorMode, SanitizerChecks, SanitizerOptions,
    SanitizerReporting, Target,
};
use std::{
    ffi::c_void,
    num::NonZeroUsize,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// The host's threads decide how many compiles run at once, and workers start on demand.
const MAX_WORKERS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// Hosts of this ABI keep a cache of their own.
const MEMORY_CACHE_BYTES: usize = 32 << 20;

/// A handle that holds nothing. It has a size, so that each has an address of its own.
#[derive(Default)]
pub struct Token(#[expect(dead_code)] u8);

type Unread = *const c_void;

/// Every compiler so far, the most recently asked for last.
fn compilers() -> MutexGuard<'static, Vec<Compiler>> {
    static COMPILERS: Mutex<Vec<Compiler>> = Mutex::new(Vec::new());
    COMPILERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn compiler_for(target: &Target, mode: ProcessorMode) -> Result<Compiler> {
    let mut options = CompilerOptions::for_target(target);
    options.processor_mode = mode;
    options.workers = MAX_WORKERS;
    options.memory_cache_bytes = MEMORY_CACHE_BYTES;
    shared_compiler(options)
}

/// The compiler of a target profile, with the sanitizers of a pipeline.
pub fn instrumenting(profile: &Compiler, pipeline: Option<&SanitizerOptions>) -> Result<Compiler> {
    let Some(sanitizer) = pipeline.filter(|it| it.is_enabled()) else {
        return Ok(profile.clone());
    };
    let mut options = profile.options().clone();
    options.sanitizer = *sanitizer;
    shared_compiler(options)
}

fn sanitizer_options(given: &loomc_sanitizer_options_t) -> Result<SanitizerOptions> {
    let has = |bit| given.checks & u64::from(bit) != 0;
    let is_known = given.checks < 2 * u64::from(LOOMC_SANITIZER_CHECK_RACE) && given.flags == 0;
    refuse_if(!is_known, "such checks or flags of a sanitizer")?;
    Ok(SanitizerOptions {
        checks: SanitizerChecks {
            access: has(LOOMC_SANITIZER_CHECK_ACCESS),
            value: has(LOOMC_SANITIZER_CHECK_VALUE),
            operation: has(LOOMC_SANITIZER_CHECK_OPERATION),
            race: has(LOOMC_SANITIZER_CHECK_RACE),
        },
        reporting: match given.reporting_mode {
            LOOMC_SANITIZER_REPORTING_MODE_DEFAULT => SanitizerReporting::Default,
            LOOMC_SANITIZER_REPORTING_MODE_TRAP => SanitizerReporting::Trap,
            LOOMC_SANITIZER_REPORTING_MODE_REPORT_ONLY => SanitizerReporting::ReportOnly,
            other => return Err(Status::invalid(format!("no reporting mode is {other}"))),
        },
    })
}

fn shared_compiler(options: CompilerOptions) -> Result<Compiler> {
    let compiler = Compiler::shared(options)?;
    let mut compilers = compilers();
    compilers.retain(|other| *other != compiler);
    compilers.push(compiler.clone());
    Ok(compiler)
}

/// For parsing and linking, which need no target. Any would do, but the one that will compile has
/// the sources parsed by then.
pub fn likely_compiler() -> Result<Compiler> {
    let latest = compilers().last().cloned();
    latest.map_or_else(
        || compiler_for(&Target::default(), ProcessorMode::Default),
        Ok,
    )
}

fn token(out: Out<Token>) -> loomc_status_t {
    guard(|| {
        *cleared(out)? = Some(Box::new(Token(0)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_target_profile_create_amdgpu(
    _environment: Unread,
    options: *const loomc_amdgpu_profile_options_t,
    _: loomc_allocator_t,
    out: Out<Compiler>,
) -> loomc_status_t {
    guard(|| {
        let out = cleared(out)?;
        let options = structure(
            options,
            &[LOOMC_STRUCTURE_TYPE_AMDGPU_PROFILE_EXECUTION_OPTIONS],
        )?;
        let execution = extension::<loomc_amdgpu_profile_execution_options_t>(options.next)?;
        let mode = match execution.map(|it| it.processor_mode) {
            None | Some(LOOMC_AMDGPU_PROCESSOR_MODE_DEFAULT) => ProcessorMode::Default,
            Some(LOOMC_AMDGPU_PROCESSOR_MODE_CU) => ProcessorMode::ComputeUnit,
            Some(LOOMC_AMDGPU_PROCESSOR_MODE_WGP) => ProcessorMode::WorkgroupProcessor,
            Some(other) => return Err(Status::invalid(format!("no processor mode is {other}"))),
        };
        let target = Target::new(&format!("amdgpu:{}", text(options.identity.target)?))?;
        *out = Some(Box::new(compiler_for(&target, mode)?));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_target_profile_release(_: Option<Box<Compiler>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn loomc_pass_program_create_from_target_pipeline(
    _context: Unread,
    options: *const loomc_target_pipeline_options_t,
    _: loomc_allocator_t,
    out: Out<SanitizerOptions>,
    out_result: Out<Outcome>,
) -> loomc_status_t {
    guard(|| {
        let (out, out_result) = (cleared(out)?, cleared(out_result)?);
        let mut sanitizer = None;
        if !options.is_null() {
            let options = structure(options, &[LOOMC_STRUCTURE_TYPE_SANITIZER_OPTIONS])?;
            let given = extension::<loomc_sanitizer_options_t>(options.next)?;
            sanitizer = given.map(sanitizer_options).transpose()?;
            refuse_if(options.kind != 0, "a pipeline that ends in source Low")?;
        }
        (*out, *out_result) = (
            Some(Box::new(sanitizer.unwrap_or_default())),
            Some(Box::default()),
        );
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn loomc_workspace_trim(_workspace: Unread) {
    let compilers = compilers().clone();
    compilers.iter().for_each(Compiler::trim);
}

/// Each line is the function that makes a [`Token`], what it takes first, and its release.
macro_rules! tokens {
    ($($create:ident($($unread:ident),*), $release:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $create(
            $($unread: Unread,)*
            _: loomc_allocator_t,
            out: Out<Token>,
        ) -> loomc_status_t {
            token(out)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $release(_: Option<Box<Token>>) {}
    )*};
}

tokens! {
    loomc_target_environment_create_amdgpu(), loomc_target_environment_release;
    loomc_workspace_create(_options), loomc_workspace_release;
    loomc_linker_create(_context, _options), loomc_linker_release;
    loomc_compiler_create(_context, _options), loomc_compiler_release;
}

#[unsafe(no_mangle)]
extern "C" fn loomc_pass_program_release(_: Option<Box<SanitizerOptions>>) {}

fn refuse<const N: usize>(what: &str, outs: [Out<Token>; N]) -> loomc_status_t {
    outs.into_iter().for_each(|out| _ = cleared(out));
    guard(|| Err(Status::unimplemented(what)))
}

#[unsafe(no_mangle)]
extern "C" fn loomc_target_environment_create_xdna(
    _: loomc_allocator_t,
    out: Out<Token>,
) -> loomc_status_t {
    refuse("XDNA targets", [out])
}

#[unsafe(no_mangle)]
extern "C" fn loomc_target_profile_create_xdna(
    _environment: Unread,
    _device: loomc_string_view_t,
    _: loomc_allocator_t,
    out: Out<Token>,
) -> loomc_status_t {
    refuse("XDNA targets", [out])
}
