//! Amounts and ratios as integers, so that a load on the edge of a count or a tolerance falls on the right side.

use std::cmp::Ordering;

use trimsail_sdk::prelude::*;

/// An amount in billionths, the finest that a Kubernetes quantity has.
pub type Nanos = u128;

pub const THOUSANDTH: Nanos = 1_000_000;
const ONE: u64 = 1_000_000_000;
const MILLION: u128 = 1_000_000;

/// The decimal number that `value` stands for. None when it is negative, or above the largest quantity.
pub fn nanos(value: f64) -> Option<Nanos> {
    if !(0.0..=i64::MAX as f64).contains(&value) {
        return None;
    }
    let whole = value as u64;
    // An f64 holds 15 decimal digits. Any after those are noise from its binary form.
    let whole_digits = whole.checked_ilog10().map_or(0, |log| log + 1);
    let step = 10u64.pow(whole_digits.saturating_sub(6).min(9));
    let fraction = ((value - whole as f64) * (ONE / step) as f64 + 0.5) as u64 * step;
    Some(Nanos::from(whole) * Nanos::from(ONE) + Nanos::from(fraction))
}

/// A value of an input. A negative one is a fault of the source, such as -1 for "unknown".
pub fn reading(value: f64, input: &str) -> Result<Nanos> {
    let fault = if value < 0.0 {
        "is negative"
    } else {
        "is too large to be a load"
    };
    nanos(value).ok_or_else(|| Failure::other(format!("input {input}: a value {fault}")))
}

pub fn millionths(fraction: f64) -> u128 {
    u128::from((fraction * MILLION as f64 + 0.5) as u64)
}

/// How far a ratio may be from 1 without moving the count, in millionths.
#[derive(Clone, Copy)]
pub struct Band {
    pub up: u128,
    pub down: u128,
}

/// What was measured, over what is wanted.
#[derive(Clone, Copy)]
pub struct Ratio {
    pub measured: u128,
    pub wanted: u128,
}

impl Ratio {
    /// Which side of 1 it is on.
    pub fn side(self) -> Ordering {
        self.measured.cmp(&self.wanted)
    }

    /// Both ends of the band are in it.
    pub fn is_within(self, band: Band) -> bool {
        let allowed = if self.side().is_gt() {
            band.up
        } else {
            band.down
        };
        self.measured.abs_diff(self.wanted).saturating_mul(MILLION)
            <= self.wanted.saturating_mul(allowed)
    }

    /// `count` times the ratio, rounded up. `wanted` is above 0.
    pub fn scale(self, count: u32) -> u32 {
        u32::try_from(
            self.measured
                .saturating_mul(count.into())
                .div_ceil(self.wanted),
        )
        .unwrap_or(u32::MAX)
    }

    /// The count that brings the ratio to 1, when it was measured over `measured` replicas. A rollout's surge can make
    /// those more than `current`, which is no reason to grow.
    pub fn propose(self, band: Band, current: u32, measured: u32) -> u32 {
        match self.side() {
            _ if self.is_within(band) => current,
            Ordering::Less => self.scale(measured).min(current),
            _ => self.scale(measured),
        }
    }
}
