//! Types.

use super::{Failed, Parsed, Parser, obsolete};
use crate::{did_you_mean, lexer::Class};
use loom_dialects::{
    Attachment, EncodingRole, Managed, ObjectType, Scalar, Shaped, ShapedKind, Term, Terms, Ty,
};

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Ty> {
        let name = self.expect_class(Class::Word, "a type")?;
        if let Some(scalar) = Scalar::from_name(name.text) {
            return Ok(Ty::Scalar(scalar));
        }
        if let Some(kind) = (ShapedKind::ALL.into_iter()).find(|it| it.name() == name.text) {
            return self.shaped(kind).map(Ty::Shaped);
        }
        match name.text {
            "buffer" => Ok(Ty::Buffer),
            "encoding" if self.eat("<") => {
                let role = self.choice(&EncodingRole::ALL.map(EncodingRole::name))?;
                self.expect(">")?;
                Ok(Ty::Encoding(Some(EncodingRole::ALL[role])))
            }
            "encoding" => Ok(Ty::Encoding(None)),
            "pool" => Ok(Ty::Opaque("pool".into())),
            "ptr" | "ref" => {
                let (is_owner, object) = (name.text == "ref", self.object_type()?);
                Ok(Managed { is_owner, object }.into())
            }
            "channel" | "read" | "write" if self.at("<") => {
                Ok(Ty::Opaque(name.text.to_owned() + &self.angled_text()?))
            }
            "reg" => self.register(),
            dotted if dotted.contains('.') && self.at("<") => {
                Ok(Ty::Opaque(dotted.to_owned() + &self.angled_text()?))
            }
            dotted if dotted.contains('.') => Ok(Ty::Opaque(dotted.to_owned())),
            unknown => {
                let known = (Scalar::ALL.map(Scalar::name).into_iter())
                    .chain(ShapedKind::ALL.map(ShapedKind::name))
                    .chain(["buffer", "encoding"]);
                let hint = did_you_mean("", unknown, known);
                self.fail_at(name, format!("unknown type `{unknown}`{hint}"))
            }
        }
    }

    /// `<@T>`, or the two strings that a `type.decl` would give.
    fn object_type(&mut self) -> Parsed<ObjectType> {
        self.expect("<")?;
        let object = if self.token.class == Class::String {
            let provider = self.string()?;
            self.expect(",")?;
            let name = self.string()?;
            ObjectType { provider, name }
        } else {
            let symbol = self.expect_class(Class::Symbol, "a type's symbol such as `@name`")?;
            match self.object_types.get(symbol.name()) {
                Some(object) => object.clone(),
                None if self.skipped_symbols.contains(symbol.name()) => return Err(Failed),
                None => {
                    let known = self.object_types.keys().map(String::as_str);
                    let hint = did_you_mean("@", symbol.name(), known);
                    let message = format!(
                        "no `type.decl` of `{}` comes before this{hint}",
                        symbol.text
                    );
                    return self.fail_at(symbol, message);
                }
            }
        };
        self.expect(">").map(|()| object)
    }

    /// `<class>` or `<class xN>`. The NPU's registers may add the type of their value, after a colon.
    fn register(&mut self) -> Parsed<Ty> {
        self.expect("<")?;
        let class = self.expect_class(Class::Word, "a register class")?.text;
        let mut count = 1;
        if !self.at(">") && !self.at(":") {
            let digits = self.token.text.strip_prefix('x');
            match digits.and_then(|it| it.parse::<u16>().ok()) {
                Some(written @ 1..) => count = written,
                _ => return self.expected("`>` or a count such as `x2`"),
            }
            self.bump();
        }
        let mut held = String::new();
        if self.eat(":") {
            held = format!(" : {}", self.expect_class(Class::Word, "a type")?.text);
            if self.at("<") {
                held += &self.angled_text()?;
            }
        }
        self.expect(">")?;
        Ok(Ty::Opaque(match count {
            1 => format!("reg<{class}{held}>"),
            _ => format!("reg<{class} x{count}{held}>"),
        }))
    }

    fn expect_in_dimensions(&mut self, text: &str) -> Parsed {
        if !self.at(text) {
            return self.expected(&format!("`{text}`"));
        }
        self.bump_in_dimensions();
        Ok(())
    }

    fn dimensions(&mut self) -> Parsed<Terms> {
        let mut dims = Terms::new();
        self.expect_in_dimensions("<")?;
        loop {
            if self.token.class == Class::Integer {
                let token = self.bump_in_dimensions();
                match token.text.parse() {
                    Ok(extent @ 0..) => dims.push(Term::Literal(extent)),
                    _ => return self.fail_at(token, "an extent must lie between 0 and 2^63 - 1"),
                }
            } else if self.eat("[") {
                dims.push(Term::Value(self.mention(Some(Ty::INDEX))?));
                self.expect_in_dimensions("]")?;
            } else {
                return Ok(dims);
            }
            self.expect_in_dimensions("x")?;
        }
    }

    fn shaped(&mut self, kind: ShapedKind) -> Parsed<Shaped> {
        let dims = self.dimensions()?;
        if dims.is_empty() && kind == ShapedKind::Vector {
            return self.expected("an extent such as `4x` or `[%n]x`");
        }
        let name = self.expect_class(Class::Word, "an extent or an element type")?;
        let (element, attachment) = if kind == ShapedKind::View && name.text == "ptr" {
            let cells = self.object_type()?.cells(self.ctx);
            (Scalar::I64, Some(Attachment::Static(cells)))
        } else if let Some(element) = Scalar::from_name(name.text) {
            (element, None)
        } else if matches!(name.text, "ptr" | "ref") {
            return self.fail_at(
                name,
                "only a view holds handles, and only those that are `ptr`",
            );
        } else {
            let hint = did_you_mean("", name.text, Scalar::ALL.map(Scalar::name));
            return self.fail_at(name, format!("unknown element type `{}`{hint}", name.text));
        };
        let mut shaped = Shaped {
            kind,
            dims,
            element,
            attachment,
            align: None,
        };
        let mut has_more = kind != ShapedKind::Vector && self.eat(",");
        if has_more && attachment.is_none() && !(kind == ShapedKind::View && self.at("align")) {
            shaped.attachment = Some(self.attachment()?);
            has_more = kind == ShapedKind::View && self.eat(",");
        }
        if has_more {
            let start = self.token.start;
            self.expect("align")?;
            let align = u64::try_from(self.parenthesized(Self::integer)?);
            shaped.align = align.ok().filter(|it| it.is_power_of_two());
            if shaped.align.is_none() {
                return self.fail_from(start, "an alignment must be a power of two".into());
            }
        }
        self.expect(">").map(|()| shaped)
    }

    fn attachment(&mut self) -> Parsed<Attachment> {
        match self.token.class {
            Class::Value => {
                let layout = Ty::Encoding(Some(EncodingRole::Layout));
                self.mention(Some(layout)).map(Attachment::Value)
            }
            _ if self.at("#dense") && !self.aliases.contains_key("dense") => {
                self.fail_at(self.token, obsolete::DENSE_TYPE)
            }
            _ => {
                let encoding = self.family(0)?;
                Ok(Attachment::Static(self.ctx.attr(&encoding)))
            }
        }
    }
}
