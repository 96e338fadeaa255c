//! Searches the row pitches of a conflicted buffer.

use super::{Analysis, banks::Bank, packets::Packet};
use crate::{
    json::grouped,
    model::{
        bank::{BANKS, WORD_BYTES},
        lanes::Proof,
        residency::{Residency, Usage},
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
        let room =
            (self.limits.map_or(0, |it| it.workgroup_bytes)).saturating_sub(self.code.local_bytes);
        let added = |candidate: i64| (rows * (candidate - pitch) as u64).next_multiple_of(16);
        let before = current.iter().map(|it| it.2 * it.3).sum::<u64>();
        // The best that keeps residency, and the best of all.
        let (mut best, mut costly) = ((pitch, before), (pitch, before));
        for candidate in (pitch + step..pitch + PERIOD).step_by(step as usize) {
            if costly.1 == 0 || added(candidate) > room {
                break;
            }
            if let Some(extra) = extra_at(candidate).filter(|it| *it < costly.1) {
                costly = (candidate, extra);
                best = if added(candidate) <= headroom {
                    costly
                } else {
                    best
                };
            }
        }
        if costly.0 == pitch {
            return Err(if added(pitch + step) > room {
                "no-larger-pitch-fits"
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
        let grown = |it: (i64, u64)| {
            new!(Pitch {
                buffer_bytes: rows * it.0 as u64,
                ..describe(it)
            })
        };
        let (is_found, has_price) = (best.0 != pitch, costly != best);
        let tier_with = |bytes| {
            let usage = Usage {
                local_bytes: self.code.local_bytes + bytes,
                ..self.usage
            };
            Residency::of(&self.limits.filter(|_| has_price)?, &usage).tier
        };
        Ok(new!(PitchSearch {
            outcome: if is_found { "found" } else { "unavailable" },
            reason: (!is_found).then_some("better-pitches-lose-residency"),
            element_bytes: element_bytes,
            current: describe((pitch, before)),
            best: is_found.then(|| grown(best)),
            costly: has_price.then(|| grown(costly)),
            current_tier: tier_with(0),
            costly_tier: tier_with(added(costly.0)),
            stand_in_packet_count: members.iter().filter(|it| it.1.stand_in.is_some()).count(),
        }))
    }
}
