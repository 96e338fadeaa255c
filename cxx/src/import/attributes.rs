//! Reads the arguments of attributes, and refuses an attribute where it would mean nothing.

use super::{Imported, Importer};
use crate::ast::{Attribute, Decl, DeclId};

/// What any function may have.
pub const OF_FUNCTIONS: [&str; 7] = [
    "device",
    "inline",
    "force_inline",
    "always_inline",
    "noinline",
    "symbol",
    "target",
];

impl<'a> Importer<'a> {
    pub(super) fn check_attributes(
        &self,
        attributes: &[Attribute],
        allowed: &[&str],
        what: &str,
    ) -> Imported {
        match attributes
            .iter()
            .find(|it| !allowed.contains(&it.name.as_str()))
        {
            Some(it) => Err(self.error_at(
                it.at,
                format!("the attribute '{}' does not apply to {what}", it.name),
            )),
            None => Ok(()),
        }
    }

    /// The attributes of a function that is no kernel, and of its parameters.
    pub(super) fn check_helper(&self, id: DeclId) -> Imported {
        let function = &self.ast[id];
        if function.has("kernel") {
            return Err(self.error(format!("the kernel '{}' cannot be called", function.name)));
        }
        let own: &[&str] = match function.body {
            None => &["import"],
            Some(_) if function.has("template_def") => &["template_def", "priority"],
            Some(_) => &[],
        };
        let what = "this function, which is no kernel";
        self.check_attributes(&function.attributes, &[&OF_FUNCTIONS, own].concat(), what)?;
        function.parameters.iter().try_for_each(|it| {
            self.check_attributes(
                &self.ast[*it].attributes,
                &[],
                "a parameter of a function that is no kernel",
            )
        })
    }

    pub(super) fn text_argument(&self, attribute: &Attribute, index: usize) -> Imported<String> {
        let text = attribute
            .arguments
            .get(index)
            .and_then(|it| self.ast.text(*it));
        text.ok_or_else(|| {
            self.error_at(
                attribute.at,
                format!("'loom::{}' needs a string literal", attribute.name),
            )
        })
    }

    pub(super) fn integer_arguments(&self, attribute: &Attribute) -> Imported<Vec<i64>> {
        let integers: Option<_> = attribute
            .arguments
            .iter()
            .map(|it| self.ast.integer(*it))
            .collect();
        let message = || {
            format!(
                "the arguments of '{}' must be integer constants",
                attribute.name
            )
        };
        integers.ok_or_else(|| self.error_at(attribute.at, message()))
    }

    /// What `read` makes of an attribute, on which all the declarations that have it must agree.
    pub(super) fn agreed<T: PartialEq>(
        &self,
        (decl, name): (&'a Decl, &str),
        read: impl Fn(&'a Attribute) -> Imported<T>,
    ) -> Imported<Option<T>> {
        let mut agreed: Option<(T, &Attribute)> = None;
        for attribute in decl.attributes.iter().filter(|it| it.name == name) {
            match (read(attribute)?, &agreed) {
                (value, Some((earlier, other))) if value != *earlier => {
                    let error = self.error_at(
                        attribute.at,
                        format!("conflicting 'loom::{name}' attributes"),
                    );
                    return Err(error.with_note(self.ast.span(other.at), "the other is here"));
                }
                (value, _) => agreed = Some((value, attribute)),
            }
        }
        Ok(agreed.map(|it| it.0))
    }

    /// A string that names a Loom symbol.
    pub(super) fn symbol_argument(&self, attribute: &Attribute, index: usize) -> Imported<String> {
        let name = self.text_argument(attribute, index)?;
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "_$.-".contains(it);
        if name.is_empty() || !name.chars().all(is_allowed) {
            let message =
                format!("{name:?} cannot be a Loom name, which has letters, digits and '_$.-'");
            return Err(self.error_at(attribute.at, message));
        }
        Ok(name)
    }
}
