//! Tokens, with one of look-ahead.

use logos::Logos;

use crate::error::{Error, ErrorKind, Result};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\u{feff}]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
pub enum Token {
    #[regex(r"[A-Za-z_][A-Za-z0-9_$.]*")]
    Word,
    #[regex(r"%[A-Za-z0-9_$.\-]+(#[0-9]+)?")]
    Value,
    #[regex(r"\^[A-Za-z0-9_$.\-]+")]
    Label,
    #[regex(r"![A-Za-z_][A-Za-z0-9_$.]*")]
    TypeName,
    #[regex(r"#[A-Za-z_][A-Za-z0-9_$.]*")]
    AttributeName,
    #[regex(r"-?([0-9]+(\.[0-9]*([eE][+-]?[0-9]+)?)?|0x[0-9A-Fa-f]+)")]
    Number,
    /// The opening quotation mark and all up to the closing one.
    #[token("\"", string)]
    String,
    #[regex(r"->|[(){}\[\]<>,:=?*@]")]
    Punctuation,
    Invalid,
    End,
}

fn string(lexer: &mut logos::Lexer<'_, Token>) -> bool {
    string_end(lexer.remainder().as_bytes(), 0).map(|end| lexer.bump(end)).is_some()
}

/// The position after the quotation mark that closes the string whose contents start at `at`.
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// A place in the text. The line and the column count from 1.
#[derive(Clone, Copy)]
pub struct Position {
    offset: usize,
    pub line: u32,
    pub column: u32,
}

impl Position {
    pub const START: Self = Self { offset: 0, line: 1, column: 1 };

    /// The place at a later offset.
    pub fn advanced(self, text: &str, offset: usize) -> Self {
        let passed =
            text.get(self.offset..offset).unwrap_or_default().trim_start_matches('\u{feff}');
        let lines = passed.bytes().filter(|byte| *byte == b'\n').count() as u32;
        let characters = passed.rsplit('\n').next().unwrap_or_default().chars().count() as u32;
        let column = characters + if lines > 0 { 1 } else { self.column };
        Self { offset, line: self.line + lines, column }
    }
}

pub struct Lexer<'a> {
    pub source: &'a str,
    pub token: Token,
    pub text: &'a str,
    pub offset: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        let mut lexer = Self { source, token: Token::End, text: "", offset: 0 };
        lexer.seek(0);
        lexer
    }

    /// Reads the first token at or after a position.
    pub fn seek(&mut self, position: usize) {
        let mut lexer = Token::lexer(self.source.get(position..).unwrap_or_default());
        self.token = lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid));
        self.offset = position + lexer.span().start;
        self.text = lexer.source().get(lexer.span()).unwrap_or_default();
    }

    /// The source from the current token on.
    pub fn rest(&self) -> &'a str {
        self.source.get(self.offset..).unwrap_or_default()
    }

    pub fn advance(&mut self) -> &'a str {
        let text = self.text;
        self.seek(self.offset + text.len());
        text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.text == text;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn take(&mut self, token: Token, what: &str) -> Result<&'a str> {
        if self.token == token { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    /// What is between the quotation marks of a string, escapes and all.
    pub fn quoted(&mut self, what: &str) -> Result<&'a str> {
        let text = self.take(Token::String, what)?;
        Ok(&text[1..text.len() - 1])
    }

    /// A bare or a quoted name.
    pub fn name(&mut self, what: &str) -> Result<&'a str> {
        if self.token == Token::String { self.quoted(what) } else { self.take(Token::Word, what) }
    }

    pub fn number<T: std::str::FromStr>(&mut self, what: &str) -> Result<T> {
        let number = self.text.parse().map_err(|_| self.expected(what))?;
        self.advance();
        Ok(number)
    }

    /// Passes the current opening bracket and all up to its partner, and gives what is between.
    pub fn skip_brackets(&mut self) -> Result<&'a str> {
        let bytes = self.source.as_bytes();
        let (open, close) = match self.text {
            "(" => (b'(', b')'),
            "{" => (b'{', b'}'),
            "<" => (b'<', b'>'),
            _ => return Err(self.expected("an opening bracket")),
        };
        let (start, mut at, mut depth) = (self.offset + 1, self.offset + 1, 1_usize);
        while at < bytes.len() {
            let byte = bytes[at];
            at += 1;
            if byte == open {
                depth += 1;
            } else if byte == close && !(byte == b'>' && bytes[at - 2] == b'-') {
                depth -= 1;
                if depth == 0 {
                    self.seek(at);
                    return Ok(&self.source[start..at - 1]);
                }
            } else if byte == b'"' {
                at = string_end(bytes, at).unwrap_or(bytes.len());
            }
        }
        Err(self.error(format!("this `{}` is never closed", self.text)))
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.error_at(self.offset, message)
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> Error {
        let Position { line, column, .. } = Position::START.advanced(self.source, offset);
        Error::new(ErrorKind::Syntax, message).at(line, column)
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.token {
            Token::End => "the end of the file".into(),
            Token::Invalid if self.text.starts_with('"') => "a string that is never closed".into(),
            _ => format!("`{}`", self.text.chars().take(40).collect::<String>().escape_debug()),
        };
        self.error(format!("expected {what}, found {found}"))
    }
}
