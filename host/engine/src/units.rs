//! Kubernetes quantities and durations.

use jiff::SignedDuration;

/// Holds the text, quoted for a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a quantity; write one such as 250, 0.5, 500m, 2Gi or 1e3")]
pub struct InvalidQuantity(String);

/// Holds the text, quoted for a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is not a duration; write one such as 15s, 5m or 1h30m, with no unit above h")]
pub struct InvalidDuration(String);

/// Reads a quantity such as `500m`, `2Gi` or `1e3` as the nearest `f64` in base units.
pub fn parse_quantity(text: &str) -> Result<f64, InvalidQuantity> {
    let invalid = || InvalidQuantity(quoted(text));
    let (digits, suffix) = text.split_at(
        text.find(|c: char| !matches!(c, '0'..='9' | '.' | '+' | '-'))
            .unwrap_or(text.len()),
    );
    let (exponent, factor) = match suffix {
        "" => (0, 1),
        "n" => (-9, 1),
        "u" => (-6, 1),
        "m" => (-3, 1),
        "k" => (3, 1),
        "M" => (6, 1),
        "G" => (9, 1),
        "T" => (12, 1),
        "P" => (15, 1),
        "E" => (18, 1),
        "Ki" => (0, 1u64 << 10),
        "Mi" => (0, 1 << 20),
        "Gi" => (0, 1 << 30),
        "Ti" => (0, 1 << 40),
        "Pi" => (0, 1 << 50),
        "Ei" => (0, 1 << 60),
        _ => (
            suffix
                .strip_prefix(['e', 'E'])
                .and_then(|power| power.parse::<i16>().ok())
                .ok_or_else(invalid)?,
            1,
        ),
    };
    // The standard parser rounds a decimal once and a power of two scales exactly, so no error
    // builds up.
    let value = format!("{digits}e{exponent}")
        .parse::<f64>()
        .map_err(|_| invalid())?
        * factor as f64;
    // Adding zero turns a negative zero into a plain one.
    if value.is_finite() {
        Ok(value + 0.0)
    } else {
        Err(invalid())
    }
}

/// Reads a duration that is not negative, such as `90s`, `1.5h` or `1h30m`, by the grammar of Go
/// and Kubernetes.
pub fn parse_duration(text: &str) -> Result<SignedDuration, InvalidDuration> {
    duration_nanos(text.strip_prefix('+').unwrap_or(text))
        .map(SignedDuration::from_nanos)
        .ok_or_else(|| InvalidDuration(quoted(text)))
}

fn duration_nanos(mut rest: &str) -> Option<i64> {
    if rest == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = None;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return None;
        }
        let whole: i64 = if whole.is_empty() {
            0
        } else {
            whole.parse().ok()?
        };
        let part = fraction.bytes().rev().fold(0, |part, digit| {
            (part + i64::from(digit - b'0') * unit) / 10
        });
        total = Some(
            whole
                .checked_mul(unit)?
                .checked_add(part)?
                .checked_add(total.unwrap_or(0))?,
        );
        rest = tail;
    }
    total
}

/// Someone's text, made safe and short enough to repeat in a message.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    #[test]
    fn every_form_of_quantity_is_read_exactly() {
        for (text, value) in [
            ("250", 250.0),
            ("+1.5", 1.5),
            ("-.5", -0.5),
            ("5.", 5.0),
            ("700m", 0.7),
            ("123456789n", 0.123_456_789),
            ("35u", 0.000_035),
            ("1.1k", 1100.0),
            ("2M", 2e6),
            ("3G", 3e9),
            ("4T", 4e12),
            ("5P", 5e15),
            ("6E", 6e18),
            ("6E2", 600.0),
            ("1e-3", 0.001),
            ("1e+3", 1000.0),
            ("1.5Ki", 1536.0),
            ("2Gi", 2_147_483_648.0),
            ("1Ei", 1_152_921_504_606_846_976.0),
        ] {
            assert_eq!(parse_quantity(text), Ok(value), "{text}");
        }
        assert_eq!(parse_quantity("-0").unwrap().to_string(), "0");
    }

    #[test]
    fn what_is_not_a_quantity_is_refused() {
        for text in [
            "", "Mi", ".", "-", "1K", "1ki", "1 Gi", "1GB", "1,5", "1.2.3", "1e", "1e1.5", "1e3m",
            "1e999", "NaN", "inf",
        ] {
            assert!(
                parse_quantity(text)
                    .unwrap_err()
                    .to_string()
                    .contains("is not a quantity"),
                "{text}"
            );
        }
    }

    #[test]
    fn every_form_of_duration_is_read_exactly() {
        for (text, millis) in [
            ("0", 0),
            ("+90s", 90_000),
            ("1h30m", 5_400_000),
            ("30m1h", 5_400_000),
            ("1.5h0.5m", 5_430_000),
            (".25s", 250),
            ("1.s", 1000),
            ("0.1000000000000000000000000001h", 360_000),
            ("1ms1000us1000µs1000000ns", 4),
        ] {
            assert_eq!(
                parse_duration(text),
                Ok(SignedDuration::from_millis(millis)),
                "{text}"
            );
        }
    }

    #[test]
    fn what_is_not_a_duration_is_refused() {
        for text in [
            "", "5", "s", ".s", "1d", "-1s", "1h30", "1 h", "1H", "PT1H", "1.2.3s", "1e3s",
            "3000000h",
        ] {
            assert!(
                parse_duration(text)
                    .unwrap_err()
                    .to_string()
                    .contains("is not a duration"),
                "{text}"
            );
        }
    }

    #[test]
    fn a_message_repeats_only_the_start_of_long_text() {
        assert_eq!(
            quoted(&"é\n".repeat(1000)),
            format!("\"{}\"…", "é\\n".repeat(30))
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn thousandths_are_the_nearest_number(millis in any::<u32>()) {
            prop_assert_eq!(parse_quantity(&format!("{millis}m")), Ok(f64::from(millis) / 1000.0));
        }

        #[test]
        fn the_parts_of_a_duration_add_up(hours in 0..9999i64, minutes in 0..999i64, millis in 0..99_999i64) {
            let text = format!("{hours}h{minutes}m{}.{:03}s", millis / 1000, millis % 1000);
            let total = (hours * 60 + minutes) * 60_000 + millis;
            prop_assert_eq!(parse_duration(&text), Ok(SignedDuration::from_millis(total)));
        }

        #[test]
        fn any_text_is_refused_or_a_usable_amount(text in r"\PC{0,12}|([-+.0-9]{0,22}[eEnuµmshkKMGi]{0,2}){1,3}") {
            prop_assert!(parse_quantity(&text).ok().is_none_or(f64::is_finite));
            prop_assert!(parse_duration(&text).ok().is_none_or(|duration| !duration.is_negative()));
        }
    }
}
