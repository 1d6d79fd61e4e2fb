//! Comparing and calculating with the text of JSON numbers.

use std::cmp::Ordering;

use toolweir_json::Decimal;

use super::{SelectError, Selected};

/// What an `i128` holds.
const MOST_DIGITS: usize = 38;

pub(super) fn compare(a: &str, b: &str) -> Ordering {
    // JSON has no leading zeros, so the longer of two natural numbers is the greater.
    let is_natural = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if is_natural(a) && is_natural(b) {
        return a.len().cmp(&b.len()).then_with(|| a.cmp(b));
    }
    if a == b { Ordering::Equal } else { Decimal::parse(a).cmp(&Decimal::parse(b)) }
}

/// Rounding keeps the order of numbers, so only those with the same double need their digits compared.
pub(super) fn rounded(number: &str) -> f64 {
    number.parse().unwrap_or_default()
}

/// `floor` with [`Ordering::Less`], `ceil` with [`Ordering::Greater`].
pub(super) fn whole(number: &str, towards: Ordering) -> Selected<String> {
    if Decimal::parse(number).is_some_and(Decimal::is_integer) && !number.contains('.') {
        return Ok(number.to_owned());
    }
    let mut plain = String::new();
    // Any double can be written out with this many.
    if !Decimal::parse(number).is_some_and(|number| number.write_plain(&mut plain, 400)) {
        return Err(SelectError::Overflow);
    }
    let Some((whole, _)) = plain.split_once('.') else { return Ok(plain) };
    let step = match (towards, plain.starts_with('-')) {
        (Ordering::Less, true) => -1,
        (Ordering::Greater, false) => 1,
        _ => 0,
    };
    let whole = whole.parse::<i128>().ok().and_then(|whole| whole.checked_add(step));
    whole.map(|whole| whole.to_string()).ok_or(SelectError::Overflow)
}

/// A sum, which is exact while its digits fit.
pub(super) struct Sum {
    exact: Option<Scaled>,
    rounded: f64,
    scratch: String,
}

impl Sum {
    pub fn new() -> Self {
        Self { exact: Some(Scaled { digits: 0, decimals: 0 }), rounded: 0.0, scratch: String::new() }
    }

    pub fn add(&mut self, number: &str) {
        self.exact = self.exact.and_then(|sum| sum.add(Scaled::parse(number, &mut self.scratch)?));
        self.rounded += rounded(number);
    }

    /// The sum divided by `count`, which is exact if it ends within the digits that fit.
    pub fn divided_by(&self, count: usize) -> Selected<String> {
        if let Some(quotient) = self.exact.and_then(|sum| sum.divide(count as i128)) {
            return Ok(quotient.text());
        }
        let quotient = self.exact.map_or(self.rounded, |sum| rounded(&sum.text())) / count as f64;
        if quotient.is_finite() { Ok(format!("{quotient:?}")) } else { Err(SelectError::Overflow) }
    }
}

/// `digits`, of which the last `decimals` come after the point.
#[derive(Clone, Copy)]
struct Scaled {
    digits: i128,
    decimals: u32,
}

impl Scaled {
    fn parse(number: &str, scratch: &mut String) -> Option<Self> {
        if let Ok(digits) = number.parse::<i64>() {
            return Some(Self { digits: digits.into(), decimals: 0 });
        }
        scratch.clear();
        Decimal::parse(number)?.write_plain(scratch, MOST_DIGITS).then_some(())?;
        let decimals = scratch.split_once('.').map_or(0, |(_, decimals)| decimals.len() as u32);
        scratch.retain(|character| character != '.');
        Some(Self { digits: scratch.parse().ok()?, decimals })
    }

    fn with_decimals(self, decimals: u32) -> Option<Self> {
        if decimals == self.decimals {
            return Some(self);
        }
        Some(Self { digits: self.digits.checked_mul(10_i128.checked_pow(decimals - self.decimals)?)?, decimals })
    }

    fn add(self, other: Self) -> Option<Self> {
        let decimals = self.decimals.max(other.decimals);
        let digits = self.with_decimals(decimals)?.digits.checked_add(other.with_decimals(decimals)?.digits)?;
        Some(Self { digits, decimals })
    }

    fn divide(mut self, divisor: i128) -> Option<Self> {
        while self.digits.checked_rem(divisor)? != 0 {
            self = self.with_decimals(self.decimals + 1)?;
        }
        Some(Self { digits: self.digits / divisor, ..self })
    }

    fn text(self) -> String {
        let scientific = format!("{}e-{}", self.digits, self.decimals);
        let mut plain = String::new();
        let fits = Decimal::parse(&scientific).is_some_and(|number| number.write_plain(&mut plain, MOST_DIGITS));
        if fits { plain } else { scientific }
    }
}
