//! `kernel.print`. A kernel writes its values to a channel, and its host makes the text: see
//! [`loom_sanitizer::prints`]. Code on a CPU that has no channel calls `printf`.

use super::{Symbols, Walk, channel::append, element_of, index::Linear, sanitize::barrier_scope};
use crate::{
    c_abi::printf::call_printf,
    emit::{AccessOptions, Emitter, machine::Coordinate},
    values,
};
use loom_dialects::{
    Field, Kind, Op, Scalar, Value,
    format::{self, Class, Conversion, MOST_AMOUNT, Piece},
    words::{
        IntPredicate::{Eq, Ne, Ule},
        Scope,
    },
};

pub struct Printer {
    channel: Value,
    /// The invocation's own `i32`, which counts the barriers of its workgroup.
    barriers: Value,
    pub formats: Vec<String>,
}

/// Whether a kernel, or a function that it calls, has a `kernel.print`.
pub fn prints(kernel: Op, symbols: &Symbols) -> bool {
    let (mut bodies, mut next, mut found) = (vec![kernel], 0, false);
    while let Some(&body) = bodies.get(next) {
        body.walk(&mut |op| {
            found |= op.is(Kind::KernelPrint);
            if op.is(Kind::FuncCall) {
                let callee = symbols.function(&op.word(Field::Callee));
                bodies.extend(callee.filter(|it| !bodies.contains(it)));
            }
        });
        next += 1;
    }
    found
}

/// The format of a record, and the words that it takes.
#[derive(Default)]
struct Message {
    format: String,
    words: Vec<Value>,
}

impl Message {
    /// `amounts` are the words of its `*`.
    fn add_number(
        &mut self,
        e: &Emitter,
        (conversion, amounts): (&Conversion, &[Value]),
        (number, element): (Value, Scalar),
    ) {
        let mut stored = Conversion {
            length: "",
            ..conversion.clone()
        };
        let word = if element.is_float() {
            if conversion.class == Class::Exact && element != Scalar::F64 {
                stored.length = "h";
            }
            let wide = values::convert(e, number, element, Scalar::F64);
            e.reinterpret(wide, Scalar::I64)
        } else {
            if conversion.class == Class::Exact {
                stored.letter = 'd';
            }
            let narrow =
                (conversion.narrows_to()).filter(|it| it.bits() < e.element(number).bits());
            let is_signed = conversion.class != Class::Unsigned && element != Scalar::I1;
            e.resize(
                narrow.map_or(number, |it| e.trunci(number, it)),
                Scalar::I64,
                is_signed,
            )
        };
        self.format += &stored.to_string();
        self.words.extend(amounts.iter().chain([&word]));
    }

    /// Each axis of a vector has its brackets.
    fn add_nested(&mut self, extents: &[i64], add_lane: &mut impl FnMut(&mut Self)) {
        let Some((&extent, inner)) = extents.split_first() else {
            return add_lane(self);
        };
        self.format.push('[');
        for index in 0..extent {
            self.format += if index > 0 { ", " } else { "" };
            self.add_nested(inner, add_lane);
        }
        self.format.push(']');
    }
}

