//! A B-tree that is searched with any ordering.
//!
//! `BTreeMap` wants keys that order themselves. Here a key is part of a row, at a position that
//! only the table knows, and a search may be for a key that is only partly given.

use std::cmp::Ordering;
use std::ops::ControlFlow;

const MAX_ROWS: usize = 31;
const MIN_ROWS: usize = MAX_ROWS / 4;
const STRIDE: usize = 4;

/// How a row compares with what is wanted.
pub trait Order<R> {
    /// Cheaply. It may call equal what is not.
    fn roughly(&self, row: &R) -> Ordering;
    fn exactly(&self, row: &R) -> Ordering;

    #[inline]
    fn is_roughly_before(&self, row: &R) -> bool {
        self.roughly(row).is_lt()
    }
}

pub struct BTree<R> {
    root: Node<R>,
    len: usize,
}

struct Node<R> {
    rows: Vec<R>,
    /// None in a leaf, otherwise one more than there are rows.
    children: Vec<Node<R>>,
}

impl<R> Default for BTree<R> {
    fn default() -> Self {
        BTree { root: Node { rows: Vec::new(), children: Vec::new() }, len: 0 }
    }
}

impl<R> BTree<R> {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, order: impl Order<R>) -> Option<&R> {
        let mut node = &self.root;
        loop {
            match node.search(&order) {
                Ok(at) => return Some(&node.rows[at]),
                Err(at) => node = node.children.get(at)?,
            }
        }
    }

    #[inline]
    pub fn get_mut(&mut self, order: impl Order<R>) -> Option<&mut R> {
        let mut node = &mut self.root;
        loop {
            match node.search(&order) {
                Ok(at) => return Some(&mut node.rows[at]),
                Err(at) => node = node.children.get_mut(at)?,
            }
        }
    }

    /// Returns the row that was replaced.
    pub fn insert(&mut self, row: R, order: impl Order<R>) -> Option<R> {
        let replaced = self.root.insert(row, &order);
        self.len += usize::from(replaced.is_none());
        if self.root.rows.len() > MAX_ROWS {
            let old =
                std::mem::replace(&mut self.root, Node { rows: Vec::new(), children: Vec::new() });
            self.root.children.push(old);
            self.root.split_child(0);
        }
        replaced
    }

    pub fn remove_if(
        &mut self,
        order: impl Order<R>,
        doomed: impl FnOnce(&R) -> bool,
    ) -> Option<R> {
        let removed = self.root.remove_if(&order, doomed)?;
        self.len -= 1;
        if self.root.rows.is_empty()
            && let Some(only) = self.root.children.pop()
        {
            self.root = only;
        }
        Some(removed)
    }

    /// Visits the rows that come after `from`, or in reverse those that come before it.
    pub fn walk<'a, B>(
        &'a self,
        from: Option<impl Order<R>>,
        reverse: bool,
        mut visit: impl FnMut(&'a R) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        if reverse {
            self.root.walk_back(from.as_ref(), &mut visit)
        } else {
            self.root.walk(from.as_ref(), &mut visit)
        }
    }
}

