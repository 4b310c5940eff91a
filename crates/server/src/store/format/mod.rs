//! The JSON in the database, in types of its own.
//!
//! Every stored name is a string in this module, so renaming a field or a variant elsewhere changes
//! no row. Each conversion takes its type apart exhaustively, so a new field or variant does not
//! compile until it is listed here: under `optional` to keep it, or under `unstored` to let a restart
//! forget it.
//!
//! A released name never changes, and a new field is never `required`.

/// Declares the stored form of a struct.
///
/// A `required` field is always written. An `optional` one is left out when it has its default. An
/// `unstored` one is never written, and is read as its default.
macro_rules! stored_struct {
    (
        $stored:ident for $live:path {
            required { $($(#[$attribute:meta])* $name:literal => $field:ident: $type:ty,)* }
            $(optional { $($optional_name:literal => $optional:ident: $optional_type:ty,)* })?
            $(unstored { $($unstored:ident,)* })?
        }
    ) => {
        #[derive(PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $stored {
            $(
                $(#[$attribute])*
                #[serde(rename = $name)]
                $field: super::Stored<$type>,
            )*
            $($(
                #[serde(rename = $optional_name, default, skip_serializing_if = "super::is_default")]
                $optional: super::Stored<$optional_type>,
            )*)?
        }

        impl super::Storable for $live {
            type Stored = $stored;

            fn to_stored(&self) -> $stored {
                let Self { $($field,)* $($($optional,)*)? $($($unstored: _,)*)? } = self;
                $stored {
                    $($field: super::Storable::to_stored($field),)*
                    $($($optional: super::Storable::to_stored($optional),)*)?
                }
            }

            fn from_stored(stored: $stored) -> Self {
                Self {
                    $($field: super::Storable::from_stored(stored.$field),)*
                    $($($optional: super::Storable::from_stored(stored.$optional),)*)?
                    $($($unstored: Default::default(),)*)?
                }
            }
        }
    };
}

/// Declares the stored form of an enum. A variant's fields are listed as a struct's are.
macro_rules! stored_enum {
    (
        $(#[$attribute:meta])*
        $stored:ident for $live:path {
            $($name:literal => $variant:ident $({
                required { $($field_name:literal => $field:ident: $type:ty,)* }
                $(optional { $($optional_name:literal => $optional:ident: $optional_type:ty,)* })?
            })? $(($inner:ident: $inner_type:ty))?,)*
        }
    ) => {
        #[derive(PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $stored {$(
            #[serde(rename = $name)]
            $variant $({
                $(
                    #[serde(rename = $field_name)]
                    $field: super::Stored<$type>,
                )*
                $($(
                    #[serde(rename = $optional_name, default, skip_serializing_if = "super::is_default")]
                    $optional: super::Stored<$optional_type>,
                )*)?
            })? $((super::Stored<$inner_type>))?,
        )*}

        impl super::Storable for $live {
            type Stored = $stored;

            fn to_stored(&self) -> $stored {
                match self {$(
                    Self::$variant $({ $($field,)* $($($optional,)*)? })? $(($inner))? => {
                        $stored::$variant $({
                            $($field: super::Storable::to_stored($field),)*
                            $($($optional: super::Storable::to_stored($optional),)*)?
                        })? $((super::Storable::to_stored($inner)))?
                    }
                )*}
            }

            fn from_stored(stored: $stored) -> Self {
                match stored {$(
                    $stored::$variant $({ $($field,)* $($($optional,)*)? })? $(($inner))? => {
                        Self::$variant $({
                            $($field: super::Storable::from_stored($field),)*
                            $($($optional: super::Storable::from_stored($optional),)*)?
                        })? $((super::Storable::from_stored($inner)))?
                    }
                )*}
            }
        }
    };
}

mod item;
mod prompt;
mod session;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use beckon_agents::{Cursor, RequestKey};
use beckon_web::ws_types::{DeviceId, ItemId, MessageId, RequestId, ResponseId, SessionId};
use rusqlite::types::ValueRef;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A type that has a stored form.
pub trait Storable {
    type Stored: Serialize + DeserializeOwned;

    fn to_stored(&self) -> Self::Stored;

    fn from_stored(stored: Self::Stored) -> Self;
}

type Stored<T> = <T as Storable>::Stored;

/// The text of a column.
pub fn encode(value: &impl Storable) -> Result<String> {
    Ok(serde_json::to_string(&value.to_stored())?)
}

/// What a column holds. If it is unreadable, the log says which row it is.
pub fn decode<T: Storable>(what: &str, id: &str, column: ValueRef) -> Option<T> {
    match serde_json::from_slice(column.as_bytes().unwrap_or_default()) {
        Ok(stored) => Some(T::from_stored(stored)),
        // The parser's own message could quote the user's text.
        Err(error) => {
            tracing::error!(
                "the stored {what} {id} is unreadable, and is kept as it is: {:?} error at column {}",
                error.classify(),
                error.column()
            );
            None
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

macro_rules! stored_as_itself {
    ($($type:ty),*) => {$(
        impl Storable for $type {
            type Stored = Self;

            fn to_stored(&self) -> Self {
                self.clone()
            }

            fn from_stored(stored: Self) -> Self {
                stored
            }
        }
    )*};
}

stored_as_itself!(bool, i32, i64, u32, u64, String, PathBuf, Value);

macro_rules! stored_as_its_content {
    ($content:ty: $($type:ty),*) => {$(
        impl Storable for $type {
            type Stored = $content;

            fn to_stored(&self) -> $content {
                self.0.clone()
            }

            fn from_stored(stored: $content) -> Self {
                Self(stored)
            }
        }
    )*};
}

stored_as_its_content!(String: DeviceId, ItemId, MessageId, RequestId, RequestKey, ResponseId, SessionId);
stored_as_its_content!(Value: Cursor);

impl<T: Storable> Storable for Option<T> {
    type Stored = Option<T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.as_ref().map(T::to_stored)
    }

    fn from_stored(stored: Self::Stored) -> Self {
        stored.map(T::from_stored)
    }
}

impl<T: Storable> Storable for Box<T> {
    type Stored = Box<T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        Box::new(T::to_stored(self))
    }

    fn from_stored(stored: Self::Stored) -> Self {
        Box::new(T::from_stored(*stored))
    }
}

impl<T: Storable> Storable for Vec<T> {
    type Stored = Vec<T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.iter().map(T::to_stored).collect()
    }

    fn from_stored(stored: Self::Stored) -> Self {
        stored.into_iter().map(T::from_stored).collect()
    }
}

impl<T: Storable> Storable for BTreeMap<String, T> {
    type Stored = BTreeMap<String, T::Stored>;

    fn to_stored(&self) -> Self::Stored {
        self.iter()
            .map(|(key, value)| (key.clone(), value.to_stored()))
            .collect()
    }

    fn from_stored(stored: Self::Stored) -> Self {
        stored
            .into_iter()
            .map(|(key, value)| (key, T::from_stored(value)))
            .collect()
    }
}

impl<A: Storable, B: Storable> Storable for (A, B) {
    type Stored = (A::Stored, B::Stored);

    fn to_stored(&self) -> Self::Stored {
        (self.0.to_stored(), self.1.to_stored())
    }

    fn from_stored((a, b): Self::Stored) -> Self {
        (A::from_stored(a), B::from_stored(b))
    }
}
