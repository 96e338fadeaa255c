//! Allocations, globals and dynamic shared memory.

use super::{Raiser, emit::term, windows::Memref};
use crate::{Raised, refusal, stock, unsupported};
use loom_dialects::{
    Attr, AttrValue, Builder, Field, Kind, Op, Predicate, Term, Terms, Ty, Value,
    limits::SOURCE_SIZE,
    words::{IntPredicate, Space},
};

/// What an allocation that states no alignment gets.
const ALIGNMENT: i64 = 16;
const MOST_SHARED_BYTES: i64 = 1 << 20;

/// Reads an index from the configuration, and declares it before `kernel` if it is new.
pub fn config(at: &Builder, kernel: Op, key: &str, [least, most]: [i64; 2]) -> Raised<Value> {
    match kernel.parent().and_then(|module| module.find_symbol(key)) {
        Some(known) if known.is(Kind::ConfigDecl) || known.is(Kind::ConfigDef) => {}
        Some(other) => {
            return Err(other.error(format!(
                "`@{key}` is taken, and raising needs it for a configuration value"
            )));
        }
        None => {
            let op = Builder::before(kernel)
                .op(Kind::ConfigDecl)
                .set(Field::SymName, key)
                .finish();
            let value = op.region(0).add_block(&[(Ty::INDEX, at.loc)]).argument(0);
            let arguments = [
                Term::Value(value),
                Term::Literal(least),
                Term::Literal(most),
            ];
            op.set_predicates(Predicate::new("range", arguments.into_iter().collect()).as_slice());
        }
    }
    let get = at
        .op(Kind::ConfigGet)
        .set(Field::Symbol, AttrValue::Symbol(key.into()));
    Ok(get.finish_as(&Ty::INDEX))
}

