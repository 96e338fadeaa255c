//! What to compile, and into what.

use crate::{DebugOptions, Error, ReportMode, Result};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, str::FromStr};

/// A request to a [`Module`](crate::Module): roots, configuration values and the wanted outputs.
///
/// ```
/// use loom_compiler::{Format, Specialization};
///
/// let request = Specialization::new("@matmul")
///     .with_config("tile.rows", 64)
///     .with_format(Format::LlvmText);
/// assert_eq!(request.symbols(), ["matmul"]);
/// assert_eq!(request.configuration()["tile.rows"], "64");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Specialization {
    symbols: Vec<String>,
    config: BTreeMap<String, String>,
    pub(crate) format: Option<Format>,
    pub(crate) listing: bool,
    pub(crate) explain_templates: bool,
    pub(crate) retarget: bool,
    report: ReportMode,
    pub(crate) debug: DebugOptions,
}

impl Specialization {
    /// A request for one kernel, function or command program. The `@` is optional.
    pub fn new(symbol: impl AsRef<str>) -> Self {
        Self::for_symbols([symbol])
    }

    /// A request for several roots, which share one artifact. With none, the roots are the kernels
    /// of the direct sources or, if they have none, their public functions.
    pub fn for_symbols(symbols: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut distinct = Vec::new();
        for symbol in symbols.into_iter().map(|it| bare(it.as_ref())) {
            if !distinct.contains(&symbol) {
                distinct.push(symbol);
            }
        }
        Self {
            symbols: distinct,
            ..Self::default()
        }
    }

    /// Binds the `config.decl` named `key` to a value, spelled as in a source. It replaces an
    /// earlier binding of the key. A key that nothing declares is ignored, but for those that start with
    /// `loom.compiler.`: they make the compiler's own choices, which `docs/loom-tune.md` lists.
    pub fn with_config(mut self, key: impl AsRef<str>, value: impl ToString) -> Self {
        self.set_config(key, value);
        self
    }

    /// [`with_config`](Self::with_config), in place.
    pub fn set_config(&mut self, key: impl AsRef<str>, value: impl ToString) {
        self.config.insert(bare(key.as_ref()), value.to_string());
    }

    /// [`with_config`](Self::with_config) for each key and value.
    pub fn with_configuration(
        self,
        bindings: impl IntoIterator<Item = (impl AsRef<str>, impl ToString)>,
    ) -> Self {
        (bindings.into_iter()).fold(self, |request, (key, value)| {
            request.with_config(key, value)
        })
    }

    /// Asks for another format than the target's loadable one.
    pub fn with_format(self, format: Format) -> Self {
        let format = Some(format);
        Self { format, ..self }
    }

    /// Whether the artifact also has a [`listing`](crate::Artifact::listing).
    pub fn with_listing(self, listing: bool) -> Self {
        Self { listing, ..self }
    }

    /// Whether the diagnostics have a note for each `template.apply`, with the provider that won
    /// and why each other one did not.
    pub fn with_template_explanations(self, explain_templates: bool) -> Self {
        Self {
            explain_templates,
            ..self
        }
    }

    /// Whether a kernel whose source pins it to another processor is compiled for the target, and
    /// not refused. It keeps its subgroup size and the lane layouts of its fragments, or is still
    /// refused. Its templates are selected for the new target.
    pub fn with_retargeting(self, retarget: bool) -> Self {
        Self { retarget, ..self }
    }

    /// Whether the artifact, or the error of a failed compile, has a
    /// [`CompileReport`](crate::CompileReport). The code is the same in every mode.
    pub fn with_report(self, report: ReportMode) -> Self {
        Self { report, ..self }
    }

    /// [`with_report`](Self::with_report), in place.
    pub fn set_report(&mut self, report: ReportMode) {
        self.report = report;
    }

    /// Asks for line tables, watched values or further sanitizers.
    pub fn with_debugging(self, debug: DebugOptions) -> Self {
        Self { debug, ..self }
    }

    /// The report that it asks for.
    pub fn report_mode(&self) -> ReportMode {
        self.report
    }

    /// The roots, without `@`.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    /// The bindings.
    pub fn configuration(&self) -> &BTreeMap<String, String> {
        &self.config
    }

