//! The messages that a process has been given, and its place among them.

use std::collections::VecDeque;

use beamc_term::{Heap, OwnedTerm};

const MAX_MARKERS: usize = 8;
/// An empty mailbox keeps room for no more than this.
const KEPT_CAPACITY: usize = 256;

pub enum Message {
    /// A root.
    OnHeap(u64),
    /// It joins the heap when a receive first looks at it, so a backlog costs collections nothing.
    Apart(OwnedTerm),
}

/// The places in the queue that few processes need.
///
/// A marker is the number of messages that had arrived when it was made. The messages that can
/// hold its reference are then among the last `arrivals - marker`.
#[derive(Default)]
struct Markers {
    /// References' identities with their markers, oldest first.
    bound: Vec<(u64, u64)>,
    /// The index of the one that the present receive started from.
    in_use: Option<usize>,
    /// So many messages at the front have priority. No marker is used while there are any.
    with_priority: u32,
    /// A priority message has been put behind the cursor.
    must_restart: bool,
}

#[derive(Default)]
pub struct Mailbox {
    messages: VecDeque<Message>,
    arrivals: u64,
    markers: Option<Box<Markers>>,
    cursor: u32,
    on_heap: u32,
}

impl Mailbox {
    #[inline]
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    #[inline]
    pub fn push(&mut self, message: Message) {
        self.on_heap += u32::from(matches!(message, Message::OnHeap(_)));
        self.arrivals += 1;
        self.messages.push_back(message);
    }

    /// Returns its position.
    #[cold]
    pub fn push_with_priority(&mut self, message: Message) -> usize {
        self.on_heap += u32::from(matches!(message, Message::OnHeap(_)));
        let markers = self.markers.get_or_insert_default();
        self.messages.insert(markers.with_priority as usize, message);
        if markers.with_priority <= self.cursor {
            self.cursor += 1;
            markers.must_restart = true;
        }
        markers.with_priority += 1;
        markers.in_use = None;
        markers.with_priority as usize - 1
    }

    /// The position of the message that was last peeked at, and the message.
    pub fn peeked(&self) -> Option<(usize, &Message)> {
        Some((self.cursor as usize, self.messages.get(self.cursor as usize)?))
    }

    /// The message under the cursor, which is now a root on `heap`.
    #[inline]
    pub fn peek(&mut self, heap: &Heap) -> Option<u64> {
        if self.markers.as_ref().is_some_and(|markers| markers.must_restart) {
            self.rewind();
        }
        let message = self.messages.get_mut(self.cursor as usize)?;
        if let Message::OnHeap(word) = *message {
            return Some(word);
        }
        self.on_heap += 1;
        let word = match std::mem::replace(message, Message::OnHeap(0)) {
            Message::Apart(owned) => heap.adopt(owned).raw(),
            Message::OnHeap(word) => word,
        };
        *message = Message::OnHeap(word);
        Some(word)
    }

    #[inline]
    pub fn advance(&mut self) {
        self.cursor += 1;
    }

    /// Moves the cursor to where the next message will arrive.
    pub fn skip_all(&mut self) {
        if self.markers.as_ref().is_none_or(|markers| markers.with_priority == 0) {
            self.cursor = self.messages.len() as u32;
        }
    }

    /// Takes out the message that was last peeked at, and rewinds.
    #[inline]
    pub fn remove(&mut self) {
        let removed = match self.cursor {
            0 => self.messages.pop_front(),
            cursor => self.messages.remove(cursor as usize),
        };
        if let Some(Message::OnHeap(_)) = removed {
            self.on_heap -= 1;
        }
        if let Some(markers) = &mut self.markers {
            markers.with_priority -= u32::from(self.cursor < markers.with_priority);
            if let Some(index) = markers.in_use {
                markers.bound[index].1 += 1;
            }
        }
        if self.messages.is_empty() && self.messages.capacity() > KEPT_CAPACITY {
            self.shrink();
        }
        self.rewind();
    }

    #[inline]
    pub fn rewind(&mut self) {
        self.cursor = 0;
        if let Some(markers) = &mut self.markers {
            markers.must_restart = false;
            markers.in_use = None;
        }
    }

    #[inline]
    pub fn marker(&self) -> u64 {
        self.arrivals
    }

    #[inline]
    fn index_of(&self, marker: u64) -> usize {
        self.messages.len().saturating_sub(self.arrivals.saturating_sub(marker) as usize)
    }

    #[inline]
    pub fn bind_marker(&mut self, marker: u64, reference: u64) {
        if self.index_of(marker) > 0 {
            let markers = self.markers.get_or_insert_default();
            if markers.bound.len() == MAX_MARKERS {
                markers.bound.remove(0);
            }
            markers.bound.push((reference, marker));
            markers.in_use = None;
        }
    }

    #[inline]
    pub fn clear_marker(&mut self, reference: u64) {
        if let Some(markers) = &mut self.markers {
            markers.bound.retain(|bound| bound.0 != reference);
            markers.in_use = None;
        }
    }

    #[inline]
    pub fn use_marker(&mut self, reference: u64) {
        if let Some(markers) = &mut self.markers
            && markers.with_priority == 0
            && let Some(index) = markers.bound.iter().rposition(|bound| bound.0 == reference)
        {
            markers.in_use = Some(index);
            let marker = markers.bound[index].1;
            self.cursor = self.index_of(marker) as u32;
        }
    }

    /// Messages join the heap at either end of the queue, so the search works inward.
    pub fn visit_roots(&mut self, mut visit: impl FnMut(&mut u64)) {
        let mut messages = self.messages.iter_mut();
        let (mut left, mut from_front) = (self.on_heap, true);
        while left > 0 {
            match if from_front { messages.next() } else { messages.next_back() } {
                Some(Message::OnHeap(word)) => {
                    visit(word);
                    left -= 1;
                }
                Some(Message::Apart(_)) => from_front = !from_front,
                None => break,
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter()
    }

    pub fn messages_apart(&mut self) -> impl Iterator<Item = &mut OwnedTerm> {
        self.messages.iter_mut().filter_map(|message| match message {
            Message::Apart(owned) => Some(owned),
            Message::OnHeap(_) => None,
        })
    }

    pub fn words_apart(&self) -> usize {
        let words = |message: &Message| match message {
            Message::Apart(owned) => owned.words(),
            Message::OnHeap(_) => 0,
        };
        self.messages.iter().map(words).sum()
    }

    pub fn allocated_bytes(&self) -> usize {
        self.messages.capacity() * size_of::<Message>() + self.words_apart() * size_of::<u64>()
    }

    #[cold]
    pub fn shrink(&mut self) {
        self.messages.shrink_to_fit();
    }
}
