//! Which plugin a name means in a namespace, and which Scalers use it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;
use trimsail_engine::PluginState;
use trimsail_sandbox::{BUILTIN_NAMES, closest};

use super::{slot::Slot, trial::Sample};
use crate::{notify::Notify, watches::Key};

/// The namespace of the built-in plugins and the plugin folder.
pub const HOST: &str = "";
/// A whole fleet uses the built-in plugins, and a sample from each Scaler would be much of the host's memory.
const BUILTIN_SAMPLES: usize = 256;

pub struct Directory {
    admin_namespace: String,
    builtins_can_change: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    names: BTreeMap<Arc<str>, Entry>,
    objects: Objects,
}

/// Whether the Plugin objects are all here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Objects {
    /// Not yet, so only the name of a built-in plugin has a sure meaning.
    Listing,
    #[default]
    Listed,
    /// They cannot be read, with the cause and the fix.
    Unavailable(String),
}

/// All that goes by one name.
#[derive(Default)]
struct Entry {
    /// By namespace.
    slots: HashMap<String, Arc<Slot>>,
    users: HashMap<Arc<Key>, User>,
    /// How many users have samples.
    sampled: usize,
}

struct User {
    /// The Scaler's live [`super::PluginSet`]s.
    sets: usize,
    /// How many of its policies use the plugin.
    policies: usize,
    notify: Notify,
    /// One for each policy, oldest first.
    samples: Vec<Arc<Sample>>,
}

impl Directory {
    pub fn new(admin_namespace: &str, builtins_can_change: bool) -> Self {
        Self {
            admin_namespace: admin_namespace.into(),
            builtins_can_change,
            state: Mutex::default(),
        }
    }

    /// The plugin that the Scalers of `namespace` mean by `name`.
    pub fn find(&self, namespace: &str, name: &str) -> Result<Arc<Slot>, PluginState> {
        let state = self.state.lock();
        if state.objects == Objects::Listing && !BUILTIN_NAMES.contains(&name) {
            return Err(PluginState::Loading);
        }
        if let Some(slot) = state
            .names
            .get(name)
            .and_then(|entry| self.resolve(entry, namespace, name))
        {
            return Ok(slot.clone());
        }
        let visible = state
            .names
            .iter()
            .filter(|(name, entry)| self.resolve(entry, namespace, name).is_some());
        let fix = match (
            closest(name, visible.map(|(name, _)| &**name)),
            &state.objects,
        ) {
            (_, Objects::Unavailable(cause)) => {
                format!("Plugin objects cannot be read, since {cause}")
            }
            (Some(meant), _) => format!("did you mean {meant}?"),
            (None, _) => format!(
                "create a Plugin of that name in this namespace or in {}, or put a .wasm file of that name in the \
                 host's --plugin-dir",
                self.admin_namespace
            ),
        };
        Err(PluginState::Missing(format!(
            "there is no plugin {name:?}; {fix}"
        )))
    }

