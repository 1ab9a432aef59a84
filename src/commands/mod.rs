//! The commands. A handler reads like its reference entry: parse, open the table, call, reply.

mod args;
mod catalog;
mod create;
mod entries;
mod expiry;
mod functions;
mod language;
mod moving;
mod syntax;
mod tables;

pub use catalog::COMMANDS;