    /// The same outputs for another root, in a module that has its configuration and its watches.
    pub(crate) fn for_bound_kernel(&self, symbol: &str) -> Self {
        Self {
            symbols: vec![symbol.into()],
            config: BTreeMap::new(),
            debug: DebugOptions {
                watches: Vec::new(),
                ..self.debug.clone()
            },
            ..*self
        }
    }
}

fn bare(symbol: &str) -> String {
    symbol.strip_prefix('@').unwrap_or(symbol).into()
}

/// What the bytes of an [`Artifact`](crate::Artifact) are. It parses from, and displays as, the
/// name given with each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Format {
    /// `amdgpu-hsaco`: a code object that HIP and HSA load.
    Hsaco,
    /// `amdgpu-asm`: its assembly text.
    AmdgpuAssembly,
    /// `host-object`: a relocatable ELF object for the `cpu` target.
    HostObject,
    /// `host-asm`: its assembly text.
    HostAssembly,
    /// `llvmir-text`: optimized LLVM IR.
    LlvmText,
    /// `llvmir-bitcode`: the same as bitcode.
    LlvmBitcode,
    /// `host-header`: the C declarations of what a `host-object` defines and needs.
    HostHeader,
    /// `host-library`: a `host-object`, linked as a shared library.
    HostLibrary,
    /// `nvptx-ptx`: PTX text, which NVIDIA's driver loads and `ptxas` assembles.
    Ptx,
    /// `iree-mlir`: MLIR text for IREE, which holds the code and has a function that launches each
    /// kernel. For a CPU or an AMD GPU.
    IreeMlir,
    /// `spirv-binary`, or `spirv`: a module that Vulkan loads.
    Spirv,
    /// `spirv-asm`: its instructions as text.
    SpirvAssembly,
    /// `wasm-binary`: a WebAssembly module with no imports.
    Wasm,
    /// `wasm-loader`: a JavaScript module that loads it, and has a typed function for each export.
    WasmLoader,
    /// `wasm-asm`: its code as LLVM's assembly text.
    WasmAssembly,
}

/// A format with its name, what a manifest calls it, and the extension of its files.
type Row = (Format, &'static str, &'static str, &'static str);

impl Format {
    /// In the order of the cases.
    const ROWS: &[Row] = &[
        (Self::Hsaco, "amdgpu-hsaco", "elf", "hsaco"),
        (Self::AmdgpuAssembly, "amdgpu-asm", "assembly", "s"),
        (Self::HostObject, "host-object", "elf", "o"),
        (Self::HostAssembly, "host-asm", "assembly", "s"),
        (Self::LlvmText, "llvmir-text", "llvmir-text", "ll"),
        (Self::LlvmBitcode, "llvmir-bitcode", "llvmir-bitcode", "bc"),
        (Self::HostHeader, "host-header", "c-header", "h"),
        (Self::HostLibrary, "host-library", "elf", "so"),
        (Self::Ptx, "nvptx-ptx", "assembly", "ptx"),
        (Self::IreeMlir, "iree-mlir", "mlir", "mlir"),
        (Self::Spirv, "spirv-binary", "spirv-binary", "spv"),
        (Self::SpirvAssembly, "spirv-asm", "assembly", "spvasm"),
        (Self::Wasm, "wasm-binary", "wasm-binary", "wasm"),
        (Self::WasmLoader, "wasm-loader", "javascript", "mjs"),
        (Self::WasmAssembly, "wasm-asm", "assembly", "s"),
    ];

    /// Whether the bytes are text.
    pub fn is_text(self) -> bool {
        !matches!(
            self.container(),
            "elf" | "llvmir-bitcode" | "spirv-binary" | "wasm-binary"
        )
    }

    /// What the names of its files end in, without the dot.
    pub fn extension(self) -> &'static str {
        Self::ROWS[self as usize].3
    }

    pub(crate) fn name(self) -> &'static str {
        Self::ROWS[self as usize].1
    }

    pub(crate) fn container(self) -> &'static str {
        Self::ROWS[self as usize].2
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = if name == "spirv" {
            "spirv-binary"
        } else {
            name
        };
        let known = Self::ROWS.iter().find(|row| row.1 == name);
        known.map(|row| row.0).ok_or_else(|| {
            let names = Vec::from_iter(Self::ROWS.iter().map(|row| row.1)).join(", ");
            Error::Invalid(format!("unknown format '{name}'; code is one of {names}"))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
