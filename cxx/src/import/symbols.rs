//! The symbols of the module: which functions it has, what they are called, and what it declares.

use super::{Body, Imported, Importer, Val, emit::named};
use crate::{
    ast::{Constant, DeclId, TypeId},
    source::symbol_of,
};
use loom_dialects::{
    AttrValue, Block, Builder, Diagnostics, Field, Kind, Op, OpBuilder, Predicate, Term, Ty, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Default)]
pub struct Symbols {
    names: FxHashMap<DeclId, String>,
    owners: FxHashMap<String, DeclId>,
    exported: FxHashSet<DeclId>,
    /// The instances of templates that are named as a root spells them.
    instances: FxHashMap<DeclId, String>,
    /// The functions that have been built or are waiting to be, and those of them that wait.
    wanted: FxHashSet<DeclId>,
    pending: Vec<DeclId>,
}

impl Importer<'_> {
    pub(super) fn plain_name(&self, id: DeclId) -> Imported<String> {
        let decl = &self.ast[id];
        let given = self.agreed((decl, "symbol"), |it| self.symbol_argument(it, 0))?;
        let given = given.or_else(|| self.symbols.instances.get(&id).cloned());
        let qualified = decl.qualified.as_ref().filter(|_| !decl.has_c_linkage);
        Ok(given.unwrap_or_else(|| symbol_of(qualified.unwrap_or(&decl.name))))
    }

    /// Gives a function the name that other modules know it by.
    fn claim_name(&mut self, id: DeclId) -> Imported<String> {
        let name = self.plain_name(id)?;
        let owner = *self.symbols.owners.entry(name.clone()).or_insert(id);
        if owner != id {
            let message = format!("two functions are named '@{name}'; give one a 'loom::symbol'");
            let error = self.error_at(self.ast[id].at, message);
            return Err(error.with_note(self.ast.span(self.ast[owner].at), "the other is here"));
        }
        self.symbols.names.insert(id, name.clone());
        Ok(name)
    }

    /// The name of a function that is called, which the module then defines or declares.
    pub(super) fn callee_name(&mut self, id: DeclId) -> Imported<String> {
        self.check_helper(id)?;
        if self.ast[id].has("template_def") {
            return Err(self.error("a provider is reached only through its family"));
        }
        self.want(id)
    }

    fn want(&mut self, id: DeclId) -> Imported<String> {
        if self.symbols.wanted.insert(id) {
            self.symbols.pending.push(id);
        }
        if let Some(name) = self.symbols.names.get(&id) {
            return Ok(name.clone());
        }
        if self.ast[id].body.is_none() || self.ast[id].has("symbol") {
            return self.claim_name(id);
        }
        let plain = self.plain_name(id)?;
        let mut names = [plain.clone()]
            .into_iter()
            .chain((1..).map(|it| format!("{plain}.{it}")));
        let name = names
            .find(|it| !self.symbols.owners.contains_key(it))
            .unwrap_or(plain.clone());
        self.symbols.owners.insert(name.clone(), id);
        self.symbols.names.insert(id, name.clone());
        Ok(name)
    }

    /// Exports a function under a name of its own, or else under `name`.
    pub(super) fn export(&mut self, id: DeclId, name: Option<&str>) -> Imported {
        if let Some(name) = name {
            self.symbols.instances.entry(id).or_insert(symbol_of(name));
        }
        self.claim_name(id)?;
        self.symbols.exported.insert(id);
        Ok(())
    }

    /// Builds a function and all that it calls.
    pub(super) fn import_reached(&mut self, root: DeclId) -> Diagnostics {
        let mut errors = Vec::from_iter(self.want(root).err());
        while let Some(id) = self.symbols.pending.pop() {
            errors.extend(self.import_function(id).err());
        }
        Diagnostics(errors)
    }

    fn import_function(&mut self, id: DeclId) -> Imported {
        let name = self.symbols.names[&id].clone();
        let is_provider = self.ast[id].has("template_def");
        let kind = match self.ast[id].body {
            _ if self.ast[id].has("kernel") => Kind::KernelDef,
            None => Kind::FuncDecl,
            Some(_) if is_provider => Kind::TemplateDef,
            Some(_) => Kind::FuncDef,
        };
        loop {
            self.body = Body::default();
            self.b = Builder::at_end(self.module.body(), self.loc(self.ast[id].at));
            let op = self.header(id, self.symbol(kind, &name))?.finish();
            let outcome = match kind {
                Kind::KernelDef => self.kernel(id, op),
                Kind::FuncDecl => self.signature(id, op).map(drop),
                _ => self.function(id, op),
            };
            if !self.body.is_stale && outcome.is_ok() {
                // What it declared on the way comes before it.
                op.move_to(self.module.body(), None);
                return outcome;
            }
            op.discard();
            if !self.body.is_stale {
                return outcome;
            }
        }
    }

    fn symbol(&self, kind: Kind, name: &str) -> OpBuilder {
        let at = Builder::at_end(self.module.body(), self.b.loc);
        at.op(kind).set(Field::SymName, name)
    }

    fn header(&mut self, id: DeclId, mut op: OpBuilder) -> Imported<OpBuilder> {
        let (decl, ctx) = (&self.ast[id], self.b.ctx());
        op = op.attr(Field::Target, self.target(id)?.map(|it| ctx.symbol(&it)));
        if decl.has("kernel") {
            return Ok(op);
        }
        self.check_helper(id)?;
        if let Some(attribute) = decl.attribute("template_def") {
            let family = attribute
                .arguments
                .first()
                .and_then(|it| self.ast.named(*it));
            let message = "'loom::template_def' takes the function that declares the family";
            let family =
                self.family(family.ok_or_else(|| self.error_at(attribute.at, message))?)?;
            let priority = self.agreed((decl, "priority"), |it| self.integer_arguments(it))?;
            let priority = priority.and_then(|it| it.first().map(|it| ctx.int(*it)));
            return Ok(op
                .attr(Field::Family, ctx.symbol(&family))
                .attr(Field::Priority, priority));
        }
        if let Some(attribute) = decl.attribute("import") {
            op = op.set(
                Field::ImportModule,
                self.text_argument(attribute, 0)?.as_str(),
            );
            if attribute.arguments.len() > 1 {
                op = op.set(
                    Field::ImportName,
                    self.text_argument(attribute, 1)?.as_str(),
                );
            }
        }
        let inlining = match ["inline", "force_inline", "always_inline"]
            .iter()
            .any(|it| decl.has(it))
        {
            _ if decl.body.is_none() => None,
            true => Some("inline"),
            false => decl.has("noinline").then_some("noinline"),
        };
        let public = self.symbols.exported.contains(&id).then(|| ctx.unit());
        Ok(op
            .attr(Field::Inlining, inlining.map(|it| ctx.string(it)))
            .attr(Field::Public, public))
    }

    /// Adds the arguments in which a parameter of this type and name is passed.
    pub(super) fn add_parameter(&self, block: Block, ty: TypeId, decl: Option<DeclId>) -> Imported {
        let (mut types, decl) = (Vec::new(), decl.map(|it| &self.ast[it]));
        let located = |error: loom_dialects::Diagnostic| {
            self.error_at(decl.and_then(|it| it.at), error.message)
        };
        self.flat_types(ty, &mut types).map_err(located)?;
        for (index, ty) in types.iter().enumerate() {
            let mut name = decl.map_or(String::new(), |it| it.name.clone());
            if index > 0 && *ty == Ty::OFFSET && !name.is_empty() {
                name += "_offset";
            }
            let loc = named(self.loc(decl.and_then(|it| it.at)), &[&name]);
            block.add_argument(self.b.ctx().ty(ty), loc);
        }
        Ok(())
    }

    /// Gives a function its parameters and results, and returns its body.
    fn signature(&self, id: DeclId, op: Op) -> Imported<Block> {
        let [body, returns] = [0, 1].map(|it| op.region(it).add_empty_block());
        for &parameter in &self.ast[id].parameters {
            self.add_parameter(body, self.ast[parameter].ty, Some(parameter))?;
        }
        self.add_parameter(returns, self.ast[id].ty, None)?;
        Ok(body)
    }

    /// Builds the body of a symbol in `block`.
    pub(super) fn open_body(
        &mut self,
        block: Block,
        work: impl FnOnce(&mut Self) -> Imported,
    ) -> Imported {
        let name = block
            .parent_op()
            .and_then(Op::symbol_name)
            .unwrap_or_default();
        self.body = Body {
            name: name.to_string(),
            is_stale: self.body.is_stale,
            ..Body::default()
        };
        self.within(block, |this| {
            let marker = this.b.op(Kind::ScfScheduleFence).finish();
            this.body.prologue_end = Some(marker);
            work(this)?;
            this.merge_fences();
            this.unroll_loops();
            marker.erase();
            Ok(())
        })
    }

    /// The values of a function's parameters, from the arguments of the current block.
    pub(super) fn parameters(&mut self, id: DeclId) -> Imported<Vec<Val>> {
        let mut arguments = self.b.block().arguments();
        let next =
            &mut |_: &mut Self, _: &Ty| Ok(arguments.next().expect("each type has an argument"));
        (self.ast[id].parameters.iter())
            .map(|it| self.assemble(self.ast[*it].ty, next))
            .collect()
    }

    fn function(&mut self, id: DeclId, op: Op) -> Imported {
        if self.ast[id].is_variadic {
            return Err(self.error("variadic functions are not supported"));
        }
        self.open_body(self.signature(id, op)?, |this| {
            let (arguments, mut values) = (this.parameters(id)?, Vec::new());
            let result = this.run(id, None, None, arguments)?;
            this.flatten(&result, &mut values)?;
            let end = if op.is(Kind::FuncDef) {
                Kind::FuncReturn
            } else {
                Kind::TemplateReturn
            };
            this.b.op(end).values(Field::Values, values).finish();
            Ok(())
        })
    }

    /// The template family that a function stands for, which the module then declares.
    pub(super) fn family(&mut self, id: DeclId) -> Imported<String> {
        let attribute = self.ast[id].attribute("op");
        let attribute =
            attribute.ok_or_else(|| self.error("a family is declared with LOOM_TEMPLATE_DECL"))?;
        let name = self.symbol_argument(attribute, 1)?;
        if self.module.find_symbol(&name).is_none() {
            let op = self.symbol(Kind::TemplateDecl, &name).finish();
            op.set_loc(self.loc(self.ast[id].at));
            self.signature(id, op)?;
        }
        Ok(name)
    }

    /// The record that `[[loom::target(object)]]` stands for, or that the unit was read for.
    fn target(&mut self, id: DeclId) -> Imported<Option<String>> {
        let object = self.agreed((&self.ast[id], "target"), |attribute| {
            let object = attribute
                .arguments
                .first()
                .and_then(|it| self.ast.named(*it));
            match object.map(|it| (it, &self.ast[it].value)) {
                Some((id, Some(Constant::List(fields))))
                    if let [Constant::Text(kind), Constant::Int(size)] = &fields[..] =>
                {
                    Ok((self.ast[id].name.clone(), kind.as_str(), *size))
                }
                _ => Err(self.error_at(
                    attribute.at,
                    "'loom::target' takes a constexpr loom::amdgpu::target",
                )),
            }
        })?;
        let pin = self.pinned_to.filter(|_| self.ast[id].has("kernel"));
        let pin = pin.map(|it| ("target".into(), it.processor.name, it.subgroup_size.into()));
        let Some((name, kind, size)) = object.or(pin) else {
            return Ok(None);
        };
        let name = symbol_of(&format!("{name}.{kind}.{size}"));
        if self.module.find_symbol(&name).is_none() {
            let ctx = self.b.ctx();
            let options = (size != 0).then(|| ctx.dict(&[("subgroup_size", ctx.int(size))]));
            let op = self
                .symbol(Kind::AmdgpuTarget, &name)
                .set(Field::Processor, kind);
            op.attr(Field::Options, options).finish();
        }
        Ok(Some(name))
    }

    /// Reads a configuration value, and declares it if it is new.
    pub(super) fn config(
        &mut self,
        at: Builder,
        key: &str,
        ty: &Ty,
        range: Option<(i64, i64)>,
    ) -> Imported<Value> {
        if self.module.find_symbol(key).is_none() {
            let op = self.symbol(Kind::ConfigDecl, key).finish();
            let block = op
                .region(0)
                .add_block(&[(ty.clone(), named(self.b.loc, &["value"]))]);
            let predicate = range.and_then(|(low, high)| {
                let arguments = [
                    Term::Value(block.argument(0)),
                    Term::Literal(low),
                    Term::Literal(high),
                ];
                Predicate::new("range", arguments.into_iter().collect())
            });
            op.set_predicates(predicate.as_slice());
        }
        let op = at
            .op(Kind::ConfigGet)
            .set(Field::Symbol, AttrValue::Symbol(key.into()));
        Ok(op.finish_as(ty))
    }

    fn config_key(&self, id: DeclId) -> Imported<(String, Ty)> {
        let decl = &self.ast[id];
        let key = self.agreed((decl, "config"), |it| self.symbol_argument(it, 0))?;
        let number = self
            .number_type(decl.ty)
            .ok()
            .filter(|it| it.lanes.is_none());
        let is_valid = decl.qualified.is_none()
            && self.ast[decl.ty].is_const
            && decl.is_defined == decl.value.is_some();
        let message = "'loom::config' needs a const scalar that is extern or has a constant value";
        (key.zip(number.map(|it| it.ty())).filter(|_| is_valid))
            .ok_or_else(|| self.error_at(decl.at, message))
    }

    pub(super) fn config_variable(&mut self, id: DeclId) -> Imported<Value> {
        let (key, ty) = self.config_key(id)?;
        self.config(self.b, &key, &ty, None)
    }

    pub(super) fn define_config(&mut self, id: DeclId) -> Imported {
        let (key, ty) = self.config_key(id)?;
        let value = match (&self.ast[id].value, ty.scalar()) {
            (Some(Constant::Int(value)), Some(scalar)) => {
                loom_dialects::evaluate::integer_literal(*value, scalar).into()
            }
            (Some(Constant::Float(bits)), _) => AttrValue::Float(f64::from_bits(*bits as u64)),
            _ => return Ok(()),
        };
        self.b.loc = self.loc(self.ast[id].at);
        if self
            .module
            .find_symbol(&key)
            .is_none_or(|it| it.loc() != self.b.loc)
        {
            let op = self
                .symbol(Kind::ConfigDef, &key)
                .set(Field::Value, value)
                .finish();
            op.region(0).add_block(&[(ty, self.b.loc)]);
        }
        Ok(())
    }
}
