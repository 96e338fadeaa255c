//! Chooses the provider of a template family for one site.

use crate::{
    Candidate, Decisions, Explanation, Facts, Profile, Range,
    facts::Proof,
    symbols::Symbols,
    target::{Place, Target, unknown_name},
};
use loom_dialects::{
    AttrValue, Diagnostic, Field, Kind, Op, Predicate, Relation, Term, Text, Value,
    words::Convention,
};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// One thing that must be proven at a site.
#[derive(Clone, Debug)]
enum Condition {
    Target(Op),
    SubgroupSize(i64),
    /// A requirement that this compiler does not know, and so never proves.
    Foreign(AttrValue),
    Where(Predicate),
    OnDevice,
    OnHost,
}

impl std::fmt::Display for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Target(record) => write!(f, "`target(@{})`", record.word(Field::SymName)),
            Self::SubgroupSize(size) => write!(f, "`#target.subgroup.size<{size}>`"),
            Self::Foreign(requirement) => write!(f, "`{requirement}`"),
            Self::Where(predicate) => write!(f, "`{predicate}`"),
            Self::OnDevice => f.write_str("`device`"),
            Self::OnHost => f.write_str("`host`"),
        }
    }
}

/// A provider or a family's declaration, with its conditions read once.
pub(crate) struct Guarded {
    pub op: Op,
    priority: i64,
    conditions: Vec<Condition>,
}

impl Guarded {
    pub fn new(op: Op, symbols: &Symbols) -> Self {
        let place = match Convention::find(op).filter(|_| !op.is(Kind::TemplateDecl)) {
            Some(Convention::Host) => Some(Condition::OnHost),
            Some(Convention::Device) => Some(Condition::OnDevice),
            _ => None,
        };
        let target = op.text(Field::Target).and_then(|name| symbols.get(&name));
        let requires = op.attr(Field::Requires).and_then(|it| it.elements());
        let requires = requires.into_iter().flatten().map(|requirement| {
            let requirement = requirement.decode();
            match &requirement {
                AttrValue::Family(name, parameters) if name == "target.subgroup.size" => {
                    (parameters.first().and_then(|it| it.1.int())).map(Condition::SubgroupSize)
                }
                _ => None,
            }
            .unwrap_or(Condition::Foreign(requirement))
        });
        let predicates = op
            .predicates()
            .into_iter()
            .filter(|it| is_precondition(op, it));
        Self {
            op,
            priority: op.int(Field::Priority).unwrap_or(0),
            conditions: (place.into_iter().chain(target.map(Condition::Target)))
                .chain(requires)
                .chain(predicates.map(Condition::Where))
                .collect(),
        }
    }

    /// A parameter that must equal a literal, and the literal.
    fn key(&self) -> Option<(usize, i64)> {
        self.conditions
            .iter()
            .find_map(|condition| match condition {
                Condition::Where(Predicate {
                    relation: Relation::Eq,
                    arguments,
                    ..
                }) => match arguments[..] {
                    [Term::Value(parameter), Term::Literal(literal)] => {
                        Some((parameter.position(), literal))
                    }
                    _ => None,
                },
                _ => None,
            })
    }

    fn name(&self) -> Text {
        self.op.word(Field::SymName)
    }
}

/// Whether a predicate of `symbol` speaks of its parameters alone, and of no result.
pub(crate) fn is_precondition(symbol: Op, predicate: &Predicate) -> bool {
    let mut values = predicate.arguments.iter().filter_map(|it| it.value());
    values.all(|value| value.block() == symbol.block(Field::Body))
}

/// `target(@t)` on a template tests an identity, so an override in `@t` would be ignored. Like
/// upstream, we let that pass in a provider that is rejected or outranked.
pub(crate) fn check_identity(template: Op, symbols: &Symbols) -> Result<(), Diagnostic> {
    let Some(record) = (template.text(Field::Target)).and_then(|name| symbols.get(&name)) else {
        return Ok(());
    };
    let options = record.attr(Field::Options);
    let options = options.as_ref().and_then(|it| it.entries());
    let Some((key, _)) = options.into_iter().flatten().next() else {
        return Ok(());
    };
    let condition = Condition::Target(record);
    let error = template.error(format!(
        "{condition} on a template tests the processor alone, and its record sets `{key}`"
    ));
    let hint = "a subgroup size is tested by `requires [#target.subgroup.size<N>]`";
    Err(error.with_note(record.loc().span(), hint))
}

pub(crate) struct Family {
    declaration: Guarded,
    /// The best priority first.
    providers: Vec<Guarded>,
    /// The providers that want a parameter to equal a literal, by parameter and then by literal. A
    /// site with a constant there looks at one bucket, so its cost does not grow with the family.
    keyed: Vec<(usize, FxHashMap<i64, Vec<usize>>)>,
    unkeyed: Vec<usize>,
}

