//! The facts of the results of each op that has no regions.

use super::{
    Facts, element_of,
    fact::{Detail, Fact, Fragment, Memory, Uniformity, marks},
    interval::Interval,
    range::{LARGEST_DIVISOR, Range, power_of_two_in},
};
use loom_dialects::{
    AttrValue, Field, Flags, Kind, Lanewise, Literal, Op, Scalar, Term, Trait, Value,
    evaluate::{self, Operation},
    words::{Role, Space},
};
use num_integer::gcd;
use smallvec::SmallVec;

impl Fact {
    pub(crate) fn of_literal(literal: Literal, scalar: Option<Scalar>) -> Self {
        let Literal::Float(value) = literal else {
            return literal.int().map_or(Self::of_type(None), Self::exactly);
        };
        let value = evaluate::round(value, scalar.unwrap_or(Scalar::F64));
        let mark = |absent: bool, mark| if absent { 0 } else { mark };
        Self {
            marks: mark(value.is_nan(), marks::NOT_NAN) | mark(value.is_infinite(), marks::NOT_INF),
            ..Self::of_type(None)
        }
    }
}

impl Facts {
    /// Gives each result of `op` its fact.
    pub(crate) fn infer(&mut self, op: Op) {
        if op.result_count() == 0 {
            return;
        }
        let Some(kind) = op.kind() else {
            return self.infer_nothing(op, Uniformity::Varying);
        };
        match kind {
            _ if kind.def().lanewise.is_some() => self.infer_lanewise(op),
            _ if kind.has(Trait::ConstantLike)
                && let Some(literal) = op.literal(Field::Value) =>
            {
                let scalar = literal.float().and_then(|_| element_of(op.result(0)));
                self.define(op.result(0), Fact::of_literal(literal, scalar));
            }
            Kind::IndexAssume | Kind::ScalarAssume | Kind::SanitizerAssertValue => {
                let results: SmallVec<[Value; 2]> = op.results().collect();
                let operands: SmallVec<[Value; 2]> = op.operands().take(results.len()).collect();
                self.assume(&operands, &results, &op.predicates());
            }
            Kind::BufferAssumeNoalias | Kind::BufferAssumeAlignment => {
                let alignment = op.int(Field::MinimumAlignment).map(|it| it as u64);
                for (result, operand) in op.results().zip(op.operands()) {
                    let fact = self.same_memory(operand, |memory| match alignment {
                        Some(it) => memory.alignment = memory.alignment.max(power_of_two_in(it)),
                        None => memory.noalias = memory.root.is_some(),
                    });
                    self.define(result, fact);
                }
            }
            Kind::BufferRestrictBegin | Kind::BufferRestrictEnd => {
                for (result, operand) in op.results().zip(op.operands()) {
                    self.define(result, self.same_memory(operand, |_| ()));
                }
            }
            Kind::ScalarDuplicate | Kind::VectorDuplicateAll | Kind::ViewDuplicateAll => {
                for (result, operand) in op.results().zip(op.operands()) {
                    self.define(result, self.copy_of(operand));
                }
            }
            Kind::BufferPack => self.infer_pack(op),
            Kind::VectorFragmentCoordinates => {
                for (result, extent) in op.results().zip([Field::Rows, Field::Columns]) {
                    let last = self.range(op.value(extent)).high.max(1) - 1;
                    let most = element_of(result).map_or(Range::FULL, Range::of_type);
                    let range = if last <= most.high {
                        Range::new(0, last)
                    } else {
                        most
                    };
                    let fact = Fact::within(range).with_uniformity(Uniformity::Varying);
                    self.define(result, fact.with_detail(self.fragment_of(op)));
                }
            }
            Kind::ScfLookup => {
                let (rows, width) = (op.values(Field::Values), op.result_count());
                for (column, result) in op.results().enumerate() {
                    let choices = rows.iter().skip(column).step_by(width);
                    let fact = self.choice(op.operand(0), choices.map(|it| self.copy_of(*it)));
                    self.define(result, fact);
                }
            }
            _ => {
                self.infer_nothing(op, self.default_uniformity(kind, op));
                if let Some(fact) = self.first_result(kind, op) {
                    self.define(op.result(0), fact.tightened());
                }
            }
        }
    }

