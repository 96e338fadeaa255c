//! The detail rows that trace machine code to the source.

use super::{Analysis, Rows};
use crate::{
    isa::{Direction, Family, Mix, Move, Peak, Wait, packet_name},
    json::{fields, from_fields, grouped, merged, object},
};
use serde_json::Value;

impl Analysis<'_> {
    pub(super) fn add_code_rows(
        &self,
        rows: &mut Rows,
        waits: &[Wait],
        moves: &[Move],
        peaks: &[Peak],
    ) {
        let function = &self.kernel.symbol;
        rows.add("pressure_rows", function, peaks.iter().map(|peak| {
            merged(self.peak_identity(peak), object! {"peak_live_units": peak.registers.len(), "peak_point": peak.at, "location": self.place_of(peak.at)})
        }));
        rows.add(
            "pressure_origin_rows",
            function,
            peaks.iter().flat_map(|peak| self.origins(peak)),
        );
        rows.add(
            "wait_action_rows",
            function,
            waits.iter().map(|wait| self.wait_row(wait, moves)),
        );
        rows.add("move_rows", function, self.move_rows(moves));
        rows.add("schedule_band_summary_rows", function, self.bands());
        rows.add(
            "instruction_rows",
            function,
            (0..self.program.code.len()).map(|index| {
                object! {
                    "offset": self.code.instructions[index].offset,
                    "text": &*self.code.instructions[index].text,
                    "block": self.program.flow.block_of(index),
                    "execution_count": self.executions[index],
                    "location": self.place_of(index),
                }
            }),
        );
        if self.code.is_traced {
            let slots = self.spill_slots();
            rows.add(
                "spill_rows",
                function,
                slots
                    .iter()
                    .enumerate()
                    .map(|(index, slot)| self.spill_row(index, slot)),
            );
        }
    }

    fn peak_identity(&self, peak: &Peak) -> Value {
        object! {
            "register_class": peak.file.name(),
            "peak_block": self.program.flow.block_of(peak.at),
            "peak_operation": self.program.code[peak.at].mnemonic(),
        }
    }

    /// Where a value came from that an instruction wrote.
    fn origin(&self, writer: Option<usize>) -> Value {
        let Some(writer) = writer else {
            return object! {"origin": "unknown"};
        };
        let (instruction, op) = (&self.program.code[writer], self.source_of(writer));
        let origin = match instruction.class.family {
            _ if instruction.raw.is_spill => "spill-reload",
            Family::Move if instruction.reads().next().is_none() => "constant",
            family => family.origin(),
        };
        object! {
            "origin": origin,
            "semantic_tag": instruction.class.semantic_tag(instruction.mnemonic()),
            "origin_operation": op.map(|op| op.name),
            "sample_value": op.and_then(|op| op.value.as_deref()),
            "location": self.place_of(writer),
        }
    }

    /// The registers that are live at a peak, by origin, the largest group first.
    fn origins(&self, peak: &Peak) -> Vec<Value> {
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
                None => object! {"origin": "block-argument", "semantic_tag": "abi.input"},
                writer => self.origin(writer),
            };
            let sizes = object! {"live_units": writers.len(), "live_values": grouped(&writers, |it| **it).len()};
            merged(merged(self.peak_identity(peak), origin), sizes)
        };
        groups.into_iter().map(row).collect()
    }

    fn wait_row(&self, wait: &Wait, moves: &[Move]) -> Value {
        let end = |prefix: &str, instruction: Option<usize>| {
            let described = instruction.map(|index| {
                let instruction = &self.program.code[index];
                object! {
                    "operation": self.source_of(index).map(|op| op.name),
                    "descriptor_key": format!("amdgpu.{}", packet_name(instruction.mnemonic())),
                    "semantic_tag": instruction.class.semantic_tag(instruction.mnemonic()),
                    "move_cause": moves.iter().find(|it| it.at == index).map(|it| it.cause),
                    "value": self.source_of(index).and_then(|op| op.value.as_deref()),
                    "location": self.place_of(index),
                }
            });
            from_fields(
                fields(&described.into())
                    .map(|(key, value)| (format!("{prefix}_{key}"), value.clone())),
            )
        };
        let block = self.program.flow.block_of(wait.at);
        let own = object! {
            "counter": wait.counter,
            "action": "planned",
            "reason": wait.reason,
            "block_index": block,
            "in_loop": self.program.flow.innermost(block).is_some(),
            "scheduled_ordinal": wait.at,
            "target_count": wait.target,
            "outstanding_before": wait.outstanding,
            "outstanding_after": wait.outstanding - wait.drained(),
            "drained_count": wait.drained(),
        };
        merged(
            merged(own, end("producer", wait.producer)),
            end("consumer", wait.consumer),
        )
    }

    fn move_rows(&self, moves: &[Move]) -> impl Iterator<Item = Value> {
        grouped(moves, |it| (it.cause, self.place_of(it.at)))
            .into_iter()
            .map(|group| {
                let op = self.source_of(group[0].at);
                object! {
                    "cause": group[0].cause,
                    "packet_count": group.len(),
                    "unit_count": group.iter().map(|it| it.units).sum::<u64>(),
                    "source_op": op.map(|op| op.name),
                    "value": op.and_then(|op| op.value.as_deref()),
                    "location": self.place_of(group[0].at),
                }
            })
    }

    /// The runs of one family in each block. Waits and padding neither end a run nor count.
    fn bands(&self) -> Vec<Value> {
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
                rows.push(object! {
                    "block": number,
                    "origin": family(&bands[0][0]),
                    "band_count": bands.len(),
                    "node_count": bands.concat().len(),
                    "max_band_node_count": bands.iter().map(|it| it.len()).max(),
                    "static_instruction_mix": fixed.to_json(),
                    "dynamic_instruction_mix": dynamic.as_ref().map(Mix::to_json),
                });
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

    fn spill_row(&self, index: usize, slot: &[usize]) -> Value {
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
        let own = object! {
            "kind": "materialized",
            "value": writer.and_then(|it| self.source_of(it)?.value.as_deref()),
            "register_class": stored.map(|it| it.1.file.name()),
            "slot_index": index,
            "slot_space": "private",
            "byte_size": self.slot_bytes(slot),
            "store_count": stores.len(),
            "store_bytes": bytes(&stores),
            "reload_count": reloads.len(),
            "reload_bytes": bytes(&reloads),
        };
        merged(own, self.origin(writer))
    }
}
