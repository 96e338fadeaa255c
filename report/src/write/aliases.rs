//! The loads that must wait for a store, since nothing says that their buffers are apart.

use super::{Analysis, packets::Packet};
use crate::{
    evidence::{Direction, Root},
    isa::Family,
    json::grouped,
    schema::{MissingFact, ORDERED_LOAD, new},
};

/// The argument that a packet goes to, and whether that is known to be apart from others.
fn argument<'a>(packet: &Packet<'a>) -> Option<(&'a Root, bool)> {
    let access = packet.access.filter(|_| packet.family == Family::Global)?;
    let root = access
        .root
        .as_ref()
        .filter(|it| it.argument_index.is_some())?;
    Some((root, access.is_apart))
}

impl Analysis<'_> {
    /// Whether the store comes before the load, or does on the next trip of the load's loop.
    fn precedes(&self, store: &Packet, load: &Packet) -> bool {
        let flow = &self.program.flow;
        let inner = flow.innermost(flow.block_of(load.at));
        store.at < load.at || inner.is_some_and(|it| it.contains(flow.block_of(store.at)))
    }

    /// A row for each line with such loads. Each names all the arguments that the kernel accesses.
    pub(super) fn ordered_loads(&self, packets: &[Packet]) -> Vec<MissingFact> {
        let of = |direction| {
            let own = packets.iter().filter(move |it| it.direction == direction);
            own.filter_map(|it| Some((it, argument(it)?)))
        };
        let stores = grouped(of(Direction::Store), |it| (it.1.0.argument_index, it.1.1));
        let is_held = |(load, (read, is_apart)): &(&Packet, (&Root, bool))| {
            stores.iter().any(|stores| {
                let (written, is_also_apart) = stores[0].1;
                written.argument_index != read.argument_index
                    && !(*is_apart && is_also_apart)
                    && stores.iter().any(|it| self.precedes(it.0, load))
            })
        };
        let loads = of(Direction::Load).filter(is_held).map(|it| it.0);
        let roots = (self.kernel.ops.iter()).filter_map(|op| op.access.as_ref()?.root.as_ref());
        let mut roots = Vec::from_iter(roots.filter(|it| it.argument_index.is_some()));
        roots.sort_by_key(|it| it.argument_index);
        roots.dedup_by_key(|it| it.argument_index);
        let names = Vec::from_iter(roots.iter().map(|it| format!("%{}", it.name))).join(", ");
        let row = |members: Vec<&Packet>| {
            new!(MissingFact {
                identity: members[0].identity(),
                location: members[0].place(),
                general_path: ORDERED_LOAD,
                packet_count: members.len(),
                assume: &names
            })
        };
        let lines = grouped(loads, |it| it.op.and_then(|op| op.place.as_ref()));
        lines.into_iter().map(row).collect()
    }
}
