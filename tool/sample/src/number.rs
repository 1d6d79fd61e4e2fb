//! A number within a schema's bounds.

use serde_json::Value;

use crate::facets::Facets;

pub(crate) fn sample(facets: &Facets<'_>, whole: bool, variant: usize) -> Option<Value> {
    let numbers = |keyword| facets.all(keyword).filter_map(Value::as_f64);
    let fits = |number: &f64| {
        (!whole || number.fract() == 0.0)
            && numbers("minimum").all(|bound| *number >= bound)
            && numbers("exclusiveMinimum").all(|bound| *number > bound)
            && numbers("maximum").all(|bound| *number <= bound)
            && numbers("exclusiveMaximum").all(|bound| *number < bound)
            && numbers("multipleOf").all(|step| (number / step).fract() == 0.0)
    };
    let low = numbers("minimum").chain(numbers("exclusiveMinimum")).fold(f64::NEG_INFINITY, f64::max);
    let high = numbers("maximum").chain(numbers("exclusiveMaximum")).fold(f64::INFINITY, f64::min);
    let step = numbers("multipleOf").next().unwrap_or(1.0);

    // The multiples of the step around the allowed number that is nearest to 1, and then the middle of the range.
    let start = (1f64.max(low).min(high) / step).ceil();
    let near = (0..variant + 100).flat_map(|away| [start + away as f64, start - away as f64 - 1.0]);
    let made = near.map(|multiple| multiple * step).chain([low.midpoint(high)]);
    let examples = facets.examples().filter_map(Value::as_f64).filter(|_| variant == 0);
    let mut fitting = examples.chain(made).filter(|number| number.is_finite()).filter(fits);
    let number = if variant == 0 { fitting.next() } else { fitting.take(variant + 1).last() }?;
    Some(if number.fract() == 0.0 && number.abs() < 1e18 { (number as i64).into() } else { number.into() })
}
