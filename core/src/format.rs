//! The formats of `kernel.print`: those of C's `printf`, with `%v` for any value and `%w` for the
//! work-item that prints.

use crate::Scalar;
use std::fmt;

/// The largest width or precision.
pub const MOST_AMOUNT: u32 = 4096;

const FLAGS: [char; 5] = ['-', '+', ' ', '#', '0'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Conversion(Conversion),
}

/// A width or a precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Fixed(u32),
    /// `*`: a value of its own gives it.
    Passed,
}

/// What a conversion makes of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Character,
    Float,
    /// `%v`
    Exact,
    /// `%w`, which takes no value.
    Workitem,
    /// `%s`, which only an importer can resolve.
    String,
}

/// It displays as it is spelled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversion {
    pub flags: String,
    pub width: Option<Amount>,
    pub precision: Option<Amount>,
    /// Such as `hh` or `ll`. A value has its own type, so only those that narrow it matter.
    pub length: &'static str,
    pub letter: char,
    pub class: Class,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("the format ends inside the conversion `{0}`; `%%` prints a percent sign")]
    Unfinished(String),
    #[error("`{0}` in the format is no conversion; `%%` prints a percent sign")]
    Unknown(String),
    #[error("`{0}` in the format cannot be printed, since a kernel prints only numbers")]
    NoNumber(String),
    #[error("a width or a precision in the format is over {MOST_AMOUNT}")]
    TooWide,
    #[error("`{conversion}` in the format takes {allowed}")]
    Modified {
        conversion: String,
        allowed: &'static str,
    },
    #[error("the format holds a NUL")]
    Nul,
    #[error("the format takes {wanted} values, and is given {given}")]
    Count { wanted: usize, given: usize },
    #[error("`{conversion}` in the format takes {wanted} as value {position}, and not `{found}`")]
    Type {
        conversion: String,
        position: usize,
        wanted: &'static str,
        found: Scalar,
    },
    #[error("`*` in the format takes one integer as value {0}, and not a vector")]
    VectorAmount(usize),
}

/// The format that prints `text`.
pub fn escaped(text: &str) -> String {
    text.replace('%', "%%")
}

pub fn parse(format: &str) -> Result<Vec<Piece<'_>>, FormatError> {
    if format.contains('\0') {
        return Err(FormatError::Nul);
    }
    let (mut pieces, mut rest) = (Vec::new(), format);
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix("%%") {
            pieces.push(Piece::Text("%"));
            rest = after;
        } else if rest.starts_with('%') {
            pieces.push(Piece::Conversion(Conversion::take(&mut rest)?));
        } else {
            let text;
            (text, rest) = rest.split_at(rest.find('%').unwrap_or(rest.len()));
            pieces.push(Piece::Text(text));
        }
    }
    Ok(pieces)
}

pub fn conversions<'p>(pieces: &'p [Piece]) -> impl Iterator<Item = &'p Conversion> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Conversion(conversion) => Some(conversion),
        Piece::Text(_) => None,
    })
}

/// How many values a format takes.
pub fn value_count(pieces: &[Piece]) -> usize {
    conversions(pieces).map(Conversion::value_count).sum()
}

/// Refuses a format that cannot print these values. Each is its element, and whether it is a vector.
pub fn check(format: &str, values: &[(Scalar, bool)]) -> Result<(), FormatError> {
    let pieces = parse(format)?;
    if let Some(string) = conversions(&pieces).find(|it| it.class == Class::String) {
        return Err(FormatError::NoNumber(string.to_string()));
    }
    let (wanted, given) = (value_count(&pieces), values.len());
    if wanted != given {
        return Err(FormatError::Count { wanted, given });
    }
    let takers = conversions(&pieces).flat_map(|conversion| {
        (0..conversion.value_count()).map(move |at| (conversion, at < conversion.passed_count()))
    });
    for (((conversion, is_amount), &(found, is_vector)), position) in takers.zip(values).zip(1..) {
        let wanted = match conversion.class {
            _ if is_amount && is_vector => return Err(FormatError::VectorAmount(position)),
            Class::Exact if !is_amount => continue,
            Class::Float if !is_amount => (!found.is_float()).then_some("a float"),
            _ => found.is_float().then_some("an integer"),
        };
        if let Some(wanted) = wanted {
            return Err(FormatError::Type {
                conversion: conversion.to_string(),
                position,
                wanted,
                found,
            });
        }
    }
    Ok(())
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|it| !wanted(it)).unwrap_or(rest.len()));
    taken
}

