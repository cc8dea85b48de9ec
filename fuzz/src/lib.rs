//! What the fuzz targets share. Their work is in the crates' tests, which rehearse it on seeded bytes.

use std::path::Path;
use std::{env, fs};

/// Puts inputs into the corpus, which is the folder that libFuzzer is given last.
pub fn sow(seeds: &[Vec<u8>]) {
    let last = env::args_os().next_back().unwrap_or_default();
    let corpus = Path::new(&last);
    if corpus.is_dir() {
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is writable");
        }
    }
}
