//! Which definitions in several files are one symbol, because a link may join them.

use super::document::Document;
use loom_dialects::{Kind, Trait};
use loom_frontend::{Definition, Name, Sort};
use loom_passes::declaration_of;

/// One definition or declaration of a document.
#[derive(Clone, Copy)]
pub struct Entity<'a> {
    pub document: &'a Document,
    /// A position in the outline's definitions.
    pub position: usize,
}

/// What a symbol is to the other modules of a link.
#[derive(Clone, Copy, PartialEq)]
enum Linkage {
    /// Another module defines it.
    Declaration,
    /// A key of the configuration or a family of templates, which no one module defines.
    Shared,
    Export,
    /// A declaration binds to it only if its file is a direct input.
    Private,
}

impl PartialEq for Entity<'_> {
    fn eq(&self, other: &Self) -> bool {
        (&self.document.uri, self.position) == (&other.document.uri, other.position)
    }
}

impl<'a> Entity<'a> {
    /// What the name at `offset` means in its own document.
    pub fn at(document: &'a Document, offset: usize) -> Option<Self> {
        let position = document.definition_at(offset)?;
        Some(Self { document, position })
    }

    pub fn definition(self) -> &'a Definition {
        &self.document.analysis().outline.definitions[self.position]
    }

    pub fn name(self) -> &'a Name {
        self.document.analysis().outline.name_of(self.definition())
    }

    /// With its sigil, and without the quotes that MLIR puts around some symbols.
    pub fn spelling(self) -> String {
        self.document.spelling(self.name()).replace('"', "")
    }

    /// With its own name.
    pub fn uses(self) -> impl Iterator<Item = &'a Name> {
        self.document.uses_of(self.position)
    }

    /// Whether other files may have a part in it.
    pub fn is_linked(self) -> bool {
        self.linkage().is_some()
    }

    /// Whether it only stands for a definition in another file.
    pub fn is_placeholder(self) -> bool {
        self.linkage()
            .is_some_and(|it| it.1 == Linkage::Declaration)
    }

    /// With the kind of declaration that stands for it. The run time supplies an import.
    fn linkage(self) -> Option<(Kind, Linkage)> {
        use Kind::*;
        let (definition, name) = (self.definition(), self.name());
        let kind = definition.kind.filter(|_| name.sort == Sort::Symbol)?;
        // The op may not parse, so its modifiers come from the text.
        let modifiers = &self.document.text.as_str()[definition.statement.start..name.range.start];
        let has = |word| {
            (modifiers.lines().filter_map(|it| it.split("//").next()))
                .flat_map(|it| it.split([' ', '\t', '(']))
                .any(|it| it == word)
        };
        let linkage = match kind {
            KernelEntryDecl => return None,
            _ if has("import") => return None,
            ConfigDecl | ConfigDef | TemplateDecl => Linkage::Shared,
            _ if kind.has(Trait::Declaration) => Linkage::Declaration,
            KernelDef | GlobalRodataDef => Linkage::Export,
            _ if kind.has(Trait::TargetRecord) || has("public") || has("linkonce") => {
                Linkage::Export
            }
            _ => Linkage::Private,
        };
        Some((declaration_of(kind), linkage))
    }

    /// All that is one symbol with it in `documents`, which include its own, with itself first.
    ///
    /// Only a declaration joins files. It joins every export that it could bind to, since any of
    /// them may be the one that is linked, or else every private definition.
    pub fn peers(self, documents: impl Iterator<Item = &'a Document>) -> Vec<Self> {
        let Some((class, own)) = self.linkage() else {
            return vec![self];
        };
        let all = documents.flat_map(|document| {
            let count = document.analysis().outline.definitions.len();
            (0..count).map(move |position| Self { document, position })
        });
        let spelling = self.spelling();
        let namesakes =
            all.filter(|it| it.name().sort == Sort::Symbol && it.spelling() == spelling);
        let namesakes = Vec::from_iter(namesakes.filter_map(|it| {
            let (_, linkage) = it.linkage().filter(|it| it.0 == class)?;
            Some((it, linkage))
        }));
        let has = |wanted| namesakes.iter().any(|it| it.1 == wanted);
        let joins = |linkage| match linkage {
            Linkage::Declaration | Linkage::Shared => true,
            Linkage::Export => has(Linkage::Declaration),
            Linkage::Private => has(Linkage::Declaration) && !has(Linkage::Export),
        };
        let others = namesakes
            .iter()
            .filter(|it| joins(own) && joins(it.1) && it.0 != self);
        [self].into_iter().chain(others.map(|it| it.0)).collect()
    }
}
