//! The filter's evaluator of conditions, held to the `cel` crate's interpreter.

use serde_json::{Value, json};
use toolweir_compiler::policy::condition::compile;
use toolweir_json::scan;
use toolweir_policy::expr::{EvalError, Expr};

const CLAIMS: &str = r#"{"sub": "ann", "groups": ["a", "b"], "https://x.test/org": {"id": 7}}"#;

/// Goes through JSON, as a condition does on its way into a module.
fn run(source: &str, arguments: &str) -> Result<bool, EvalError> {
    let compiled = serde_json::to_string(&compile(source).expect(source)).unwrap();
    let (arguments, claims) = (scan(arguments.as_bytes()).unwrap(), scan(CLAIMS.as_bytes()).unwrap());
    serde_json::from_str::<Expr>(&compiled).unwrap().holds(Some(arguments.root()), Some(claims.root()))
}

/// Whole numbers become `int`, as they do in the filter.
fn cel_value(json: &Value) -> cel::Value {
    match json {
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap().into(), cel::Value::Int),
        Value::Array(items) => items.iter().map(cel_value).collect::<Vec<_>>().into(),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| (key.clone(), cel_value(value)));
            members.collect::<std::collections::HashMap<_, _>>().into()
        }
        scalar => cel::to_value(scalar).unwrap(),
    }
}

