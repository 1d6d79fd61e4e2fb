//! JSON numbers compared and printed exactly, with no trip through a float.

use std::cmp::Ordering;

/// A number's significant digits and the position of its point.
#[derive(Debug, Clone, Copy)]
pub struct Decimal<'a> {
    negative: bool,
    /// The digits before and after the written point, less leading and trailing zeros.
    head: &'a str,
    tail: &'a str,
    /// The value is 0.DIGITS times ten to this power.
    magnitude: i64,
}

impl<'a> Decimal<'a> {
    /// Reads text that is exactly one JSON number.
    pub fn parse(text: &'a str) -> Option<Self> {
        if crate::scan::number(text.as_bytes(), 0).ok()? != text.len() {
            return None;
        }
        let unsigned = text.trim_start_matches('-');
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let beyond = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let exponent = exponent.parse().unwrap_or(beyond);
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (head, tail, point) = match whole {
            "0" => {
                let tail = fraction.trim_start_matches('0');
                ("", tail, tail.len() as i64 - fraction.len() as i64)
            }
            _ => (whole, fraction, whole.len() as i64),
        };
        let tail = tail.trim_end_matches('0');
        let head = if tail.is_empty() { head.trim_end_matches('0') } else { head };
        let zero = head.is_empty() && tail.is_empty();
        let magnitude = if zero { 0 } else { point.saturating_add(exponent) };
        Some(Self { negative: text.starts_with('-') && !zero, head, tail, magnitude })
    }

    /// Whether the value is whole, as `42.0` and `1e3` are.
    pub fn is_integer(self) -> bool {
        self.magnitude >= self.digit_count()
    }

    /// Appends the value without an exponent, unless that takes more than `max_zeros` added zeros.
    pub fn write_plain(self, out: &mut String, max_zeros: usize) -> bool {
        let leading = self.magnitude.saturating_neg().max(0);
        let trailing = self.magnitude.saturating_sub(self.digit_count()).max(0);
        if leading.max(trailing) as u64 > max_zeros as u64 {
            return false;
        }
        out.extend(self.negative.then_some('-'));
        out.extend((self.magnitude <= 0).then_some('0'));
        let zeros = |count| std::iter::repeat_n(b'0', count as usize);
        for (index, digit) in zeros(leading).chain(self.digits()).chain(zeros(trailing)).enumerate() {
            out.extend((index as i64 == self.magnitude.max(0)).then_some('.'));
            out.push(digit.into());
        }
        true
    }

    fn digits(self) -> impl Iterator<Item = u8> {
        self.head.bytes().chain(self.tail.bytes())
    }

    fn digit_count(self) -> i64 {
        (self.head.len() + self.tail.len()) as i64
    }

    fn sign(self) -> i8 {
        if self.negative { -1 } else { i8::from(self.digit_count() > 0) }
    }
}

impl Ord for Decimal<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.sign().cmp(&other.sign()).then_with(|| {
            let size = self.magnitude.cmp(&other.magnitude).then_with(|| self.digits().cmp(other.digits()));
            if self.negative { size.reverse() } else { size }
        })
    }
}

impl PartialOrd for Decimal<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal<'_> {}
