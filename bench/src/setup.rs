//! The run's settings, and the programs that they name.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::RangedU64ValueParser;
use tempfile::TempDir;

use crate::measure::together;
use crate::server::Server;
use crate::store::TABLE;

#[derive(Clone, clap::Args)]
pub struct Setup {
    /// The Redis or Valkey server to start
    #[arg(long, default_value = "redis-server")]
    pub server: PathBuf,
    /// The module
    #[arg(long, default_value = "target/release/libngram.so")]
    pub module: PathBuf,
    /// The `ngram` tool
    #[arg(long, default_value = "target/release/ngram")]
    tool: PathBuf,
    /// A folder with the module and the tool of an earlier build, to measure beside this one
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// A Python that has redis-py and marisa-trie
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// A folder with hiredis, pypinyin and rjieba, for the peers that are to use them
    #[arg(long, default_value = "target/packages")]
    pub packages: PathBuf,
    /// The folder that bench/make-corpora filled
    #[arg(long, default_value = "target/corpora")]
    pub corpora: PathBuf,
    /// The folder that bench/build-kenlm filled
    #[arg(long, default_value = "target/kenlm")]
    pub kenlm: PathBuf,
    /// Where results and scratch files go
    #[arg(long, default_value = "target/bench")]
    pub output: PathBuf,
    /// Use at most this many entries anywhere, for a quick look
    #[arg(long, value_parser = RangedU64ValueParser::<usize>::new().range(10_000..))]
    pub entries: Option<usize>,
    /// Time the slowest peers and HASHES on one part in this many; 1 gives them everything
    #[arg(long, default_value_t = 16, value_parser = parse_parts)]
    pub parts: usize,
    /// The entries of each of the scale section's tables
    #[arg(long, value_delimiter = ',', default_values_t = [10_000_000, 90_000_000, 1_000_000_000])]
    #[arg(value_parser = clap::value_parser!(u64).range(10_000..=100_000_000_000))]
    pub scale: Vec<u64>,
}

/// Only a power of two leaves the server's hash tables as full as they are with all the entries.
fn parse_parts(text: &str) -> Result<usize> {
    let parts: usize = text.parse()?;
    ensure!(
        parts.is_power_of_two() && parts <= 16,
        "use 1, 2, 4, 8 or 16"
    );
    Ok(parts)
}

impl Setup {
    /// `entries`, or fewer on a quick look.
    pub fn capped(&self, entries: usize) -> usize {
        entries.min(self.entries.unwrap_or(usize::MAX))
    }

    /// `parts`, for a peer or a step that is quick enough to take a larger sample.
    pub fn fewer_parts(&self) -> usize {
        self.parts.min(4)
    }

    /// The same settings with the baseline's module and tool, if there is a baseline.
    pub fn baseline(&self) -> Option<Self> {
        let folder = self.baseline.as_ref()?;
        Some(Self {
            module: folder.join(self.module.file_name()?),
            tool: folder.join(self.tool.file_name()?),
            baseline: None,
            ..self.clone()
        })
    }

    /// Measures this build, and then the baseline if there is one.
    pub fn both_builds<T>(
        &self,
        mut measure: impl FnMut(&Self) -> Result<T>,
    ) -> Result<(T, Option<T>)> {
        let ours = measure(self)?;
        let baseline = self
            .baseline()
            .map(|baseline| measure(&baseline))
            .transpose();
        Ok((ours, baseline.context("on the baseline")?))
    }

    /// `both_builds` on two cores at once. Only for memory figures.
    pub fn both_builds_at_once<T: Send>(
        &self,
        measure: impl Fn(&Self) -> Result<T> + Sync,
    ) -> Result<(T, Option<T>)> {
        let baseline = || {
            self.baseline()
                .map(|baseline| measure(&baseline))
                .transpose()
        };
        together(|| measure(self), || baseline().context("on the baseline"))
    }

    /// The `redis-cli` or `valkey-cli` that came with the server.
    pub fn client(&self) -> Command {
        let name = self
            .server
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        Command::new(self.server.with_file_name(name.replace("-server", "-cli")))
    }

    /// A folder that goes when it is dropped.
    pub fn scratch(&self) -> Result<TempDir> {
        fs::create_dir_all(&self.output)?;
        Ok(TempDir::with_prefix_in("scratch-", &self.output)?)
    }

    /// The command line of `ngram VERB` on the server's table.
    pub fn tool(&self, server: &Server, verb: &str) -> Command {
        self.tool_on(server, verb, TABLE)
    }

    /// The command line of `ngram VERB KEY`.
    pub fn tool_on(&self, server: &Server, verb: &str, key: &str) -> Command {
        let mut command = Command::new(&self.tool);
        command.args(["-u", &server.url(), verb, key]);
        command
    }

    /// Runs one of the Python peers and parses the JSON that it prints.
    pub fn peer(&self, script: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<Measured> {
        let peers = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut command = Command::new(&self.python);
        command.arg(peers.join(script)).args(arguments);
        Ok(Measured(serde_json::from_str(&run(&mut command)?)?))
    }

    /// The versions that the Python peers run on.
    pub fn python_versions(&self) -> Result<String> {
        let script = "import platform, redis; print(f'Python {platform.python_version()}, \
            redis-py {redis.__version__}', 'with' if redis.utils.HIREDIS_AVAILABLE else 'without', \
            'hiredis', end='')";
        run(Command::new(&self.python).args(["-c", script]))
    }
}

/// What a Python peer measured.
pub struct Measured(serde_json::Value);

impl Measured {
    pub fn number(&self, name: &str) -> Result<f64> {
        (self.0[name].as_f64()).with_context(|| format!("the peer printed no {name}"))
    }
}

/// Runs a program to a successful end and returns its standard output.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?)
}