impl Family {
    pub fn new(declaration: Op, symbols: &Symbols) -> Self {
        let members = symbols.providers.get(&declaration.word(Field::SymName));
        let mut providers: Vec<Guarded> = (members.into_iter().flatten())
            .map(|op| Guarded::new(*op, symbols))
            .collect();
        providers.sort_by_key(|it| (Reverse(it.priority), it.name()));
        let (mut keyed, mut unkeyed) = (
            Vec::<(usize, FxHashMap<i64, Vec<usize>>)>::new(),
            Vec::new(),
        );
        for (index, provider) in providers.iter().enumerate() {
            let Some((parameter, literal)) = provider.key() else {
                unkeyed.push(index);
                continue;
            };
            let position = keyed
                .iter()
                .position(|it| it.0 == parameter)
                .unwrap_or_else(|| {
                    keyed.push((parameter, FxHashMap::default()));
                    keyed.len() - 1
                });
            keyed[position].1.entry(literal).or_default().push(index);
        }
        let declaration = Guarded::new(declaration, symbols);
        Self {
            declaration,
            providers,
            keyed,
            unkeyed,
        }
    }

    pub fn name(&self) -> Text {
        self.declaration.name()
    }

    /// Refuses a target that no table has, and overrides in the family's own. An `amdgpu.target` gets
    /// only a warning, since a library may have providers for GPUs that are newer than the table.
    pub fn check_targets(
        &self,
        profile: Option<&Profile>,
        symbols: &Symbols,
        decisions: &mut Decisions,
    ) -> Result<(), Diagnostic> {
        for guarded in self.providers.iter().chain([&self.declaration]) {
            for condition in &guarded.conditions {
                if let (Condition::Target(record), Some(profile)) = (condition, profile)
                    && let Some(unknown) = unknown_name(*record, profile)
                {
                    if record.is(Kind::TargetDef) {
                        return Err(unknown);
                    }
                    let place = guarded.op.loc().span();
                    decisions.warn(unknown.with_note(place, "so this applies to no target"));
                }
            }
        }
        check_identity(self.declaration.op, symbols)
    }

    /// The providers that the constants at a site do not rule out, the best priority first.
    fn shortlist(&self, site: &Site) -> Vec<usize> {
        let mut indices = self.unkeyed.clone();
        for (parameter, buckets) in &self.keyed {
            match site.facts.constant(site.arguments[*parameter]) {
                Some(constant) => indices.extend(buckets.get(&constant).into_iter().flatten()),
                None => indices.extend(buckets.values().flatten()),
            }
        }
        indices.sort_unstable();
        indices
    }
}

/// An application, and what is known where it stands.
pub(crate) struct Site<'a> {
    pub facts: &'a Facts,
    pub arguments: &'a [Value],
    pub target: &'a Target,
    pub subgroup_size: Range,
    pub profile: Option<&'a Profile>,
    pub place: Place,
    pub symbols: &'a Symbols,
    /// Whether no more facts will come, so that what is undecided is out.
    pub is_final: bool,
}

pub(crate) enum Choice {
    Selected(Op),
    /// More facts may come. These providers could still win.
    Waiting(Vec<Op>),
    /// The providers that tie, if that is the reason.
    Failed(String, Vec<Op>),
}

