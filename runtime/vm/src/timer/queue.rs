//! Pending timers in the order of their deadlines, any of which can be taken out again.

use hashbrown::HashTable;

use crate::collections::mix;

/// A heap with four children to a node is half as deep as a binary one.
const CHILDREN: usize = 4;

/// Equal deadlines fire in the order of their identities, which is the order they were made in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    deadline: u64,
    id: u64,
    record: u32,
}

struct Record<T> {
    value: Option<T>,
    position: u32,
}

pub struct TimerQueue<T> {
    heap: Vec<Node>,
    records: Vec<Record<T>>,
    unused_records: Vec<u32>,
    by_id: HashTable<(u64, u32)>,
}

impl<T> Default for TimerQueue<T> {
    fn default() -> Self {
        TimerQueue {
            heap: Vec::new(),
            records: Vec::new(),
            unused_records: Vec::new(),
            by_id: HashTable::new(),
        }
    }
}

impl<T> TimerQueue<T> {
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    pub fn earliest(&self) -> Option<u64> {
        self.heap.first().map(|node| node.deadline)
    }

    pub fn insert(&mut self, id: u64, deadline: u64, value: T) {
        let record = self.unused_records.pop().unwrap_or_else(|| {
            self.records.push(Record { value: None, position: 0 });
            self.records.len() as u32 - 1
        });
        self.records[record as usize].value = Some(value);
        self.by_id.insert_unique(mix(id), (id, record), |entry| mix(entry.0));
        let node = Node { deadline, id, record };
        self.heap.push(node);
        self.settle(node, self.heap.len() - 1);
    }

    /// The deadline and the value of a timer.
    pub fn get(&self, id: u64) -> Option<(u64, &T)> {
        let &(_, record) = self.by_id.find(mix(id), |entry| entry.0 == id)?;
        let record = &self.records[record as usize];
        Some((self.heap[record.position as usize].deadline, record.value.as_ref()?))
    }

    pub fn remove(&mut self, id: u64) -> Option<(u64, T)> {
        let ((_, record), _) = self.by_id.find_entry(mix(id), |entry| entry.0 == id).ok()?.remove();
        self.unused_records.push(record);
        let record = &mut self.records[record as usize];
        let (value, position) = (record.value.take()?, record.position as usize);
        let node = self.heap.swap_remove(position);
        if let Some(&moved) = self.heap.get(position) {
            self.settle(moved, position);
        }
        Some((node.deadline, value))
    }

    /// Takes the earliest timer, with its identity, if its time has come.
    pub fn pop_due(&mut self, now: u64) -> Option<(u64, T)> {
        let id = self.heap.first().filter(|node| node.deadline <= now)?.id;
        self.remove(id).map(|(_, value)| (id, value))
    }

    /// Each value with its deadline, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.heap.iter().filter_map(|node| {
            Some((node.deadline, self.records[node.record as usize].value.as_ref()?))
        })
    }

    pub fn remove_where(&mut self, is_unwanted: impl Fn(&T) -> bool) -> Vec<T> {
        let unwanted = |node: &&Node| {
            self.records[node.record as usize].value.as_ref().is_some_and(&is_unwanted)
        };
        let ids: Vec<u64> = self.heap.iter().filter(unwanted).map(|node| node.id).collect();
        ids.into_iter().filter_map(|id| self.remove(id)).map(|(_, value)| value).collect()
    }

    /// Moves `node` up or down from `position` to where it belongs.
    fn settle(&mut self, node: Node, mut position: usize) {
        while position > 0 && node < self.heap[(position - 1) / CHILDREN] {
            let parent = (position - 1) / CHILDREN;
            self.put(self.heap[parent], position);
            position = parent;
        }
        loop {
            let first = position * CHILDREN + 1;
            let children = first..self.heap.len().min(first + CHILDREN);
            match children.min_by_key(|&child| self.heap[child]) {
                Some(child) if self.heap[child] < node => {
                    self.put(self.heap[child], position);
                    position = child;
                }
                _ => return self.put(node, position),
            }
        }
    }

    fn put(&mut self, node: Node, position: usize) {
        self.heap[position] = node;
        self.records[node.record as usize].position = position as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fires_the_timers_that_remain_by_deadline_then_age() {
        let deadline = |id: u64| mix(id) % 50;
        let mut queue = TimerQueue::default();
        (0..500).for_each(|id| queue.insert(id, deadline(id), ()));
        (0..500).step_by(3).for_each(|id| assert_eq!(queue.remove(id), Some((deadline(id), ()))));
        let mut expected: Vec<u64> = (0..500).filter(|id| id % 3 != 0).collect();
        expected.retain(|&id| deadline(id) <= 40);
        expected.sort_by_key(|&id| deadline(id));
        let fired: Vec<u64> = std::iter::from_fn(|| Some(queue.pop_due(40)?.0)).collect();
        assert_eq!(fired, expected);
    }
}
