use serde_json::{Value, json};
use toolweir_search::{Baked, DIMENSIONS, Indexer, Table, rank};

use crate::{index, table_of, text};

fn tool(name: &str, description: &str, parameters: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> = parameters.iter().map(|name| (name.to_string(), json!({}))).collect();
    json!({ "name": name, "description": description, "inputSchema": { "properties": properties } })
}

fn catalogue() -> Vec<Value> {
    vec![
        tool("getUserAvatar", "Get the picture of a user. A user gets one user picture.", &["user"]),
        tool("get_user", "Returns an account, with its plan, address and much else.", &[]),
        tool("runDryCleaning", "Start a dry run of the dry cleaner.", &[]),
        tool("deploy", "Ships a release.", &["dry_run", "from"]),
        tool("openTicket", "Opens a ticket with the IT desk.", &[]),
        tool("help", "Explains the commands.", &[]),
        json!({ "name": "describeNetwork", "keywords": ["vpc-*", "subnet"] }),
        json!({ "name": "paint", "inputSchema": { "$defs": { "Colour": { "anyOf": [{ "enum": ["crimson"] }] } } } }),
        json!({ "name": "op9", "annotations": { "title": "Archive invoices" } }),
        tool("weather_cn", "查询指定城市的天气预报", &[]),
        tool("instances_cn", "查询ECS实例列表", &[]),
        tool("mail_jp", "メールを送信します", &[]),
        tool("calendar_jp", "カレンダーに予定を追加します", &[]),
        tool("rentCar", "Reserves a car.", &[]),
    ]
}

fn search(tools: &[Value], table: Option<Table<'_>>, query: &str) -> Vec<String> {
    let name = |position: usize| tools[position]["name"].as_str().unwrap_or_default().to_owned();
    rank(query, table, &[&index(tools, table)]).map(name).collect()
}

#[test]
fn the_right_tool_comes_first_with_or_without_a_table() {
    let cases = [
        ("an exact name beats more matching words", "get_user", "get_user"),
        ("however the name is written", "Get User", "get_user"),
        ("a name inside a sentence", "how do I call `get_user` for the user picture?", "get_user"),
        ("a name that is a stop word", "help", "help"),
        ("a parameter beats the same words in a name", "dry_run", "deploy"),
        ("a parameter in another style", "dryRun", "deploy"),
        ("a parameter that is a stop word", "from", "deploy"),
        ("an acronym that spells a stop word", "IT", "openTicket"),
        ("stems", "shipping releases", "deploy"),
        ("a keyword", "subnets", "describeNetwork"),
        ("only an id", "VPC-0a1b2c3d", "describeNetwork"),
        ("an id in a question", "what is in vpc-0a1b2c3d?", "describeNetwork"),
        ("an id against Chinese", "看看vpc-0a1b2c3d", "describeNetwork"),
        ("a choice in a shared schema", "crimson", "paint"),
        ("a title", "archive", "op9"),
        ("Chinese", "北京明天的天气怎么样", "weather_cn"),
        ("Chinese with an acronym", "列出我的ＥＣＳ", "instances_cn"),
        ("Japanese", "田中さんにメールを送りたい", "mail_jp"),
        ("Japanese at half width", "ｶﾚﾝﾀﾞｰ", "calendar_jp"),
    ];
    let table = table_of(&[&["user", "avatar"], &["dry", "run"], &["get"]]);
    for table in [None, Table::open(&table)] {
        for (why, query, first) in cases {
            assert_eq!(search(&catalogue(), table, query).first().map(String::as_str), Some(first), "{why}");
        }
    }
}

#[test]
fn the_table_finds_a_tool_that_shares_no_word_with_the_query() {
    let table = table_of(&[&["car", "automobile"], &["ticket", "##z"], &["banana"]]);
    assert_eq!(search(&catalogue(), Table::open(&table), "an automobile").first().unwrap(), "rentCar");
    assert!(search(&catalogue(), None, "an automobile").is_empty());
    assert!(search(&catalogue(), Table::open(&table), "banana").is_empty(), "no tool is about that");
    assert!(search(&catalogue(), Table::open(&table), "bananazz").is_empty(), "fragments are no evidence");
}

#[test]
fn a_transformer_can_say_what_a_tool_means() {
    let table = table_of(&[&["automobile"]]);
    let table = Table::open(&table);
    let automobile = std::array::from_fn::<_, DIMENSIONS, _>(|column| if column % 2 == 0 { 1.0 } else { -1.0 });
    let mut indexer = Indexer::new(table);
    indexer.push(&text(&tool("a", "", &[])), None);
    indexer.push(&text(&tool("b", "", &[])), Some(&automobile));
    assert_eq!(rank("automobile", table, &[&indexer.finish()]).collect::<Vec<_>>(), [1]);
}

#[test]
fn each_request_in_a_query_gets_a_place_near_the_top() {
    let mut tools: Vec<Value> = (0..9).map(|n| tool(&format!("flight{n}"), "cheap direct flight", &[])).collect();
    tools.extend((0..40).map(|n| tool(&format!("other{n}"), "lists the hotel", &[])));
    tools.push(tool("flights", "book a cheap direct flight with window seat, meal and luggage", &[]));
    tools.push(tool("reserve", "a hotel", &[]));
    let found = search(&tools, None, "Book a cheap direct flight with window seat and meal, then reserve a hotel.");
    assert_eq!(found[..2], ["flights", "reserve"]);
}

#[test]
fn a_baked_index_and_a_live_one_rank_together() {
    let (tools, table) = (catalogue(), table_of(&[&["car", "automobile"]]));
    let bytes = Baked::encode(&table, &index(&tools[..5], Table::open(&table)));
    let baked = Baked::open(&bytes).unwrap();
    let live = index(&tools[5..], baked.table);
    assert_eq!((baked.segment.tools(), live.tools()), (5, 9));
    let mut found: Vec<usize> = rank("ticket automobile", baked.table, &[&baked.segment, &live]).take(2).collect();
    found.sort_unstable();
    assert_eq!(found, [4, 13]);
}

#[test]
fn one_huge_tool_costs_no_more_than_a_slice() {
    let huge = tool("huge", &"many words ".repeat(500_000), &[]);
    let mut indexer = Indexer::new(None);
    indexer.push(&text(&huge), None);
    assert!(!indexer.is_full());
    (0..10).for_each(|_| indexer.push(&text(&huge), None));
    assert!(indexer.is_full());
}
