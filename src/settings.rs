//! The module's settings. Redis 6.2 has no `CONFIG` for modules, so each is a load argument too.

use std::thread::available_parallelism;

use ngram_store::parse_integer;

use crate::error::{Error, Result, quoted};
use crate::host::{Context, Setting, SettingKind, Str};

static DEFAULT_LAYOUT: Setting = Setting::new(
    c"default-layout",
    SettingKind::Choice(&[c"packed", c"hashes"]),
    Layout::Packed as i64,
);
/// How many workers answer long reads. By default there is one for each core, up to this many.
pub static THREADS: Setting = Setting::new(c"threads", SettingKind::UpTo(256), 4);
/// How many long reads may wait for a worker.
pub static MAX_QUEUED_READS: Setting =
    Setting::new(c"max-queued-reads", SettingKind::UpTo(1_000_000), 1024);
/// How much memory writes may copy on account of snapshots before no more are taken.
pub static MAX_PINNED_BYTES: Setting =
    Setting::new(c"max-pinned-bytes", SettingKind::Bytes, 256 << 20);

static ALL: [&Setting; 4] = [
    &DEFAULT_LAYOUT,
    &THREADS,
    &MAX_QUEUED_READS,
    &MAX_PINNED_BYTES,
];

/// Where a table keeps its entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Packed = 0,
    Hashes = 1,
}

impl Layout {
    /// The layout of that name, in either case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            b"packed" => Some(Self::Packed),
            b"hashes" => Some(Self::Hashes),
            _ => None,
        }
    }
}

/// The layout of a table whose creator names none. Local settings never shape what a primary or
/// the AOF sends.
pub fn default_layout(ctx: &Context) -> Layout {
    if DEFAULT_LAYOUT.get() == Layout::Hashes as usize && !ctx.is_replaying() {
        Layout::Hashes
    } else {
        Layout::Packed
    }
}

/// Takes the load arguments as defaults, which the configuration file and `CONFIG SET` override.
pub fn register(ctx: &Context, args: &[Str]) -> Result<()> {
    let cores = available_parallelism().map_or(1, usize::from);
    THREADS.set(THREADS.get().min(cores) as i64);
    for pair in args.chunks(2) {
        let (name, text) = (pair[0].bytes(), pair.get(1).map_or(&[][..], Str::bytes));
        let setting =
            (ALL.iter()).find(|setting| name.eq_ignore_ascii_case(setting.name.to_bytes()));
        let Some((setting, value)) =
            setting.and_then(|setting| Some((setting, parse(setting, text)?)))
        else {
            let known: Vec<_> = ALL.iter().map(|setting| usage(setting)).collect();
            return Err(Error::new(format_args!(
                "bad load argument {} {}; they are {}",
                quoted(name),
                quoted(text),
                known.join(", ")
            )));
        };
        setting.set(value);
    }
    ctx.register_settings(&ALL)
}

fn parse(setting: &Setting, text: &[u8]) -> Option<i64> {
    match setting.kind {
        SettingKind::Choice(words) => (words.iter())
            .position(|word| text.eq_ignore_ascii_case(word.to_bytes()))
            .map(|index| index as i64),
        SettingKind::UpTo(most) => parse_integer(text).filter(|number| (0..=most).contains(number)),
        SettingKind::Bytes => parse_integer(text).filter(|&bytes| bytes >= 0),
    }
}

fn usage(setting: &Setting) -> String {
    let values = match setting.kind {
        SettingKind::Choice(words) => {
            let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
            words.join("|")
        }
        SettingKind::UpTo(most) => format!("0..{most}"),
        SettingKind::Bytes => "bytes".into(),
    };
    format!("{} {values}", setting.name.to_string_lossy())
}
