//! Values of many shapes. Each ends in [`END`], so that an answer which was cut short is noticed.

use serde_json::{Map, Value, json};

pub const END: &str = "the_end";

/// A name, the usual size with what it counts, and the JSON text at a size.
pub type Shape = (&'static str, (usize, &'static str), fn(usize) -> String);

pub const SHAPES: [Shape; 8] = [
    ("escaped text", (6, "KB"), |size| json!(text(CODE, size)).to_string()),
    ("Chinese text", (6, "KB"), |size| json!(chinese(size)).to_string()),
    ("Chinese in \\u escapes", (6, "KB"), |size| ascii(&json!(chinese(size / 2)).to_string())),
    ("deep nesting", (12, "levels"), |depth| ended((0..25).map(|_| nested(depth)))),
    ("array of numbers", (1000, "items"), |count| ended((0..count).map(|n| json!((n * 7919 % 100_003) as f64 / 8.0)))),
    ("array of records", (50, "records"), |count| records(count).to_string()),
    ("wide object", (500, "keys"), |count| wide("key", count).to_string()),
    ("wide object, escaped keys", (500, "keys"), |count| ascii(&wide("clé", count).to_string())),
];

const CODE: &str = "if (path == \"C:\\\\temp\") {\n\tprint(\"found it\", name);\r\n}\n";

pub fn text(sentence: &str, kilobytes: usize) -> String {
    sentence.repeat(kilobytes * 1000 / sentence.len()) + END
}

pub fn chinese(kilobytes: usize) -> String {
    text("订单已经发货，预计明天下午送达。如有问题，请联系客服 400 号。", kilobytes)
}

/// As Python's `json` writes by default.
fn ascii(json: &str) -> String {
    let escaped = |unit: u16| if unit < 0x80 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    json.encode_utf16().map(escaped).collect()
}

fn ended(items: impl Iterator<Item = Value>) -> String {
    items.chain([END.into()]).collect::<Value>().to_string()
}

fn nested(depth: usize) -> Value {
    (0..depth / 2)
        .fold(Value::Null, |inner, level| Value::from_iter([("and", vec![inner].into()), ("at", json!(level))]))
}

pub fn wide(stem: &str, count: usize) -> Value {
    let members = (0..count).map(|n| (format!("{stem}_{n}"), json!(format!("value {n}"))));
    members.chain([("z".into(), END.into())]).collect::<Map<_, _>>().into()
}

pub fn record_id(n: usize) -> String {
    format!("ord-{:08}", n * 7919 % 100_000_007)
}

pub fn records(count: usize) -> Value {
    let record = |n: usize| {
        json!({
            "id": record_id(n),
            "name": if n == count { END.into() } else { format!("Order {n} of the week") },
            "owner": { "login": format!("user{}", n % 17), "url": format!("https://example.com/users/{}", n % 17) },
            "paid": n == count || !n.is_multiple_of(3),
            "price": (n * 131 % 9973) as f64 / 4.0,
            "tags": ["new", "urgent"],
        })
    };
    (1..=count).map(record).collect()
}

pub fn record_schema() -> Value {
    let text = json!({ "type": "string", "maxLength": 200 });
    let properties = json!({
        "id": text,
        "name": text,
        "owner": { "type": "object", "required": ["login"], "properties": { "login": text, "url": text } },
        "paid": { "type": "boolean" },
        "price": { "type": "number", "minimum": 0 },
        "tags": { "type": "array", "items": { "enum": ["new", "old", "urgent"] } },
    });
    json!({ "type": "object", "required": ["id", "name"], "properties": properties })
}

/// Bytes that do not repeat or compress.
pub fn noise(kilobytes: usize) -> Vec<u8> {
    (0..kilobytes * 1000).map(|n| scattered(n) as u8).collect()
}

pub fn scattered(n: usize) -> usize {
    let mixed = (n as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as usize
}

const VERBS: &str =
    "get list create update delete find check send count export approve cancel schedule compare translate";
const NOUNS: &str = "account address album alert answer appointment article asset badge balance battery bill booking \
    branch budget calendar camera campaign card carrier channel chart city claim comment contract coupon course customer \
    dataset device diagnosis document domain driver email employee engine event expense farm flight forecast game grade \
    hotel image invoice job lesson license loan meeting message movie network order package patient payment photo \
    playlist policy price product project recipe refund report review route salary sensor server shipment song stock \
    student survey task tax team ticket train user vehicle video warehouse weather";

/// The definitions of tools, joined by commas. Their words are few, so each is shared by many more than in real lists.
pub fn tools(count: usize) -> String {
    let (verbs, nouns): (Vec<_>, Vec<_>) = (VERBS.split(' ').collect(), NOUNS.split(' ').collect());
    let tool = |n: usize| {
        let [noun, owner, first, second] = [0, 1, 2, 3].map(|k| nouns[scattered(4 * n + k) % nouns.len()]);
        let verb = verbs[n % verbs.len()];
        let field =
            |noun| format!(r#""{noun}_id":{{"type":"string","description":"The {noun} that the result is for"}}"#);
        let fields = [field(first), field(second).replacen("_id", "_name", 1)].join(",");
        let about =
            format!(r#""name":"{verb}_{owner}_{noun}_{n}","description":"Use it to {verb} the {noun} of a {owner}.""#);
        format!(r#"{{{about},"inputSchema":{{"type":"object","properties":{{{fields}}}}}}}"#)
    };
    (1..=count).map(tool).collect::<Vec<_>>().join(",")
}
