//! The numbers of a condition. No operation rounds: one that cannot be exact fails.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::rc::Rc;

use num_bigint::{BigInt, Sign};
use toolweir_json::Decimal;

use super::{EvalError, Op};

/// The most digits, and the largest exponent, of a number in a calculation. Every double fits.
const MOST_DIGITS: usize = 400;
/// The most bits of a result's numerator and denominator together.
const MOST_BITS: u64 = 8192;
/// [`Decimal`] cannot tell longer exponents apart.
const MOST_EXPONENT_DIGITS: usize = 18;

#[derive(Debug, Clone)]
pub(super) enum Number<'a> {
    /// CEL's `int`: a whole literal, or what `size()` or `int()` gives. Only two of these divide without a fraction.
    Int(i64),
    /// Any other small whole number, however it was written.
    Whole(i64),
    /// Any other number of the request or the condition, as it was written.
    Written(&'a str),
    Computed(Rc<Fraction>),
}

/// Not in lowest terms. The denominator is positive.
#[derive(Debug)]
pub(super) struct Fraction {
    numerator: BigInt,
    denominator: BigInt,
}

impl<'a> Number<'a> {
    pub fn of_literal(text: &'a str) -> Self {
        text.parse().map_or(Self::Written(text), Self::Int)
    }

    /// `5.0` and `5e0` are 5, so that a caller gains nothing by how it writes a number.
    pub fn of_request(text: &'a str) -> Self {
        let whole = || {
            let decimal = Decimal::parse(text).filter(|number| number.is_integer())?;
            let mut plain = String::new();
            decimal.write_plain(&mut plain, 18).then(|| plain.parse().ok())?
        };
        text.parse().ok().or_else(whole).map_or(Self::Written(text), Self::Whole)
    }

    /// CEL's `double()` of a text.
    pub fn of_text(text: &str) -> Result<Self, EvalError> {
        Fraction::parse(text)?.into_number()
    }

    /// CEL's `double()`, which here keeps every digit.
    pub fn to_double(&self) -> Self {
        self.as_i64().map_or_else(|| self.clone(), Self::Whole)
    }

    /// CEL's `int()`, which drops the fraction.
    pub fn to_int(&self) -> Result<Self, EvalError> {
        if let Some(number) = self.as_i64() {
            return Ok(Self::Int(number));
        }
        let fraction = self.fraction()?;
        i64::try_from(&fraction.numerator / &fraction.denominator).map(Self::Int).map_err(|_| EvalError::Arithmetic)
    }

    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Int(number) | Self::Whole(number) => Some(*number),
            Self::Written(_) | Self::Computed(_) => None,
        }
    }

    pub fn text(&self) -> Option<Cow<'a, str>> {
        match self {
            Self::Int(number) | Self::Whole(number) => Some(number.to_string().into()),
            Self::Written(text) => Some((*text).into()),
            Self::Computed(_) => None,
        }
    }

    /// About how many steps it takes to calculate with the number.
    pub fn weight(&self) -> usize {
        match self {
            Self::Int(_) | Self::Whole(_) => 0,
            Self::Written(text) if exponent_digits(text) > 0 => 64 + text.len() / 4,
            Self::Written(text) => 4 + text.len() / 4,
            Self::Computed(fraction) => 16 + fraction.bits() as usize / 8,
        }
    }

    pub fn compare(&self, other: &Self) -> Result<Ordering, EvalError> {
        if let (Some(a), Some(b)) = (self.as_i64(), other.as_i64()) {
            return Ok(a.cmp(&b));
        }
        if let (Some(a), Some(b)) = (self.text(), other.text()) {
            if exponent_digits(&a).min(exponent_digits(&b)) > MOST_EXPONENT_DIGITS {
                return Err(EvalError::Arithmetic);
            }
            return Ok(Decimal::parse(&a).cmp(&Decimal::parse(&b)));
        }
        let a = self.fraction()?;
        let b = other.fraction()?;
        Ok((&a.numerator * &b.denominator).cmp(&(&b.numerator * &a.denominator)))
    }

    pub fn calculate(&self, op: &Op, other: &Self) -> Result<Self, EvalError> {
        if let (Self::Int(a), Self::Int(b)) = (self, other) {
            return calculate_whole(op, *a, *b).map(Self::Int).ok_or(EvalError::Arithmetic);
        }
        if let (Some(a), Some(b)) = (self.as_i64(), other.as_i64())
            && (!matches!(op, Op::Divide) || a.checked_rem(b) == Some(0))
            && let Some(result) = calculate_whole(op, a, b)
        {
            return Ok(Self::Whole(result));
        }
        self.fraction()?.calculate(op, &*other.fraction()?)?.into_number()
    }

    fn fraction(&self) -> Result<Rc<Fraction>, EvalError> {
        Ok(match self {
            Self::Int(number) | Self::Whole(number) => {
                Rc::new(Fraction { numerator: (*number).into(), denominator: 1.into() })
            }
            Self::Written(text) => Rc::new(Fraction::parse(text)?),
            Self::Computed(fraction) => Rc::clone(fraction),
        })
    }
}

