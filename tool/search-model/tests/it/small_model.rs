//! Downloading, caching and refusing, on a model of arbitrary weights that distils at once.

use std::fs;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_search::Table;
use toolweir_search_model::{Hub, Model};
use toolweir_testkit::net::Served;
use toolweir_testkit::{Answer, Rest};

const WIDTH: usize = 8;

fn config() -> Value {
    json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_attention_heads": 2, "num_hidden_layers": 0, "max_position_embeddings": WIDTH, "layer_norm_eps": 1e-12,
        "type_vocab_size": WIDTH, "vocab_size": WIDTH,
    })
}

fn model_folder() -> TempDir {
    let vocabulary = json!({ "[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "car": 3, "pet": 4, "cat": 5, "##s": 6 });
    let tokenizer = json!({
        "normalizer": { "type": "BertNormalizer", "lowercase": true },
        "model": { "continuing_subword_prefix": "##", "vocab": vocabulary },
    });
    let data: Vec<u8> = (0..WIDTH * WIDTH).flat_map(|at| ((at * at) as f32).sin().to_le_bytes()).collect();
    let tensor = |name: String, shape: &[usize]| {
        (
            name,
            TensorView::new(Dtype::F32, shape.to_vec(), &data[..4 * shape.iter().product::<usize>()]).expect("it fits"),
        )
    };
    let matrices = ["word", "position", "token_type"].map(|kind| format!("embeddings.{kind}_embeddings.weight"));
    let norm = ["weight", "bias"].map(|part| tensor(format!("embeddings.LayerNorm.{part}"), &[WIDTH]));
    let tensors = matrices.into_iter().map(|name| tensor(name, &[WIDTH, WIDTH])).chain(norm);
    let folder = temporary();
    let write = |name, bytes: Vec<u8>| fs::write(folder.path().join(name), bytes).expect("the folder is writable");
    write("config.json", config().to_string().into());
    write("tokenizer.json", tokenizer.to_string().into());
    write("model.safetensors", safetensors::serialize(tensors, None).expect("the tensors are valid"));
    folder
}

fn temporary() -> TempDir {
    TempDir::new().expect("there is a temporary folder")
}

fn refusal(folder: &Path) -> String {
    Model::open(folder, temporary().path()).err().expect("the model is refused").to_string()
}

#[test]
fn a_model_is_downloaded_once_with_the_token() {
    let (files, cache) = (model_folder(), temporary());
    let server = Served::start(Rest::new(move |request| {
        let file = request.target.strip_prefix("/acme/small/resolve/v2/").map(|name| fs::read(files.path().join(name)));
        file.and_then(Result::ok)
            .map_or_else(|| Answer::empty(404), |bytes| Answer::bytes(200, "application/octet-stream", bytes))
    }));
    let hub = Hub { endpoint: server.url(), token: Some("hf_secret".to_owned()) };

    let folder = hub.fetch("acme/small@v2", cache.path()).unwrap();
    assert!(Table::open(&Model::open(&folder, cache.path()).unwrap().into_table()).is_some());
    assert_eq!(hub.fetch("acme/small@v2", cache.path()).unwrap(), folder);
    assert_eq!(server.seen().len(), 4);
    assert!(server.seen().iter().all(|request| request.header("authorization") == Some("Bearer hf_secret")));

    let missing = hub.fetch("acme/other", cache.path()).unwrap_err().to_string();
    assert!(missing.contains("/acme/other/resolve/main/config.json") && missing.contains("404"), "{missing}");
    for name in ["small", "../small", "acme/small?x", "acme/small@.."] {
        assert!(hub.fetch(name, cache.path()).unwrap_err().to_string().contains("OWNER/MODEL"), "{name}");
    }
}

#[test]
fn passages_are_read_once_and_survive_an_interrupted_write() {
    let (folder, cache) = (model_folder(), temporary());
    let model = Model::open(folder.path(), cache.path()).unwrap();
    let passages = ["cars", "a pet cat", "cars"].map(str::to_owned);
    let first = model.read(&passages).unwrap();
    assert!(first[0] == first[2] && first[0] != first[1]);

    let distilled = fs::read_dir(cache.path().join("distilled")).unwrap().next().unwrap().unwrap().path();
    let records = fs::read(distilled.join("passages")).unwrap();
    fs::write(distilled.join("passages"), &records[..records.len() / 2]).unwrap();
    assert_eq!(model.read(&passages).unwrap(), first);

    fs::remove_file(folder.path().join("model.safetensors")).unwrap();
    assert_eq!(model.read(&passages).unwrap(), first, "the transformer is no longer needed");
}

#[test]
fn a_model_that_cannot_be_used_says_why() {
    let cases = [
        ("model_type", json!("mpnet"), r#"/model_type is "mpnet""#),
        ("num_hidden_layers", json!(1), "encoder.layer.0.attention.self.query.weight"),
        ("num_attention_heads", json!(3), "do not fit together"),
        ("vocab_size", json!(4), "outside its vocabulary"),
        ("hidden_size", json!("wide"), "config.json"),
    ];
    for (key, value, cause) in cases {
        let (folder, mut config) = (model_folder(), config());
        config[key] = value;
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        assert!(refusal(folder.path()).contains(cause), "{key}: {}", refusal(folder.path()));
    }
    let folder = model_folder();
    fs::write(folder.path().join("model.safetensors"), "version https://git-lfs.github.com/spec/v1").unwrap();
    assert!(refusal(folder.path()).contains("model.safetensors"));
    assert!(refusal(temporary().path()).contains("config.json"));
}
