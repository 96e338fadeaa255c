//! The ops in a program for the NPU.

use super::{Checked, Checker, types::label};
use crate::{Field, Kind, Ty, Value};

impl Checker {
    pub(super) fn dataflow(self) -> Checked {
        let op = self.op;
        match self.kind {
            Kind::PipelineMemory => self.is_handle(op.result(0), "pool"),
            Kind::PipelineStrand => {
                let axes = op.ints(Field::Origin).len();
                self.counts("count", op.ints(Field::Counts).len(), axes)?;
                self.counts("step", op.ints(Field::Steps).len(), axes)?;
                self.takes_no_arguments()
            }
            Kind::ChannelBind => self.record_of(op.result(0), "channel").map(drop),
            Kind::ChannelReserve => self.takes_slot("write"),
            Kind::ChannelAcquire => self.takes_slot("read"),
            Kind::ChannelPublish => self.record_of(op.operand(0), "write").map(drop),
            _ => self.record_of(op.operand(0), "read").map(drop),
        }
    }

    fn takes_slot(self, access: &str) -> Checked {
        let record = self.record_of(self.op.operand(0), "channel")?;
        self.is_handle(self.op.result(0), &format!("{access}<{record}"))
    }

    /// What follows `keyword<` in the type of the value.
    fn record_of(self, value: Value, keyword: &str) -> Checked<String> {
        let ty = value.ty();
        match &ty {
            Ty::Opaque(spelling)
                if let Some((name, record)) = spelling.split_once('<')
                    && name == keyword =>
            {
                Ok(record.to_owned())
            }
            _ => Err(self.error(format!(
                "{} has type `{ty}`, but must be a `{keyword}<...>`",
                label(value)
            ))),
        }
    }
}
