//! Changes to Loom text: some that tend to keep a program valid, and some that do not.

use super::{EDGES, changes, pick};
use crate::seeds::Seeds;
use fastrand::Rng;
use std::{collections::BTreeMap, ops::Range};

const ELEMENTS: [&[&str]; 2] = [
    &["i1", "i8", "i16", "i32", "i64", "index", "offset"],
    &["f8E4M3", "f8E5M2", "f16", "bf16", "f32", "f64"],
];
const FLOATS: [&str; 8] = [
    "0.0", "-0.0", "1.0", "-1.5", "1e-320", "1e308", "inf", "nan",
];
const EXTENTS: [i64; 14] = [0, 1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 33, 64, 1 << 31];
const POLICIES: [&str; 6] = [
    "",
    "unroll",
    "unroll(%step)",
    "unroll schedule(interleaved)",
    "pipeline(%step)",
    "pipeline(%step) unroll(%step)",
];
const NOISE: [&str; 20] = [
    "\"",
    "\\",
    "é",
    "\0",
    "\r",
    "\n",
    "//",
    "{",
    "}",
    "<",
    ">",
    "[",
    "(",
    "%",
    "@",
    "#",
    "^",
    "-",
    "0x",
    "99999999999999999999",
];

/// In bytes. Repeats of repeats would otherwise spend the run on reading.
const LONGEST_REPEAT: usize = 1 << 20;

pub struct Programs {
    seeds: Seeds<String>,
    /// The words that stand in like places, by [`setting`].
    alternatives: BTreeMap<String, Vec<String>>,
}

impl Programs {
    pub fn new(seeds: Seeds<String>) -> Self {
        let mut alternatives = BTreeMap::<_, Vec<_>>::new();
        for line in seeds.all().flat_map(|it| it.lines()) {
            for word in keywords(line) {
                let known = alternatives.entry(setting(line, &word)).or_default();
                if !known.iter().any(|it| *it == line[word.clone()]) {
                    known.push(line[word].to_owned());
                }
            }
        }
        Self {
            seeds,
            alternatives,
        }
    }

    pub fn varied(&self, random: &mut Rng) -> String {
        self.changed(random, |lines, at, random| self.vary(lines, at, random))
    }

    pub fn damaged(&self, random: &mut Rng) -> String {
        self.changed(random, |lines, at, random| match random.u8(..3) {
            0 => self.vary(lines, at, random),
            _ => self.damage(lines, at, random),
        })
    }

    /// `change` takes the index of a line, and returns `None` if that line does not suit it.
    fn changed(
        &self,
        random: &mut Rng,
        change: impl Fn(&mut Vec<String>, usize, &mut Rng) -> Option<()>,
    ) -> String {
        const ATTEMPTS: usize = 50;
        let mut lines: Vec<_> = self
            .seeds
            .pick(random)
            .split('\n')
            .map(String::from)
            .collect();
        for _ in 0..changes(random) {
            (0..ATTEMPTS).find_map(|_| {
                let at = random.choice(0..lines.len())?;
                change(&mut lines, at, random)
            });
        }
        lines.join("\n")
    }

    fn vary(&self, lines: &mut Vec<String>, at: usize, random: &mut Rng) -> Option<()> {
        let line = lines[at].clone();
        let is_whole = line.starts_with(' ') && !line.contains(['{', '}']);
        let mut replace = |word: Range<usize>, new: &str| lines[at].replace_range(word, new);
        match random.u8(..17) {
            _ if line.trim_start().starts_with("//") => return None,
            0..=3 => {
                let word = word_that(&line, random, |it| it.parse::<f64>().is_ok())?;
                let new = match line[word.clone()].parse::<i64>() {
                    Ok(old) if random.u8(..3) == 0 => {
                        let near = [old.wrapping_add(1), old.wrapping_sub(1), old << 1, old / 2];
                        pick(random, &near).to_string()
                    }
                    Ok(_) => pick(random, &EDGES).to_string(),
                    Err(_) => pick(random, &FLOATS).to_string(),
                };
                replace(word, &new);
            }
            4..=6 => {
                let word = random.choice(keywords(&line))?;
                let known = self.alternatives.get(&setting(&line, &word))?;
                replace(word, pick(random, known).as_str());
            }
            7..=9 => rewire(lines, at, random)?,
            10 => {
                let family = *pick(random, &ELEMENTS);
                let old = random.choice(
                    family
                        .iter()
                        .filter(|it| line.contains(*it))
                        .collect::<Vec<_>>(),
                )?;
                replace_in_types(lines, old, random.choice(family)?);
            }
            11 => {
                let word = word_that(&line, random, is_shape)?;
                let old = line[word].split('x').next()?;
                replace_in_types(lines, old, &pick(random, &EXTENTS).to_string());
            }
            12 if is_whole => _ = lines.remove(at),
            13 if is_whole => {
                // A copy with other names, whose effects remain.
                let (results, rest) = line.split_once(" = ").unwrap_or(("", &line));
                let results = results.replace('%', &format!("%copy{}", random.u16(..)));
                let equals = if results.is_empty() { "" } else { " = " };
                lines.insert(at, format!("{results}{equals}{rest}"));
            }
            14 | 15 if is_whole => enclose(lines, at, random)?,
            16 if is_whole => {
                let (_, ty) = definition(&line)?;
                let constant = constant(ty, random)?;
                lines[at] = format!("{} = {constant}", line.split_once(" = ")?.0);
            }
            _ => return None,
        }
        Some(())
    }

