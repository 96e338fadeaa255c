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
