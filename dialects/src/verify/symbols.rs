//! The ops that define or declare a symbol.

use super::{
    Checked, Checker,
    control::arguments,
    types::{fixed, label},
};
use crate::{Attr, AttrValue, Dialect, Field, Kind, ObjectType, Term, Ty, Value};
use loom_core::launch::{Part, Promise};

const TARGET_NUMBERS: &str = "subgroup_size index_bitwidth offset_bitwidth default_pointer_bitwidth \
    max_workgroup_size_x max_workgroup_size_y max_workgroup_size_z max_flat_workgroup_size \
    max_workgroup_storage_bytes max_workgroup_count_x max_workgroup_count_y max_workgroup_count_z \
    max_grid_size_x max_grid_size_y max_grid_size_z max_flat_grid_size contract_feature_bits";
const TARGET_WORDS: &str =
    "codegen_format artifact_format abi linkage export_symbol contract_set_key";

impl Checker {
    pub(super) fn definition(self) -> Checked {
        use Kind::*;
        let op = self.op;
        match self.kind {
            CommandProgramDef | CommandProgramDecl => self.bindings(),
            TemplateDecl | TemplateDef | TemplateUkernel => self.requirements(),
            ConfigDecl | ConfigDef | GlobalConstant | GlobalVariable => self.typed_symbol(),
            GlobalRodataDef => self.power_of_two("the alignment", op.int(Field::Align)),
            AmdgpuTarget | TargetDef | TargetGeneric => self.target_record(),
            PipelineDef | PipelineDecl => self.run_parameters().map(drop),
            TypeDecl => {
                ensure!(
                    self,
                    ObjectType::declared_by(op).is_valid(),
                    "a name is empty or holds a NUL"
                );
                Ok(())
            }
            CheckCase | CheckScenario => self.repetition(),
            FuncDef | FuncDecl => {
                let needs = |part, whole| !op.is_set(part) || op.is_set(whole);
                ensure!(
                    self,
                    needs(Field::ImportName, Field::ImportModule)
                        && needs(Field::AbiOptions, Field::Abi)
                        && needs(Field::ExportOptions, Field::Export),
                    "the details of an `import`, an `abi` or an `export` need that clause"
                );
                self.parameter_options()
            }
            LowFuncDef | LowFuncDecl => op.own_values().into_iter().try_for_each(|value| {
                let ty = value.ty();
                let is_register = matches!(&ty, Ty::Opaque(name) if name.starts_with("reg<"));
                ensure!(
                    self,
                    is_register,
                    "takes and returns registers, and not `{ty}`"
                );
                Ok(())
            }),
            _ => Ok(()),
        }
    }

    pub(super) fn metadata(self) -> Checked {
        let key = self.op.attr(Field::Key);
        let mut earlier = std::iter::successors(self.op.previous(), |it| it.previous());
        match earlier.find(|it| it.is(Kind::MetadataModule) && it.attr(Field::Key) == key) {
            Some(first) => {
                let key = self.op.word(Field::Key);
                let error = self.error(format!("the key {key:?} is already defined"));
                Err(error.with_note(first.loc().span(), "the first definition is here"))
            }
            None => Ok(()),
        }
    }

    fn parameter_options(self) -> Checked {
        let Some(AttrValue::Array(all)) = self.op.attr(Field::ParameterOptions).map(Attr::decode)
        else {
            return Ok(());
        };
        let parameters = arguments(self.op.block(Field::Body));
        self.counts("dictionary", all.len(), parameters.len())?;
        for (options, parameter) in all.iter().zip(parameters) {
            let AttrValue::Dict(entries) = options else {
                return Err(self.error(format!("`{options}` is not a dictionary")));
            };
            for (key, value) in entries {
                ensure!(self, key == "access", "a parameter has no property `{key}`");
                ensure!(
                    self,
                    *value == AttrValue::Word("read".to_owned()),
                    "`access` can only be `read`, and not `{value}`"
                );
                let ty = parameter.ty();
                ensure!(
                    self,
                    ty == Ty::Buffer || ty.as_view().is_some(),
                    "`access` applies to a buffer or a view, and not to `{ty}`"
                );
            }
        }
        Ok(())
    }

    /// The parameters that follow the specialization values.
    fn run_parameters(self) -> Checked<Vec<Value>> {
        let parameters = arguments(self.op.block(Field::Body));
        let first = usize::try_from(self.integer(Field::WorkloadCount)).ok();
        let bindings = first.and_then(|first| parameters.get(first..));
        ensure!(
            self,
            bindings.is_some(),
            "`workload_count` exceeds the parameters"
        );
        Ok(bindings.unwrap_or_default().to_vec())
    }

