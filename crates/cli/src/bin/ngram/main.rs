//! The `ngram` tool: fills tables from files, and reads them back, on one server or a cluster.

mod commands;
mod load;
mod output;
mod progress;
mod safety;
mod serve;
mod server;
mod signals;
mod table;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::commands::Command;
use crate::output::Output;
use crate::safety::Unconfirmed;
use crate::server::{ConnectionArgs, Server};

/// Loads, counts, exports and queries tables of the ngram module for Redis and Valkey
#[derive(Parser)]
#[command(name = "ngram", version)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Print the result as one JSON document
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start Valkey or Redis with the module, on this machine alone
    Serve(serve::Serve),
    #[command(flatten)]
    OnServer(Box<Command>),
}

fn run(arguments: Arguments) -> Result<()> {
    let command = match arguments.action {
        Action::Serve(serve) => return serve.run(),
        Action::OnServer(command) => command,
    };
    signals::listen()?;
    let mut server = Server::connect(arguments.connection)?;
    let mut output = Output::new(arguments.json);
    command.run(&mut server, &mut output)?;
    Ok(output.finish()?)
}

/// A reader such as `head` that has seen enough is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    (error.downcast_ref::<io::Error>()).is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Err(error) if !is_closed_pipe(&error) => {
            output::note(format_args!("ngram: {error:#}"));
            let status = if error.is::<Unconfirmed>() { 3 } else { 1 };
            ExitCode::from(signals::exit_status().unwrap_or(status))
        }
        _ => ExitCode::SUCCESS,
    }
}
