//! Limits the memory that the loaded Plugins of each namespace take.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;
use trimsail_sandbox::limits::show_bytes;

/// Sizes are rounded up to this, which covers what a plugin costs beyond its code.
const UNIT: u64 = 1 << 20;

/// One budget for each namespace. Cheap to clone.
#[derive(Clone)]
pub struct MemoryBudget(Arc<Shared>);

struct Shared {
    limit: u64,
    namespaces: Mutex<HashMap<String, Account>>,
    released: Notify,
}

#[derive(Default)]
struct Account {
    used: u64,
    /// How many reservations there are of each digest. The same bytes are in memory once.
    digests: HashMap<Arc<str>, usize>,
}

/// What one component needs of one namespace's budget.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Request {
    namespace: String,
    digest: Arc<str>,
    bytes: u64,
}

/// Counts against the budget until it is dropped.
pub struct Reservation {
    budget: MemoryBudget,
    request: Request,
}

/// The message leaves out how much is in use, so that status does not change with every load.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "it needs {} of memory, which would take the Plugins of namespace {} past their budget of {}; \
     delete other Plugins there, make the component smaller, or have the operator raise \
     pluginMemoryPerNamespace in the host's --config",
    show_bytes(request.bytes),
    request.namespace,
    show_bytes(*limit)
)]
pub struct OverBudget {
    request: Request,
    limit: u64,
}

impl MemoryBudget {
    pub fn new(limit: u64) -> Self {
        Self(Arc::new(Shared {
            limit,
            namespaces: Mutex::default(),
            released: Notify::new(),
        }))
    }

    pub fn reserve(
        &self,
        namespace: &str,
        digest: &Arc<str>,
        bytes: u64,
    ) -> Result<Reservation, OverBudget> {
        let request = Request {
            namespace: namespace.into(),
            digest: digest.clone(),
            bytes: bytes.max(1).next_multiple_of(UNIT),
        };
        let mut namespaces = self.0.namespaces.lock();
        if !self.fits(&namespaces, &request) {
            let limit = self.0.limit;
            return Err(OverBudget { request, limit });
        }

        let account = namespaces.entry(namespace.into()).or_default();
        let count = account.digests.entry(digest.clone()).or_default();
        *count += 1;
        if *count == 1 {
            account.used += request.bytes;
        }
        Ok(Reservation {
            budget: self.clone(),
            request,
        })
    }

    /// Waits until what was refused would fit.
    pub async fn wait_for_room(&self, refused: &OverBudget) {
        loop {
            // Made before the check, so that a release in between is not missed.
            let released = self.0.released.notified();
            if self.has_room(refused) {
                return;
            }
            released.await;
        }
    }

    pub fn has_room(&self, refused: &OverBudget) -> bool {
        self.fits(&self.0.namespaces.lock(), &refused.request)
    }

    fn fits(&self, namespaces: &HashMap<String, Account>, request: &Request) -> bool {
        match namespaces.get(&request.namespace) {
            Some(account) if account.digests.contains_key(&request.digest) => true,
            account => account.map_or(0, |it| it.used) + request.bytes <= self.0.limit,
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let Request {
            namespace,
            digest,
            bytes,
        } = &self.request;
        let mut namespaces = self.budget.0.namespaces.lock();
        let Some(account) = namespaces.get_mut(namespace) else {
            return;
        };
        if let Some(count @ 2..) = account.digests.get_mut(digest) {
            *count -= 1;
            return;
        }

        account.digests.remove(digest);
        account.used -= bytes;
        if account.digests.is_empty() {
            namespaces.remove(namespace);
        }
        drop(namespaces);
        self.budget.0.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_namespace_is_refused_past_its_budget_and_another_is_not() {
        let budget = MemoryBudget::new(4 * UNIT);
        let reserve =
            |namespace, digest: &str, bytes| budget.reserve(namespace, &digest.into(), bytes);
        let _large = reserve("shop", "a", 2 * UNIT + 1).unwrap();
        let _small = reserve("shop", "b", 10).unwrap();

        let message = reserve("shop", "c", 10).err().unwrap().to_string();
        assert!(message.starts_with("it needs 1 MiB"), "{message}");
        assert!(
            message.contains("shop past their budget of 4 MiB"),
            "{message}"
        );
        assert!(reserve("mail", "c", 4 * UNIT).is_ok());
        assert!(reserve("mail", "c", 4 * UNIT + 1).is_err());
    }

    #[test]
    fn the_same_bytes_count_once_and_until_their_last_reservation_goes() {
        let budget = MemoryBudget::new(UNIT);
        let reserve = |digest: &str| budget.reserve("shop", &digest.into(), UNIT);
        let (first, second) = (reserve("a").unwrap(), reserve("a").unwrap());
        let refused = reserve("b").err().unwrap();
        let mut room = Box::pin(budget.wait_for_room(&refused));

        drop(first);
        assert_eq!((&mut room).now_or_never(), None);
        drop(second);
        assert_eq!(room.now_or_never(), Some(()));
        assert!(reserve("b").is_ok());
        assert!(budget.0.namespaces.lock().is_empty());
    }
}