fn calculate_whole(op: &Op, a: i64, b: i64) -> Option<i64> {
    match op {
        Op::Add => a.checked_add(b),
        Op::Subtract => a.checked_sub(b),
        Op::Multiply => a.checked_mul(b),
        Op::Divide => a.checked_div(b),
        _ => a.checked_rem(b),
    }
}

fn exponent_digits(number: &str) -> usize {
    number.split_once(['e', 'E']).map_or(0, |(_, exponent)| exponent.trim_start_matches(['+', '-', '0']).len())
}

impl Fraction {
    /// Reads a JSON number, and also `+1`, `01`, `1.` and `.5`.
    fn parse(text: &str) -> Result<Self, EvalError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent: i32 = exponent.parse().map_err(|_| EvalError::Arithmetic)?;
        if mantissa.len() > MOST_DIGITS || exponent.unsigned_abs() as usize > MOST_DIGITS {
            return Err(EvalError::Arithmetic);
        }
        let digits: Vec<_> = whole.bytes().chain(decimals.bytes()).map(|digit| digit.wrapping_sub(b'0')).collect();
        let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
        let digits = BigInt::from_radix_be(sign, &digits, 10).filter(|_| !digits.is_empty()).ok_or(EvalError::Type)?;
        let exponent = exponent - decimals.len() as i32;
        let scale = BigInt::from(10).pow(exponent.unsigned_abs());
        Ok(if exponent < 0 {
            Self { numerator: digits, denominator: scale }
        } else {
            Self { numerator: digits * scale, denominator: 1.into() }
        })
    }

    fn calculate(&self, op: &Op, other: &Self) -> Result<Self, EvalError> {
        // Both numerators, over the common denominator.
        let left = || &self.numerator * &other.denominator;
        let right = || &other.numerator * &self.denominator;
        let common = || &self.denominator * &other.denominator;
        let (numerator, denominator) = match (op, other.numerator.sign()) {
            (Op::Add, _) => (left() + right(), common()),
            (Op::Subtract, _) => (left() - right(), common()),
            (Op::Multiply, _) => (&self.numerator * &other.numerator, common()),
            (_, Sign::NoSign) => return Err(EvalError::Arithmetic),
            (Op::Divide, Sign::Plus) => (left(), right()),
            (Op::Divide, Sign::Minus) => (-left(), -right()),
            _ => (left() % right(), common()),
        };
        Ok(Self { numerator, denominator })
    }

    fn bits(&self) -> u64 {
        self.numerator.bits() + self.denominator.bits()
    }

    fn into_number<'a>(self) -> Result<Number<'a>, EvalError> {
        if self.bits() > MOST_BITS {
            return Err(EvalError::Arithmetic);
        }
        if (&self.numerator % &self.denominator).sign() == Sign::NoSign
            && let Ok(whole) = i64::try_from(&self.numerator / &self.denominator)
        {
            return Ok(Number::Whole(whole));
        }
        Ok(Number::Computed(Rc::new(self)))
    }
}
