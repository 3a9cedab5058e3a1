//! Rewrites the numbers in a .beam file as how they differ from a guess, and back again.
//!
//! Labels, lines and table indices mostly count up, so no two instructions look alike to a
//! compressor. With the counting taken out, code compresses to two thirds of what it did.
//! Tags and opcodes stay, so one walk serves both directions.

use crate::container::Container;
use crate::cursor::{Cursor, Number, put_compact, tag};
use crate::opcode::{self, *};
use crate::operand_reader::{self, LITERAL};
use crate::{code, tables};

#[derive(Clone, Copy)]
pub enum Direction {
    Apply,
    Undo,
}

/// `None` if the file is malformed.
pub fn recode(file: &[u8], direction: Direction) -> Option<Vec<u8>> {
    let file = Container::open(file).ok()?;
    let recode_chunk = |(name, contents): ([u8; 4], &[u8])| {
        let mut recoder = Recoder { direction, input: Cursor(contents), output: Vec::new() };
        match &name {
            b"Code" => recoder.code()?,
            b"Line" => recoder.lines()?,
            // `ExpT` stays as it is, for `bundle::Wanted::Tables`.
            b"ImpT" | b"LocT" => recoder.table::<3>()?,
            b"FunT" => recoder.table::<6>()?,
            _ => {}
        }
        recoder.output.extend(recoder.input.0);
        Some((name, recoder.output))
    };
    Some(Container::write(file.chunks().map(recode_chunk).collect::<Option<Vec<_>>>()?))
}

struct Recoder<'a> {
    direction: Direction,
    input: Cursor<'a>,
    output: Vec<u8>,
}

/// What the code has said so far.
#[derive(Default)]
struct Seen {
    label: i64,
    function_label: i64,
    jump: i64,
    /// The highest index used in each table, which the compiler fills in the order of first use.
    atom: i64,
    import: i64,
    lambda: i64,
    literal: i64,
    line: i64,
}

impl<'a> Recoder<'a> {
    fn code(&mut self) -> Option<()> {
        self.copy_up_to(code::open(self.input.0).ok()?.1);
        let mut seen = Seen::default();
        loop {
            let opcode = self.input.u8().ok()?;
            self.output.push(opcode);
            match opcode {
                INT_CODE_END => return Some(()),
                FUNC_INFO => seen.function_label = seen.label + 1,
                _ => {}
            }
            let (mut position, mut count) = (0, opcode::arity(opcode).ok()?.into());
            while position < count {
                count += self.operand(opcode, position, &mut seen)?;
                position += 1;
            }
        }
    }

    /// Gives the number of operands that this one brings with it.
    fn operand(&mut self, opcode: u8, position: u64, seen: &mut Seen) -> Option<u64> {
        match (self.input.0.first()? & 7, opcode, position) {
            (tag::UNSIGNED, LABEL, _) => seen.label = self.number([], Some(seen.label))?,
            (tag::UNSIGNED, LINE, _) => {
                seen.line = seen.line.max(self.number([0], Some(seen.line))?);
            }
            (tag::LABEL, CALL | CALL_LAST | CALL_ONLY, _) => {
                self.number([seen.function_label], None)?;
            }
            (tag::LABEL, ..) => seen.jump = self.number([0, seen.jump], Some(seen.label))?,
            (tag::ATOM, ..) => self.index(&mut seen.atom)?,
            (tag::UNSIGNED, MAKE_FUN3, 0) => self.index(&mut seen.lambda)?,
            (tag::UNSIGNED, CALL_EXT | CALL_EXT_LAST | CALL_EXT_ONLY | BIF1 | BIF2, 1)
            | (tag::UNSIGNED, GC_BIF1 | GC_BIF2 | GC_BIF3, 2)
            | (tag::UNSIGNED, BIF0, 0) => self.index(&mut seen.import)?,
            _ => {
                let mut rest = self.input.clone();
                let is_literal = rest.0[0] == (LITERAL as u8) << 4 | tag::EXTENDED;
                let parts = operand_reader::skip_head(&mut rest).ok()?;
                self.copy_up_to(rest);
                return if is_literal {
                    self.index(&mut seen.literal).map(|()| 0)
                } else {
                    Some(parts)
                };
            }
        }
        Some(0)
    }

    fn lines(&mut self) -> Option<()> {
        let mut rest = self.input.clone();
        let (mut left, mut line) = (tables::line_counts(&mut rest).ok()??.locations, 0);
        self.copy_up_to(rest);
        while left > 0 {
            if self.input.0.first()? & 7 == tag::INTEGER {
                (left, line) = (left - 1, self.number([], Some(line))?);
            } else {
                self.number([], None)?;
            }
        }
        Some(())
    }

    /// A count, and rows of 32-bit fields that are each near the one above.
    fn table<const COLUMNS: usize>(&mut self) -> Option<()> {
        self.output.extend(self.input.array::<4>().ok()?);
        let mut above = [0; COLUMNS];
        for column in (0..COLUMNS).cycle() {
            if self.input.0.is_empty() {
                break;
            }
            let near = above[column];
            above[column] = match self.direction {
                Direction::Apply => {
                    let field = self.input.u32().ok()?.into();
                    let code = distance(field, near).try_into().ok()?;
                    put_compact(&mut self.output, tag::UNSIGNED, code);
                    field
                }
                Direction::Undo => {
                    let field = at_distance(self.input.unsigned::<u32>().ok()?.into(), near);
                    self.output.extend(u32::try_from(field).ok()?.to_be_bytes());
                    field
                }
            };
        }
        Some(())
    }

    fn index(&mut self, highest: &mut i64) -> Option<()> {
        *highest = self.number([*highest + 1], None)?.max(*highest);
        Some(())
    }

    /// Recodes one number and gives it as the file had it. Its code is its position in `guesses`.
    /// The codes after those stand for the distance from `near`, or else for the number itself.
    #[inline]
    fn number<const N: usize>(&mut self, guesses: [i64; N], near: Option<i64>) -> Option<i64> {
        let (tag, Number::Word(read @ 0..=0xFFFF_FFFF)) = self.input.compact().ok()? else {
            return None;
        };
        let (number, written) = match self.direction {
            Direction::Apply => {
                let guessed = guesses.iter().position(|&guess| guess == read);
                let rest = near.map_or(read, |near| distance(read, near));
                (read, guessed.map_or(rest + N as i64, |position| position as i64))
            }
            Direction::Undo => {
                let rest = read - N as i64;
                let unguessed = near.map_or(rest, |near| at_distance(rest, near));
                let number = guesses.get(read as usize).copied().unwrap_or(unguessed);
                (number, number)
            }
        };
        put_compact(&mut self.output, tag, written.try_into().ok()?);
        Some(number)
    }

    #[inline]
    fn copy_up_to(&mut self, rest: Cursor<'a>) {
        self.output.extend(&self.input.0[..self.input.0.len() - rest.0.len()]);
        self.input = rest;
    }
}

/// The sign goes in the lowest bit, so that a small step down is as short as one up.
fn distance(number: i64, near: i64) -> i64 {
    (number - near) << 1 ^ (number - near) >> 63
}

fn at_distance(distance: i64, near: i64) -> i64 {
    near + (distance >> 1 ^ -(distance & 1))
}