impl<R> Node<R> {
    #[inline]
    fn search(&self, order: &impl Order<R>) -> Result<usize, usize> {
        // Counting beats bisecting: it has no branches, and its cache misses overlap.
        // It goes by strides first, and then within one stride.
        let is_before = |row: &&R| order.is_roughly_before(row);
        let strides = self.rows.chunks_exact(STRIDE).map(|rows| &rows[STRIDE - 1]);
        let mut low = STRIDE * strides.filter(is_before).count();
        low += self.rows[low..].iter().take(STRIDE - 1).filter(is_before).count();
        let is_tied = |at: usize| self.rows.get(at).is_some_and(|row| order.roughly(row).is_eq());
        if !is_tied(low) {
            return Err(low);
        }
        let mut high = if is_tied(low + 1) {
            self.rows.partition_point(|row| order.roughly(row).is_le())
        } else {
            low + 1
        };
        while low < high {
            let middle = low.midpoint(high);
            match order.exactly(&self.rows[middle]) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Ok(middle),
                Ordering::Greater => high = middle,
            }
        }
        Err(low)
    }

    fn insert(&mut self, row: R, order: &impl Order<R>) -> Option<R> {
        let at = match self.search(order) {
            Ok(at) => return Some(std::mem::replace(&mut self.rows[at], row)),
            Err(at) => at,
        };
        let Some(child) = self.children.get_mut(at) else {
            self.rows.insert(at, row);
            return None;
        };
        let replaced = child.insert(row, order);
        if child.rows.len() > MAX_ROWS {
            self.split_child(at);
        }
        replaced
    }

    fn split_child(&mut self, at: usize) {
        let left = &mut self.children[at];
        let middle = left.rows.len() / 2;
        let rows = left.rows.split_off(middle + 1);
        let children =
            if left.children.is_empty() { Vec::new() } else { left.children.split_off(middle + 1) };
        let separator = left.rows.remove(middle);
        left.rows.shrink_to(MAX_ROWS + 1);
        self.rows.insert(at, separator);
        self.children.insert(at + 1, Node { rows, children });
    }

    fn remove_if(&mut self, order: &impl Order<R>, doomed: impl FnOnce(&R) -> bool) -> Option<R> {
        let found = self.search(order);
        let (Ok(at) | Err(at)) = found;
        let removed = match found {
            Err(_) => self.children.get_mut(at)?.remove_if(order, doomed)?,
            Ok(_) if !doomed(&self.rows[at]) => return None,
            Ok(_) if self.children.is_empty() => return Some(self.rows.remove(at)),
            Ok(_) => std::mem::replace(&mut self.rows[at], self.children[at].pop_last()?),
        };
        self.refill_child(at);
        Some(removed)
    }

    fn pop_last(&mut self) -> Option<R> {
        let Some(child) = self.children.last_mut() else { return self.rows.pop() };
        let last = child.pop_last();
        self.refill_child(self.rows.len());
        last
    }

    /// Merges a child that has become too small with a neighbour, and splits the two evenly again
    /// if they are too large together.
    fn refill_child(&mut self, at: usize) {
        if self.children[at].rows.len() >= MIN_ROWS {
            return;
        }
        let at = at.saturating_sub(1);
        let right = self.children.remove(at + 1);
        let left = &mut self.children[at];
        left.rows.push(self.rows.remove(at));
        left.rows.extend(right.rows);
        left.children.extend(right.children);
        if left.rows.len() > MAX_ROWS {
            self.split_child(at);
        }
    }

    fn walk<'a, B>(
        &'a self,
        mut from: Option<&impl Order<R>>,
        visit: &mut impl FnMut(&'a R) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let start = from.map_or(0, |from| self.search(from).map_or_else(|at| at, |at| at + 1));
        for at in start..=self.rows.len() {
            if let Some(child) = self.children.get(at) {
                child.walk(from.take(), visit)?;
            }
            if let Some(row) = self.rows.get(at) {
                visit(row)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn walk_back<'a, B>(
        &'a self,
        mut from: Option<&impl Order<R>>,
        visit: &mut impl FnMut(&'a R) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let (Ok(end) | Err(end)) = from.map_or(Err(self.rows.len()), |from| self.search(from));
        for at in (0..=end).rev() {
            if let Some(child) = self.children.get(at) {
                child.walk_back(from.take(), visit)?;
            }
            if at > 0 {
                visit(&self.rows[at - 1])?;
            }
        }
        ControlFlow::Continue(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    impl Order<u32> for u32 {
        fn roughly(&self, row: &u32) -> Ordering {
            (row / 8).cmp(&(self / 8))
        }

        fn exactly(&self, row: &u32) -> Ordering {
            row.cmp(self)
        }
    }

    fn walked(tree: &BTree<u32>, reverse: bool, from: u32) -> Vec<u32> {
        let mut rows = Vec::new();
        let _ = tree.walk(Some(from), reverse, |row| {
            rows.push(*row);
            ControlFlow::<()>::Continue(())
        });
        rows
    }

    #[test]
    fn agrees_with_the_library_while_filling_and_emptying() {
        let (mut tree, mut model) = (BTree::default(), BTreeSet::new());
        let mut state = 1u32;
        for step in 0..400_000 {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let key = (state >> 8) % 20_000;
            if step < 150_000 && state >> 30 != 0 {
                assert_eq!(tree.insert(key, key), model.replace(key));
            } else {
                assert_eq!(tree.remove_if(key, |_| true), model.take(&key));
            }
            if step % 10_000 == 0 {
                assert_eq!(tree.len(), model.len());
                assert!(walked(&tree, false, key).iter().eq(model.range(key + 1..)));
                assert!(walked(&tree, true, key).iter().eq(model.range(..key).rev()));
            }
        }
    }
}