    fn bindings(self) -> Checked {
        for binding in self.run_parameters()? {
            let ty = binding.ty();
            ensure!(
                self,
                ty == Ty::Buffer || ty.as_view().is_some(),
                "the binding {} has type `{ty}`, but must be a buffer or a view",
                label(binding)
            );
        }
        Ok(())
    }

    fn requirements(self) -> Checked {
        let listed = self.op.attr(Field::Requires).and_then(Attr::elements);
        for requirement in listed.into_iter().flatten().map(Attr::decode) {
            let size = match &requirement {
                AttrValue::Family(name, entries)
                    if name == "target.subgroup.size" && entries.len() == 1 =>
                {
                    requirement.get("_").or(requirement.get("size"))
                }
                _ => None,
            };
            ensure!(
                self,
                size.and_then(AttrValue::int)
                    .is_some_and(|it| (1..=u32::MAX.into()).contains(&it)),
                "`{requirement}` is not `#target.subgroup.size<N>` with a positive N"
            );
        }
        Ok(())
    }

    fn typed_symbol(self) -> Checked {
        let (parts, value) = (self.op.returns(), self.op.attr(Field::Value));
        let is_config = self.kind.dialect() == Dialect::Config;
        if is_config || parts.is_empty() {
            self.counts("type", parts.len(), 1)?;
        }
        let ty = parts[0].ty();
        ensure!(
            self,
            matches!(ty, Ty::Scalar(_) | Ty::Encoding(_)) || !is_config && value.is_none(),
            "the value must be a scalar or an encoding, and not `{ty}`"
        );
        let Some(value) = value else {
            return Ok(());
        };
        if let Some(scalar) = ty.scalar() {
            ensure!(
                self,
                value.literal().is_some(),
                "a value of type `{ty}` must be a literal"
            );
            self.literal(Field::Value, scalar)?;
            return self.meets_predicates(parts[0]);
        }
        let role = self.spec(&value.decode(), &[])?;
        ensure!(
            self,
            ty == Ty::Encoding(None) || ty == Ty::Encoding(Some(role)),
            "the value is a {}, but the type is `{ty}`",
            role.name()
        );
        Ok(())
    }

    /// Checks the value of a `config.def` against its `where` clause.
    fn meets_predicates(self, declared: Value) -> Checked {
        let value = self.op.literal(Field::Value);
        let value = value.filter(|_| self.kind == Kind::ConfigDef);
        let Some((value, ty)) = value.zip(declared.ty().scalar()) else {
            return Ok(());
        };
        for predicate in self.op.predicates() {
            let is_value = |it: &&Term| it.value().is_some();
            let values = vec![value; predicate.arguments.iter().filter(is_value).count()];
            let part = |it: &Term| fixed(*it).map_or(Part::Value(String::new()), Part::Literal);
            let promise = Promise {
                relation: predicate.spelling.to_owned(),
                terms: predicate.arguments.iter().map(part).collect(),
                ty,
            };
            ensure!(
                self,
                promise.check(&values).is_ok(),
                "the value {} violates its constraint `{predicate}`",
                AttrValue::from(value)
            );
        }
        Ok(())
    }

    /// Whether a processor exists, and has these properties, is for the target table to say.
    fn target_record(self) -> Checked {
        let processor = self.op.word(Field::Processor);
        let is_plausible = match self.kind {
            Kind::AmdgpuTarget => processor.starts_with("gfx"),
            Kind::TargetDef => true,
            _ => processor == "reference",
        };
        ensure!(self, is_plausible, "unknown processor `{processor}`");
        let options = self.op.attr(Field::Options);
        let options = options.as_ref().and_then(Attr::entries);
        for (key, value) in options.into_iter().flatten() {
            if key == "processor_mode" && self.kind == Kind::AmdgpuTarget {
                ensure!(
                    self,
                    matches!(value.decode().text(), Some("default" | "cu" | "wgp")),
                    "the processor mode is `default`, `cu` or `wgp`"
                );
                continue;
            }
            let is_among = |words: &str| words.split(' ').any(|word| word == key);
            let is_number = is_among(TARGET_NUMBERS) || key.starts_with("memory_space_");
            ensure!(
                self,
                is_number || is_among(TARGET_WORDS),
                "a target has no property `{key}`"
            );
            ensure!(
                self,
                !is_number || value.int().is_some_and(|it| it >= 0),
                "`{key}` must be an integer that is not negative"
            );
            ensure!(
                self,
                key != "subgroup_size"
                    || self.kind != Kind::AmdgpuTarget
                    || matches!(value.int(), Some(32 | 64)),
                "the subgroup size of an AMD GPU is 32 or 64"
            );
        }
        Ok(())
    }
}
