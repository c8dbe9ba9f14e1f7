//! The desired state of one object that the host keeps for another.

#[derive(Clone, Debug, PartialEq)]
pub enum Desired<T> {
    Present(T),
    Absent,
    /// Leave it as it is, so that an invalid edit does not remove what the last valid one set up.
    Unchanged,
}

impl<T> From<Option<T>> for Desired<T> {
    /// `None` is a translation that failed.
    fn from(translated: Option<T>) -> Self {
        translated.map_or(Self::Unchanged, Self::Present)
    }
}
