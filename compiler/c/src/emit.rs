//! The options of an emission, and the artifacts that they ask for.

use crate::{
    abi::*,
    edition::Edition,
    foreign::{Link, links, slice, structure, text},
    outcome::Outcome,
    status::{Result, Status, refuse_if, refuse_other_flags},
};
use loom_compiler::{Artifact, CompileReport, Format, ManifestMode, ReportMode, Specialization};

/// Each mode is at its value in the header, with its name in a dictionary.
const REPORT_MODES: [(&str, ReportMode); 3] = [
    ("none", ReportMode::None),
    ("summary", ReportMode::Summary),
    ("details", ReportMode::Details),
];
const MANIFEST_MODES: [(&str, Option<ManifestMode>); 4] = [
    ("none", None),
    ("summary", Some(ManifestMode::Summary)),
    ("details", Some(ManifestMode::Details)),
    ("analysis", Some(ManifestMode::Details)),
];

/// The artifacts that a call asks for. An empty name stands for the default one.
pub struct Wanted<'a> {
    format: Format,
    name: &'a str,
    code: bool,
    listing: bool,
    pub launch_program: bool,
    manifest: Option<ManifestMode>,
    manifest_name: &'a str,
    pub report: ReportMode,
    report_is_text: bool,
    report_name: &'a str,
}

impl<'a> Wanted<'a> {
    pub unsafe fn read(options: *const loomc_emit_options_t, edition: Edition) -> Result<Self> {
        let mut wanted = Self {
            format: Format::Hsaco,
            name: "",
            code: true,
            listing: false,
            launch_program: false,
            manifest: None,
            manifest_name: "",
            report: ReportMode::None,
            report_is_text: false,
            report_name: "",
        };
        if options.is_null() {
            return Ok(wanted);
        }
        let extensions = [
            LOOMC_STRUCTURE_TYPE_AMDGPU_EMIT_OPTIONS,
            LOOMC_STRUCTURE_TYPE_ARTIFACT_MANIFEST_OPTIONS,
            LOOMC_STRUCTURE_TYPE_COMPILE_REPORT_OPTIONS,
            LOOMC_STRUCTURE_TYPE_OPTION_DICT,
        ];
        let emit = structure(options, &extensions)?;
        if emit.artifact_format.size > 0 {
            wanted.format = text(emit.artifact_format)?.parse()?;
        }
        wanted.name = text(emit.identifier)?;
        let known = LOOMC_EMIT_ARTIFACT_FLAG_PRIMARY | LOOMC_EMIT_ARTIFACT_FLAG_TARGET_LISTING;
        refuse_other_flags(emit.artifact_flags, known, "an emission")?;
        wanted.listing = emit.artifact_flags & LOOMC_EMIT_ARTIFACT_FLAG_TARGET_LISTING != 0;
        wanted.code = emit.artifact_flags != LOOMC_EMIT_ARTIFACT_FLAG_TARGET_LISTING;
        for link in links(emit.next) {
            wanted.read_link(link, edition)?;
        }
        Ok(wanted)
    }

