//! The feedback channel: a header and then records, all in little-endian words of 8 bytes.
//!
//! An invocation reserves its record by adding the size to the first word. If the record would end
//! past the capacity it is counted as dropped instead, so nothing waits and nothing is overwritten.

use crate::{
    Instrumentation, SanitizerAddress, SanitizerCheck, SanitizerRace, SanitizerReport,
    SanitizerReports, SanitizerSite, SanitizerSpace, cell,
};

pub const HEADER_BYTES: u64 = 64;
/// Byte positions in the header.
pub const RESERVED: u64 = 0;
pub const CAPACITY: u64 = 8;
pub const DROPPED: u64 = 16;

/// A record starts with four pairs of 32-bit numbers: one more than its site, and its size; the x and
/// y of the workgroup; its z, and the flat position in it; and its size in x and y.
pub const PLACE_WORDS: usize = 4;
/// What follows depends on the site. For an invalid access it is the address, the width, and then the
/// values of the message. For a race it is in the order of [`Instrumentation::race`].
pub const OPERANDS: usize = 6;

pub fn record_bytes(check: SanitizerCheck) -> u64 {
    match check {
        SanitizerCheck::DataRace => 192,
        _ => 128,
    }
}

pub(crate) fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}

fn coordinates(flat: u64, extents: [u32; 2]) -> [u32; 3] {
    let [x, y] = extents.map(|it| u64::from(it.max(1)));
    [flat % x, flat / x % y, flat / x / y].map(|it| it as u32)
}

impl Instrumentation {
    /// The size of a channel that holds this many bytes of records.
    pub fn channel_bytes(capacity_bytes: usize) -> usize {
        capacity_bytes + HEADER_BYTES as usize
    }

    /// Makes [`channel_bytes`](Self::channel_bytes) an empty channel.
    ///
    /// # Panics
    /// If `channel` is too short for a header.
    pub fn reset_channel(channel: &mut [u8]) {
        let capacity = channel[HEADER_BYTES as usize..].len() as u64;
        channel.fill(0);
        channel[CAPACITY as usize..][..8].copy_from_slice(&capacity.to_le_bytes());
    }

    /// The reports in a channel that no work is using, in the order of their reservation.
    pub fn read_reports(&self, channel: &[u8]) -> SanitizerReports {
        let word = |at: u64| {
            let bytes = channel.get(at as usize..).and_then(|it| it.first_chunk());
            bytes.map_or(0, |it| u64::from_le_bytes(*it))
        };
        let (mut reports, mut at) = (Vec::new(), HEADER_BYTES);
        while let Some(report) = self.report(std::array::from_fn(|it| word(at + 8 * it as u64))) {
            at += record_bytes(report.site.check);
            reports.push(report);
        }
        // A read that finds nothing written may have lost a race, or follow a store that was skipped.
        let mut raced = Vec::new();
        let mut has_skipped = false;
        for report in &reports {
            raced.extend(report.race.as_ref().map(|it| &it.prior_site));
            raced.extend(report.race.as_ref().map(|_| &report.site));
            has_skipped |= !self.traps && report.site.check.stops_the_workitem();
        }
        let is_explained = |it: &SanitizerReport| {
            let is_here = |site: &&SanitizerSite| {
                (&site.source_name, site.start) == (&it.site.source_name, it.site.start)
            };
            it.site.check == SanitizerCheck::UninitializedRead
                && (has_skipped || raced.iter().any(is_here))
        };
        let kept = reports.iter().filter(|it| !is_explained(it));
        SanitizerReports {
            reports: kept.cloned().collect(),
            dropped: word(DROPPED),
        }
    }

    fn report(&self, record: [u64; PLACE_WORDS + OPERANDS]) -> Option<SanitizerReport> {
        let [[number, _], [x, y], [z, item], size] = std::array::from_fn(|it| halves(record[it]));
        let site_id = number.checked_sub(1)?;
        let site = self.sites.get(site_id as usize)?;
        let mut operands = &record[PLACE_WORDS..];
        let (mut address, mut race) = (None, None);
        match (&site.accessed, site.check) {
            (Some(_), SanitizerCheck::DataRace) => {
                race = Some(self.race(site, operands, [x, y, z], size)?);
            }
            (Some(accessed), _) => {
                address = Some(SanitizerAddress {
                    access: accessed.access,
                    memory_space: accessed.space,
                    fault_address: operands[0],
                    access_bytes: operands[1],
                });
                operands = &operands[2..];
            }
            (None, _) => {}
        }
        let (message, shown) = site.message_with(operands);
        Some(SanitizerReport {
            check: site.check,
            site_id,
            site: site.clone(),
            message,
            operands: operands[..shown].to_vec(),
            workgroup: [x, y, z],
            workitem: coordinates(item.into(), size),
            address,
            race,
        })
    }

    fn race(
        &self,
        site: &SanitizerSite,
        operands: &[u64],
        workgroup: [u32; 3],
        size: [u32; 2],
    ) -> Option<SanitizerRace> {
        let &[offset, part, prior, origin, first_workgroup, counts] = operands else {
            return None;
        };
        let index = cell::field(prior, cell::SITE, cell::ITEM).checked_sub(1)?;
        let prior_site_id = *self.recorded.get(index as usize)?;
        let prior_site = self.sites.get(prior_site_id as usize)?;
        let (current, other) = (site.accessed.as_ref()?, prior_site.accessed.as_ref()?);
        let granule = u64::from(current.granule.max(1));
        let first_cell =
            (offset / granule + part).wrapping_sub(cell::field(prior, cell::PART, cell::SITE));
        let prior_offset = first_cell.wrapping_mul(granule);
        let group = (prior >> cell::TIME).wrapping_sub(first_workgroup);
        Some(SanitizerRace {
            memory_space: current.space,
            current_access: current.access,
            prior_access: other.access,
            access_bytes: current.bytes,
            prior_access_bytes: other.bytes,
            memory_address: origin.wrapping_add(offset),
            prior_memory_address: origin.wrapping_add(prior_offset),
            prior_offset: prior_offset.cast_signed(),
            prior_site_id,
            prior_site: prior_site.clone(),
            prior_workgroup: match current.space {
                SanitizerSpace::Global => coordinates(group, halves(counts)),
                _ => workgroup,
            },
            prior_workitem: coordinates(cell::field(prior, cell::ITEM, cell::TIME), size),
        })
    }
}