    /// Gives the results only what their types say.
    fn infer_nothing(&mut self, op: Op, uniformity: Uniformity) {
        let is_computed = op.has(Trait::NoMemoryEffect) || op.has(Trait::Convergent);
        for result in op.results() {
            let fact = match element_of(result) {
                // An offset that is only passed on may have wrapped.
                Some(scalar) if is_computed => Fact::within(Range::of_type(scalar)),
                element => Fact::of_type(element),
            };
            self.define(result, fact.with_uniformity(uniformity));
        }
    }

    fn operand_uniformity(&self, op: Op) -> Uniformity {
        let each = op.operands().map(|operand| self.uniformity(operand));
        each.max().unwrap_or(Uniformity::Workgroup)
    }

    fn default_uniformity(&self, kind: Kind, op: Op) -> Uniformity {
        use Kind::*;
        match kind {
            KernelSubgroupReduce if op.is_set(Field::ClusterSize) => Uniformity::Varying,
            KernelSubgroupBroadcast => self.uniformity(op.operand(1)).max(Uniformity::Subgroup),
            KernelSubgroupReduce
            | KernelSubgroupBroadcastFirst
            | KernelSubgroupVoteAny
            | KernelSubgroupVoteAll
            | KernelSubgroupVoteBallot
            | KernelSubgroupActiveMask
            | KernelSubgroupMatchAll => Uniformity::Subgroup,
            KernelWorkgroupReduce
            | KernelWorkgroupVoteAny
            | KernelWorkgroupVoteAll
            | KernelWorkgroupVoteCount => Uniformity::Workgroup,
            BufferAlloca | BufferAllocaInit | ViewAlloca => match Space::of(op) {
                Space::Private => Uniformity::Varying,
                _ => Uniformity::Workgroup,
            },
            ViewLoad | VectorLoad | VectorLoadMask | VectorLoadExpand | VectorGather
            | VectorGatherMask | BufferLoadI8U => {
                // The lanes of a subgroup read at one moment. Two subgroups may not.
                let memory = match self.memory(op.operand(0)).space {
                    _ if op.flags().has(Flags::VOLATILE) => Uniformity::Varying,
                    Space::Constant => Uniformity::Workgroup,
                    Space::Global | Space::Workgroup => Uniformity::Subgroup,
                    _ => Uniformity::Varying,
                };
                memory.max(self.operand_uniformity(op))
            }
            _ if kind.has(Trait::NoMemoryEffect) => self.operand_uniformity(op),
            _ => Uniformity::Varying,
        }
    }

    fn infer_lanewise(&mut self, op: Op) {
        let mut uniformity = self.operand_uniformity(op);
        let Some(operation) = Operation::of(op) else {
            return self.infer_nothing(op, uniformity);
        };
        let is_scalar = op.result(0).mlir_type().scalar().is_some();
        let operands = op
            .operands()
            .take(op.kind().map_or(0, |it| it.def().operands.len()));
        let detail = match is_scalar {
            true => Detail::None,
            false => (operands.clone()).fold(Detail::None, |all, it| all.join(self.detail(it))),
        };
        let (first, second) = if operation.operand.is_float() || operation.result.is_float() {
            (Fact::of_type(Some(operation.result)), None)
        } else {
            let facts: SmallVec<[Fact; 3]> = operands.map(|it| self.copy_of(it)).collect();
            if is_scalar
                && uniformity == Uniformity::Varying
                && self.is_per_subgroup(op, &operation)
            {
                uniformity = Uniformity::Subgroup;
            }
            self.arithmetic(&operation, &facts)
        };
        let finish = |fact: Fact, uniformity| {
            fact.with_uniformity(uniformity)
                .with_detail(detail)
                .tightened()
        };
        self.define(op.result(0), finish(first, uniformity));
        if op.result_count() > 1 {
            let second = second.unwrap_or_else(|| Fact::of_type(element_of(op.result(1))));
            self.define(op.result(1), finish(second, self.operand_uniformity(op)));
        }
    }

    /// Recognises `workitem / 32` and `workitem < 64`, which number and pick subgroups.
    fn is_per_subgroup(&self, op: Op, operation: &Operation) -> bool {
        let constant = || (op.operand_count() == 2).then(|| self.constant(op.operand(1)))?;
        let value = op.operand(0);
        match operation.lanewise {
            Some(Lanewise::Divui | Lanewise::Divremui) => {
                constant().is_some_and(|unit| self.steps_by_subgroups(value, unit))
            }
            Some(Lanewise::Shrui | Lanewise::Shrsi) => constant()
                .is_some_and(|by| (0..62).contains(&by) && self.steps_by_subgroups(value, 1 << by)),
            Some(Lanewise::Cmpi) => (operation.comparison().zip(constant()))
                .is_some_and(|(by, limit)| self.splits_at_subgroups(value, by, limit)),
            _ => false,
        }
    }

