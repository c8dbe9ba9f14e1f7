//! A watch whose objects are still used during an outage, for up to the input's `maxAge`.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use trimsail_sources::{ReadError, ReadOptions};

use crate::{
    discovery::Kind,
    notify::Notify,
    watches::{Freshness, Interest, Key, Scope, Stored, Watch, Watches},
};

/// One input's reference to the watch on a kind in one namespace.
pub struct InputWatch<T: Stored> {
    watch: Watch<T>,
    max_age: Duration,
    /// Set while the watch is disconnected.
    usable_until: Option<Instant>,
}

impl<T: Stored> InputWatch<T> {
    /// `name` narrows it to one object.
    pub fn subscribe(
        watches: &Watches,
        kind: &Kind,
        namespace: &str,
        name: Option<&str>,
        notify: &Notify,
        options: ReadOptions,
    ) -> Self {
        let interest = name.map_or(Interest::All, |name| {
            Interest::Object(Key::new(namespace, name))
        });
        let watch = watches.subscribe(kind, Scope::Namespace(namespace.into()), interest, notify);
        let max_age = options.max_age.unwrap_or(ReadOptions::DEFAULT_MAX_AGE);
        Self {
            watch,
            max_age: max_age.unsigned_abs(),
            usable_until: None,
        }
    }

    pub fn kind(&self) -> &Kind {
        self.watch.kind()
    }

    /// When [`Self::list`] will begin to fail. No notification marks that moment.
    pub fn expires(&self) -> Option<Instant> {
        self.usable_until.filter(|until| *until > Instant::now())
    }

    /// The objects, or `None` until the first list has ended.
    pub fn list(&mut self) -> Result<Option<Vec<Arc<T>>>, ReadError> {
        let (usable_until, now) = (self.usable_until.take(), Instant::now());
        let error = match self.watch.freshness() {
            Freshness::Listing => return Ok(None),
            Freshness::Current => return Ok(Some(self.watch.list())),
            Freshness::Failed(error) => error,
            Freshness::Stale(error) => {
                let until = usable_until.or_else(|| now.checked_add(self.max_age));
                self.usable_until = until;
                if until.is_none_or(|until| now < until) {
                    return Ok(Some(self.watch.list()));
                }
                error
            }
        };
        Err(ReadError::Failed(format!(
            "cannot watch {}: {}",
            self.kind().resource.plural,
            self.watch.explain(&error)
        )))
    }
}
