//! Bodies of machine instructions, with the word `asm` or in the generic form, and `low.kernel.def`.

use super::Printer;
use crate::extras::Extra;
use loom_dialects::{Attr, AttrValue, Field, Kind, Notes, Op, Ty, spelling::Spelling};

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
        if count != "1, 1, 1" {
            self.out += &format!(" workgroup_count({count})");
        }
        self.out += &format!(" @{}() ", kernel.word(Field::SymName));
        if !Extra::Variant.is_in(notes) {
            self.out += "asm ";
        }
        self.region(kernel.region(1));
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
        if let Some(constant) = op.text(Field::Constant) {
            self.out += ", ";
            self.attribute(&AttrValue::String(constant.into()));
        }
        if let Some(fields) = op.attr(Field::Options) {
            self.out.push(' ');
            self.attribute(&fields.decode());
        }

        if let Some(types) = op.attr(Field::OperandTypes).and_then(Attr::elements) {
            let types = types.filter_map(Attr::text).collect::<Vec<_>>().join(", ");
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
