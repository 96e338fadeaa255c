//! Types, in Loom's spelling or in MLIR's.

use super::{Mentioned, Parser, Written};
use crate::{
    Attachment, EncodingRole, Managed, ObjectType, Scalar, Shaped, ShapedKind, Term, Terms, Ty,
    Type,
    ir::Parsed,
    syntax::{draft::LAYOUT, tokens::is_keyword},
};

/// Whether a type that starts with this token is read as Loom's.
fn starts_loom_type(token: &str) -> bool {
    Scalar::from_name(token).is_some()
        || ShapedKind::ALL.iter().any(|kind| kind.name() == token)
        || matches!(
            token,
            "buffer" | "encoding" | "pool" | "ptr" | "ref" | "reg"
        )
        || is_keyword(token) && token.contains('.')
}

impl Parser {
    /// A type that names no value.
    pub(super) fn plain(&self, ty: Type) -> Written {
        Written {
            ty,
            slots: vec![None; ty.slot_count()],
            start: self.asm.position(),
        }
    }

    pub(super) fn mention(&self, implied: &Ty) -> Parsed<Mentioned> {
        let name = self.usage()?;
        Ok(Mentioned {
            name,
            implied: self.ctx.ty(implied),
            signature: self.signature,
            loc: self.asm.location(name.position())?,
        })
    }

    pub(super) fn ty(&mut self) -> Parsed<Written> {
        let (start, word) = (self.asm.position(), self.peek());
        let ty = if !starts_loom_type(&word) {
            self.asm.ty()?
        } else {
            self.expect(&word)?;
            if let Some(kind) = ShapedKind::ALL.into_iter().find(|it| it.name() == word) {
                let mut slots = Vec::new();
                let ty = self.ctx.ty(&Ty::Shaped(self.shaped(kind, &mut slots)?));
                return Ok(Written { ty, slots, start });
            }
            self.ctx.ty(&self.unshaped(word)?)
        };
        Ok(Written {
            start,
            ..self.plain(ty)
        })
    }

    fn unshaped(&mut self, word: String) -> Parsed<Ty> {
        Ok(match word.as_str() {
            "buffer" => Ty::Buffer,
            "encoding" if self.asm.eat("<") => {
                let role = self.choice(&EncodingRole::ALL.map(EncodingRole::name))?;
                self.expect(">")?;
                Ty::Encoding(Some(EncodingRole::ALL[role]))
            }
            "encoding" => Ty::Encoding(None),
            "ptr" | "ref" => {
                let (is_owner, object) = (word == "ref", self.object_type()?);
                Managed { is_owner, object }.into()
            }
            "reg" if self.asm.eat("<") => {
                let mut spelling = format!("reg<{}", self.word("a register class")?);
                if !self.at(">") {
                    spelling += &format!(" {}", self.word("`>` or a count such as `x2`")?);
                }
                self.expect(">")?;
                Ty::Opaque(format!("{}>", spelling.trim_end_matches(" x1")))
            }
            _ => Scalar::from_name(&word).map_or(Ty::Opaque(word), Ty::Scalar),
        })
    }

    /// `<"provider", "name">`
    fn object_type(&mut self) -> Parsed<ObjectType> {
        self.expect("<")?;
        let provider = self.string()?;
        self.expect(",")?;
        let name = self.string()?;
        self.expect(">").map(|()| ObjectType { provider, name })
    }

    /// The type as MLIR stores it, with a marker in each dynamic slot.
    fn shaped(&mut self, kind: ShapedKind, slots: &mut Vec<Option<Mentioned>>) -> Parsed<Shaped> {
        self.expect("<")?;
        let mut dims = Terms::new();
        loop {
            for extent in self.asm.extents(!dims.is_empty())? {
                slots.extend((extent == Term::DYNAMIC).then_some(None));
                dims.push(Term::Literal(extent));
            }
            if !self.asm.eat("[") {
                break;
            }
            slots.push(Some(self.mention(&Ty::INDEX)?));
            dims.push(Term::Literal(Term::DYNAMIC));
            self.expect("]")?;
        }
        let (mut attachment, mut align) = (None, None);
        let element = if kind == ShapedKind::View && self.asm.eat("ptr") {
            attachment = Some(Attachment::Static(self.object_type()?.cells(self.ctx)));
            Scalar::I64
        } else if let Some(element) = Scalar::from_name(&self.peek()) {
            self.expect(element.name()).map(|()| element)?
        } else {
            return self.expected("an extent or an element type");
        };

        let mut has_more = self.asm.eat(",");
        if has_more && attachment.is_none() && !self.at("align") {
            attachment = Some(self.attachment(slots)?);
            has_more = self.asm.eat(",");
        }
        if has_more {
            let start = self.asm.position();
            self.expect("align")?;
            let written = u64::try_from(self.parenthesized(|p| p.integer_or("an integer"))?);
            align = written.ok().filter(|it| it.is_power_of_two());
            if align.is_none() {
                return self.asm.fail(start, "an alignment must be a power of two");
            }
        }
        self.expect(">")?;
        Ok(Shaped {
            kind,
            dims,
            element,
            attachment,
            align,
        })
    }

    fn attachment(&mut self, slots: &mut Vec<Option<Mentioned>>) -> Parsed<Attachment> {
        if self.at_sigil(b'%') {
            slots.push(Some(self.mention(&LAYOUT)?));
            return Ok(Attachment::Static(self.ctx.unit()));
        }
        let encoding = self.ctx.attr(&self.family(0)?);
        slots.extend(encoding.is_unit().then_some(None));
        Ok(Attachment::Static(encoding))
    }
}
