use serde_json::Value;
use toolweir_search::Vocabulary;

#[test]
fn the_tokenizer_agrees_with_the_reference() {
    let recorded: Value = serde_json::from_str(include_str!("wordpiece.json")).unwrap();
    let pieces: Vec<&str> = recorded["pieces"].as_str().unwrap().split(' ').collect();
    let encoded = Vocabulary::encode(&pieces, 0);
    let vocabulary = Vocabulary::open(&encoded).unwrap();
    for case in recorded["cases"].as_array().unwrap() {
        let ids = vocabulary.tokenize(case[0].as_str().unwrap());
        let found: Vec<&str> = ids.iter().map(|&id| pieces[id as usize]).collect();
        assert_eq!(found.join(" "), case[1], "{}", case[0]);
    }
}
