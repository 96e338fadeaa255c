//! The primitives of MLIR's encoding: integers, counts and sections.

/// Why a file is not read.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    /// It breaks the format.
    #[error("the bytecode is truncated or damaged: {0}")]
    Damaged(&'static str),
    /// It may be good MLIR, but has this, which no Loom module has.
    #[error("the bytecode is no Loom module: it uses {0}")]
    Foreign(String),
    /// It is good, but not for this release.
    #[error("{0}")]
    Refused(String),
}

pub(super) type Read<T = ()> = Result<T, Unreadable>;

pub(super) fn require(holds: bool, otherwise: &'static str) -> Read {
    holds.then_some(()).ok_or(Unreadable::Damaged(otherwise))
}

/// An entry of one of the file's tables.
pub(super) fn entry<T: Copy>(table: &[T], index: u64) -> Read<T> {
    let found = usize::try_from(index).ok().and_then(|it| table.get(it));
    (found.copied()).ok_or(Unreadable::Damaged("an index is outside its table"))
}

/// The bytes that are left of a section.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, length: u64) -> Read<&'a [u8]> {
        let taken = usize::try_from(length)
            .ok()
            .and_then(|it| self.0.split_off(..it));
        taken.ok_or(Unreadable::Damaged("a section ends too soon"))
    }

    pub fn byte(&mut self) -> Read<u8> {
        Ok(self.take(1)?[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow it.
    pub fn integer(&mut self) -> Read<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let rest = self.take(more.into())?.iter().rev();
        let high = rest.fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        Ok(match first {
            0 => high,
            _ => (high << 8 | u64::from(first)) >> (more + 1),
        })
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Read<i64> {
        let (magnitude, is_negative) = self.flagged()?;
        Ok(magnitude.cast_signed() ^ -i64::from(is_negative))
    }

    /// An integer, and the flag in its lowest bit.
    pub fn flagged(&mut self) -> Read<(u64, bool)> {
        self.integer().map(|it| (it >> 1, it & 1 == 1))
    }

    /// Checks a count of things that each take a byte or more of what is left. So no count makes
    /// the reader allocate much more than the file holds.
    pub fn bounded(&self, count: u64) -> Read<usize> {
        require(count <= self.0.len() as u64, "a count exceeds its section")?;
        Ok(count as usize)
    }

    pub fn count(&mut self) -> Read<usize> {
        self.integer().and_then(|count| self.bounded(count))
    }

    /// A count, and then that many items.
    pub fn list<T, List: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Read<T>,
    ) -> Read<List> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// A length, and then that many bytes.
    pub fn blob(&mut self) -> Read<&'a [u8]> {
        self.integer().and_then(|length| self.take(length))
    }

    /// The id of a section, and its contents.
    pub fn section(&mut self) -> Read<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        match self.byte()? {
            IS_ALIGNED.. => Err(Unreadable::Foreign("resources".into())),
            id => Ok((id, Self(self.blob()?))),
        }
    }

    pub fn finish(self) -> Read {
        require(self.0.is_empty(), "a section has bytes left over")
    }
}
