//! The detail rows that trace machine code to the source.

use super::{Analysis, mix::instruction_mix, rows::add_to_table};
use crate::{
    evidence::Direction,
    isa::{Family, Move, Peak, Wait, packet_name},
    json::grouped,
    schema::{
        Band, Block, Document, InstructionRow, MoveCause, MoveRow, Origin, PeakRow, PressureOrigin,
        Spill, WaitAction, new,
    },
};

/// The totals of moves that have one cause.
pub fn move_cause(moves: &[&Move]) -> MoveCause {
    new!(MoveCause {
        cause: moves[0].cause,
        packet_count: moves.len(),
        unit_count: moves.iter().map(|it| it.units).sum::<u64>(),
    })
}

impl Analysis<'_> {
    pub(super) fn add_code_rows(
        &self,
        document: &mut Document,
        waits: &[Wait],
        moves: &[Move],
        peaks: &[Peak],
    ) {
        let function = &self.kernel.symbol;
        let rows = peaks.iter().map(|peak| self.peak_row(peak));
        add_to_table(&mut document.pressure_rows, function, rows);
        let rows = peaks.iter().flat_map(|peak| self.origins(peak));
        add_to_table(&mut document.pressure_origin_rows, function, rows);
        let rows = waits.iter().map(|wait| self.wait_row(wait, moves));
        add_to_table(&mut document.wait_action_rows, function, rows);
        add_to_table(&mut document.move_rows, function, self.move_rows(moves));
        let rows = self.bands();
        add_to_table(&mut document.schedule_band_summary_rows, function, rows);
        let rows = (0..self.program.code.len()).map(|index| self.instruction_row(index));
        add_to_table(&mut document.instruction_rows, function, rows);
        if self.code.is_traced {
            let slots = self.spill_slots().into_iter().enumerate();
            let rows = slots.map(|(index, slot)| self.spill_row(index, &slot));
            add_to_table(&mut document.spill_rows, function, rows);
        }
    }

    fn instruction_row(&self, index: usize) -> InstructionRow {
        new!(InstructionRow {
            offset: self.code.instructions[index].offset,
            text: &self.code.instructions[index].text,
            block: self.program.flow.block_of(index),
            execution_count: self.executions[index],
            location: self.place_of(index),
        })
    }

    fn peak_row(&self, peak: &Peak) -> PeakRow {
        new!(PeakRow {
            register_class: peak.file.name(),
            peak_block: Block::Number(self.program.flow.block_of(peak.at)),
            peak_operation: self.program.code[peak.at].mnemonic(),
            peak_live_units: peak.registers.len(),
            peak_point: peak.at,
            location: self.place_of(peak.at),
        })
    }

    /// Where a value came from that an instruction wrote.
    fn origin(&self, writer: Option<usize>) -> Origin {
        let Some(writer) = writer else {
            return new!(Origin { origin: "unknown" });
        };
        let (instruction, op) = (&self.program.code[writer], self.source_of(writer));
        let origin = match instruction.class.family {
            _ if instruction.raw.is_spill => "spill-reload",
            Family::Move if instruction.reads().next().is_none() => "constant",
            family => family.origin(),
        };
        new!(Origin {
            origin: origin,
            semantic_tag: instruction.class.semantic_tag(instruction.mnemonic()),
            origin_operation: op.map(|op| op.name),
            sample_value: op.and_then(|op| op.value.as_deref()),
            location: self.place_of(writer),
        })
    }

    /// The registers that are live at a peak, by origin, the largest group first.
    fn origins(&self, peak: &Peak) -> Vec<PressureOrigin> {
        let program = &self.program;
        let writers = peak.registers.iter().map(|&it| {
            program
                .carried_writer(it, peak.at)
                .or(program.writer_before(it, peak.at))
        });
        let mut groups = grouped(writers, |writer| {
            writer.map(|it| (program.code[it].mnemonic(), self.place_of(it)))
        });
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let row = |writers: Vec<Option<usize>>| {
            let origin = match writers[0] {
                None => new!(Origin {
                    origin: "block-argument",
                    semantic_tag: "abi.input"
                }),
                writer => self.origin(writer),
            };
            new!(PressureOrigin {
                register_class: peak.file.name(),
                peak_block: Block::Number(program.flow.block_of(peak.at)),
                peak_operation: program.code[peak.at].mnemonic(),
                writer: origin,
                live_units: writers.len(),
                live_values: grouped(&writers, |it| **it).len(),
            })
        };
        groups.into_iter().map(row).collect()
    }

    fn wait_row(&self, wait: &Wait, moves: &[Move]) -> WaitAction {
        let (code, producer, consumer) = (&self.program.code, wait.producer, wait.consumer);
        let operation = |at| Some(self.source_of(at)?.name);
        let descriptor = |at: usize| format!("amdgpu.{}", packet_name(code[at].mnemonic()));
        let tag = |at: usize| code[at].class.semantic_tag(code[at].mnemonic());
        let cause = |at| Some(moves.iter().find(|it| it.at == at)?.cause);
        let value = |at| self.source_of(at)?.value.as_deref();
        let block = self.program.flow.block_of(wait.at);
        new!(WaitAction {
            counter: wait.counter,
            action: "planned",
            reason: wait.reason,
            block_index: block,
            in_loop: self.program.flow.innermost(block).is_some(),
            scheduled_ordinal: wait.at,
            target_count: wait.target,
            outstanding_before: wait.outstanding,
            outstanding_after: wait.outstanding - wait.drained(),
            drained_count: wait.drained(),
            producer_operation: producer.and_then(operation),
            producer_descriptor_key: producer.map(descriptor),
            producer_semantic_tag: producer.map(tag),
            producer_move_cause: producer.and_then(cause),
            producer_value: producer.and_then(value),
            producer_location: producer.and_then(|at| self.place_of(at)),
            consumer_operation: consumer.and_then(operation),
            consumer_descriptor_key: consumer.map(descriptor),
            consumer_semantic_tag: consumer.map(tag),
            consumer_move_cause: consumer.and_then(cause),
            consumer_value: consumer.and_then(value),
            consumer_location: consumer.and_then(|at| self.place_of(at)),
        })
    }

    fn move_rows(&self, moves: &[Move]) -> impl Iterator<Item = MoveRow> {
        let groups = grouped(moves, |it| (it.cause, self.place_of(it.at)));
        groups.into_iter().map(|group| {
            let op = self.source_of(group[0].at);
            new!(MoveRow {
                moves: move_cause(&group),
                source_op: op.map(|op| op.name),
                value: op.and_then(|op| op.value.as_deref()),
                location: self.place_of(group[0].at),
            })
        })
    }

    /// The runs of one family in each block. Waits and padding neither end a run nor count.
    fn bands(&self) -> Vec<Band> {
        let family = |index: &usize| self.program.code[*index].class.family.origin();
        let mut rows = Vec::new();
        for (number, block) in self.program.flow.blocks.iter().enumerate() {
            let work: Vec<_> = block
                .code
                .clone()
                .filter(|it| family(it) != "control")
                .collect();
            for bands in grouped(work.chunk_by(|a, b| family(a) == family(b)), |band| {
                family(&band[0])
            }) {
                let (fixed, dynamic) = self.mixes(bands.concat());
                rows.push(new!(Band {
                    block: number,
                    origin: family(&bands[0][0]),
                    band_count: bands.len(),
                    node_count: bands.concat().len(),
                    max_band_node_count: bands.iter().map(|it| it.len()).max(),
                    static_instruction_mix: instruction_mix(&fixed),
                    dynamic_instruction_mix: dynamic.as_ref().map(instruction_mix),
                }));
            }
        }
        rows
    }

    /// The spill instructions, by the place in scratch memory that they name.
    pub(super) fn spill_slots(&self) -> Vec<Vec<usize>> {
        let code = &self.program.code;
        let spills = (0..code.len())
            .filter(|it| code[*it].raw.is_spill && code[*it].class.direction.is_some());
        grouped(spills, |it| code[*it].parts[0].modifier("offset"))
    }

    pub(super) fn slot_bytes(&self, slot: &[usize]) -> u64 {
        slot.iter()
            .filter_map(|it| self.program.code[*it].class.bytes)
            .fold(0, u64::max)
    }

    fn spill_row(&self, index: usize, slot: &[usize]) -> Spill {
        let code = &self.program.code;
        let (stores, reloads): (Vec<usize>, Vec<usize>) = slot
            .iter()
            .partition(|it| code[**it].class.direction == Some(Direction::Store));
        let bytes = |instructions: &[usize]| {
            instructions
                .iter()
                .filter_map(|it| code[*it].class.bytes)
                .sum::<u64>()
        };
        let stored = stores.first().and_then(|&at| {
            Some((
                at,
                code[at]
                    .reads()
                    .find(|it| it.file != crate::isa::File::Scalar)?,
            ))
        });
        let writer = stored
            .and_then(|(at, registers)| self.program.writer_before(registers.numbers().start, at));
        new!(Spill {
            kind: "materialized",
            value: writer.and_then(|it| self.source_of(it)?.value.as_deref()),
            register_class: stored.map(|it| it.1.file.name()),
            slot_index: index,
            slot_space: "private",
            byte_size: self.slot_bytes(slot),
            store_count: stores.len(),
            store_bytes: bytes(&stores),
            reload_count: reloads.len(),
            reload_bytes: bytes(&reloads),
            writer: self.origin(writer),
        })
    }
}