#[test]
fn conditions_mean_what_they_do_in_cel() {
    let sources = [
        "args.a == args.b",
        "args.a != claims.sub",
        "args.a < args.b",
        "args.a >= 2 && args.b <= 2.5",
        "args.a > 1 || args.b == 'ann'",
        "!(args.missing == 1 && args.a == null)",
        "args.missing == 1 || args.a == null",
        "has(args.a.k) ? args.a.k == 2 : has(args.b)",
        "args.a in claims.groups || args.a in [2, 'ann', [1, 2]]",
        "'k' in args.a",
        "args.a[1] == 2 || args['b']['k'] == 2",
        "claims['https://x.test/org'].id % 4 * 2 - 12 / size(claims.sub + 'ie') == -(-4)",
        "size(args.a) == 2 || args.b.size() == 3",
        "args.a.startsWith('an') && args.a.endsWith('n') && !args.b.contains('é')",
        "args.a + '!' == 'ann!' || args.b + [3] == [1, 2, 3]",
        "args.a.all(x, x > 0)",
        "args.a.exists(x, args.b.exists(y, x == y))",
        "args.a.exists_one(x, x == 2)",
        "args.a.filter(x, x != 1).map(x, [x]) == [[2]]",
        "int(args.a) == 2 || double(args.b) > 2.25",
        "9223372036854775807 + size(args.a) > 0",
        "1 / (size(args.a) - 2) == 1",
    ];
    let values = json!([null, true, 2, -1, 2.5, "ann", "é!", "a", [], [1, 2], [2, "a"], { "k": 2 }]);
    let values = values.as_array().unwrap();
    let mut context = cel::Context::default();
    context.add_variable_from_value("claims", cel_value(&serde_json::from_str(CLAIMS).unwrap()));
    let mut differences = Vec::new();
    for source in sources {
        let (theirs, ours) = (cel::Env::stdlib().compile(source).unwrap(), compile(source).expect(source));
        for arguments in values.iter().flat_map(|a| values.iter().map(move |b| json!({ "a": a, "b": b }))) {
            context.add_variable_from_value("args", cel_value(&arguments));
            let expected = theirs.execute(&context).ok().map(|value| value == cel::Value::Bool(true));
            let text = arguments.to_string();
            let [own, claims] = [&*text, CLAIMS].map(|text| scan(text.as_bytes()).unwrap());
            let found = ours.holds(Some(own.root()), Some(claims.root()));
            // The one intended difference: in CEL, values of different types are just unequal.
            if found != Err(EvalError::MixedKinds) && found.ok() != expected {
                differences.push(format!("{source} is {expected:?} for {text}"));
                break;
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn a_caller_cannot_choose_how_its_arguments_are_read() {
    let cases = [
        ("no digit is rounded away", "args.n <= 100", r#"{"n": 100.00000000000000000001}"#, Ok(false)),
        ("nor of a large integer", "args.n == 9007199254740992", r#"{"n": 9007199254740993}"#, Ok(false)),
        ("a whole number is one however written", "args.n % 2 == 1", r#"{"n": 0.5e1}"#, Ok(true)),
        ("int and double mix", "args.n * args.m == 5", r#"{"n": 2, "m": 2.5}"#, Ok(true)),
        ("escapes are decoded", "args.owner == claims.sub", r#"{"own\u0065r": "\u0061nn"}"#, Ok(true)),
        ("text is no boolean", "args.force == true", r#"{"force": "true"}"#, Err(EvalError::MixedKinds)),
        ("nor is a number", "args.force != true", r#"{"force": 1}"#, Err(EvalError::MixedKinds)),
        ("nor is text a number", "args.id in [1, 2]", r#"{"id": "1"}"#, Err(EvalError::MixedKinds)),
        ("nor a list its item", "args.id == 1", r#"{"id": [1]}"#, Err(EvalError::MixedKinds)),
        ("null compares with anything", "args.id == 1", r#"{"id": null}"#, Ok(false)),
        ("one type compares", "args.id in [1, 2.5]", r#"{"id": 3}"#, Ok(false)),
        ("a twin is refused", "!has(args.force)", r#"{"Force": true}"#, Err(EvalError::CaseTwin)),
        ("arguments are an object", "!has(args.force)", r#"[{"force": true}]"#, Err(EvalError::Type)),
        (
            "text functions",
            "args.to.lowerAscii().split('@')[1].matches('^x\\\\.test$')",
            r#"{"to": "a@X.test"}"#,
            Ok(true),
        ),
    ];
    for (why, source, arguments, expected) in cases {
        assert_eq!(run(source, arguments), expected, "{why}");
    }
}

#[test]
fn arithmetic_is_exact_or_fails() {
    let ratio = "args.a / args.b <= 0.2";
    let cases = [
        (ratio, "99", "100", Ok(false)),
        (ratio, "20", "100", Ok(true)),
        (ratio, "0.14", "0.7", Ok(true)),
        (ratio, "-99", "-100", Ok(false)),
        (ratio, "20.000000000000000000001", "100", Ok(false)),
        (ratio, "2000000000000000000000001", "1e25", Ok(false)),
        (ratio, "1e-320", "5e-320", Ok(true)),
        (ratio, "1", "0.0", Err(EvalError::Arithmetic)),
        (ratio, "1", "1e999999999", Err(EvalError::Arithmetic)),
        ("args.a + args.b == 0.3", "0.1", "0.2", Ok(true)),
        ("args.a / args.b * 3 == 1", "1", "3", Ok(true)),
        ("args.a / 2 == 2.5 && 1 / args.b == .25", "5", "4", Ok(true)),
        ("args.a * args.b > 0", "9223372036854775807", "2", Ok(true)),
        ("args.a - args.b == 1", "12345678901234567890123", "12345678901234567890122", Ok(true)),
        ("args.a % 0.01 == 0 && args.b % 2 == -1.5", "19.99", "-3.5", Ok(true)),
        (
            "-args.a < -100 && double(args.b) > 100",
            "100.00000000000000000001",
            r#""100.00000000000000000001""#,
            Ok(true),
        ),
        ("double(args.a) > 0", r#""1_0""#, "0", Err(EvalError::Type)),
        ("int(args.a) == 0 && int(args.b) == -2", "0.99999999999999999999", "-2.5", Ok(true)),
        ("int(args.a) / int(args.b) == 2 && size(claims.sub) / 2 == 1", "5", "2", Ok(true)),
        ("double(size(claims.sub)) / 2 == 1.5 && size(claims.sub) / args.b == 1.5", "0", "2", Ok(true)),
        ("1 / claims['https://x.test/org'].id > 0", "0", "0", Ok(true)),
        ("claims.groups[args.a / args.b] == 'b'", "1.5", "1.5", Ok(true)),
        ("args.a == 9007199254740993.0", "9007199254740993", "0", Ok(true)),
        ("args.a > -0.10000000000000000001", "-0.1", "0", Ok(true)),
        ("args.a == args.b", "1e99999999999999999998", "1e99999999999999999999", Err(EvalError::Arithmetic)),
    ];
    for (source, a, b, expected) in cases {
        assert_eq!(run(source, &format!(r#"{{"a": {a}, "b": {b}}}"#)), expected, "{source} for {a} and {b}");
    }
}

#[test]
fn a_condition_that_would_round_is_refused_at_build_time() {
    let cases = [
        ("args.share <= 1 / 3", "`1.0 / 3`"),
        ("size(args.failed) / size(args.all) <= 0.2", "double()"),
        ("args.a > 0.1 && args.price-0.10000000000000000001 < 0", "double('0.10000000000000000001')"),
    ];
    for (source, advice) in cases {
        assert!(compile(source).unwrap_err().to_string().contains(advice), "{source}");
    }
}

#[test]
fn work_is_bounded() {
    let arguments = json!({ "list": (0..5000).collect::<Vec<_>>() }).to_string();
    assert_eq!(run("args.list.all(x, x >= 0)", &arguments), Ok(true));
    assert_eq!(run("args.list.all(x, args.list.all(y, x + y >= 0)) || true", &arguments), Err(EvalError::TooLong));
    assert!(compile(&format!("{}true{}", "[".repeat(5000), "]".repeat(5000))).is_err());
    assert_eq!(run(&vec!["args.list == 1"; 200].join(" || "), r#"{"list": 2}"#), Ok(false));
}

#[test]
fn only_real_brackets_count_towards_their_limit() {
    let compile = toolweir_compiler::policy::condition::compile;
    for hidden in ["('))'+", "(r'\\'+')'+", "(//))\n", "(]"] {
        assert!(
            compile(&hidden.repeat(1000)).unwrap_err().to_string().contains("brackets inside one another"),
            "{hidden}"
        );
    }
    assert!(compile(r#"args.a == '((((((((((\'' + """[[[[[[[[[["" """ // {{{{{{{{{{"#).is_ok());
    assert_eq!(compile(&"true ? true : ".repeat(60)).unwrap_err().to_string(), "it is nested too deeply");
}
