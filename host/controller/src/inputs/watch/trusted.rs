//! A watch that is believed through a short outage, and no longer than the input's `maxAge`.

use std::sync::Arc;

use tokio::time::Instant;

use crate::{
    discovery::Kind,
    inputs::source::Rules,
    notify::Notify,
    watches::{Freshness, Interest, Key, Scope, Stored, Watch, Watches},
};

/// One input's reference to the watch on a kind in one namespace.
pub struct Trusted<T: Stored> {
    watch: Watch<T>,
    rules: Rules,
    /// Set while the watch is cut off.
    trusted_until: Option<Instant>,
}

impl<T: Stored> Trusted<T> {
    /// `name` narrows it to one object.
    pub fn subscribe(
        watches: &Watches,
        kind: &Kind,
        namespace: &str,
        name: Option<&str>,
        notify: &Notify,
        rules: Rules,
    ) -> Self {
        let interest = name.map_or(Interest::All, |name| {
            Interest::Object(Key::new(namespace, name))
        });
        let watch = watches.subscribe(kind, Scope::Namespace(namespace.into()), interest, notify);
        Self {
            watch,
            rules,
            trusted_until: None,
        }
    }

    pub fn kind(&self) -> &Kind {
        self.watch.kind()
    }

    /// When [`Self::list`] will begin to fail with no ring of the bell.
    pub fn expires(&self) -> Option<Instant> {
        self.trusted_until.filter(|until| *until > Instant::now())
    }

    /// The objects, or `None` until the first list has ended.
    pub fn list(&mut self) -> Result<Option<Vec<Arc<T>>>, String> {
        let (trusted_until, now) = (self.trusted_until.take(), Instant::now());
        let error = match self.watch.freshness() {
            Freshness::Listing => return Ok(None),
            Freshness::Current => return Ok(Some(self.watch.list())),
            Freshness::Failed(error) => error,
            Freshness::Stale(error) => {
                let until =
                    trusted_until.or_else(|| now.checked_add(self.rules.max_age.unsigned_abs()));
                self.trusted_until = until;
                if until.is_none_or(|until| now < until) {
                    return Ok(Some(self.watch.list()));
                }
                error
            }
        };
        Err(format!(
            "cannot watch {}: {}",
            self.kind().resource.plural,
            self.watch.explain(&error)
        ))
    }
}