impl Site<'_> {
    fn prove(&self, condition: &Condition) -> Proof {
        match condition {
            Condition::Target(record) => self.target.satisfies(*record, self.profile),
            Condition::SubgroupSize(size) => Proof::new(
                self.subgroup_size.constant() == Some(*size),
                !self.subgroup_size.contains(*size),
            ),
            Condition::Foreign(_) => Proof::Unknown,
            Condition::Where(predicate) => self
                .facts
                .prove(&predicate.map(|it| self.arguments[it.position()])),
            // A later link may inline a function into a kernel.
            Condition::OnHost if self.place == Place::Host && !self.is_final => Proof::Unknown,
            Condition::OnHost => Some(self.place != Place::Device).into(),
            Condition::OnDevice => Some(self.place != Place::Program).into(),
        }
    }

    /// The verdict on all conditions, and the first condition that has it.
    fn judge<'g>(&self, guarded: &'g Guarded) -> (Proof, Option<&'g Condition>) {
        let mut unknown = None;
        for condition in &guarded.conditions {
            match self.prove(condition) {
                Proof::Disproven => return (Proof::Disproven, Some(condition)),
                Proof::Unknown => unknown = unknown.or(Some(condition)),
                Proof::Proven => {}
            }
        }
        (
            if unknown.is_some() {
                Proof::Unknown
            } else {
                Proof::Proven
            },
            unknown,
        )
    }

    /// `None` if the conditions of a family, or of a provider that is called by name, are proven.
    fn objection(&self, guarded: &Guarded) -> Option<Choice> {
        let (proof, condition) = self.judge(guarded);
        let (name, condition) = (guarded.name(), condition?);
        Some(match proof {
            Proof::Unknown if !self.is_final => Choice::Waiting(Vec::new()),
            Proof::Unknown => Choice::Failed(
                format!("the condition {condition} of '@{name}' is not proven here"),
                Vec::new(),
            ),
            _ => Choice::Failed(
                format!("the condition {condition} of '@{name}' is false here"),
                Vec::new(),
            ),
        })
    }

    /// Judges `template.call`, which skips the ranking and nothing else.
    pub fn choose_named(&self, family: &Family, provider: &Guarded) -> Choice {
        let objection = self
            .objection(&family.declaration)
            .or_else(|| self.objection(provider));
        objection.unwrap_or(Choice::Selected(provider.op))
    }

    pub fn choose(&self, family: &Family) -> Choice {
        let objection = self.objection(&family.declaration);
        if let Some(failure @ Choice::Failed(..)) = objection {
            return failure;
        }
        let (mut matches, mut undecided) = (Vec::<&Guarded>::new(), Vec::new());
        for provider in family
            .shortlist(self)
            .into_iter()
            .map(|it| &family.providers[it])
        {
            if matches
                .first()
                .is_some_and(|best| provider.priority < best.priority)
            {
                break;
            }
            match self.judge(provider) {
                (Proof::Proven, _) => matches.push(provider),
                (Proof::Unknown, Some(condition)) => undecided.push((provider, condition)),
                _ => {}
            }
        }
        let is_open = objection.is_some() || !undecided.is_empty() || matches.is_empty();
        if is_open && !self.is_final {
            let possible = matches
                .into_iter()
                .chain(undecided.into_iter().map(|it| it.0));
            return Choice::Waiting(possible.map(|it| it.op).collect());
        }
        let name = family.declaration.name();
        let message = match (&matches[..], undecided.first()) {
            ([best, others @ ..], _) => {
                let Some(rival) = others
                    .iter()
                    .find(|it| !crate::equivalence::are_same(best.op, it.op, self.symbols))
                else {
                    return Choice::Selected(best.op);
                };
                let (first, second, priority) = (best.name(), rival.name(), best.priority);
                format!(
                    "'@{name}' is ambiguous here: '@{first}' and '@{second}' both match at priority {priority}"
                )
            }
            ([], Some((best, condition))) => format!(
                "no provider of '@{name}' is proven to apply here; '@{}' would if {condition} were known",
                best.name()
            ),
            ([], None) if family.providers.is_empty() => format!("'@{name}' has no provider"),
            ([], None) => format!("every provider of '@{name}' is rejected here"),
        };
        Choice::Failed(message, matches.iter().map(|it| it.op).collect())
    }

    /// Says why each provider won, lost or stayed undecided.
    pub fn explain(&self, family: &Family, winner: Option<Op>) -> Explanation {
        let best = family.providers.iter().find(|it| Some(it.op) == winner);
        let candidates = family.providers.iter().map(|provider| Candidate {
            name: provider.name().to_string(),
            span: provider.op.loc().span(),
            priority: provider.priority,
            verdict: match (self.judge(provider), best) {
                ((Proof::Disproven, Some(condition)), _) => {
                    format!("is rejected: {condition} is false")
                }
                ((_, Some(condition)), _) => format!("is undecided: {condition} is not known"),
                (_, Some(best)) if best.op == provider.op => "wins".into(),
                (_, Some(best)) if best.priority == provider.priority => {
                    "is the same program as the winner".into()
                }
                (_, Some(_)) => "matches, and loses on priority".into(),
                (_, None) => "matches".into(),
            },
        });
        let parameters = family.declaration.op.body().arguments().zip(self.arguments);
        let facts = parameters.filter_map(|(parameter, argument)| {
            let name = parameter
                .name()
                .unwrap_or_else(|| parameter.position().to_string());
            Some(format!("%{name} is {}", self.facts.describe(*argument)?))
        });
        let size = self
            .subgroup_size
            .constant()
            .map(|it| format!("the subgroup size is {it}"));
        let processor = self
            .profile
            .map(|it| format!("the target is {}", it.processor));
        Explanation {
            candidates: candidates.collect(),
            facts: facts.chain(size).chain(processor).collect(),
        }
    }

    pub fn failure(&self, family: &Family, at: loom_dialects::Loc, message: String) -> Diagnostic {
        const MAX_NOTES: usize = 16;
        let mut explanation = self.explain(family, None);
        explanation.candidates.truncate(MAX_NOTES);
        explanation.annotate(at.error(message))
    }
}
