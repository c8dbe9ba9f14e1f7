//! Shows how far a long simulation has come.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use trimsail_simulate::Period;

/// A run that ends sooner shows no bar.
const DELAY: Duration = Duration::from_millis(500);

/// A bar on standard error, if that is a terminal and the run is long.
pub struct Progress {
    bar: ProgressBar,
    from: Timestamp,
    began: Instant,
}

impl Progress {
    pub fn new(period: &Period) -> Self {
        let style = ProgressStyle::with_template("simulating {wide_bar} {percent}%, {eta} left");
        let bar = ProgressBar::new(period.length().as_secs().unsigned_abs())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            from: period.from,
            began: Instant::now(),
        }
    }

    pub fn advance(&self, now: Timestamp) {
        if self.began.elapsed() > DELAY {
            self.bar
                .set_position(now.duration_since(self.from).as_secs().unsigned_abs());
        }
    }
}
