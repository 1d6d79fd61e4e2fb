//! The REST service that `books.yaml` describes. It knows nothing of MCP.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};
use toolweir_testkit::{Answer, Request, Service};

pub struct Bookshelf(Mutex<Shelf>);

#[derive(Default)]
struct Shelf {
    books: BTreeMap<u64, Value>,
    last_id: u64,
}

impl Default for Bookshelf {
    fn default() -> Self {
        let mut shelf = Shelf::default();
        shelf.add(json!({ "title": "Frankenstein", "author": "Mary Shelley", "year": 1818 }));
        shelf.add(json!({ "title": "Middlemarch", "author": "George Eliot", "year": 1872 }));
        Self(Mutex::new(shelf))
    }
}

impl Service for Bookshelf {
    fn answer(&self, request: &Request) -> Answer {
        let mut shelf = self.0.lock().unwrap();
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let id = path.strip_prefix("/books/").and_then(|id| id.parse().ok());
        let found = match (request.method.as_str(), path, id) {
            ("GET", "/books", _) => Some(Answer::json(200, &shelf.list(query))),
            ("POST", "/books", _) if request.json().is_object() => Some(Answer::json(201, shelf.add(request.json()))),
            ("GET", _, Some(id)) => shelf.books.get(&id).map(|book| Answer::json(200, book)),
            ("DELETE", _, Some(id)) => shelf.books.remove(&id).map(|_| Answer::empty(204)),
            _ => None,
        };
        found.unwrap_or_else(|| Answer::json(404, &json!({ "error": "There is no such book." })))
    }
}

impl Shelf {
    fn add(&mut self, mut book: Value) -> &Value {
        self.last_id += 1;
        book["id"] = self.last_id.into();
        self.books.entry(self.last_id).or_insert(book)
    }

    fn list(&self, query: &str) -> Value {
        let author = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "author").unwrap_or_default().1;
        let by_author = |book: &&Value| book["author"].as_str().is_some_and(|name| name.contains(&*author));
        json!({ "books": self.books.values().filter(by_author).collect::<Vec<_>>() })
    }
}
