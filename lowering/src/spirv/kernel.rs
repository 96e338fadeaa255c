//! Vulkan as a [`Machine`].

use super::{
    arithmetic, collectives, cooperative,
    interface::{Interface, binding_of},
    lockstep,
    marker::{Marker, Markers, Multiplication},
    memory,
    plan::{self, Plan},
    primitive::{GLOBAL, PRIVATE, Primitive, WORKGROUP},
    scratch::Scratch,
    tiles,
};
use crate::{
    c_abi::{symbols, symbols::Linkage},
    emit::{
        AccessOptions, Atomic, Emitter, Function,
        machine::{AddressSpace, Addressing, Coordinate, Machine, Reduction, Signature, Tile},
    },
    lowered::{ops_where, remove_dead_code, terminator},
    math::Real,
    matrix::Product,
    native::Native,
    soft,
};
use loom_core::{
    Trap,
    spirv::{HEARS_TRAPS, Root},
};
use loom_dialects::{
    Builder, Flags, Mapping, Op, Scalar, Value,
    words::{
        FloatPredicate::Uno,
        IntPredicate::{Eq, Ult},
        Ordering, Scope,
    },
};
use loom_processors::vulkan::{Fact, Facts};
use rspirv::spirv::BuiltIn;
use std::{cell::RefCell, rc::Rc};

/// The largest workgroup size in z that every device has.
const MOST_DEPTH: u32 = 64;

pub struct Kernel {
    facts: Facts,
    signature: Signature,
    markers: Markers,
    traps: RefCell<Vec<Trap>>,
}

fn input(e: &Emitter, input: BuiltIn, axis: usize) -> Value {
    Primitive::Input.word(e, &[input as i32, axis as i32])
}

fn root_word(e: &Emitter, field: Root) -> Value {
    Primitive::Root.word(e, &[field as i32])
}

/// The pointer to an entry of the launch's table.
fn table_entry(e: &Emitter, binding: usize) -> Value {
    let table = Primitive::Root.value(e, &[Root::Table as i32], &[], e.pointer_ty(GLOBAL));
    let first = e.shli(
        e.extui(root_word(e, Root::FirstBinding), Scalar::I64),
        e.i64(3),
    );
    e.offset(e.offset(table, first), e.i64(8 * binding as i64))
}

/// Only a sanitizer's function that writes a record is not yet in place. It has no result.
fn inline(kernel: Op, callee: Op) {
    let body = callee.region(0).entry().expect("the callee has a body");
    for call in ops_where(kernel, |op| op.mlir_name() == "llvm.call") {
        let mut mapping = Mapping::default();
        (body.arguments().zip(call.operands())).for_each(|(own, given)| mapping.insert(own, given));
        for op in body.ops().filter(|it| it.next().is_some()) {
            Builder::before(call).clone_op(op, &mut mapping);
        }
        call.erase();
    }
    callee.discard();
}

impl Kernel {
    pub fn new(facts: Facts, signature: Signature) -> Self {
        Self {
            facts,
            signature,
            markers: Markers::default(),
            traps: RefCell::default(),
        }
    }

    fn word(&self, e: &Emitter, marker: Marker, operands: &[Value]) -> Value {
        self.markers.value(e, marker, operands, e.ty(Scalar::I32))
    }

    /// The workgroup as it is written, if the device can be asked for that.
    fn natural_size(&self, plan: &Plan) -> Option<[u32; 3]> {
        (self.signature.workgroup_size).filter(|size| plan.multiple == 1 && size[2] <= MOST_DEPTH)
    }

    /// Keeps the invocations that only fill a subgroup out of the kernel.
    fn bar_padding(&self, e: &Emitter, plan: &Plan) {
        let count = self.signature.workgroup_size.map(|it| it.iter().product());
        if plan.multiple == 1 || count.is_some() && count == plan.invocations {
            return;
        }
        let (body, end) = (e.entry(), terminator(e.entry()));
        let ops = Vec::from_iter(
            body.ops()
                .filter(|it| *it != end && it.mlir_name() != "arith.constant"),
        );
        let ops = ops
            .into_iter()
            .filter(|it| !matches!(it.mlir_name(), "llvm.alloca" | "llvm.mlir.poison"));
        let e = e.at(Builder::before(end));
        let exists = e.cmpi(Ult, self.word(&e, Marker::Flat, &[]), plan::launched(&e));
        e.when(exists, |e| ops.for_each(|op| _ = e.builder().insert(op)));
    }

