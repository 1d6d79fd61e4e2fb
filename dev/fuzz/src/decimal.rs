//! Two numbers with a space between: their grammar against `serde_json`, their order against their digits in full.

use std::cmp::Ordering;

use serde::de::IgnoredAny;
use toolweir_json::Decimal;

/// How far from the point a digit may be for its number to be written out.
const PLACES: usize = 400;

pub fn check(input: &[u8]) {
    let Some((left, right)) = str::from_utf8(input).ok().and_then(|text| text.split_once(' ')) else { return };
    let (Some(ours), Some(other)) = (parse(left), parse(right)) else { return };
    assert_eq!(ours.cmp(&other), other.cmp(&ours).reverse());
    if let (Some(left), Some(right)) = (in_full(left), in_full(right)) {
        let by_size = if left.0 == Ordering::Less { right.1.cmp(&left.1) } else { left.1.cmp(&right.1) };
        assert_eq!(ours.cmp(&other), left.0.cmp(&right.0).then(by_size));
        assert_eq!(ours.is_integer(), left.1[PLACES..].iter().all(|&digit| digit == b'0'));
    }
    let mut plain = String::new();
    if ours.write_plain(&mut plain, 64) {
        assert!(!plain.contains(['e', 'E']) && Decimal::parse(&plain) == Some(ours), "{plain}");
        assert_eq!(plain.parse::<f64>(), left.parse::<f64>());
    }
}

fn parse(text: &str) -> Option<Decimal<'_>> {
    let is_bare = text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) && text == text.trim_ascii();
    let ours = Decimal::parse(text);
    assert_eq!(ours.is_some(), is_bare && serde_json::from_str::<IgnoredAny>(text).is_ok());
    ours
}

/// The sign, and [`PLACES`] digits on each side of the point.
fn in_full(number: &str) -> Option<(Ordering, Vec<u8>)> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let unsigned = mantissa.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let start = PLACES.checked_sub(whole.len())?.checked_add_signed(-isize::from(exponent.parse::<i16>().ok()?))?;
    let (mut digits, written) = (vec![b'0'; 2 * PLACES], [whole, fraction].concat());
    digits.get_mut(start..start + written.len())?.copy_from_slice(written.as_bytes());
    let size = written.bytes().max()?.cmp(&b'0');
    Some((if number.starts_with('-') { size.reverse() } else { size }, digits))
}
