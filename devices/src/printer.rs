//! The host's side of `kernel.print`: see [`loom_sanitizer::prints`].

use crate::{Argument, Buffer, Device, Error, Result, error::refuse, ffi::printf};
use loom_core::format::{self, Amount, Class, Conversion, MOST_AMOUNT, Piece};
use loom_sanitizer::{channel, prints};
use std::io::{self, Write};

/// The room for the records of one launch.
const CAPACITY: usize = 4 << 20;
const HEADER_BYTES: usize = channel::HEADER_BYTES as usize;

/// The channel of one kernel, which is empty between its launches.
pub(crate) struct Printer {
    channel: Buffer,
    formats: Vec<String>,
}

fn pieces_of(stored: &str) -> Option<Vec<Piece<'_>>> {
    let is_number = |it: &Conversion| !matches!(it.class, Class::Workitem | Class::String);
    (format::parse(stored).ok()).filter(|pieces| format::conversions(pieces).all(is_number))
}

fn words_of(bytes: &[u8]) -> Vec<u64> {
    let words = bytes.as_chunks().0.iter();
    words.map(|it| u64::from_le_bytes(*it)).collect()
}

/// The conversion with the value of each `*` in its place.
fn with_amounts(conversion: &Conversion, next: &mut impl FnMut() -> u64) -> Conversion {
    let fixed = |amount: i64| Amount::Fixed(amount.unsigned_abs().min(MOST_AMOUNT.into()) as u32);
    let mut own = conversion.clone();
    if own.width == Some(Amount::Passed) {
        let width = next().cast_signed();
        own.flags += if width < 0 { "-" } else { "" };
        own.width = Some(fixed(width)).filter(|_| width != 0);
    }
    if own.precision == Some(Amount::Passed) {
        own.precision = Some(next().cast_signed()).filter(|it| *it >= 0).map(fixed);
    }
    own
}

/// `%v`: the fewest digits that read back as the same number.
fn exact(conversion: &Conversion, number: f64) -> String {
    let digits = match conversion.length {
        "h" => format!("{:?}", number as f32),
        _ => format!("{number:?}"),
    };
    match conversion.width {
        Some(Amount::Fixed(width)) if conversion.flags.is_empty() => {
            format!("{digits:>0$}", width as usize)
        }
        Some(Amount::Fixed(width)) => format!("{digits:<0$}", width as usize),
        _ => digits,
    }
}

fn text_of(pieces: &[Piece], values: &[u64]) -> Vec<u8> {
    let (mut text, mut values) = (Vec::new(), values.iter());
    let next = &mut || *values.next().expect("a record has each value");
    for piece in pieces {
        match piece {
            Piece::Text(plain) => text.extend(plain.bytes()),
            Piece::Conversion(conversion) => match with_amounts(conversion, next) {
                it if it.class == Class::Exact => {
                    text.extend(exact(&it, f64::from_bits(next())).bytes())
                }
                it => printf::append(&mut text, &it, next()),
            },
        }
    }
    text
}

impl Printer {
    pub fn new(device: &dyn Device, formats: &[String]) -> Result<Self> {
        if let Some(bad) = formats.iter().find(|it| pieces_of(it).is_none()) {
            refuse!("the launch file is damaged: {bad:?} is not the format of a record");
        }
        let printer = Self {
            channel: device.allocate(HEADER_BYTES + CAPACITY)?,
            formats: formats.into(),
        };
        printer.clear(0)?;
        Ok(printer)
    }

    pub fn argument(&self) -> Argument {
        Argument::Buffer(self.channel.clone())
    }

    fn clear(&self, used: usize) -> Result<()> {
        let mut bytes = vec![0; HEADER_BYTES + used];
        bytes[channel::CAPACITY as usize..][..8].copy_from_slice(&(CAPACITY as u64).to_le_bytes());
        self.channel.slice(0, Some(bytes.len()))?.write(&bytes)
    }

    fn read(&self, offset: usize, length: usize) -> Result<Vec<u64>> {
        let mut bytes = vec![0; length];
        self.channel.slice(offset, Some(length))?.read(&mut bytes)?;
        Ok(words_of(&bytes))
    }

    /// Waits for the launch of `actor`, and writes what it has printed to standard output.
    pub fn drain(&self, actor: &str) -> Result<()> {
        let header = self.read(0, HEADER_BYTES)?;
        let [reserved, dropped] =
            [channel::RESERVED, channel::DROPPED].map(|it| header[it as usize / 8]);
        let used = reserved.min(CAPACITY as u64) as usize;
        if used == 0 {
            return Ok(());
        }
        let words = self.read(HEADER_BYTES, used)?;
        self.clear(used)?;
        let formats = Vec::from_iter(self.formats.iter().filter_map(|it| pieces_of(it)));
        let counts = Vec::from_iter(formats.iter().map(|it| format::value_count(it)));
        let write = || {
            let mut output = io::BufWriter::new(io::stdout().lock());
            for record in prints::read(&words, &counts) {
                output.write_all(&text_of(&formats[record.format], record.values))?;
            }
            if dropped > 0 {
                writeln!(output, "[prints of {actor} that did not fit: {dropped}]")?;
            }
            output.flush()
        };
        match write() {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other.map_err(Error::io(format!("cannot write what {actor} prints"))),
        }
    }
}
