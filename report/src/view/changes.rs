//! Pairs the rows of two reports, and compares their figures.

use crate::json::{Named, fields, grouped};
use serde::Serialize;
use serde_json::Value;
use std::hash::Hash;

/// Something in both reports.
#[derive(Serialize)]
pub struct Both<T> {
    pub baseline: T,
    pub candidate: T,
}

impl<T> From<[T; 2]> for Both<T> {
    fn from([baseline, candidate]: [T; 2]) -> Self {
        Self {
            baseline,
            candidate,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Added,
    Removed,
    Unchanged,
    Changed,
}

impl Status {
    pub fn of<T: PartialEq>(sides: &[Option<T>; 2]) -> Self {
        match sides {
            [None, _] => Self::Added,
            [_, None] => Self::Removed,
            [a, b] if a == b => Self::Unchanged,
            _ => Self::Changed,
        }
    }
}

#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub values: Both<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_percent: Option<f64>,
}

impl Change {
    fn of(values: [&Value; 2]) -> Self {
        let [before, after] = values.map(Value::as_i64);
        let delta = after.zip(before).and_then(|(a, b)| a.checked_sub(b));
        let base = before.filter(|it| *it != 0);
        let percent = |(delta, base)| (delta as f64 / base as f64 * 10_000.0).round() / 100.0;
        Self {
            values: values.map(Value::clone).into(),
            delta,
            change_percent: delta.zip(base).map(percent),
        }
    }
}

/// The fields of two objects, whatever their names are.
#[derive(Serialize)]
pub struct Metrics {
    changed: Named<Change>,
    /// Those that only one side has.
    incomplete: Named<Change>,
    unchanged_count: usize,
    unavailable_count: usize,
}

impl Metrics {
    pub fn of(sides: &[Value; 2]) -> Self {
        let mut metrics = Self {
            changed: Named(Vec::new()),
            incomplete: Named(Vec::new()),
            unchanged_count: 0,
            unavailable_count: 0,
        };
        for (key, values) in joined(sides) {
            let change = || (key.clone(), Change::of(values));
            match values.map(Value::is_null) {
                [true, true] => metrics.unavailable_count += 1,
                [false, false] if values[0] == values[1] => metrics.unchanged_count += 1,
                [false, false] => metrics.changed.0.push(change()),
                _ => metrics.incomplete.0.push(change()),
            }
        }
        metrics
    }

    /// `None` if the sides are equal. A side that is absent has no fields.
    pub fn of_unequal(sides: [Option<Value>; 2]) -> Option<Self> {
        (sides[0] != sides[1]).then(|| Self::of(&sides.map(Option::unwrap_or_default)))
    }

    pub fn changes(&self) -> impl Iterator<Item = &(String, Change)> {
        self.changed.0.iter().chain(&self.incomplete.0)
    }
}

/// The keys of either object, with both values.
pub fn joined([a, b]: &[Value; 2]) -> impl Iterator<Item = (&String, [&Value; 2])> {
    let added = fields(b).filter(move |it| a.get(it.0).is_none());
    let keys = fields(a).chain(added).map(|it| it.0);
    keys.map(move |key| (key, [&a[key], &b[key]]))
}

/// Pairs items by identity. Where one side has an identity twice, nothing of it is paired.
pub fn paired<'a, T, K: Hash + Eq>(
    [baseline, candidate]: [impl IntoIterator<Item = &'a T>; 2],
    identity: impl Fn(&'a T) -> K,
) -> Vec<(K, [Option<&'a T>; 2])> {
    let baseline = baseline.into_iter().map(|it| (it, [Some(it), None]));
    let candidate = candidate.into_iter().map(|it| (it, [None, Some(it)]));
    let mut pairs = Vec::new();
    for group in grouped(baseline.chain(candidate), |it| identity(it.0)) {
        match group[..] {
            [(first, [a @ Some(_), _]), (_, [_, b @ Some(_)])] => {
                pairs.push((identity(first), [a, b]))
            }
            _ => pairs.extend(group.into_iter().map(|(it, sides)| (identity(it), sides))),
        }
    }
    pairs
}