    /// Gives each invocation its coordinates, and returns its position among those that were started.
    /// Vulkan does not say which invocations make a subgroup, so the subgroups say it.
    fn place_invocations(&self, e: &Emitter, kernel: Op, plan: &Plan) -> Value {
        let mut places = self.markers.all_in(kernel);
        places.retain(|it| matches!(it.1, Marker::Flat | Marker::Workitem(_)));
        let e = &e.prologue();
        let flat = match plan.device_lanes {
            1 => input(e, BuiltIn::LocalInvocationIndex, 0),
            lanes => {
                let first = e.muli(input(e, BuiltIn::SubgroupId, 0), e.i32(lanes.into()));
                e.ori(first, input(e, BuiltIn::SubgroupLocalInvocationId, 0))
            }
        };
        let is_single = |axis: usize| {
            self.signature
                .workgroup_size
                .is_some_and(|it| it[axis] == 1)
        };
        for (op, marker) in places {
            op.replace_with(&[match marker {
                Marker::Workitem(axis) if self.natural_size(plan).is_some() => {
                    input(e, BuiltIn::LocalInvocationId, axis)
                }
                Marker::Workitem(axis) => {
                    let inner = (0..axis).filter(|it| !is_single(*it));
                    let rest = inner.fold(flat, |rest, it| e.divui(rest, plan::size(e, it)));
                    match (axis + 1..3).all(is_single) {
                        true => rest,
                        false => e.remui(rest, plan::size(e, axis)),
                    }
                }
                _ => flat,
            }]);
        }
        flat
    }
}

impl Machine for Kernel {
    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn open_kernel(&self, module: Builder) -> Op {
        symbols::define(module, &self.signature.name, Linkage::External, &[], None).0
    }

    fn argument(&self, e: &Emitter, index: usize) -> Value {
        let arguments = &self.signature.arguments;
        let word =
            |part: u32| Primitive::Argument.word(e, &[(arguments[index].offset / 4 + part) as i32]);
        match (arguments[index].ty, arguments[index].size) {
            (None, _) => {
                let options = AccessOptions {
                    invariant: true,
                    ..AccessOptions::aligned(8)
                };
                e.load(
                    table_entry(e, binding_of(arguments, index)),
                    e.pointer_ty(GLOBAL),
                    &options,
                )
            }
            (Some(Scalar::I1), _) => e.minui(word(0), e.i32(1)),
            (_, 4) => word(0),
            _ => e.bitcast(e.vector_of(&[word(0), word(1)]), e.ty(Scalar::I64)),
        }
    }

    fn close_kernel(&self, kernel: Op, callees: &[Op], workgroup_bytes: u64) {
        callees.iter().for_each(|it| inline(kernel, *it));
        let (facts, markers) = (self.facts, &self.markers);
        let entry = kernel.region(0).entry().expect("the kernel has a body");
        remove_dead_code(entry);
        let shared = Function::new(self, entry);
        let e = &shared.emitter(Builder::at_start(entry, kernel.loc()));
        let lanes = self.signature.subgroup_size;
        tiles::rewrite(e, kernel, markers, |it| {
            plan::device_lanes(facts, lanes) != lanes || !it.is_offered(facts)
        });

        // The constants of an emitter do not survive this.
        remove_dead_code(entry);
        let shared = Function::new(self, entry);
        let e = &shared.emitter(Builder::at_start(entry, kernel.loc()));
        let found = Vec::from_iter(markers.all_in(kernel).into_iter().map(|it| it.1));
        let plan = Plan::new((facts, &self.signature), &found, workgroup_bytes, |it| {
            it.is_offered(facts)
        });
        self.bar_padding(e, &plan);
        lockstep::run(e, kernel, markers, |it| plan.is_meeting(it));
        if plan.device_lanes == plan.lanes {
            cooperative::rewrite(e, (kernel, !plan.is_free), markers, |it| {
                it.is_offered(facts)
            });
        }

        remove_dead_code(entry);
        let shared = Function::new(self, entry);
        let e = &shared.emitter(Builder::at_start(entry, kernel.loc()));
        cooperative::sink_loads(kernel, markers);
        collectives::reduce_where_lanes_part(e, kernel, markers, &plan);
        let scratch = Scratch {
            plan,
            flat: self.place_invocations(e, kernel, &plan),
            busy: [false; 2],
            used_bytes: workgroup_bytes,
        };
        let workgroup_bytes = collectives::expand(e, markers, scratch);
        let workgroup_unit = memory::expand(e, kernel, facts.has(Fact::Layout));
        soft::rewrite(self, kernel, |e, op| arithmetic::expand(e, op, facts));
        remove_dead_code(entry);
        let started = plan.invocations.map(|count| [count, 1, 1]);
        let interface = Interface {
            local_size: self.natural_size(&plan).or(started),
            multiple: plan.multiple,
            subgroup_size: Some(plan.device_lanes).filter(|it| *it > 1),
            reconverges: plan.is_free && plan.device_lanes > 1,
            workgroup_bytes: workgroup_bytes.next_multiple_of(16),
            workgroup_unit,
            ..Interface::for_arguments(&self.signature.arguments)
        };
        interface.attach(kernel);
    }

