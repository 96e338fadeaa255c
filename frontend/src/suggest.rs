//! Suggestions for misspelt names.

/// "; did you mean `x`?" for the candidate nearest to `name`, or nothing if none is near. `sigil`
/// is put before the suggestion.
pub fn did_you_mean<'a>(
    sigil: &str,
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    /// The distance takes time in the product of the lengths.
    const LONGEST: usize = 200;
    let allowed = (name.len() / 3).clamp(1, 3);
    (candidates.into_iter())
        .filter(|it| *it != name && it.len().abs_diff(name.len()) <= allowed && it.len() <= LONGEST)
        .map(|candidate| (strsim::osa_distance(name, candidate), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < name.len())
        .min()
        .map_or_else(String::new, |(_, nearest)| {
            format!("; did you mean `{sigil}{nearest}`?")
        })
}

/// [`did_you_mean`] for an op. Ops that do different things differ in a letter or two, so a name that
/// only lacks letters, as `maxf` lacks those of `maxnumf`, comes before any that is merely near.
pub(crate) fn did_you_mean_op<'a>(
    name: &str,
    ops: impl Iterator<Item = &'a str> + Clone,
) -> String {
    let Some((dialect, own)) = name.split_once('.').filter(|it| it.1.len() > 2) else {
        return did_you_mean("", name, ops);
    };
    let siblings = (ops.clone()).filter_map(|it| it.strip_prefix(dialect)?.strip_prefix('.'));
    if siblings.clone().next().is_none() {
        return did_you_mean("", name, ops);
    }
    // The last letter gives the type, as in `addf` and `addi`.
    let (stem, last) = own.split_at(own.floor_char_boundary(own.len() - 1));
    let extends = |it: &&str| match it.strip_prefix(stem).and_then(|it| it.strip_suffix(last)) {
        Some(inner) => !inner.contains('.'),
        None => it.strip_prefix(own).is_some_and(|rest| rest.len() == 1),
    };
    let mut fuller = Vec::from_iter(siblings.clone().filter(extends));
    fuller.sort_by_key(|it| (it.len(), *it));
    match fuller[..] {
        [] => did_you_mean(&format!("{dialect}."), own, siblings),
        [only] => format!("; did you mean `{dialect}.{only}`?"),
        [first, second, ..] => {
            format!("; did you mean `{dialect}.{first}` or `{dialect}.{second}`?")
        }
    }
}
