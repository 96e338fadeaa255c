//! Values, types, attributes and predicates.

use super::Printer;
use loom_dialects::{Attachment, AttrValue, Managed, Predicate, Term, Ty, Value};
use std::fmt::Write;

/// An attribute in Loom's syntax.
pub fn print_attribute(value: &AttrValue) -> String {
    let mut printer = Printer::default();
    printer.attribute(value);
    printer.out
}

/// C's `%.17g`, with `.0` added where that has neither a point nor an exponent.
fn float_text(value: f64) -> String {
    const DIGITS: i32 = 17;
    if !value.is_finite() {
        let sign = if value.is_sign_negative() { "-" } else { "" };
        return [sign, if value.is_nan() { "nan" } else { "inf" }].concat();
    }
    let scientific = format!("{value:.*e}", DIGITS as usize - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("`e` has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is a number");
    if !(-4..DIGITS).contains(&exponent) {
        let mantissa = mantissa.trim_end_matches('0').trim_end_matches('.');
        return format!("{mantissa}e{exponent:+03}");
    }
    let fixed = format!("{value:.*}", (DIGITS - 1 - exponent) as usize);
    let (whole, fraction) = fixed.split_once('.').unwrap_or((&fixed, ""));
    format!("{whole}.{:0<1}", fraction.trim_end_matches('0'))
}

impl Printer {
    /// Prints the items with commas between them.
    pub(super) fn joined<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.out += ", ";
            }
            print(self, item);
        }
    }

    pub(super) fn enclosed<T>(
        &mut self,
        (open, close): (char, char),
        items: impl IntoIterator<Item = T>,
        print: impl FnMut(&mut Self, T),
    ) {
        self.out.push(open);
        self.joined(items, print);
        self.out.push(close);
    }

    pub(super) fn definition(&mut self, value: Value) {
        self.out.push('%');
        self.out += &self.names.definition(value);
    }

    pub(super) fn value(&mut self, value: Value) {
        self.out.push('%');
        self.out += &self.names.usage(value);
    }

    pub(super) fn integer(&mut self, value: i64) {
        _ = write!(self.out, "{value}");
    }

    pub(super) fn term(&mut self, term: Term) {
        match term {
            Term::Literal(literal) => self.integer(literal),
            Term::Value(value) => self.value(value),
        }
    }

    /// `%name: T`
    pub(super) fn param(&mut self, value: Value) {
        self.definition(value);
        self.out += ": ";
        self.type_of(value);
    }

    pub(super) fn param_list(&mut self, values: impl IntoIterator<Item = Value>) {
        self.enclosed(('(', ')'), values, Self::param);
    }

    pub(super) fn type_of(&mut self, value: Value) {
        let key = value.mlir_type();
        if let Some(text) = self.types.get(&key) {
            return self.out += text;
        }
        let (start, ty) = (self.out.len(), value.ty());
        self.ty(&ty);
        if ty.mentions().next().is_none() {
            self.types.insert(key, self.out[start..].to_owned());
        }
    }

    fn managed(&mut self, managed: &Managed) {
        self.out += managed.keyword();
        match self.object_types.get(&managed.object) {
            Some(symbol) => _ = write!(self.out, "<@{symbol}>"),
            None => {
                let identity = [&managed.object.provider, &managed.object.name];
                self.enclosed(('<', '>'), identity, |p, it| p.string(it));
            }
        }
    }

    fn ty(&mut self, ty: &Ty) {
        if let Some(managed) = ty.managed() {
            return self.managed(&managed);
        }
        let Some(shaped) = ty.shaped() else {
            return self.out += &ty.to_string();
        };
        self.out += shaped.kind.name();
        self.out.push('<');
        for dim in &shaped.dims {
            match *dim {
                Term::Literal(extent) => self.integer(extent),
                Term::Value(value) => self.enclosed(('[', ']'), [value], Self::value),
            }
            self.out.push('x');
        }
        match shaped.pointers() {
            Some(managed) => self.managed(&managed),
            None => self.out += shaped.element.name(),
        }
        if let Some(attachment) = shaped.encoding() {
            self.out += ", ";
            match attachment {
                Attachment::Static(encoding) => self.attribute(&encoding.decode()),
                Attachment::Value(value) => self.value(value),
            }
        }
        if let Some(align) = shaped.align {
            _ = write!(self.out, ", align({align})");
        }
        self.out.push('>');
    }

    pub(super) fn predicates(&mut self, predicates: &[Predicate]) {
        self.enclosed(('[', ']'), predicates, |p, predicate| {
            p.out += predicate.spelling;
            p.enclosed(('(', ')'), predicate.arguments.iter().copied(), Self::term);
        });
    }

    pub(super) fn string(&mut self, text: &str) {
        self.out.push('"');
        for character in text.chars() {
            match character {
                '"' => self.out += "\\\"",
                '\\' => self.out += "\\\\",
                '\u{8}' => self.out += "\\b",
                '\u{c}' => self.out += "\\f",
                '\n' => self.out += "\\n",
                '\r' => self.out += "\\r",
                '\t' => self.out += "\\t",
                '\0'..' ' => _ = write!(self.out, "\\u{:04X}", u32::from(character)),
                _ => self.out.push(character),
            }
        }
        self.out.push('"');
    }

    /// `key = value, ...`
    pub(super) fn entries(&mut self, entries: &[(String, AttrValue)]) {
        self.joined(entries, |p, (key, value)| {
            p.out += key;
            p.out += " = ";
            p.attribute(value);
        });
    }

    pub(super) fn attribute(&mut self, value: &AttrValue) {
        match value {
            AttrValue::Float(value) => self.out += &float_text(*value),
            AttrValue::String(text) => self.string(text),
            AttrValue::Bytes(bytes) => {
                self.out += "bytes(\"";
                bytes.iter().for_each(|it| _ = write!(self.out, "{it:02x}"));
                self.out += "\")";
            }
            AttrValue::Array(items) => self.enclosed(('[', ']'), items, Self::attribute),
            AttrValue::Dict(entries) => self.enclosed(('{', '}'), [&entries[..]], Self::entries),
            AttrValue::Family(name, parameters) if value.unsigned().is_none() => {
                self.family(name, parameters)
            }
            plain => _ = write!(self.out, "{plain}"),
        }
    }

    fn family(&mut self, name: &str, parameters: &[(String, AttrValue)]) {
        if !self.aliases.is_empty() {
            let text = print_attribute(&AttrValue::Family(name.to_owned(), parameters.to_vec()));
            if let Some(alias) = self.aliases.get(&text) {
                return self.out += &format!("#{alias}");
            }
        }
        _ = write!(self.out, "#{name}");
        if parameters.is_empty() {
            return;
        }
        let (positional, named): (Vec<_>, Vec<_>) = parameters.iter().partition(|it| it.0 == "_");
        let is_encoding = !name.starts_with("target.") && !name.starts_with("func.");
        let parameters = positional.into_iter().chain(named);
        self.enclosed(('<', '>'), parameters, |p, (key, value)| {
            if key != "_" {
                p.out += key;
                p.out += if is_encoding { "=" } else { " = " };
            }
            p.attribute(value);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::float_text;

    #[test]
    fn floats_print_as_in_c() {
        for (value, text) in [
            (0.5, "0.5"),
            (-0.0, "-0.0"),
            (1e12, "1000000000000.0"),
            (1e16, "10000000000000000.0"),
            (1e17, "1e+17"),
            (0.1, "0.10000000000000001"),
            (0.0001, "0.0001"),
            (0.000001, "9.9999999999999995e-07"),
            (-1e30, "-1e+30"),
            (5e-324, "4.9406564584124654e-324"),
            (f64::NEG_INFINITY, "-inf"),
        ] {
            assert_eq!(float_text(value), text);
        }
    }
}
