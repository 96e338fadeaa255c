//! Searches the row pitches of a conflicted buffer.

use super::{Analysis, banks::Bank, packets::Packet};
use crate::{
    json::grouped,
    model::{
        bank::{BANKS, WORD_BYTES},
        lanes::Proof,
    },
    schema::{Pitch, PitchSearch, new},
};

/// Pitches that differ by this have the same banks.
const PERIOD: i64 = BANKS as i64 * WORD_BYTES;

impl Analysis<'_> {
    /// `members` are all the packets of one buffer. `None` if none has a conflict.
    pub(super) fn search_pitch(&self, members: &[(&Packet, &Bank)]) -> Option<PitchSearch> {
        let (conflicted, _) = members
            .iter()
            .find(|it| it.1.worst().is_some_and(|it| it.1.extra() > 0))?;
        let root = conflicted.access?.root_name()?;
        let search = self.best_pitch(members).unwrap_or_else(|reason| {
            new!(PitchSearch {
                outcome: "unavailable",
                reason: reason
            })
        });
        Some(new!(PitchSearch {
            source_root: root,
            ..search
        }))
    }

    fn best_pitch(&self, members: &[(&Packet, &Bank)]) -> Proof<PitchSearch> {
        const UNPROVED: &str = "an-access-is-unproven";
        let (access, address) = members[0].0.address().or(Err(UNPROVED))?;
        let (pitch, element_bytes) = (address.pitch, access.element_bytes);
        // Accesses that have lost their instructions must take the new pitch too.
        let accesses = self.kernel.ops.iter().filter_map(|op| op.access.as_deref());
        let mut step = element_bytes;
        for other in accesses.filter(|it| it.root_name() == access.root_name()) {
            let theirs = other.address.as_ref().or(Err(UNPROVED))?.pitch;
            if theirs != pitch || pitch <= 0 {
                return Err("views-share-no-constant-pitch");
            }
            step = step.max(other.element_bytes);
        }
        // Packets of one op and one name have the same service.
        let kinds = grouped(members, |it| (it.0.op.map(std::ptr::from_ref), &it.0.name));
        let mut current = Vec::new();
        for kind in &kinds {
            let (model, service) = kind[0].1.worst().ok_or(UNPROVED)?;
            let weight = kind.len() as u64 * (1 + u64::from(kind[0].0.has_two_addresses()));
            step = step.max(model.packet_bytes);
            current.push((kind[0].0, model, service.extra(), weight));
        }
        let extra_at = |pitch| {
            let rounds = current.iter().map(|(packet, model, before, weight)| {
                let extra = self.serve(packet, model, Some(pitch)).ok()?.extra();
                (extra <= *before).then_some(extra * weight)
            });
            rounds.sum::<Option<u64>>()
        };

        let rows = access
            .root
            .as_ref()
            .and_then(|it| it.bytes)
            .ok_or("buffer-size-unknown")?
            .div_ceil(pitch as u64);
        let headroom = self
            .residency
            .as_ref()
            .and_then(|it| it.local_headroom())
            .ok_or("residency-unavailable")?;
        let room = headroom.min(
            self.limits
                .map_or(0, |it| it.workgroup_bytes)
                .saturating_sub(self.code.local_bytes),
        );
        let added = |candidate: i64| (rows * (candidate - pitch) as u64).next_multiple_of(16);
        let before = current.iter().map(|it| it.2 * it.3).sum::<u64>();
        let (mut best, mut is_cramped) = ((pitch, before), false);
        for candidate in (pitch + step..pitch + PERIOD).step_by(step as usize) {
            match extra_at(candidate) {
                Some(extra) if extra < best.1 && added(candidate) <= room => {
                    best = (candidate, extra)
                }
                Some(extra) if extra < best.1 => is_cramped = true,
                _ => {}
            }
            if best.1 == 0 || is_cramped {
                break;
            }
        }
        if best.0 == pitch {
            return Err(if is_cramped {
                "better-pitches-lose-residency"
            } else {
                "no-pitch-is-better"
            });
        }
        let describe = |(pitch, extra): (i64, u64)| {
            new!(Pitch {
                pitch_bytes: pitch,
                pitch_elements: pitch / element_bytes,
                extra_round_count: extra
            })
        };
        Ok(new!(PitchSearch {
            outcome: "found",
            element_bytes: element_bytes,
            current: describe((pitch, before)),
            best: new!(Pitch {
                buffer_bytes: rows * best.0 as u64,
                ..describe(best)
            }),
            stand_in_packet_count: members.iter().filter(|it| it.1.stand_in.is_some()).count(),
        }))
    }
}
