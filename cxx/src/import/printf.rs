//! `printf`, as a `kernel.print`.

use super::{Imported, Importer, Val};
use crate::ast::NodeId;
use loom_dialects::{
    AttrValue, Field, Kind, Literal, Scalar,
    format::{self, Amount, Class, Conversion, FormatError, Piece},
};

/// What a string of C holds.
fn before_nul(text: &str) -> &str {
    text.split('\0').next().unwrap_or_default()
}

impl Importer<'_> {
    /// As in CUDA, the result is the number of arguments after the format.
    pub(super) fn printf(&mut self, format: NodeId, arguments: &[NodeId]) -> Imported<Val> {
        let at_format = self.loc(self.ast[format].at);
        let refuse = |error: FormatError| at_format.error(error.to_string());
        let Some(text) = self.ast.text(format) else {
            return Err(at_format.error("the format of 'printf' must be a constant, in UTF-8"));
        };
        let pieces = format::parse(before_nul(&text)).map_err(refuse)?;
        let (wanted, given) = (format::value_count(&pieces), arguments.len());
        if wanted > given {
            return Err(refuse(FormatError::Count { wanted, given }));
        }
        let (mut own, mut values, mut types) = (String::new(), Vec::new(), Vec::new());
        let mut rest = arguments;
        for piece in pieces {
            let conversion = match piece {
                Piece::Text(plain) => {
                    own += &format::escaped(plain);
                    continue;
                }
                Piece::Conversion(conversion) => conversion,
            };
            let taken;
            (taken, rest) = rest.split_at(conversion.value_count());
            if conversion.class == Class::String {
                own += &format::escaped(&self.printed_string(&conversion, taken)?);
                continue;
            }
            own += &conversion.to_string();
            for &argument in taken {
                let Ok(number) = self.number_type(self.ast[argument].ty) else {
                    let message = format!("`{conversion}` in the format takes a number");
                    return Err(self.error_at(self.ast[argument].at, message));
                };
                types.push((number.scalar, number.lanes.is_some()));
                values.push(self.value(argument)?.one());
            }
        }
        rest.iter().try_for_each(|it| self.discard(*it))?;
        format::check(&own, &types).map_err(refuse)?;
        let print = self.b.op(Kind::KernelPrint).values(Field::Values, values);
        print.set(Field::Format, AttrValue::String(own)).finish();
        let count = Literal::Int(given as i64);
        Ok(Val::One(self.constant(count, &Scalar::I32.into())))
    }

    /// What `%s` makes of a constant.
    fn printed_string(&self, conversion: &Conversion, taken: &[NodeId]) -> Imported<String> {
        let Some(text) = self.ast.text(taken[0]).filter(|_| taken.len() == 1) else {
            let message = format!("`{conversion}` in the format takes only a constant string");
            return Err(self.error_at(self.ast[taken[0]].at, message));
        };
        let fixed = |amount| match amount {
            Some(Amount::Fixed(bytes)) => Some(bytes as usize),
            _ => None,
        };
        let text = before_nul(&text);
        let text =
            &text[..text.floor_char_boundary(fixed(conversion.precision).unwrap_or(text.len()))];
        let padding = " ".repeat(
            fixed(conversion.width)
                .unwrap_or(0)
                .saturating_sub(text.len()),
        );
        Ok(match conversion.flags.contains('-') {
            true => format!("{text}{padding}"),
            false => format!("{padding}{text}"),
        })
    }
}
