//! Attributes.

use std::sync::Arc;

use super::{Name, TypeId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribute {
    Unit,
    /// An integer, a real or a truth value, as written: its type gives the meaning.
    Number(Name),
    /// What is between the quotation marks, escapes and all.
    String(Name),
    Symbol(Name),
    Type(TypeId),
    List(Arc<[Attribute]>),
    /// `array<i32: ..>`.
    Integers(Arc<[i64]>),
    /// The names in one. Nothing needs their values.
    Dictionary(Arc<[Name]>),
    Dense(Dense),
    /// `#name<body>`.
    Dialect {
        name: Name,
        body: Name,
    },
    /// `#fir.type_is<T>` or `#fir.class_is<T>`.
    TypeGuard {
        ty: TypeId,
        exact: bool,
    },
}

/// The elements of a constant array. A single element stands for all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dense {
    /// In storage order; a complex element is two numbers.
    Numbers(Arc<[Name]>),
    /// The little-endian bytes, in hexadecimal.
    Hexadecimal(Name),
}

impl Attribute {
    pub fn integer(&self) -> Option<i64> {
        let Self::Number(text) = self else { return None };
        text.parse().ok()
    }

    /// The text of a string or a symbol.
    pub fn name(&self) -> Option<&str> {
        let (Self::String(name) | Self::Symbol(name)) = self else { return None };
        Some(name)
    }

    pub fn ty(&self) -> Option<TypeId> {
        let Self::Type(ty) = self else { return None };
        Some(*ty)
    }

    pub fn list(&self) -> Option<&[Self]> {
        let Self::List(items) = self else { return None };
        Some(items)
    }

    pub fn integers(&self) -> Option<&[i64]> {
        let Self::Integers(numbers) = self else { return None };
        Some(numbers)
    }

    /// The bytes of a string.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let Self::String(text) = self else { return None };
        unescape(text)
    }

    /// Whether a set of flags, such as `#fir.var_attrs<optional, target>`, has this one.
    pub fn has_flag(&self, flag: &str) -> bool {
        matches!(self, Self::Dialect { body, .. } if body.split(',').any(|one| one.trim() == flag))
    }
}

pub(super) fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16);
    while let Some(byte) = rest.next() {
        bytes.push(match byte {
            b'\\' => match rest.next()? {
                b'n' => b'\n',
                b't' => b'\t',
                same @ (b'\\' | b'"') => same,
                high => (digit(high)? * 16 + digit(rest.next()?)?) as u8,
            },
            _ => byte,
        });
    }
    Some(bytes)
}
