//! Facts for the author of a program: those of unspecialized source, in words.

use super::{Detail, Facts, Geometry, Range, Uniformity, element_of, fact::marks};
use loom_dialects::{Field, Kind, Op, Scalar, Value, words::Space};

impl Facts {
    /// Analyses a symbol as it is written, so that the answers hold for every target, caller and
    /// configuration. A kernel's coordinates are bounded by what its launch region can give.
    pub fn of_source(symbol: Op) -> Self {
        let facts = Self::of(symbol);
        let launch = symbol.regions().next().and_then(|it| it.entry()?.last());
        let Some(launch) = launch.filter(|op| op.is(Kind::KernelLaunchConfig)) else {
            return facts;
        };
        let mut geometry = Geometry::default();
        for (extents, field) in [
            (&mut geometry.workgroup_size, Field::WorkgroupSize),
            (&mut geometry.workgroup_count, Field::Workgroups),
        ] {
            for (extent, value) in extents.iter_mut().zip(launch.values(field)) {
                *extent = extent.narrowed(facts.range(value));
            }
        }
        Self::with_geometry(symbol, geometry)
    }

    /// A phrase for each thing that is known of the value beyond its type. Uniformity is left to
    /// [`Facts::uniformity_in_words`], as it means something only in a kernel's body.
    pub fn in_words(&self, value: Value) -> Vec<String> {
        let Some(fact) = self.known.get(&value) else {
            return Vec::new();
        };
        let mut phrases = Vec::new();
        let mut say = |holds: bool, phrase: String| phrases.extend(holds.then_some(phrase));
        let has = |mark| fact.marks & mark != 0;
        match (element_of(value), fact.constant()) {
            (None, _) => {}
            (Some(scalar), _) if scalar.is_float() => {
                say(has(marks::NOT_NAN), "never NaN".into());
                say(has(marks::NOT_INF), "never infinite".into());
            }
            (Some(Scalar::I1), Some(constant)) => say(true, format!("always {}", constant != 0)),
            (_, Some(constant)) => say(true, format!("always {constant}")),
            (Some(scalar), None) => {
                let is_bounded = ![Range::of_type(scalar), Range::FULL].contains(&fact.range);
                say(is_bounded, fact.range.to_string());
                say(fact.divisor > 1, format!("a multiple of {}", fact.divisor));
                say(has(marks::POWER_OF_TWO), "a power of two".into());
                say(
                    has(marks::NON_ZERO) && fact.range.contains(0),
                    "never 0".into(),
                );
            }
        }
        match fact.detail {
            Detail::Memory(memory) => {
                let space = format!("{:?}", memory.space).to_lowercase();
                say(memory.space != Space::Unknown, format!("in {space} memory"));
                say(
                    memory.alignment > 1,
                    format!("aligned to {} bytes", memory.alignment),
                );
                say(memory.noalias, "overlaps no other `noalias` buffer".into());
            }
            Detail::Fragment(it) => {
                let role = format!("{:?}", it.role).to_lowercase();
                say(
                    true,
                    format!(
                        "a fragment of the {}×{} `{role}` matrix",
                        it.rows, it.columns
                    ),
                );
            }
            _ => {}
        }
        phrases
    }

    /// `None` for a constant, and for a value that the analysis has not reached.
    pub fn uniformity_in_words(&self, value: Value) -> Option<&'static str> {
        let fact = self
            .known
            .get(&value)
            .filter(|it| it.constant().is_none())?;
        Some(match fact.uniformity {
            Uniformity::Workgroup => "the same across the workgroup",
            Uniformity::Subgroup => "the same across each subgroup",
            Uniformity::Varying => "may differ between invocations",
        })
    }
}
