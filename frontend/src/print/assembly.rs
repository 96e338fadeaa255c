//! Bodies of machine instructions, with the word `asm` or in the generic form, and `low.kernel.def`.

use super::Printer;
use crate::extras::Extra;
use loom_dialects::{Attr, Field, Kind, Notes, Op, Ty, low, spelling::Spelling};

impl Printer {
    pub(super) fn low_kernel(&mut self, kernel: Op, notes: &Notes) {
        self.out += "low.kernel.def";
        self.spelled(kernel, notes, &Spelling::of_low_kernel().variants[0]);
        let config = kernel.block(Field::Workload).and_then(|it| it.last());
        let extents = |field| {
            let values = config.into_iter().flat_map(|it| it.values(field));
            let extents = values.filter_map(|it| it.defining_op()?.literal(Field::Value)?.int());
            Vec::from_iter(extents.map(|it| it.to_string())).join(", ")
        };
        self.out += &format!(" workgroup_size({})", extents(Field::WorkgroupSize));
        let count = extents(Field::Workgroups);
        if count != "1, 1, 1" || Extra::Count.is_in(notes) {
            self.out += &format!(" workgroup_count({count})");
        }
        self.out += &format!(" @{}", kernel.word(Field::SymName));
        let scalars = Vec::from_iter(kernel.body().arguments().filter_map(|it| {
            let mut known = low::SCALAR_REGISTERS.into_iter();
            let register = known.find(|held| it.ty().scalar() == Some(held.0))?.1;
            (!kernel.is_set(Field::AbiLayout)).then_some((it, register))
        }));
        self.names.pick_params(scalars.iter().map(|it| it.0));
        self.enclosed(('(', ')'), scalars, |p, (parameter, register)| {
            p.definition(parameter);
            p.out += &format!(": {register}");
        });
        self.out.push(' ');
        if !Extra::Variant.is_in(notes) {
            self.out += "asm ";
        }
        self.region(kernel.region(1));
    }

    pub(super) fn branch(&mut self, op: Op) {
        self.out += &format!("{} ", op.name());
        if let Some(condition) = op.optional(Field::Condition) {
            self.value(condition);
            self.out += ", ";
        }
        self.joined(op.successors(), Self::successor);
        let arguments = op.successors().flat_map(|it| it.arguments());
        let passed = Vec::from_iter(op.values(Field::Values).into_iter().zip(arguments));
        if !passed.is_empty() {
            self.enclosed(('(', ')'), passed, |p, (value, argument)| {
                p.value(value);
                p.out += ": ";
                p.type_of(argument);
            });
        }
        if let Some(types) = restated_types(op) {
            self.out += &format!(" : {types}");
        }
    }

    fn assembly_return(&mut self, op: Op) {
        let is_generic = op
            .parent()
            .is_some_and(|it| Extra::Variant.is_in(&it.loc().notes()));
        self.out += if is_generic { "low.return" } else { "return" };
        if op.operand_count() > 0 {
            self.out.push(' ');
            self.joined(op.operands(), Self::value);
            if is_generic {
                self.out += " : ";
                self.joined(op.operands(), Self::type_of);
            }
        }
    }

    pub(super) fn instruction(&mut self, op: Op) {
        if !op.is(Kind::LowInstruction) {
            return self.assembly_return(op);
        }
        let mnemonic = op.text(Field::Mnemonic).unwrap_or_default();
        self.out += &mnemonic;
        if let Some(key) = op.text(Field::Key) {
            self.out += &format!("<{key}>");
        }
        let arguments = op.terms(Field::Arguments);
        let name = mnemonic.strip_prefix("low.").unwrap_or(&mnemonic);
        let is_called = name == "concat" || name == "op";
        match (name, &arguments[..]) {
            _ if is_called => self.enclosed(('(', ')'), arguments, Self::term),
            ("slice", &[source, offset]) => {
                self.out.push(' ');
                self.term(source);
                self.enclosed(('[', ']'), [offset], Self::term);
            }
            (_, []) => {}
            _ => {
                self.out.push(' ');
                self.joined(arguments, Self::term);
            }
        }
        if let Some(last) = op.attr(Field::Constant).or(op.attr(Field::Symbol)) {
            let is_alone = op.terms(Field::Arguments).is_empty();
            self.out += if is_alone { " " } else { ", " };
            self.attribute(&last.decode());
        }
        if let Some(fields) = op.attr(Field::Options) {
            self.out.push(' ');
            self.attribute(&fields.decode());
        }

        if let Some(types) = restated_types(op) {
            self.out += &match is_called || types.is_empty() {
                true => format!(" : ({types}) -> "),
                false => format!(" : {types} -> "),
            };
            if op.result_count() == 0 {
                self.out += "()";
            }
        } else if op
            .results()
            .any(|it| it.ty() != Ty::Opaque("reg".to_owned()))
        {
            self.out += " : ";
        } else {
            return;
        }
        self.joined(op.results(), Self::type_of);
    }
}

fn restated_types(op: Op) -> Option<String> {
    let types = op.attr(Field::OperandTypes)?.elements()?;
    Some(Vec::from_iter(types.filter_map(Attr::text)).join(", "))
}
