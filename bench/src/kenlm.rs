//! KenLM's models of a text, built by its own programs.
//!
//! That takes over a minute and involves no server, so the files and their times are kept for an
//! hour, and the run on a second server shares them.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::measure::timed;
use crate::setup::{Setup, run};

const KEPT_FOR: Duration = Duration::from_secs(3600);

/// KenLM's data structures, each with the flags that make `build_binary` write it.
pub const PROBING: Structure = Structure("probing", &["probing"]);
pub const TRIE: Structure = Structure("trie", &["trie"]);
pub const QUANTISED: Structure =
    Structure("quantised", &["-q", "8", "-b", "8", "-a", "64", "trie"]);

#[derive(Clone, Copy)]
pub struct Structure(&'static str, &'static [&'static str]);

/// A file that one of KenLM's programs wrote.
pub struct Built {
    pub path: PathBuf,
    pub bytes: f64,
    pub seconds: f64,
}

/// One text's model of one order.
pub struct Kenlm<'a> {
    setup: &'a Setup,
    folder: PathBuf,
    pub arpa: Built,
}

impl<'a> Kenlm<'a> {
    /// Runs `lmplz` on a text that has a space between its tokens.
    pub fn estimate(setup: &'a Setup, name: &str, text: &str, order: usize) -> Result<Self> {
        Self::pruned(setup, name, text, order, &[])
    }

    /// The same, with thresholds for `--prune`.
    pub fn pruned(
        setup: &'a Setup,
        name: &str,
        text: &str,
        order: usize,
        thresholds: &[&str],
    ) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let folder = setup
            .output
            .join(format!("kenlm/{name}-{order}-{}", thresholds.concat()));
        let text_path = folder.join(format!("{:x}.txt", hasher.finish()));
        let age = fs::metadata(&text_path).and_then(|found| found.modified());
        if !age.is_ok_and(|written| written.elapsed().is_ok_and(|age| age < KEPT_FOR)) {
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir_all(&folder)?;
            fs::write(&text_path, text)?;
        }
        let path = folder.join("arpa");
        let mut lmplz = Command::new(setup.kenlm.join("lmplz"));
        lmplz.args(["-o", &order.to_string(), "-S", "2G", "--discount_fallback"]);
        if !thresholds.is_empty() {
            lmplz.arg("--prune").args(thresholds);
        }
        lmplz.arg("-T").arg(&folder).arg("--arpa").arg(&path);
        let arpa = build(lmplz.stdin(File::open(text_path)?), path)?;
        Ok(Self {
            setup,
            folder,
            arpa,
        })
    }

    /// Runs `build_binary`. The scorer maps the file into memory, so its size is what it takes.
    pub fn binary(&self, Structure(name, flags): Structure) -> Result<Built> {
        let path = self.folder.join(name);
        let mut command = Command::new(self.setup.kenlm.join("build_binary"));
        command.args(["-S", "2G"]).args(flags);
        build(command.arg(&self.arpa.path).arg(&path), path)
    }
}

/// Runs a command that writes `path`, unless its time has been noted already.
fn build(command: &mut Command, path: PathBuf) -> Result<Built> {
    let noted = path.with_extension("seconds");
    if !noted.exists() {
        fs::write(&noted, timed(|| run(command))?.1.to_string())?;
    }
    Ok(Built {
        bytes: fs::metadata(&path)?.len() as f64,
        seconds: fs::read_to_string(noted)?.parse()?,
        path,
    })
}