impl Walk<'_> {
    /// Comes after the arguments are bound.
    pub(super) fn start_printing(&mut self, e: &Emitter) {
        let machine = e.machine();
        let mut arguments = machine.signature().arguments.iter();
        self.printer = arguments.position(|it| it.is_print_channel()).map(|index| {
            let barriers = machine.private_memory(e, 4, 4);
            e.store(e.i32(0), barriers, &AccessOptions::aligned(4));
            Printer {
                channel: machine.argument(e, index),
                barriers,
                formats: Vec::new(),
            }
        });
    }

    /// Comes after each op.
    pub(super) fn count_barrier(&self, e: &Emitter, op: Op) {
        if let Some(printer) = &self.printer
            && barrier_scope(op) == Some(Scope::Workgroup)
        {
            let options = AccessOptions::aligned(4);
            let count = e.load(printer.barriers, e.ty(Scalar::I32), &options);
            e.store(e.addi(count, e.i32(1)), printer.barriers, &options);
        }
    }

    pub(super) fn print(&mut self, e: &Emitter, op: Op) {
        let Some(channel) = self.printer.as_ref().map(|it| it.channel) else {
            let message = self.message(e, op);
            return call_printf(e, &message.format, &message.words);
        };
        let is_chosen = self.is_chosen(e, op);
        e.when(is_chosen, |e| {
            let message = self.message(e, op);
            let address = e.value("llvm.ptrtoint", &[channel], &[], e.ty(Scalar::I64));
            let to_channel = |e: &Emitter| {
                let words = [&self.place(e, &message.format)[..], &message.words].concat();
                append(e, channel, e.i64(8 * words.len() as i64), &words);
                Vec::new()
            };
            let by_itself = |e: &Emitter| {
                if e.machine().runs_in_turn() {
                    call_printf(e, &message.format, &message.words);
                }
                Vec::new()
            };
            e.branch(e.cmpi(Ne, address, e.i64(0)), &[], to_channel, by_itself);
        });
    }

    fn wide_coordinate(&mut self, e: &Emitter, coordinate: Coordinate) -> Value {
        let form = self.coordinate(e, coordinate);
        self.integers.wide(e, &form)
    }

    /// An `i1`: whether the op lists this workgroup and this work-item.
    fn is_chosen(&mut self, e: &Emitter, op: Op) -> Value {
        let position = [0, 1, 2].map(|axis| self.wide_coordinate(e, Coordinate::Workgroup(axis)));
        let flat = self.flat_workitem(e);
        let flat = self.integers.wide(e, &flat);
        let is_at = |wanted: &[i64]| {
            let axes = position.iter().zip(wanted);
            axes.fold(e.bool(true), |all, (own, wanted)| {
                e.andi(all, e.cmpi(Eq, *own, e.i64(*wanted)))
            })
        };
        let is_in = |run: &[i64]| e.cmpi(Ule, e.subi(flat, e.i64(run[0])), e.i64(run[1] - run[0]));
        let either = |a, b| e.ori(a, b);
        let tests = [
            op.ints(Field::Workgroups)
                .chunks(3)
                .map(is_at)
                .reduce(either),
            op.ints(Field::Lanes).chunks(2).map(is_in).reduce(either),
        ];
        (tests.into_iter().flatten()).fold(e.bool(true), |all, it| e.andi(all, it))
    }

    /// The words that a record starts with.
    fn place(&mut self, e: &Emitter, format: &str) -> [Value; loom_sanitizer::prints::PLACE_WORDS] {
        let printer = self.printer.as_mut().expect("the kernel has a channel");
        let known = printer.formats.iter().position(|it| it == format);
        let index = known.unwrap_or_else(|| {
            printer.formats.push(format.into());
            printer.formats.len() - 1
        });
        let barriers = e.load(
            printer.barriers,
            e.ty(Scalar::I32),
            &AccessOptions::aligned(4),
        );
        let barriers = e.shli(e.extui(barriers, Scalar::I64), e.i64(32));
        let last: [Linear; 2] = [
            self.coordinate(e, Coordinate::Workgroup(2)),
            self.flat_workitem(e),
        ];
        [
            e.ori(barriers, e.i64(index as i64 + 1)),
            self.coordinate_pair(e, Coordinate::Workgroup),
            self.pair(e, last),
        ]
    }

    fn message(&mut self, e: &Emitter, op: Op) -> Message {
        let (text, mut values) = (op.word(Field::Format), op.values(Field::Values).into_iter());
        let mut message = Message::default();
        for piece in format::parse(&text).expect("the format is verified") {
            match piece {
                Piece::Text(text) => message.format += &format::escaped(text),
                Piece::Conversion(it) if it.class == Class::Workitem => {
                    self.add_workitem(e, &mut message)
                }
                Piece::Conversion(conversion) => {
                    let passed = values.by_ref().take(conversion.passed_count());
                    let amounts = Vec::from_iter(passed.map(|it| self.amount(e, it)));
                    let value = values.next().expect("the format is verified");
                    let extents = value.ty().as_vector().and_then(|it| it.extents());
                    let mut lanes = e.scalars(self.number(e, value)).into_iter();
                    message.add_nested(&extents.unwrap_or_default(), &mut |message| {
                        let lane = lanes.next().expect("the vector has each lane");
                        message.add_number(e, (&conversion, &amounts), (lane, element_of(value)));
                    });
                }
            }
        }
        message
    }

    /// The word of a `*`.
    fn amount(&mut self, e: &Emitter, value: Value) -> Value {
        let word = e.resize(
            self.number(e, value),
            Scalar::I64,
            element_of(value) != Scalar::I1,
        );
        let most = i64::from(MOST_AMOUNT);
        e.minsi(e.maxsi(word, e.i64(-most)), e.i64(most))
    }

    fn add_workitem(&mut self, e: &Emitter, message: &mut Message) {
        if self.kernel.host.is_some() {
            return message.format += "a function";
        }
        message.format += "work-item (%d, %d, %d) of workgroup (%d, %d, %d)";
        for coordinate in [Coordinate::Workitem, Coordinate::Workgroup] {
            let axes = [0, 1, 2].map(|axis| self.wide_coordinate(e, coordinate(axis)));
            message.words.extend(axes);
        }
    }
}