    fn infer_pack(&mut self, op: Op) {
        let alignments = op.ints(Field::Alignments);
        let sizes: Vec<Range> = op.operands().map(|it| self.range(it)).collect();
        let layout = |end: fn(&Range) -> i64| {
            let sizes: Vec<i64> = sizes.iter().map(end).collect();
            evaluate::pack(&sizes, &alignments).filter(|_| sizes.iter().all(|it| *it >= 0))
        };
        let ends = layout(|it| it.low).zip(layout(|it| it.high));
        let largest = alignments.iter().copied().max().unwrap_or(1);
        let uniformity = self.operand_uniformity(op);
        for (index, result) in op.results().enumerate() {
            let range = (ends.as_ref()).map(|(low, high)| Range::new(low[index], high[index]));
            let alignment = index.checked_sub(1).map_or(largest, |it| alignments[it]);
            let fact = Fact::within(range.unwrap_or(Range::FULL)).with_uniformity(uniformity);
            self.define(result, fact.divided_by(power_of_two_in(alignment as u64)));
        }
    }

    /// The fact of a value that `selector` picks among others.
    pub(crate) fn choice(&self, selector: Value, choices: impl Iterator<Item = Fact>) -> Fact {
        let mut fact = (choices.reduce(|all, it| all.join(&it))).unwrap_or(Fact::of_type(None));
        fact.uniformity = fact.uniformity.max(self.uniformity(selector));
        fact.tightened()
    }

    /// The fact of `scf.select`. Each side is judged under the condition that picks it.
    fn select(&mut self, op: Op) -> Fact {
        let condition = op.operand(0);
        if let Some(holds) = self.constant(condition) {
            return self.copy_of(op.operand(if holds != 0 { 1 } else { 2 }));
        }
        let is_integer = (op.result(0).mlir_type().scalar()).is_some_and(|it| !it.is_float());
        let sides = [(1, true), (2, false)].map(|(index, holds)| {
            let branch = self.open_branch();
            let uniformity = self.uniformity(op.operand(index));
            if is_integer {
                self.learn_condition(condition, holds);
            }
            let fact = self.copy_of(op.operand(index)).with_uniformity(uniformity);
            self.close_branch(branch);
            fact
        });
        self.choice(condition, sides.into_iter())
    }

    fn same_memory(&self, source: Value, change: impl FnOnce(&mut Memory)) -> Fact {
        let fact = self.fact(source).unrelated();
        if fact.detail == Detail::Null {
            return fact;
        }
        let mut memory = self.memory(source);
        change(&mut memory);
        fact.with_detail(Detail::Memory(memory))
    }

    /// The alignment, in bytes, that the origin of a subview adds to that of its source.
    fn origin_alignment(&self, op: Op) -> u64 {
        let ty = op.operand(0).ty();
        let Some(view) = ty.as_view() else {
            return 1;
        };
        let zeros = |term: Term| power_of_two_in(self.copy_of(term).divisor).trailing_zeros();
        let mut stride = view.element.bytes().trailing_zeros();
        let mut least = LARGEST_DIVISOR.trailing_zeros();
        for (index, extent) in op.terms(Field::Indices).iter().zip(&view.dims).rev() {
            least = least.min(stride + zeros(*index));
            if view.attachment.is_none() {
                stride += zeros(*extent);
            }
        }
        1 << least
    }

    fn fragment_of(&self, op: Op) -> Detail {
        let extent = |field| op.optional(field).map_or(Some(1), |it| self.constant(it));
        let schema = op.named_operands().into_iter().find(|it| it.0 == "schema");
        let fragment = || {
            Some(Fragment {
                role: Role::of(op),
                blocks: extent(Field::Blocks)?,
                rows: extent(Field::Rows)?,
                columns: extent(Field::Columns)?,
                schema: schema.and_then(|it| self.encoding(it.1)),
                origin: op,
            })
        };
        fragment().map_or(Detail::None, Detail::Fragment)
    }

