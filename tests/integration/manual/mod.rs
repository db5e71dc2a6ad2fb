//! Holds the docs to the program. `BACKROOM_TEST_REWRITE=1` writes the generated pages anew.

mod prose;
mod reference;

use std::path::{Path, PathBuf};

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn place_of(page: &str) -> PathBuf {
    top().join("docs").join(page)
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(place_of(name)).unwrap()
}

/// Each fenced block's language and text.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}
