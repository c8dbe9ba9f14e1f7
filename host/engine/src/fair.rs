//! A queue that takes turns between tenants, so that one namespace's flood does not delay another's
//! work.

use std::collections::{HashMap, VecDeque};

/// First in, first out within a tenant, and round robin between tenants.
#[derive(Debug)]
pub struct Queue<T> {
    turns: VecDeque<String>,
    waiting: HashMap<String, VecDeque<T>>,
    len: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            turns: VecDeque::new(),
            waiting: HashMap::new(),
            len: 0,
        }
    }
}

impl<T> Queue<T> {
    pub fn push(&mut self, tenant: &str, item: T) {
        self.add(tenant, item, VecDeque::push_back);
    }

    /// Puts `item` ahead of its own tenant's, and of no other's.
    pub fn push_ahead(&mut self, tenant: &str, item: T) {
        self.add(tenant, item, VecDeque::push_front);
    }

    fn add(&mut self, tenant: &str, item: T, place: fn(&mut VecDeque<T>, T)) {
        self.len += 1;
        if let Some(items) = self.waiting.get_mut(tenant) {
            place(items, item);
        } else {
            self.turns.push_back(tenant.to_owned());
            self.waiting
                .insert(tenant.to_owned(), VecDeque::from([item]));
        }
    }

    /// The oldest item of the tenant whose turn it is.
    pub fn pop(&mut self) -> Option<T> {
        self.pop_where(|_| true)
    }

    /// Like [`Queue::pop`], passing over tenants that are not `eligible`. They keep their place.
    pub fn pop_where(&mut self, eligible: impl Fn(&str) -> bool) -> Option<T> {
        let place = self.turns.iter().position(|tenant| eligible(tenant))?;
        let tenant = self.turns.remove(place)?;
        let items = self.waiting.get_mut(&tenant)?;
        let item = items.pop_front()?;
        self.len -= 1;
        if items.is_empty() {
            self.waiting.remove(&tenant);
        } else {
            self.turns.push_back(tenant);
        }
        Some(item)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flooded() -> Queue<u32> {
        let mut queue = Queue::default();
        (1..=3).for_each(|item| queue.push("flood", item));
        queue.push("quiet", 9);
        queue
    }

    #[test]
    fn a_flood_delays_another_tenant_by_one_turn() {
        let mut queue = flooded();
        assert_eq!(
            std::iter::from_fn(|| queue.pop()).collect::<Vec<_>>(),
            [1, 9, 2, 3]
        );
        assert!(queue.is_empty());
    }

    #[test]
    fn an_item_pushed_ahead_overtakes_only_its_own_tenant() {
        let mut queue = flooded();
        queue.push_ahead("quiet", 8);
        assert_eq!(
            std::iter::from_fn(|| queue.pop()).collect::<Vec<_>>(),
            [1, 8, 2, 9, 3]
        );
    }

    #[test]
    fn a_tenant_that_is_passed_over_keeps_its_place() {
        let mut queue = flooded();
        assert_eq!(queue.pop_where(|tenant| tenant != "flood"), Some(9));
        assert_eq!(queue.pop_where(|tenant| tenant != "flood"), None);
        assert_eq!((queue.pop(), queue.len()), (Some(1), 2));
    }
}