    fn product_of(&self, op: Op) -> Detail {
        let [lhs, rhs, init] = [0, 1, 2].map(|index| self.fragment(op.operand(index)));
        let from_operands = lhs.zip(rhs).map(|(lhs, rhs)| Fragment {
            columns: rhs.columns,
            schema: None,
            origin: op,
            ..lhs
        });
        let role = Role::Result;
        (init.or(from_operands))
            .map_or(Detail::None, |it| Detail::Fragment(Fragment { role, ..it }))
    }

    /// The lanes of `base + i * step`, unless they may wrap.
    fn progression(&self, base: Value, step: Value, vector: Value) -> Option<(Interval, Interval)> {
        let last = vector.ty().as_vector()?.count()?.max(1) - 1;
        let distance = self.range(step).wide().times(Range::new(0, last).wide());
        let lanes = self.range(base).wide().plus(distance);
        let scalar = element_of(base)?;
        (scalar == Scalar::Index || lanes.within(Range::of_type(scalar).wide()))
            .then_some((lanes, distance))
    }

    /// The fact of the first result, where more is known than its type.
    fn first_result(&mut self, kind: Kind, op: Op) -> Option<Fact> {
        use Kind::*;
        let result = op.result(0);
        let plain = self.fact(result);
        let uniformity = plain.uniformity;
        // What holds of every lane of some operands holds of any lane taken from them.
        let lanes_of = |operands: std::ops::Range<usize>| {
            let facts = operands.map(|index| self.fact(op.operand(index)).unrelated());
            let fact = facts.reduce(|all, it| all.join(&it))?;
            Some(fact.with_uniformity(uniformity))
        };
        let without_role = |fact: Fact| fact.with_detail(Detail::None);
        let root = |space, alignment: Option<i64>, noalias| {
            Detail::Memory(Memory {
                space,
                root: Some(result),
                alignment: power_of_two_in(alignment.unwrap_or(1) as u64),
                grain: LARGEST_DIVISOR,
                noalias,
            })
        };
        let aligned_to = |alignment: u64| {
            let narrow = |it: &mut Memory| {
                (it.alignment, it.grain) = (it.alignment.min(alignment), it.grain.min(alignment));
            };
            self.same_memory(op.operand(0), narrow)
                .with_uniformity(uniformity)
        };
        Some(match kind {
            IndexConstexpr | ScalarConstexpr => self.copy_of(op.operand(0)),
            ScfSelect => self.select(op),
            VectorConstanti => {
                let lanes = op.ints(Field::Elements).into_iter().map(Fact::exactly);
                lanes.reduce(|all, it| all.join(&it))?
            }
            VectorSplat
            | VectorExtract
            | VectorSlice
            | VectorBroadcast
            | VectorTranspose
            | VectorShuffle
            | VectorTableLookup
            | KernelSubgroupBroadcast
            | KernelSubgroupBroadcastFirst => without_role(lanes_of(0..1)?),
            VectorFromElements | VectorConcat | VectorInterleave => {
                without_role(lanes_of(0..op.declared_operand_count())?)
            }
            VectorRefine | VectorDuplicate => lanes_of(0..1)?,
            VectorInsert => lanes_of(0..2)?.with_detail(self.detail(op.operand(1))),
            VectorSelect => match lanes_of(1..3)? {
                plain if plain.detail == Detail::None => {
                    plain.with_detail(self.detail(op.operand(0)))
                }
                fact => fact,
            },
            VectorBitcast => plain.with_detail(self.detail(op.operand(0))),
            VectorIota => {
                let (base, step) = (op.operand(0), op.operand(1));
                let lanes = self.progression(base, step, result)?.0.clamped(Range::FULL);
                let divisor = gcd(self.fact(base).divisor, self.fact(step).divisor);
                Fact::within(lanes)
                    .with_uniformity(uniformity)
                    .divided_by(divisor)
            }
            VectorMaskRange => {
                let (lower, upper) = (op.operand(0), op.operand(1));
                let distance = self.progression(lower, op.operand(2), result)?.1;
                let beyond = self.difference(&self.copy_of(lower), &self.copy_of(upper));
                let Interval { low, high } = beyond.plus(distance);
                Fact::within(Range::new((high < 0).into(), (low < 0).into()))
                    .with_uniformity(uniformity)
            }
            VectorFragment => lanes_of(0..1)?.with_detail(self.fragment_of(op)),
            VectorFragmentLoad | VectorFragmentRepack => plain.with_detail(self.fragment_of(op)),
            VectorMma => plain.with_detail(self.product_of(op)),
            VectorFragmentSize => {
                Fact::within(Range::new(1, i32::MAX.into())).with_uniformity(uniformity)
            }
            KernelSubgroupReduce | KernelSubgroupShuffle | VectorFragmentReduce => {
                plain.with_detail(self.detail(op.operand(0)))
            }
            KernelWorkgroupVoteCount => Fact::within(Range::new(0, i32::MAX.into())),
            BufferLoadI8U => Fact::within(Range::new(0, 255)).with_uniformity(uniformity),
            BufferCompare => Fact::within(Range::new(-1, 1)).with_uniformity(uniformity),
            BufferLength => Fact::within(Range::NON_NEGATIVE).with_uniformity(uniformity),
            BufferNull => plain.with_detail(Detail::Null),
            BufferAlloca | BufferAllocaInit | ViewAlloca => {
                let space = Space::of(op);
                plain.with_detail(root(space, op.int(Field::Align), true))
            }
            BufferConstant | FuncLocation => {
                plain.with_detail(root(Space::Constant, op.int(Field::Align), false))
            }
            BufferView | BufferAdvance => {
                aligned_to(power_of_two_in(self.fact(op.operand(1)).divisor))
            }
            ViewSubview => aligned_to(self.origin_alignment(op)),
            CommandParameter | CommandParameterBase => aligned_to(1),
            BufferDuplicate | ViewDuplicate | ViewRefine | ViewBitcast | SanitizerAssertLayout => {
                self.same_memory(op.operand(0), |_| ())
            }
            BufferAssumeMemorySpace => {
                self.same_memory(op.operand(0), |memory| match Space::of(op) {
                    Space::Unknown => {}
                    space => memory.space = space,
                })
            }
            BufferAssumeSameRoot => {
                let other = self.memory(op.operand(1));
                self.same_memory(op.operand(0), |it| {
                    (it.root, it.noalias) = (other.root, other.noalias)
                })
            }
            GlobalLoad => return self.global(op, plain),
            EncodingDefine if op.operand_count() == 0 => {
                plain.with_detail(Detail::Encoding(op.attr(Field::Spec)?))
            }
            EncodingAssumeSpec => plain.with_detail(Detail::Encoding(op.attr(Field::Spec)?)),
            EncodingLayoutAssumeStrided | EncodingAssumeMatch => self.fact(op.operand(0)),
            EncodingLayoutDense | EncodingLayoutAssumeDense => {
                let spec = AttrValue::Family("encoding.layout.dense".into(), Vec::new());
                plain.with_detail(Detail::Encoding(op.ctx().attr(&spec)))
            }
            EncodingLayoutStrided => {
                // One with no strides is a filler, which suits any rank.
                let terms = Some(op.terms(Field::Strides)).filter(|it| !it.is_empty())?;
                let strides = terms
                    .iter()
                    .map(|it| self.copy_of(*it).constant().map(AttrValue::Int));
                let strides = AttrValue::Array(strides.collect::<Option<_>>()?);
                let spec = AttrValue::Family(
                    "encoding.layout.strided".into(),
                    vec![("strides".into(), strides)],
                );
                plain.with_detail(Detail::Encoding(op.ctx().attr(&spec)))
            }
            _ => self.geometry.query(kind, op)?,
        })
    }

    /// Read-only data lies in constant memory.
    fn global(&mut self, op: Op, plain: Fact) -> Option<Fact> {
        let module = op.enclosing_symbol()?.parent()?;
        let rodata = self.rodata.get_or_insert_with(|| {
            let is_data = |it: &Op| it.is(Kind::GlobalRodataDef) || it.is(Kind::GlobalRodataDecl);
            let entry = |it: Op| {
                (
                    it.word(Field::SymName),
                    it.int(Field::Align).unwrap_or(1) as u64,
                )
            };
            module.body().ops().filter(is_data).map(entry).collect()
        });
        let align = *rodata.get(&op.word(Field::Symbol))?;
        let memory = Memory {
            space: Space::Constant,
            alignment: power_of_two_in(align),
            grain: LARGEST_DIVISOR,
            ..Memory::UNKNOWN
        };
        Some((plain.with_detail(Detail::Memory(memory))).with_uniformity(Uniformity::Workgroup))
    }
}