fn take(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|it| *rest = it).is_some()
}

fn take_amount(rest: &mut &str) -> Result<Option<Amount>, FormatError> {
    if take(rest, "*") {
        return Ok(Some(Amount::Passed));
    }
    match take_while(rest, |it| it.is_ascii_digit()) {
        "" => Ok(None),
        digits => match digits.parse() {
            Ok(amount @ ..=MOST_AMOUNT) => Ok(Some(Amount::Fixed(amount))),
            _ => Err(FormatError::TooWide),
        },
    }
}

impl Conversion {
    /// Reads the one that `rest` starts with.
    fn take(rest: &mut &str) -> Result<Self, FormatError> {
        let whole = *rest;
        take(rest, "%");
        let flags = take_while(rest, |it| FLAGS.contains(&it));
        let width = take_amount(rest)?;
        let precision = match take(rest, ".") {
            true => Some(take_amount(rest)?.unwrap_or(Amount::Fixed(0))),
            false => None,
        };
        let mut lengths = ["hh", "h", "ll", "l", "j", "z", "t"].into_iter();
        let length = lengths.find(|it| take(rest, it)).unwrap_or_default();
        let Some(letter) = rest.chars().next() else {
            return Err(FormatError::Unfinished(whole.into()));
        };
        *rest = &rest[letter.len_utf8()..];
        let spelled = || whole[..whole.len() - rest.len()].escape_debug().to_string();
        let class = match letter {
            'd' | 'i' => Class::Signed,
            'u' | 'o' | 'x' | 'X' => Class::Unsigned,
            'c' => Class::Character,
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => Class::Float,
            'v' => Class::Exact,
            'w' => Class::Workitem,
            's' => Class::String,
            'p' | 'n' => return Err(FormatError::NoNumber(spelled())),
            _ => return Err(FormatError::Unknown(spelled())),
        };
        let only_pads = flags.chars().all(|it| it == '-') && precision.is_none();
        let allowed = match class {
            Class::Workitem if spelled() != "%w" => Some("no flag and no width"),
            Class::Exact if !only_pads => Some("only `-` and a width"),
            Class::Character if !only_pads || !length.is_empty() => Some("only `-` and a width"),
            _ => None,
        };
        if let Some(allowed) = allowed {
            return Err(FormatError::Modified {
                conversion: spelled(),
                allowed,
            });
        }
        Ok(Self {
            flags: FLAGS.into_iter().filter(|it| flags.contains(*it)).collect(),
            width,
            precision,
            length,
            letter,
            class,
        })
    }

    /// How many values come before its own, for its width and its precision.
    pub fn passed_count(&self) -> usize {
        let amounts = [self.width, self.precision].into_iter();
        amounts.filter(|it| *it == Some(Amount::Passed)).count()
    }

    pub fn value_count(&self) -> usize {
        self.passed_count() + usize::from(self.class != Class::Workitem)
    }

    /// The type that an integer is cut to before it is printed.
    pub fn narrows_to(&self) -> Option<Scalar> {
        match self.length {
            "hh" => Some(Scalar::I8),
            "h" => Some(Scalar::I16),
            _ => None,
        }
    }

    /// The same, as C spells it for a `long long`, a `double` or the `int` of a character.
    pub fn for_c(&self) -> Self {
        let (length, letter, precision) = match self.class {
            Class::Signed | Class::Unsigned => ("ll", self.letter, self.precision),
            // These many digits tell all numbers apart.
            Class::Exact if self.length == "h" => ("", 'g', Some(Amount::Fixed(9))),
            Class::Exact => ("", 'g', Some(Amount::Fixed(17))),
            _ => ("", self.letter, self.precision),
        };
        Self {
            length,
            letter,
            precision,
            ..self.clone()
        }
    }
}

impl fmt::Display for Conversion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.flags)?;
        for (lead, amount) in [("", self.width), (".", self.precision)] {
            match amount {
                Some(Amount::Fixed(amount)) => write!(f, "{lead}{amount}")?,
                Some(Amount::Passed) => write!(f, "{lead}*")?,
                None => {}
            }
        }
        write!(f, "{}{}", self.length, self.letter)
    }
}
