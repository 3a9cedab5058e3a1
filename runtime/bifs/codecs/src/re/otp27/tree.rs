//! A decompiled pattern, and its text.
//!
//! PCRE 8 compiles `(a){2,3}` as three copies of the group, all numbered 1. No text can say that,
//! so the copies are merged again.

use std::collections::BTreeMap;
use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Greed {
    Greedy,
    Lazy,
    Possessive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Repeat {
    pub least: u32,
    pub most: Option<u32>,
    pub greed: Greed,
}

impl Repeat {
    pub const ONCE: Repeat = Repeat { least: 1, most: Some(1), greed: Greed::Greedy };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Plain,
    Capture(u16),
    /// As written, such as `(?=`.
    Special(&'static str),
}

#[derive(Clone)]
pub enum Node {
    /// Whole, so that a quantifier may follow.
    Text(String),
    Group(Opening, Vec<Vec<Item>>),
}

#[derive(Clone)]
pub struct Item {
    pub node: Node,
    pub repeat: Repeat,
    /// The number of the first capturing group in it, itself included.
    first_capture: Option<u16>,
}

impl Item {
    pub fn new(node: Node, repeat: Repeat) -> Item {
        let first_capture = match &node {
            Node::Text(_) => None,
            Node::Group(Opening::Capture(number), _) => Some(*number),
            Node::Group(_, branches) => branches.iter().find_map(|branch| first_capture(branch)),
        };
        Item { node, repeat, first_capture }
    }

    /// Adds an item to a branch, or merges it into the item that it is a copy of.
    pub fn append_to(self, branch: &mut Vec<Item>) -> Option<()> {
        match branch.last_mut() {
            Some(last)
                if self.first_capture.is_some() && self.first_capture == last.first_capture =>
            {
                let merged = last.followed_by(&self);
                *last = merged.or_else(|| last.followed_by(&self.optional_copies()?))?;
            }
            _ => branch.push(self),
        }
        Some(())
    }

    fn followed_by(&self, copy: &Item) -> Option<Item> {
        let repeat = Repeat {
            least: self.repeat.least + copy.repeat.least,
            most: self.repeat.most.zip(copy.repeat.most).map(|(a, b)| a + b),
            greed: copy.repeat.greed,
        };
        Some(Item::new(common(&self.node, &copy.node)?, repeat))
    }

    /// Sees `(?:X{1,n})?` as `X{0,n}`.
    fn optional_copies(&self) -> Option<Item> {
        let Node::Group(Opening::Plain, branches) = &self.node else { return None };
        let [branch] = &branches[..] else { return None };
        let [copies] = &branch[..] else { return None };
        let repeat = Repeat { least: 0, ..copies.repeat };
        ((self.repeat.least, self.repeat.most, copies.repeat.least) == (0, Some(1), 1))
            .then(|| Item::new(copies.node.clone(), repeat))
    }
}

fn first_capture(branch: &[Item]) -> Option<u16> {
    branch.iter().find_map(|item| item.first_capture)
}

/// What two copies were made from. They differ where PCRE has made a repeat possessive because of
/// what follows one of them.
fn common(a: &Node, b: &Node) -> Option<Node> {
    let item = |(a, b): (&Item, &Item)| {
        let greed = if a.repeat.greed == Greed::Possessive { b } else { a }.repeat.greed;
        let node = common(&a.node, &b.node)?;
        ((a.repeat.least, a.repeat.most) == (b.repeat.least, b.repeat.most))
            .then(|| Item::new(node, Repeat { greed, ..a.repeat }))
    };
    match (a, b) {
        (Node::Text(text), Node::Text(other)) if text == other => Some(a.clone()),
        (Node::Group(opening, a), Node::Group(other, b)) if opening == other => {
            let branch = |(a, b): (&Vec<Item>, &Vec<Item>)| a.iter().zip(b).map(item).collect();
            a.iter().map(Vec::len).eq(b.iter().map(Vec::len)).then_some(())?;
            Some(Node::Group(*opening, a.iter().zip(b).map(branch).collect::<Option<_>>()?))
        }
        _ => None,
    }
}

pub struct Printer<'a> {
    pub names: &'a BTreeMap<u16, &'a str>,
    pub text: String,
    /// The number of the last capturing group so far.
    pub captures: u16,
}

impl Printer<'_> {
    /// Fails rather than give a group another number than it had.
    pub fn item(&mut self, item: &Item) -> Option<()> {
        match &item.node {
            Node::Text(text) => self.text += text,
            Node::Group(opening, branches) => self.group(*opening, branches)?,
        }
        let Repeat { least, most, greed } = item.repeat;
        if item.repeat != Repeat::ONCE {
            let most = most.map(|most| most.to_string()).unwrap_or_default();
            write!(self.text, "{{{least},{most}}}{}", ["", "?", "+"][greed as usize]).ok()?;
        }
        Some(())
    }

    fn group(&mut self, opening: Opening, branches: &[Vec<Item>]) -> Option<()> {
        let mut firsts = branches.iter().filter_map(|branch| first_capture(branch));
        let resets = opening == Opening::Plain
            && firsts.next().is_some_and(|first| firsts.next() == Some(first));
        match opening {
            Opening::Plain => self.text += if resets { "(?|" } else { "(?:" },
            Opening::Special(text) => self.text += text,
            Opening::Capture(number) => {
                self.captures = self.captures.checked_add(1).filter(|&next| next == number)?;
                match self.names.get(&number) {
                    Some(name) => write!(self.text, "(?<{name}>").ok()?,
                    None => self.text += "(",
                }
            }
        }
        let (before, mut after) = (self.captures, self.captures);
        for (index, branch) in branches.iter().enumerate() {
            self.text += if index == 0 { "" } else { "|" };
            self.captures = if resets { before } else { after };
            branch.iter().try_for_each(|item| self.item(item))?;
            after = after.max(self.captures);
        }
        self.captures = after;
        self.text += ")";
        Some(())
    }
}