    /// A callee would have to be told its mask, and drivers inline everything anyway.
    fn keeps_calls(&self) -> bool {
        false
    }

    fn note_uniform(&self, control: Op) {
        control.set_named_attr(cooperative::UNIFORM, Some(control.ctx().unit()));
    }

    /// SPIR-V has no use for the others.
    fn float_flags(&self) -> Flags {
        Flags::REASSOC | Flags::ARCP | Flags::CONTRACT | Flags::AFN
    }

    fn has_fma(&self, element: Scalar) -> bool {
        self.facts.has(Fact::Fma(element.bits()))
    }

    fn coordinate(&self, e: &Emitter, coordinate: Coordinate) -> Value {
        let (flat, lanes) = (
            || self.word(e, Marker::Flat, &[]),
            self.signature.subgroup_size,
        );
        match coordinate {
            Coordinate::Workitem(axis) => self.word(e, Marker::Workitem(axis), &[]),
            Coordinate::Workgroup(axis) => input(e, BuiltIn::WorkgroupId, axis),
            Coordinate::WorkgroupCount(axis) => input(e, BuiltIn::NumWorkgroups, axis),
            Coordinate::WorkgroupSize(axis) => plan::size(e, axis),
            Coordinate::Lane => e.andi(flat(), e.i32((lanes - 1).into())),
            Coordinate::Subgroup => e.shrui(flat(), e.i32(lanes.ilog2().into())),
        }
    }

    /// Each invocation has its own copy of read-only data, which the driver may share.
    fn address_space(&self, space: AddressSpace) -> u32 {
        match space {
            AddressSpace::Global | AddressSpace::Generic => GLOBAL,
            AddressSpace::Workgroup => WORKGROUP,
            AddressSpace::Private | AddressSpace::Constant => PRIVATE,
        }
    }

    fn addressing(&self, space: AddressSpace) -> Addressing {
        match self.address_space(space) {
            GLOBAL => Addressing::SharedBase { reach: 1 << 11 },
            _ => Addressing::Narrow,
        }
    }

    fn workgroup_memory(&self, e: &Emitter) -> Value {
        Primitive::WorkgroupMemory.value(e, &[], &[], e.pointer_ty(WORKGROUP))
    }