    unsafe fn read_link(&mut self, link: Link, edition: Edition) -> Result<()> {
        if let Some(amdgpu) = link.get::<loomc_amdgpu_emit_options_t>()? {
            let has_globals = amdgpu.runtime_globals != LOOMC_AMDGPU_RUNTIME_GLOBAL_NONE;
            refuse_if(has_globals, "the globals of upstream's sanitizer runtime")?;
        } else if let Some(manifest) = link.get::<loomc_artifact_manifest_options_t>()? {
            self.manifest = numbered(&MANIFEST_MODES, manifest.mode, "a manifest")?;
            self.manifest_name = text(manifest.identifier)?;
        } else if let Some(report) = link.get::<loomc_compile_report_options_t>()? {
            self.report = numbered(&REPORT_MODES, report.mode, "a compile report")?;
            self.report_name = text(report.identifier)?;
            // The early edition has padding in the place of the format.
            if edition == Edition::Current {
                let is_known = report.format <= LOOMC_COMPILE_REPORT_FORMAT_TEXT;
                refuse_if(!is_known, "such a format of a compile report")?;
                self.report_is_text = report.format == LOOMC_COMPILE_REPORT_FORMAT_TEXT;
            }
        } else if let Some(dictionary) = link.get::<loomc_option_dict_t>()? {
            for entry in slice(dictionary.entries, dictionary.entry_count)? {
                self.set(text(entry.key)?, text(entry.value)?)?;
            }
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &'a str) -> Result<()> {
        match key {
            "emit.identifier" => self.name = value,
            "emit.artifact_manifest.mode" => self.manifest = named(&MANIFEST_MODES, key, value)?,
            "emit.artifact_manifest.identifier" => self.manifest_name = value,
            "emit.compile_report.mode" => self.report = named(&REPORT_MODES, key, value)?,
            "emit.compile_report.identifier" => self.report_name = value,
            _ => return Err(Status::unimplemented(format!("the option '{key}'"))),
        }
        Ok(())
    }

    /// The request, with the outputs that these artifacts are made from.
    pub fn asked_of(&self, request: Specialization) -> Specialization {
        (request.with_format(self.format))
            .with_listing(self.listing)
            .with_report(self.report)
    }

    /// A failed compile has only its report.
    pub fn add_artifacts(&self, compiled: &loom_compiler::Result<Artifact>, outcome: &mut Outcome) {
        if let Ok(artifact) = compiled {
            self.add_code(artifact, outcome);
        }
        let report =
            (compiled.as_ref()).map_or_else(|error| error.compiler_report(), Artifact::report);
        if let Some(report) = report {
            self.add_report(report, outcome);
        }
    }

    /// The name that is `given`, or else that of the code with an `ending`.
    fn name(&self, given: &str, ending: &str) -> String {
        match (given, self.name) {
            ("", "") => format!("module.hsaco{ending}"),
            ("", name) => format!("{name}{ending}"),
            _ => given.into(),
        }
    }

    fn add_report(&self, report: &CompileReport, outcome: &mut Outcome) {
        let (format, ending, contents) = match self.report_is_text {
            true => ("loom-compile-report-text", "txt", report.to_text()),
            false => (
                "loom-compile-report-json",
                "json",
                report.json().to_string(),
            ),
        };
        let name = self.name(self.report_name, &format!(".compile-report.{ending}"));
        outcome.add_artifact(LOOMC_ARTIFACT_KIND_REPORT, format, &name, contents);
    }

    fn add_code(&self, artifact: &Artifact, outcome: &mut Outcome) {
        if self.code {
            let kind = match self.format.is_text() {
                true => LOOMC_ARTIFACT_KIND_TEXT,
                false => LOOMC_ARTIFACT_KIND_EXECUTABLE,
            };
            let name = self.name("", "");
            outcome.add_artifact(kind, &self.format.to_string(), &name, artifact.bytes());
        }
        if let Some(listing) = artifact.listing() {
            let name = self.name("", ".listing");
            outcome.add_artifact(LOOMC_ARTIFACT_KIND_TEXT, "amdgpu-assembly", &name, listing);
        }
        if let Some(mode) = self.manifest {
            outcome.add_artifact(
                LOOMC_ARTIFACT_KIND_REPORT,
                "loom-artifact-manifest-json",
                &self.name(self.manifest_name, ".manifest.json"),
                artifact.manifest_with(mode).to_string(),
            );
        }
        if self.launch_program {
            let (kind, name) = (LOOMC_ARTIFACT_KIND_LAUNCH_CONFIG, self.name("", ".launch"));
            outcome.add_artifact(kind, "loom-launch-json", &name, artifact.launch_bytes());
        }
    }
}

fn numbered<T: Copy>(modes: &[(&str, T)], number: u32, of_what: &str) -> Result<T> {
    let found = modes.get(number as usize).map(|it| it.1);
    found.ok_or_else(|| Status::unimplemented(format!("the mode {number} of {of_what}")))
}

fn named<T: Copy>(modes: &[(&str, T)], key: &str, name: &str) -> Result<T> {
    let found = modes.iter().find(|it| it.0 == name).map(|it| it.1);
    found.ok_or_else(|| Status::unimplemented(format!("the value '{name}' of '{key}'")))
}