    fn damage(&self, lines: &mut Vec<String>, at: usize, random: &mut Rng) -> Option<()> {
        let line = lines[at].clone();
        let word = random.choice(words(&line))?;
        let donor = match random.bool() {
            true => pick(random, lines).clone(),
            false => {
                let lines: Vec<_> = self.seeds.pick(random).lines().collect();
                random.choice(lines)?.to_owned()
            }
        };
        let other = random.choice(words(&donor))?;
        let mut replace = |word: Range<usize>, new: &str| lines[at].replace_range(word, new);
        match random.u8(..16) {
            _ if line.trim_start().starts_with("//") => return None,
            0 | 1 => replace(word, ""),
            2..=4 => replace(word, &donor[other]),
            5 => replace(word.start..word.start, random.choice(NOISE)?),
            6 => replace(word.start..line.len(), &donor[other.start..]),
            // An item of a list, or the start of one: gone, doubled, or very many times.
            7..=10 => {
                let end = random
                    .choice(
                        words(&line)
                            .into_iter()
                            .filter(|it| it.start >= word.start)
                            .take(8)
                            .collect::<Vec<_>>(),
                    )?
                    .end;
                let count = *pick(random, &[0, 0, 0, 2, 2, 2, 3, 70, 400, 5000]);
                let count = count.min(LONGEST_REPEAT / (end - word.start));
                replace(word.start..end, &line[word.start..end].repeat(count));
            }
            // Another op, with the operands and the types of this one.
            11 | 12 => replace(op_name(&line)?, &donor[op_name(&donor)?]),
            13 => lines.insert(at, donor),
            14 => _ = lines.remove(at),
            _ => {
                replace(word.start..line.len(), "");
                lines.truncate(at + 1);
            }
        }
        Some(())
    }
}

/// Names, numbers and single marks, with no spaces.
fn words(line: &str) -> Vec<Range<usize>> {
    let is_part = |it: char| it.is_alphanumeric() || "%@^#_.$".contains(it);
    let mut words = Vec::<Range<usize>>::new();
    let mut is_open = false;
    for (at, character) in line.char_indices() {
        let end = at + character.len_utf8();
        match words.last_mut() {
            Some(word) if is_open && is_part(character) => word.end = end,
            _ if character.is_whitespace() => {}
            _ => words.push(at..end),
        }
        is_open = is_part(character);
    }
    words
}

fn words_that(line: &str, holds: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
    let mut words = words(line);
    words.retain(|it| holds(&line[it.clone()]));
    words
}

fn word_that(line: &str, random: &mut Rng, holds: impl Fn(&str) -> bool) -> Option<Range<usize>> {
    random.choice(words_that(line, holds))
}

fn is_shape(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_digit()) && word.contains('x')
}

/// The op's name and its bare words, such as flags and the cases of enums.
fn keywords(line: &str) -> Vec<Range<usize>> {
    let before_types = line.split(" : ").next().unwrap_or_default();
    let code = before_types.split("//").next().unwrap_or_default();
    words_that(code, |it| it.starts_with(char::is_lowercase))
}

fn op_name(line: &str) -> Option<Range<usize>> {
    let mut keywords = keywords(line).into_iter();
    keywords.find(|it| line[it.clone()].contains('.'))
}

/// For an op's name, its dialect and the punctuation that follows. For another word, the op and the
/// mark before the word.
fn setting(line: &str, word: &Range<usize>) -> String {
    let name = op_name(line).unwrap_or(0..0);
    if name != *word {
        let mark = line[..word.start].trim_end().chars().next_back();
        return format!("{} {mark:?}", &line[name]);
    }
    let dialect = line[name].split('.').next().unwrap_or_default();
    let marks = line[word.end..].chars().filter(|it| ",:[{".contains(*it));
    let is_float = ELEMENTS[1].iter().any(|it| line.contains(it));
    format!("{dialect} {is_float} {}", String::from_iter(marks))
}

/// The value that a line defines, and the text that its type is likely to be.
fn definition(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.trim_start().split_once(" = ")?;
    let ty = match rest.contains(".cmp") {
        true => "i1",
        false => {
            [" -> ", " to ", " : "]
                .iter()
                .find_map(|it| rest.rsplit_once(it))?
                .1
        }
    };
    (!name.contains(',')).then_some((name, ty))
}

