//! Waits, barriers and the control of caches and of the schedule.

use super::{
    forms::Fields,
    registers::Register,
    wave::{Pending, Wave},
};
use crate::emit::{Emitter, machine::AddressSpace};
use loom_dialects::{
    Field, Op,
    words::{Ordering, Scope},
};

const WAITS: [&str; 7] = [
    "s_waitcnt",
    "s_waitcnt_vscnt",
    "s_wait_loadcnt",
    "s_wait_storecnt",
    "s_wait_dscnt",
    "s_wait_kmcnt",
    "s_wait_idle",
];

impl Wave<'_, '_> {
    /// A wave makes its accesses in order, so one lane may read what another has just written.
    pub fn before_access(&mut self, e: &Emitter, writes: bool) {
        if self.pending.writes || writes && self.pending.reads {
            match e.machine().runs_in_turn() {
                true => e.machine().keep_in_step(e),
                false => (e.machine()).barrier(
                    e,
                    Scope::Subgroup,
                    AddressSpace::Generic,
                    Ordering::AcqRel,
                ),
            }
            self.pending = Pending::default();
        }
        self.pending.writes |= writes;
        self.pending.reads |= !writes;
    }

    pub fn order(
        &mut self,
        e: &Emitter,
        line: Op,
        name: &str,
        read: &[Register],
    ) -> Option<Vec<Register>> {
        read.is_empty().then_some(())?;
        if let Some(results) = e.machine().control_instruction(e, name, line) {
            return Some(Vec::from_iter(
                results.iter().map(|it| Register::of(e, *it)),
            ));
        }
        // A fence for the whole system does all that the fields of a narrower one ask.
        let mut fields = Fields::of(line)?;
        let is_scoped = ["scope", "sc0", "sc1"].map(|it| fields.take(it)) != [None; 3];
        let is_plain = fields.is_empty() && !is_scoped;
        match name {
            "schedule.fence" if is_plain => e.machine().schedule_fence(e),
            "schedule.phase" if is_plain && self.function.is_set(Field::Schedule) => {}
            // All have arrived once any has waited.
            "s_barrier_signal_all" if is_plain => {}
            "s_barrier" | "s_barrier_wait_all" if is_plain => {
                (e.machine()).barrier(e, Scope::Workgroup, AddressSpace::Generic, Ordering::AcqRel);
                self.pending = Pending::default();
            }
            "buffer_gl0_inv" if is_plain => _ = e.fence(Ordering::Acquire, Scope::Workgroup),
            "buffer_gl1_inv" | "buffer_inv" | "global_inv" if fields.is_empty() => {
                e.fence(Ordering::Acquire, Scope::System);
            }
            "buffer_wbl2" | "global_wb" if fields.is_empty() => {
                e.fence(Ordering::Release, Scope::System);
            }
            // The CPU completes each access before the next, and needs only to keep their order.
            _ if WAITS.contains(&name) && e.machine().runs_in_turn() => {
                e.fence(Ordering::AcqRel, Scope::Device);
            }
            _ => return None,
        }
        Some(Vec::new())
    }
}
