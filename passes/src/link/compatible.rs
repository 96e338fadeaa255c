//! Whether two symbols of one name agree.

use loom_dialects::{Diagnostic, Field, Kind, Op, Predicate, Trait, Ty, Value};

/// The modifiers that either side may leave out, and that must agree where both have them.
const MODIFIERS: [Field; 9] = [
    Field::Convention,
    Field::Purity,
    Field::Inlining,
    Field::Abi,
    Field::Requires,
    Field::ImportModule,
    Field::ImportName,
    Field::ParameterOptions,
    Field::Level,
];

/// The kind of declaration that may stand for a symbol.
pub fn declaration_of(kind: Kind) -> Kind {
    match kind {
        Kind::FuncDef => Kind::FuncDecl,
        Kind::KernelDef => Kind::KernelDecl,
        Kind::CommandProgramDef => Kind::CommandProgramDecl,
        Kind::ConfigDef => Kind::ConfigDecl,
        Kind::LowFuncDef => Kind::LowFuncDecl,
        Kind::PipelineDef => Kind::PipelineDecl,
        kind if kind.has(Trait::TargetRecord) => Kind::TargetDecl,
        Kind::GlobalRodataDef => Kind::GlobalRodataDecl,
        kind => kind,
    }
}

fn mismatch(ours: Op, theirs: Op, what: String) -> Diagnostic {
    let name = ours.word(Field::SymName);
    let error = ours.error(format!("'@{name}' does not match its counterpart: {what}"));
    error.with_note(theirs.loc().span(), "the counterpart is here")
}

/// Turns a parameter or a result of `from` into the one in the same place of `to`.
fn counterpart(from: Op, to: Op) -> impl Fn(Value) -> Value {
    let (from, to) = (from.own_values(), to.own_values());
    move |value| (from.iter().position(|it| *it == value)).map_or(value, |index| to[index])
}

/// Checks that two symbols are of one kind, with the same parameter and result types.
pub(super) fn check_signature(ours: Op, theirs: Op) -> Result<(), Diagnostic> {
    let fail = |what| Err(mismatch(ours, theirs, what));
    if ours.kind().map(declaration_of) != theirs.kind().map(declaration_of) {
        return fail(format!(
            "it is a `{}` here and a `{}` there",
            ours.name(),
            theirs.name()
        ));
    }
    let list = |op: Op, field| -> Vec<Value> {
        op.block(field)
            .into_iter()
            .flat_map(|it| it.arguments())
            .collect()
    };
    let lists = [
        (Field::Workload, "workload argument"),
        (Field::Body, "argument"),
        (Field::Returns, "result"),
    ];
    for (field, noun) in lists {
        let (here, there) = (list(ours, field).len(), list(theirs, field).len());
        if here != there {
            return fail(format!("the {noun} count is {here} here and {there} there"));
        }
    }
    if ours.int(Field::WorkloadCount) != theirs.int(Field::WorkloadCount) {
        return fail("the count of specialization arguments differs".into());
    }
    let translate = counterpart(ours, theirs);
    for (field, noun) in lists {
        let types = |op| {
            list(op, field)
                .into_iter()
                .map(Value::ty)
                .collect::<Vec<Ty>>()
        };
        for (index, (here, there)) in types(ours).iter().zip(types(theirs)).enumerate() {
            if here.map(&translate) != there {
                return fail(format!(
                    "the type of {noun} {index} is {here} here and {there} there"
                ));
            }
        }
    }
    Ok(())
}

/// The predicates of `from`, in terms of the parameters and results of `to`.
pub(super) fn predicates_for(from: Op, to: Op) -> Vec<Predicate> {
    let translate = counterpart(from, to);
    from.predicates()
        .iter()
        .map(|it| it.map(&translate))
        .collect()
}

pub(super) fn is_among(predicate: &Predicate, list: &[Predicate]) -> bool {
    (list.iter()).any(|it| it.relation == predicate.relation && it.arguments == predicate.arguments)
}

/// Checks all that a declaration says against the symbol that it is bound to.
pub(super) fn check(declaration: Op, symbol: Op) -> Result<(), Diagnostic> {
    check_signature(declaration, symbol)?;
    for field in MODIFIERS {
        if let (Some(here), Some(there)) = (declaration.attr(field), symbol.attr(field))
            && here != there
        {
            let (name, here, there) = (
                field.name().replace('_', " "),
                here.decode(),
                there.decode(),
            );
            let what = format!("its {name} is {here} here and {there} there");
            return Err(mismatch(declaration, symbol, what));
        }
    }
    let (here, there) = (predicates_for(declaration, symbol), symbol.predicates());
    let differ =
        here.iter().any(|it| !is_among(it, &there)) || there.iter().any(|it| !is_among(it, &here));
    if differ && !here.is_empty() && !there.is_empty() {
        return Err(mismatch(
            declaration,
            symbol,
            "the `where` predicates differ".into(),
        ));
    }
    Ok(())
}

pub(super) fn check_export(declaration: Op, symbol: Op) -> Result<(), Diagnostic> {
    match (declaration.text(Field::Export), symbol.text(Field::Export)) {
        (Some(here), Some(there)) if here != there => {
            let what = format!("it is exported as {here:?} here and as {there:?} there");
            Err(mismatch(declaration, symbol, what))
        }
        _ => Ok(()),
    }
}

/// Gives `copy` what `declaration` says and it leaves out.
pub(super) fn inherit(declaration: Op, copy: Op) {
    let allowed = copy.kind().map_or(&[][..], |kind| kind.def().attributes);
    let has_field = |field| allowed.iter().any(|it| it.field == field);
    for field in MODIFIERS
        .into_iter()
        .filter(|it| has_field(*it) && !copy.is_set(*it))
    {
        declaration
            .attr(field)
            .into_iter()
            .for_each(|it| copy.set_attr(field, it));
    }
    if has_field(Field::Predicates) && declaration.is_set(Field::Predicates) {
        let mut predicates = copy.predicates();
        for predicate in predicates_for(declaration, copy) {
            if !is_among(&predicate, &predicates) {
                predicates.push(predicate);
            }
        }
        copy.set_predicates(&predicates);
    }
}
