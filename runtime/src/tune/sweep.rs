//! The values to try.

use crate::{Error, Result, error::refuse};
use std::{collections::BTreeMap, str::FromStr};

/// No budget gets through more.
const MOST_VARIANTS: usize = 100_000;

/// The config values of one variant, beside those that all share.
pub type Settings = BTreeMap<String, String>;

/// A key and its values, as in `tile=16,32` or `depth=1..4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub key: String,
    pub values: Vec<String>,
}

impl FromStr for Sweep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, list) = text.split_once('=').unwrap_or_default();
        let key = key.trim().trim_start_matches('@');
        if key.is_empty() {
            refuse!("a sweep is KEY=VALUE,VALUE or KEY=FIRST..LAST");
        }
        // A comma within brackets is a part of its value.
        let mut depth = 0;
        let items = list.split(|it| {
            depth += i32::from("<[({".contains(it)) - i32::from(">])}".contains(it));
            it == ',' && depth == 0
        });
        let mut values = Vec::new();
        for item in items.map(str::trim) {
            match item
                .split_once("..")
                .map(|(a, b)| (a.parse::<i64>(), b.parse::<i64>()))
            {
                _ if item.is_empty() => refuse!("a value of `{key}` is empty"),
                None => values.push(item.to_owned()),
                Some((Ok(first), Ok(last))) if first <= last => {
                    values.extend(
                        (first..=last)
                            .take(MOST_VARIANTS + 1)
                            .map(|it| it.to_string()),
                    );
                }
                Some(_) => refuse!("`{item}` is not a range from one integer up to another"),
            }
        }
        let mut seen = std::collections::HashSet::new();
        values.retain(|it| seen.insert(it.clone()));
        let key = key.into();
        Ok(Self { key, values })
    }
}

/// Every combination, in an order of which any first part spreads over them all.
pub(super) fn variants(sweeps: &[Sweep]) -> Result<Vec<Settings>> {
    let count = (sweeps.iter()).fold(1, |count: usize, it| count.saturating_mul(it.values.len()));
    if count > MOST_VARIANTS {
        refuse!("the sweeps have more than {MOST_VARIANTS} variants");
    }
    let bits = count.next_power_of_two();
    let mirrored = (0..bits).map(|it| it.reverse_bits().unbounded_shr(usize::BITS - bits.ilog2()));
    let variant = |mut number: usize| {
        Settings::from_iter(sweeps.iter().rev().map(|Sweep { key, values }| {
            let value = values[number % values.len()].clone();
            number /= values.len();
            (key.clone(), value)
        }))
    };
    Ok(mirrored.filter(|it| *it < count).map(variant).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn lists_and_ranges_mix() {
        let sweep: Sweep = "@a.b = -1..1, 8,1,#e<x=1, y=2>".parse().unwrap();
        assert_eq!(sweep.key, "a.b");
        assert_eq!(sweep.values, ["-1", "0", "1", "8", "#e<x=1, y=2>"]);
        for bad in ["a", "=1", "a=", "a=1,,2", "a=4..1", "a=1.5..2"] {
            assert!(bad.parse::<Sweep>().is_err(), "{bad}");
        }
    }

    #[test]
    fn each_combination_comes_once_and_the_first_ones_differ() {
        let all = variants(&["a=1..3", "b=1..4"].map(|it| it.parse().unwrap())).unwrap();
        assert_eq!((all.len(), BTreeSet::from_iter(&all).len()), (12, 12));
        assert_eq!(
            BTreeSet::from_iter(all[..3].iter().map(|it| &it["a"])).len(),
            3
        );
        assert_eq!(variants(&[]).unwrap(), [Settings::new()]);
        assert!(variants(&["a=0..9999999999".parse().unwrap()]).is_err());
    }
}
