//! Warning Events on a Scaler, each given once.

use crate::{index::IndexedScaler, lease::Term, writer::Event};
use trimsail_api::annotations::misspellings;

use super::StatusTask;

impl StatusTask {
    pub(super) fn tell_of_misspellings(&mut self, scaler: &IndexedScaler, term: &Term) {
        for note in misspellings(&scaler.rule.annotations) {
            if self.is_news(&note) {
                self.warn(scaler, term, "InvalidAnnotation", &note);
            }
        }
    }

    pub(super) fn is_news(&mut self, warning: &str) -> bool {
        /// Bounds the memory that a Scaler whose annotations keep changing can take.
        const MOST_REMEMBERED: usize = 16;
        let is_news = !self.told.iter().any(|told| told == warning);
        if is_news {
            self.told.truncate(MOST_REMEMBERED - 1);
            self.told.insert(0, warning.into());
        }
        is_news
    }

    pub(super) fn warn(&self, scaler: &IndexedScaler, term: &Term, reason: &str, note: &str) {
        let event = Event {
            regarding: scaler.reference(),
            related: None,
            warning: true,
            reason: reason.into(),
            note: note.into(),
        };
        self.context().writer.record(term, event);
    }
}