    fn resolve<'a>(&self, entry: &'a Entry, namespace: &str, name: &str) -> Option<&'a Arc<Slot>> {
        let order = [namespace, self.admin_namespace.as_str(), HOST];
        order[if BUILTIN_NAMES.contains(&name) { 2 } else { 0 }..]
            .iter()
            .find_map(|place| entry.slots.get(*place))
    }

    pub fn set_objects(&self, objects: Objects) {
        let mut state = self.state.lock();
        if state.objects != objects {
            state.objects = objects;
            let affected = state
                .names
                .iter()
                .filter(|(name, _)| !BUILTIN_NAMES.contains(&&***name));
            affected
                .flat_map(|(_, entry)| entry.users.values())
                .for_each(|user| user.notify.notify());
        }
    }

    /// Adds a slot, in place of any with its key.
    pub fn insert(&self, slot: &Arc<Slot>) {
        let Key { namespace, name } = &slot.key;
        let mut state = self.state.lock();
        let entry = state.names.entry(name.as_str().into()).or_default();
        entry.slots.insert(namespace.clone(), slot.clone());
        self.notify_all(entry, slot);
    }

    pub fn remove(&self, slot: &Arc<Slot>) {
        let Key { namespace, name } = &slot.key;
        let mut state = self.state.lock();
        let Some(entry) = state.names.get_mut(name.as_str()) else {
            return;
        };
        if entry
            .slots
            .get(namespace)
            .is_some_and(|held| Arc::ptr_eq(held, slot))
        {
            self.notify_all(entry, slot);
            entry.slots.remove(namespace);
            state.prune(name);
        }
    }

    /// Wakes the users of `slot`, and the plugins that it hides, since they have gained or lost those users.
    fn notify_all(&self, entry: &Entry, slot: &Slot) {
        self.users(entry, slot)
            .for_each(|user| user.notify.notify());
        let hidden = [self.admin_namespace.as_str(), HOST].map(|place| entry.slots.get(place));
        hidden
            .into_iter()
            .flatten()
            .for_each(|slot| slot.notify.notify());
    }

    /// Returns the name, shared with its other users.
    pub fn add_user(
        &self,
        name: &str,
        scaler: &Arc<Key>,
        policies: usize,
        notify: &Notify,
    ) -> Arc<str> {
        let mut state = self.state.lock();
        let name = state
            .names
            .get_key_value(name)
            .map_or_else(|| name.into(), |(name, _)| name.clone());
        let entry = state.names.entry(name.clone()).or_default();
        let new = || User {
            sets: 0,
            policies,
            notify: notify.clone(),
            samples: Vec::new(),
        };
        let user = entry.users.entry(scaler.clone()).or_insert_with(new);
        (user.sets, user.policies, user.notify) = (user.sets + 1, policies, notify.clone());
        self.resolve(entry, &scaler.namespace, &name)
            .inspect(|slot| slot.notify.notify());
        name
    }

    pub fn remove_user(&self, name: &str, scaler: &Key) {
        let mut state = self.state.lock();
        let Some(entry) = state.names.get_mut(name) else {
            return;
        };
        let Some(user) = entry.users.get_mut(scaler) else {
            return;
        };
        user.sets -= 1;
        if user.sets == 0 {
            entry.sampled -= usize::from(!user.samples.is_empty());
            entry.users.remove(scaler);
            self.resolve(entry, &scaler.namespace, name)
                .inspect(|slot| slot.notify.notify());
            state.prune(name);
        }
    }

    pub fn notify_users(&self, slot: &Slot) {
        self.for_users(slot, |user| user.notify.notify());
    }

    pub fn count_users(&self, slot: &Slot) -> usize {
        let mut count = 0;
        self.for_users(slot, |_| count += 1);
        count
    }

    /// The latest calls of the plugin, one for each policy that uses it.
    pub fn samples(&self, slot: &Slot) -> Vec<Arc<Sample>> {
        let mut samples = Vec::new();
        self.for_users(slot, |user| samples.extend(user.samples.iter().cloned()));
        samples
    }

    pub fn wants_sample(&self, name: &str, scaler: &Key) -> bool {
        let has_room = |entry: &Entry| {
            entry.sampled < BUILTIN_SAMPLES
                || entry
                    .users
                    .get(scaler)
                    .is_some_and(|user| !user.samples.is_empty())
        };
        !BUILTIN_NAMES.contains(&name)
            || (self.builtins_can_change && self.state.lock().names.get(name).is_some_and(has_room))
    }

    /// A failure does not replace a decision on the same config, so an outage of an input lets no bad version in.
    pub fn keep_sample(&self, name: &str, sample: Sample) {
        let mut state = self.state.lock();
        let Some(entry) = state.names.get_mut(name) else {
            return;
        };
        let Some(User {
            samples, policies, ..
        }) = entry.users.get_mut(&sample.scaler)
        else {
            return;
        };
        entry.sampled += usize::from(samples.is_empty());
        let before = samples
            .iter()
            .position(|held| held.config == sample.config)
            .map(|place| samples.remove(place));
        samples.push(
            before
                .filter(|before| before.served && !sample.served)
                .unwrap_or_else(|| Arc::new(sample)),
        );
        samples.drain(..samples.len().saturating_sub(*policies));
    }

    fn for_users(&self, slot: &Slot, visit: impl FnMut(&User)) {
        if let Some(entry) = self.state.lock().names.get(slot.key.name.as_str()) {
            self.users(entry, slot).for_each(visit);
        }
    }

    fn users<'a>(&'a self, entry: &'a Entry, slot: &'a Slot) -> impl Iterator<Item = &'a User> {
        entry.users.iter().filter_map(move |(scaler, user)| {
            let found = self.resolve(entry, &scaler.namespace, &slot.key.name)?;
            std::ptr::eq(&**found, slot).then_some(user)
        })
    }
}

impl State {
    fn prune(&mut self, name: &str) {
        if self
            .names
            .get(name)
            .is_some_and(|entry| entry.slots.is_empty() && entry.users.is_empty())
        {
            self.names.remove(name);
        }
    }
}
