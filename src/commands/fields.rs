//! Replies that are maps of named fields, such as that of `NGRAM.INFO`.

use crate::host::Reply;
use crate::table::{State, Status};

pub enum Field {
    Nothing,
    Number(u64),
    Text(Vec<u8>),
    List(Vec<Field>),
    Map(Fields),
}

pub type Fields = Vec<(&'static str, Field)>;

impl Field {
    pub fn number(number: impl Into<u64>) -> Self {
        Self::Number(number.into())
    }

    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(text.into())
    }

    pub fn texts(texts: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        Self::List(texts.into_iter().map(Self::text).collect())
    }

    /// A job's status, or nil.
    pub fn status(status: Option<&Status>) -> Self {
        let Some(status) = status else {
            return Self::Nothing;
        };
        let state = match status.state {
            State::Checking => "checking",
            State::Prepared => "prepared",
            State::Committed => "committed",
            State::Running => "running",
            State::Done => "done",
        };
        let mut fields = vec![
            ("id", Self::text(&status.id[..])),
            ("state", Self::text(state)),
            ("repeated", Self::number(status.is_repeat)),
            ("new", Self::Number(status.progress.new)),
            ("removed", Self::Number(status.progress.removed)),
            ("done", Self::Number(status.progress.done)),
            ("total", Self::Number(status.progress.total)),
            (
                "error",
                status.error.as_deref().map_or(Self::Nothing, Self::text),
            ),
        ];
        if let Some(plan) = &status.plan {
            fields.extend([
                (
                    "suffix",
                    plan.suffix.as_deref().map_or(Self::Nothing, Self::text),
                ),
                ("options", Self::texts(plan.formula.options())),
            ]);
        }
        Self::Map(fields)
    }

    pub fn reply(&self, reply: &Reply) {
        match self {
            Self::Nothing => reply.null(),
            Self::Number(number) => reply.count(*number),
            Self::Text(text) => reply.bytes(text),
            Self::List(items) => {
                reply.array(items.len());
                items.iter().for_each(|item| item.reply(reply));
            }
            Self::Map(fields) => {
                reply.map(fields.len());
                for (name, field) in fields {
                    reply.bytes(name);
                    field.reply(reply);
                }
            }
        }
    }
}