impl Raiser<'_> {
    pub(super) fn storage(&mut self, op: Op, name: &str) -> Raised {
        // Storage lasts as long as anything can reach it.
        if name == "dealloc" {
            return Ok(());
        }
        let (result, ty) = (op.result(0), Memref::of(op.result(0))?);
        let extents = self.extents(&ty, op.operands());
        let buffer = match name {
            "get_global" => self.global(op, &ty, &extents)?,
            _ => {
                let bounds = Terms::from_iter(extents.iter().map(|it| self.bound(*it)));
                self.allocate(self.size(result, &ty, &bounds)?, ty.space(), alignment(op))
            }
        };
        self.define_frame(result, self.dense(buffer, extents, ty.cell))
    }

    /// An allocation needs a maximum. For an extent that is a parameter, the launches may give one.
    fn bound(&self, extent: Term) -> Term {
        let Some((value, most)) = extent.value().and_then(|it| Some((it, self.expected(it)?)))
        else {
            return extent;
        };
        let fits = self.build(
            Kind::KernelAssert,
            &[self.compare_with(IntPredicate::Sle, value, most)],
        );
        fits.set(
            Field::Message,
            "an allocation is larger than in any launch that raising saw",
        )
        .finish();
        Term::Literal(most.max(0))
    }

    /// A workgroup or a private attribution of a `gpu.func`.
    pub(super) fn attribution(&mut self, old: Value, is_shared: bool) -> Raised {
        let ty = Memref::of(old)?;
        if ty.extents.contains(&None) {
            return Err(refusal(old, "has no static size"));
        }
        let (extents, space) = (
            self.extents(&ty, []),
            if is_shared {
                Space::Workgroup
            } else {
                Space::Private
            },
        );
        let buffer = self.allocate(self.size(old, &ty, &extents)?, space, ALIGNMENT);
        self.define_frame(old, self.dense(buffer, extents, ty.cell))
    }

    /// The bytes that the elements of a new memref span.
    fn size(&self, old: Value, ty: &Memref, extents: &[Term]) -> Raised<Term> {
        let cells = match (ty.layout.is_identity, ty.layout.offset) {
            (true, _) => self.product(extents),
            (false, Some(offset @ 0..))
                if ty
                    .layout
                    .strides
                    .iter()
                    .all(|it| it.is_some_and(|it| it >= 0)) =>
            {
                let last = |(extent, stride): (&Term, &i64)| {
                    self.multiply(self.add(*extent, Term::Literal(-1)), Term::Literal(*stride))
                };
                let lasts = extents
                    .iter()
                    .zip(ty.layout.strides.iter().flatten())
                    .map(last);
                lasts.fold(Term::Literal(offset.saturating_add(1)), |all, it| {
                    self.add(all, it)
                })
            }
            _ => {
                return Err(refusal(
                    old,
                    "has a layout that is dynamic or runs backward",
                ));
            }
        };
        Ok(self.multiply(cells, ty.cell.bytes()))
    }

    pub(super) fn allocate(&self, bytes: Term, space: Space, alignment: i64) -> Value {
        let buffer = self.build(Kind::BufferAlloca, &[self.bytes(bytes, Term::Literal(1))]);
        buffer
            .set(Field::Space, space)
            .set(Field::Align, alignment)
            .finish_as(&Ty::Buffer)
    }

    /// The buffer of a global. The first use makes it, at the start of the kernel.
    fn once(
        &mut self,
        name: Option<String>,
        make: impl FnOnce(&mut Self) -> Raised<Value>,
    ) -> Raised<Value> {
        if let Some(buffer) = self.globals.get(&name) {
            return Ok(*buffer);
        }
        let start = self.at_start().with_loc(self.b.loc);
        let outer = std::mem::replace(&mut self.b, start);
        let buffer = make(self)?;
        self.b = outer;
        self.globals.insert(name, buffer);
        Ok(buffer)
    }

    fn global(&mut self, op: Op, ty: &Memref, extents: &[Term]) -> Raised<Value> {
        let name = op
            .named_attr("name")
            .and_then(Attr::symbol)
            .unwrap_or_default();
        let global = self
            .functions
            .symbol(&name)
            .ok_or_else(|| unsupported(op, " from outside its `gpu.module`"))?;
        let initial = global
            .named_attr("initial_value")
            .filter(|it| !it.is_unit());
        // An array of no size stands for dynamic shared memory, as in CUDA.
        if ty.space() == Space::Workgroup && ty.extents.contains(&Some(0)) {
            return Err(unsupported(
                op,
                " of no size; use `gpu.dynamic_shared_memory`",
            ));
        }
        self.once(Some(name.to_string()), |raiser| {
            let size = raiser.size(op.result(0), ty, extents)?;
            match (initial, ty.space(), global.named_attr("constant")) {
                (None, Space::Workgroup, _) => {
                    Ok(raiser.allocate(size, Space::Workgroup, alignment(global)))
                }
                (Some(initial), _, Some(_)) if ty.layout.is_identity => {
                    if size
                        .constant()
                        .is_none_or(|bytes| bytes as u64 > SOURCE_SIZE.most)
                    {
                        return Err(
                            global.error(SOURCE_SIZE.exceeded("this constant is too large"))
                        );
                    }
                    let bytes =
                        stock::bytes(initial).filter(|it| size == Term::Literal(it.len() as i64));
                    let bytes =
                        bytes.ok_or_else(|| unsupported(global, " with a value of this kind"))?;
                    let data = raiser
                        .b
                        .op(Kind::BufferConstant)
                        .set(Field::Align, alignment(global));
                    Ok(data
                        .set(Field::Data, AttrValue::Bytes(bytes))
                        .finish_as(&Ty::Buffer))
                }
                _ => Err(unsupported(
                    op,
                    " unless the global is a constant, or uninitialized workgroup memory",
                )),
            }
        })
    }

    pub(super) fn dynamic_shared_memory(&mut self, op: Op) -> Raised {
        let key = format!("{}.shared_bytes", self.setting.name);
        let bytes = match (self.setting.launch.shared_bytes, self.start.parent()) {
            (None, Some(kernel)) => term(config(
                &self.at_start(),
                kernel,
                &key,
                [0, MOST_SHARED_BYTES],
            )?),
            (known, _) => Term::Literal(known.unwrap_or(0)),
        };
        let buffer = self.once(None, |raiser| {
            Ok(raiser.allocate(bytes, Space::Workgroup, ALIGNMENT))
        })?;
        let frame = self.dense(
            buffer,
            Terms::from_iter([bytes]),
            Memref::of(op.result(0))?.cell,
        );
        self.define_frame(op.result(0), frame)
    }
}

fn alignment(op: Op) -> i64 {
    stock::integer(op, "alignment")
        .unwrap_or(ALIGNMENT)
        .max(ALIGNMENT)
}
