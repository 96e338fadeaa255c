//! The channel of a kernel that prints. It has the header of a [feedback channel](crate::channel), and
//! records are reserved in the same way.
//!
//! A record starts with three pairs of 32-bit numbers: one more than the index of its format, and the
//! workgroup barriers that the work-item has passed; the x and y of the workgroup; and its z, and the flat
//! position in it. Then it has a word for each value that the format takes: an integer of 64 bits, or
//! an `f64`. The formats have no vector, no `%w`, and `%v` only for floats, with `h` for those that an
//! `f32` holds.

use crate::channel::halves;

/// The name of the argument, which follows those of the source. With null, a GPU prints nothing, and a
/// CPU calls `printf`.
pub const ARGUMENT: &str = "print_channel";

pub const PLACE_WORDS: usize = 3;

pub struct Record<'a> {
    pub format: usize,
    pub values: &'a [u64],
}

/// The records in `words`, where each format takes its number of `value_counts`.
///
/// Their order does not depend on the device: by workgroup, then by barrier, and then by work-item.
pub fn read<'a>(mut words: &'a [u64], value_counts: &[usize]) -> Vec<Record<'a>> {
    let mut records = Vec::new();
    while let Some((place, rest)) = words.split_first_chunk::<PLACE_WORDS>() {
        let [[number, barriers], [x, y], [z, item]] = place.map(halves);
        let format = (number as usize).wrapping_sub(1);
        let Some((values, rest)) =
            (value_counts.get(format)).and_then(|it| rest.split_at_checked(*it))
        else {
            break;
        };
        records.push(([z, y, x, barriers, item], Record { format, values }));
        words = rest;
    }
    records.sort_by_key(|it| it.0);
    records.into_iter().map(|it| it.1).collect()
}