/// Replaces an operand with an earlier value of its type.
fn rewire(lines: &mut [String], at: usize, random: &mut Rng) -> Option<()> {
    let mut depth = indent(&lines[at]);
    let earlier = lines[..at].iter().rev().filter(|it| !it.is_empty());
    let visible: Vec<_> = (earlier.take_while(|it| indent(it) > 0))
        .filter(|line| {
            depth = depth.min(indent(line));
            indent(line) == depth
        })
        .filter_map(|line| definition(line))
        .collect();
    let word = word_that(&lines[at], random, |it| it.starts_with('%'))?;
    let old = visible.iter().find(|it| *it.0 == lines[at][word.clone()])?;
    let alike: Vec<_> = visible
        .iter()
        .filter(|it| it.1 == old.1 && it.0 != old.0)
        .collect();
    let new = random.choice(alike)?.0.to_owned();
    lines[at].replace_range(word, &new);
    Some(())
}

/// Replaces an element type or an extent wherever it appears.
fn replace_in_types(lines: &mut [String], old: &str, new: &str) {
    let is_extent = old.parse::<u64>().is_ok();
    for line in lines {
        for word in words(line).into_iter().rev() {
            let text = &line[word.clone()];
            if is_shape(text) || text.starts_with('x') || !is_extent && text == old {
                let parts = text.split('x').map(|it| if it == old { new } else { it });
                let replaced = match text == old {
                    true => new.to_owned(),
                    false => parts.collect::<Vec<_>>().join("x"),
                };
                line.replace_range(word, &replaced);
            }
        }
    }
}

/// An op that gives a value of this type with no operand, so that what uses it is folded.
fn constant(ty: &str, random: &mut Rng) -> Option<String> {
    let element = ty
        .trim_end_matches('>')
        .rsplit_once('x')
        .filter(|_| ty.starts_with("vector<"));
    let (dialect, element) = match (ty, element) {
        (_, Some((_, element))) => ("vector", element),
        ("index" | "offset", _) => ("index", ty),
        _ => ("scalar", ty),
    };
    let bits = element
        .strip_prefix('i')
        .and_then(|it| it.parse::<u32>().ok());
    let literal = match bits {
        Some(1) => random.u8(..2).to_string(),
        Some(bits @ 2..=64) => (pick(random, &EDGES) << (64 - bits) >> (64 - bits)).to_string(),
        _ if dialect == "index" => pick(random, &EDGES).to_string(),
        _ => random
            .choice(FLOATS)
            .filter(|_| ELEMENTS[1].contains(&element))?
            .to_owned(),
    };
    Some(format!("{dialect}.constant {literal} : {ty}"))
}

/// Puts a line in a loop or a branch that yields its result. A line with no result goes there with
/// the rest of its block, up to the terminator.
fn enclose(lines: &mut [String], at: usize, random: &mut Rng) -> Option<()> {
    let own = format!("%around{}_", random.u16(..));
    let mut bound = |usual: [i64; 3]| match random.u8(..6) {
        0 => *pick(random, &EDGES),
        _ => *pick(random, &usual),
    };
    let (low, high, step) = (bound([0, 0, 1]), bound([0, 3, 8]), bound([1, 2, 3]));
    let high = match random.u8(..3) {
        0 if lines[..at].iter().any(|it| it.starts_with("} launch(")) => {
            "kernel.workitem.id<x>".into()
        }
        _ => format!("index.constant {high}"),
    };
    let prologue = format!(
        "%low = index.constant {low} : index\n%high = {high} : index\n\
         %step = index.constant {step} : index\n%holds = index.cmp ult, %step, %high : index\n"
    );
    let range = "scf.for %trip = [%low to %high step %step]";
    let policy = pick(random, &POLICIES);
    let line = lines[at].clone();
    if let Some((name, ty)) = definition(&line) {
        let (op, other) = (line.split_once(" = ")?.1, constant(ty, random)?);
        let yields = format!("%new = OP\nscf.yield %new : {ty}\n}}");
        let region = match random.bool() {
            true => format!("{range}(%old = %other : {ty}) -> ({ty}) {policy} {{\n{yields}"),
            false => {
                format!("scf.if %holds -> ({ty}) {{\n{yields} else {{\nscf.yield %other : {ty}\n}}")
            }
        };
        let text = format!("{prologue}%other = {other}\nNAME = {region}").replace('%', &own);
        lines[at] = text.replace("NAME", name).replace("OP", op);
        return Some(());
    }
    let is_end = |it: &String| {
        indent(it) < indent(&line) && !it.is_empty()
            || indent(it) == indent(&line)
                && [".return", ".yield", ".config"]
                    .iter()
                    .any(|end| it.contains(end))
    };
    let length = lines[at..].iter().position(is_end).filter(|it| *it > 0)?;
    let opening = match random.u8(..3) {
        0 => "scf.if %holds {".into(),
        _ => format!("{range} {policy} {{"),
    };
    lines[at + length - 1] += "\n}";
    lines[at].insert_str(0, &format!("{prologue}{opening}\n").replace('%', &own));
    Some(())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