    /// Vulkan has no scope above the device.
    fn sync_scope(&self, scope: Scope) -> Option<&'static str> {
        (scope <= Scope::Workgroup).then_some("workgroup")
    }

    fn barrier(&self, e: &Emitter, scope: Scope, space: AddressSpace, _ordering: Ordering) {
        let orders_buffers = space != AddressSpace::Workgroup;
        let marker = match scope {
            Scope::Workgroup => Marker::WorkgroupBarrier(orders_buffers),
            // On other targets the accesses of one subgroup keep their order, whatever the space.
            _ => Marker::SubgroupBarrier(true),
        };
        self.markers.emit(e, marker, &[], &[]);
    }

    fn keep_in_step(&self, e: &Emitter) {
        self.markers
            .emit(e, Marker::SubgroupBarrier(true), &[], &[]);
    }

    /// Vulkan cannot stop a launch. The invocation ends, and tells a host that listens.
    fn trap(&self, e: &Emitter, message: &str) {
        let mut traps = self.traps.borrow_mut();
        traps.push(Trap {
            message: message.into(),
            location: e.loc().span(),
        });
        let listens = e.cmpi(Eq, root_word(e, Root::Reserved), e.i32(HEARS_TRAPS.into()));
        e.when(listens, |e| {
            let arguments = &self.signature.arguments;
            let (ordering, scope) = (Ordering::Relaxed, Scope::Device);
            let options = AccessOptions {
                atomic: Some(Atomic { ordering, scope }),
                ..AccessOptions::aligned(4)
            };
            // The first one stays.
            let (cell, own) = (
                table_entry(e, binding_of(arguments, arguments.len())),
                traps.len(),
            );
            e.compare_exchange(cell, [e.i32(0), e.i32(own as i64)], ordering, &options);
        });
        Primitive::Leave.emit(e, &[], &[], &[]);
    }

    fn numbered_traps(&self) -> Vec<Trap> {
        self.traps.take()
    }

    fn has_atomic_arithmetic(&self, element: Scalar) -> bool {
        element == Scalar::F32 && self.facts.has(Fact::AtomicAdd)
    }

    fn has_atomic_update(&self, element: Scalar, _scope: Scope, keeps_subnormals: bool) -> bool {
        !(element.is_float() && keeps_subnormals)
    }

    fn bars_atomics(&self, e: &Emitter, space: AddressSpace, pointer: Value) -> Option<Value> {
        match space {
            AddressSpace::Private | AddressSpace::Constant => Some(e.bool(true)),
            AddressSpace::Generic => Some(memory::leads_to(e, pointer, PRIVATE)),
            AddressSpace::Global | AddressSpace::Workgroup => None,
        }
    }

    fn shuffle(&self, e: &Emitter, word: Value, lane: Value) -> Value {
        self.word(e, Marker::Shuffle, &[word, lane])
    }

    fn shuffle_xor(&self, e: &Emitter, word: Value, mask: u32) -> Option<Value> {
        Some(match mask {
            0 => word,
            _ => self.word(e, Marker::Exchange(mask), &[word]),
        })
    }

    fn ballot(&self, e: &Emitter, condition: Value) -> Value {
        self.markers
            .value(e, Marker::Ballot, &[condition], e.ty(Scalar::I64))
    }

    fn reduce(&self, e: &Emitter, reduction: Reduction, value: Value) -> Option<Value> {
        Some(
            self.markers
                .value(e, Marker::Reduce(reduction), &[value], value.mlir_type()),
        )
    }

    fn multiply_matrices(&self, e: &Emitter, product: &Product) -> Value {
        let marker = Marker::Product(Rc::new(Multiplication {
            instruction: product.instruction.clone(),
            alternate: product.alternate,
            saturate: product.saturate,
        }));
        let ([a, b], sums) = (product.factors, product.accumulator);
        self.markers
            .value(e, marker, &[a, b, sums], sums.mlir_type())
    }

    fn reads_tiles(&self) -> bool {
        true
    }

    fn note_tile(&self, e: &Emitter, fragment: Value, tile: Tile) -> Value {
        // A pointer that has come through a join may be tagged.
        if memory::may_be_tagged(tile.start) {
            return fragment;
        }
        let marker = Marker::Tile {
            role: tile.role,
            shape: tile.shape,
            bits: tile.bits,
            is_row_major: tile.is_row_major,
        };
        self.markers.value(
            e,
            marker,
            &[fragment, tile.start, tile.pitch],
            fragment.mlir_type(),
        )
    }

    fn native(&self, e: &Emitter, what: Native, operands: &[Value]) -> Option<Value> {
        let (x, last) = (operands[0], operands[operands.len() - 1]);
        Some(match what {
            Native::Reciprocal => {
                let (loose, one) = (e.with_flags(Flags::ARCP), e.float_like(x, 1.0));
                let rough = loose.divf(one, x);
                if e.flags() != Flags::NONE {
                    return Some(rough);
                }
                // Vulkan allows 2.5 units in the last place, and the expansions count on one.
                let loose = e.with_flags(Flags::REASSOC);
                let near = loose.fma(loose.fma(e.negf(x), rough, one), rough, rough);
                e.select(e.cmpf(Uno, near, near), rough, near)
            }
            Native::Rsqrt => Primitive::InverseSqrt.value(e, &[], operands, x.mlir_type()),
            Native::SumOfSubnormals if !self.facts.has(Fact::Denorm(e.element(x).bits())) => {
                let [x, y] = [x, last].map(|it| Real::new(e, it));
                soft::fma(x, x.like(1.0), y).value
            }
            Native::HalfFma if self.facts.has(Fact::Fma(16)) => e.fma(x, operands[1], last),
            Native::DotFields { bits: 8, signed } if self.facts.has(Fact::Dot) => {
                let fields = signed.map(i32::from);
                e.addi(
                    Primitive::Dot.value(e, &fields, &operands[..2], x.mlir_type()),
                    last,
                )
            }
            _ => return None,
        })
    }
}
