//! The lines of an `asm` body.

use super::Printer;
use loom_dialects::{Attr, Field, Kind, Op, Ty};

impl Printer {
    pub(super) fn instruction(&mut self, op: Op) {
        if op.is(Kind::LowReturn) {
            self.out += if op.operand_count() > 0 {
                "return "
            } else {
                "return"
            };
            return self.joined(op.operands(), Self::value);
        }
        let mnemonic = op.text(Field::Mnemonic).unwrap_or_default();
        self.out += &mnemonic;
        let arguments = op.terms(Field::Arguments);
        match (mnemonic.as_str(), &arguments[..]) {
            ("concat", _) => self.enclosed(('(', ')'), arguments, Self::term),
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
        if let Some(fields) = op.attr(Field::Options) {
            self.out.push(' ');
            self.attribute(&fields.decode());
        }

        if let Some(types) = op.attr(Field::OperandTypes).and_then(Attr::elements) {
            let types = types.filter_map(Attr::text).collect::<Vec<_>>().join(", ");
            self.out += &match mnemonic == "concat" || types.is_empty() {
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
