//! Expressions, as Flang prints them in bounds, lengths and constants.

use crate::error::{Result, error};

const MAX_DEPTH: usize = 128;

/// From the loosest to the tightest. Of two that start alike, the longer comes first.
const OPERATORS: [&[&str]; 6] =
    [&[".or."], &[".and."], &["==", "/=", "<=", ">=", "<", ">"], &["+", "-"], &["*", "/"], &["**"]];

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    Integer(i128),
    Real(f64),
    Logical(bool),
    /// The code of each character.
    Text(Vec<u32>),
    Complex(Box<[Self; 2]>),
    Array(Vec<Self>),
    Name(String),
    /// A reference to a function or an element, or a structure constructor. Each has its keyword.
    Call(Box<Self>, Vec<(String, Self)>),
    Component(Box<Self>, String),
    Operation(&'static str, Vec<Self>),
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text.trim_start(), depth: 0 };
        let whole = parser.binary(0).filter(|_| parser.rest.is_empty());
        whole.ok_or_else(|| error!(Syntax, "`{text:.80}` cannot be read"))
    }

    /// Whether it is a name, with any components and subscripts.
    pub fn is_designator(&self) -> bool {
        match self {
            Self::Component(base, _) | Self::Call(base, _) => base.is_designator(),
            other => matches!(other, Self::Name(_)),
        }
    }
}

/// The parts between the separators that are in no parentheses and no string.
pub(super) fn split(text: &str, separator: char) -> impl DoubleEndedIterator<Item = &str> {
    let (mut depth, mut is_quoted) = (0, false);
    let parts = text.split(|letter| {
        is_quoted ^= letter == '"';
        depth += match letter {
            '(' | '[' if !is_quoted => 1,
            ')' | ']' if !is_quoted => -1,
            _ => 0,
        };
        letter == separator && depth == 0 && !is_quoted
    });
    parts.collect::<Vec<_>>().into_iter()
}

struct Parser<'t> {
    rest: &'t str,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn span(&mut self, length: usize) -> &'t str {
        let (token, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        token
    }

    fn word(&mut self) -> &'t str {
        let is_end = |letter: char| !letter.is_ascii_alphanumeric() && !"_$".contains(letter);
        self.span(self.rest.find(is_end).unwrap_or(self.rest.len()))
    }

    /// Counts a level of the tree that is being built.
    fn deepen(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth < MAX_DEPTH).then_some(())
    }

    fn binary(&mut self, level: usize) -> Option<Expression> {
        let Some(operators) = OPERATORS.get(level) else { return self.primary() };
        let (outer, prefix) = (self.depth, [(2, ".not."), (3, "-")]);
        let mut left = match prefix.into_iter().find(|it| it.0 == level && self.eat(it.1)) {
            Some((_, operator)) => Expression::Operation(operator, vec![self.binary(level + 1)?]),
            None => self.binary(level + 1)?,
        };
        while !(level == 4 && self.rest.starts_with("/="))
            && let Some(operator) = operators.iter().find(|it| self.eat(it))
        {
            self.deepen()?;
            let right = self.binary(if *operator == "**" { level } else { level + 1 })?;
            left = Expression::Operation(operator, vec![left, right]);
        }
        self.depth = outer;
        Some(left)
    }

    fn primary(&mut self) -> Option<Expression> {
        self.deepen()?;
        if self.eat("-") {
            return Some(Expression::Operation("-", vec![self.primary()?]));
        } else if self.eat("(") {
            let mut parts = self.list(")")?.into_iter().map(|(_, part)| part);
            return match (parts.next()?, parts.next()) {
                (real, Some(imaginary)) => Some(Expression::Complex([real, imaginary].into())),
                (inner, None) => Some(inner),
            };
        } else if self.eat("[") {
            self.rest = self.rest.split_once("::")?.1;
            return Some(Expression::Array(self.untyped_list()?));
        } else if let Some(truth) =
            [false, true].into_iter().find(|it| self.eat(&format!(".{it}.")))
        {
            self.word();
            return Some(Expression::Logical(truth));
        } else if ["\"", "2_\"", "4_\""].iter().any(|start| self.rest.starts_with(start)) {
            return self.text();
        } else if self.rest.starts_with(|first: char| first.is_ascii_digit()) {
            return self.number();
        }
        let mut whole = Expression::Name(self.name()?);
        loop {
            whole = if self.eat("(") {
                Expression::Call(whole.into(), self.list(")")?)
            } else if self.eat("%") {
                Expression::Component(whole.into(), self.name()?)
            } else {
                return Some(whole);
            };
            self.deepen()?;
        }
    }

    fn name(&mut self) -> Option<String> {
        Some(self.word().to_ascii_lowercase()).filter(|name| !name.is_empty())
    }

    fn untyped_list(&mut self) -> Option<Vec<Expression>> {
        Some(self.list("]")?.into_iter().map(|(_, element)| element).collect())
    }

    fn list(&mut self, end: &str) -> Option<Vec<(String, Expression)>> {
        let mut all = Vec::new();
        while !self.eat(end) {
            (all.is_empty() || self.eat(",")).then_some(())?;
            let start = self.rest;
            let mut keyword = self.word();
            if self.rest.starts_with("==") || !self.eat("=") {
                (keyword, self.rest) = ("", start);
            }
            // The shape of a constant is the one list that has no type.
            let is_shape = keyword == "shape" && !self.rest.contains("::") && self.eat("[");
            let value =
                if is_shape { Expression::Array(self.untyped_list()?) } else { self.binary(0)? };
            all.push((keyword.into(), value));
        }
        Some(all)
    }

    fn number(&mut self) -> Option<Expression> {
        let mut previous = ' ';
        let end = self.rest.find(|letter: char| {
            let is_sign = std::mem::replace(&mut previous, letter) == 'e' && "+-".contains(letter);
            !(letter.is_ascii_digit() || letter == '.' || letter == 'e' || is_sign)
        });
        let digits = self.span(end.unwrap_or(self.rest.len()));
        if self.rest.starts_with(['_', 'U']) {
            self.word();
        }
        // Flang prints every digit of a real, so nothing is rounded twice.
        digits.parse().map(Expression::Integer).or(digits.parse().map(Expression::Real)).ok()
    }

    fn text(&mut self) -> Option<Expression> {
        let (kind, rest) = self.rest.split_once('"')?;
        let (mut letters, mut codes) = (rest.chars(), Vec::new());
        loop {
            let code = match letters.next()? {
                '"' if !letters.as_str().starts_with('"') => break,
                '"' => letters.next()?.into(),
                '\\' => escape(&mut letters)?,
                other => other.into(),
            };
            codes.push(code);
        }
        self.rest = letters.as_str().trim_start();
        // Wide characters are printed as the bytes of their UTF-8.
        let bytes: Option<Vec<_>> = codes.iter().map(|code| u8::try_from(*code).ok()).collect();
        match bytes.and_then(|bytes| String::from_utf8(bytes).ok()).filter(|_| !kind.is_empty()) {
            Some(wide) => Some(Expression::Text(wide.chars().map(u32::from).collect())),
            None => Some(Expression::Text(codes)),
        }
    }
}

fn escape(letters: &mut std::str::Chars) -> Option<u32> {
    let (count, radix) = match letters.clone().next()? {
        '0'..='7' => (3, 8),
        'u' => letters.next().map(|_| (4, 16))?,
        _ => {
            let letter = letters.next()?;
            return Some("abtnvfr".find(letter).map_or(letter.into(), |at| 7 + at as u32));
        }
    };
    u32::from_str_radix(&letters.take(count).collect::<String>(), radix).ok()
}
