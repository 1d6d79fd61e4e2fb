//! Progress on stderr: a bar on a terminal, one line elsewhere.

use indicatif::{ProgressBar, ProgressStyle};

pub(crate) fn start(what: String, steps: u64) -> ProgressBar {
    let bar = ProgressBar::new(steps);
    if bar.is_hidden() {
        eprintln!("{what}");
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left").expect("the template is valid");
    bar.with_style(style).with_message(what)
}
