//! A ranking, as a table and as JSON.

use loom_runtime::{
    check::{Cause, Failure},
    tune::{Ranking, Settings, Time, Variant, Verdict},
};
use loom_tools::{
    Colour,
    check_json::{self, merge},
    duration, estimated, tell,
};
use serde_json::{Value, json};

/// As `--config-file` takes them.
pub fn config(settings: &Settings) -> Value {
    let value = |text: &String| match serde_json::from_str::<Value>(text) {
        Ok(plain) if (plain.is_number() || plain.is_boolean()) && plain.to_string().eq(text) => {
            plain
        }
        _ => text.as_str().into(),
    };
    Value::Object(
        settings
            .iter()
            .map(|(key, text)| (key.clone(), value(text)))
            .collect(),
    )
}

fn state(ranking: &Ranking, position: usize) -> &'static str {
    let variant = &ranking.variants[position];
    match (
        ranking.variants[0].time().zip(variant.time()),
        &variant.verdict,
    ) {
        (Some(_), _) if position == 0 => "best",
        (Some((best, own)), _) if best.is_surely_below(own) => "slower",
        (Some(_), _) => "tie",
        (None, Verdict::SameCode) => "same",
        (None, _) => "dropped",
    }
}

pub fn document(ranking: &Ranking) -> Value {
    let variants = ranking
        .variants
        .iter()
        .enumerate()
        .map(|(position, variant)| {
            let own =
                json!({"config": config(&variant.settings), "state": state(ranking, position)});
            let failure = match &variant.verdict {
                Verdict::Dropped(failure) => Some(check_json::failure(failure)),
                _ => None,
            };
            merge([own, json!(variant.time()), json!({"failure": failure})])
        });
    json!({
        "target": ranking.target,
        "resumed_count": ranking.resumed,
        "untried_count": ranking.untried,
        "emulation_timed_out": ranking.is_unconfirmed,
        "variants": Vec::from_iter(variants),
    })
}

fn name(variant: &Variant) -> String {
    let bindings = variant
        .settings
        .iter()
        .map(|(key, value)| format!("{key}={value}"));
    match Vec::from_iter(bindings).join(" ") {
        none if none.is_empty() => "as it is".into(),
        all => all,
    }
}

fn reason(failure: &Failure) -> String {
    let kind = match failure.cause {
        Cause::Expectation(_) | Cause::Mismatch => "fails its case",
        Cause::Compile => "does not compile",
        Cause::Input => "cannot be launched",
        Cause::Device => "cannot run",
        Cause::Fault | Cause::Sanitizer => "faults",
        Cause::Timeout => "takes too long",
    };
    let place = failure.location.as_ref().map(|it| format!("{it}: "));
    format!("{kind}: {}{}", place.unwrap_or_default(), failure.message)
}

fn spell(time: &Time) -> String {
    match time {
        Time::Estimated { time, bound, .. } => format!("{}, bound by {bound}", estimated(time)),
        Time::Measured {
            median_ns,
            min_ns,
            max_ns,
            ..
        } => {
            let [median, least, most] = [*median_ns, *min_ns, *max_ns].map(duration);
            format!("measured {median} ({least} to {most})")
        }
    }
}

pub fn table(ranking: &Ranking, keeps_state: bool) {
    let width = ranking
        .variants
        .iter()
        .map(|it| name(it).len())
        .max()
        .unwrap_or(0);
    let best = ranking.variants.first().and_then(Variant::time);
    for (position, variant) in ranking.variants.iter().enumerate() {
        let (state, name) = (format!("{:7}", state(ranking, position)), name(variant));
        tell(&match (&variant.verdict, best.zip(variant.time())) {
            (_, Some((best, time))) => {
                let ratio = time.nanoseconds() / best.nanoseconds();
                format!("{state} {name:width$}  {ratio:.2}  {}", spell(time))
            }
            (Verdict::Dropped(failure), _) => {
                format!(
                    "{} {name:width$}  {}",
                    Colour::Red.paint(&state),
                    reason(failure)
                )
            }
            _ => format!("{state} {name:width$}  changes no instruction"),
        });
    }
    let count = |wanted| {
        (0..ranking.variants.len())
            .filter(|it| state(ranking, *it) == wanted)
            .count()
    };
    let (all, ties, dropped) = (ranking.variants.len(), count("tie"), count("dropped"));
    let basis = match best {
        Some(Time::Estimated { .. }) => format!(" The times are estimates for {}.", ranking.target),
        _ => String::new(),
    };
    tell(&format!(
        "Variants: {all}. Tied with the best: {ties}. Dropped: {dropped}.{basis}"
    ));
    if ranking.resumed > 0 {
        tell(&format!(
            "Taken from an earlier search: {}.",
            ranking.resumed
        ));
    }
    if ranking.is_unconfirmed {
        tell(
            "warning: the emulator ran out of time, so the best variant's machine code is not checked; give a smaller --case",
        );
    }
    if ranking.untried > 0 {
        let advice = match keeps_state {
            true => "the same command goes on with them",
            false => "with --state=FOLDER, a later search goes on where one ends",
        };
        tell(&format!(
            "warning: the budget left {} of the variants untried; {advice}",
            ranking.untried
        ));
    }
}
