//! Reads Flang's messages, which it gives only as text.

use crate::diagnostic::{Diagnostic, Severity};

/// A line with a severity starts a message, and so does one with a place. Others quote the source.
pub fn parse(log: &str) -> Vec<Diagnostic> {
    let mut all = Vec::<Diagnostic>::new();
    let mut lines = log.lines().peekable();
    while let Some(line) = lines.next() {
        // A quoted line may look like anything, but the next one has only the marks under it.
        let is_marks =
            |next: &&str| next.contains('^') && next.trim_matches([' ', '\t', '^']).is_empty();
        let (is_quoted, new) = (lines.peek().is_some_and(is_marks), heading(line));
        match all.last_mut() {
            Some(last) if is_quoted || (new.file.is_none() && new.severity == Severity::Note) => {
                last.printed.extend(["\n", line]);
            }
            _ => all.push(new),
        }
    }
    all
}

/// `file:1:2: error: text` from the front end, or `error: loc("file":1:2): text` from its lowering.
fn heading(line: &str) -> Diagnostic {
    let (place, severity, text) = match (severity_of(line), place_of(line, ": ")) {
        (Some((severity, rest)), _) => {
            match rest.strip_prefix("loc(").and_then(|rest| place_of(rest, "): ")) {
                Some((place, text)) => (Some(place), severity, text),
                None => (None, severity, rest),
            }
        }
        (None, Some((place, rest))) => {
            let (severity, text) = severity_of(rest).unwrap_or((Severity::Note, rest));
            (Some(place), severity, text)
        }
        (None, None) => (None, Severity::Note, line),
    };
    let (file, position) = place.unzip();
    Diagnostic {
        file,
        position,
        severity,
        text: text.into(),
        is_repeated: false,
        printed: line.into(),
    }
}

fn severity_of(text: &str) -> Option<(Severity, &str)> {
    match text.split_once(": ")? {
        ("error" | "fatal error", rest) => Some((Severity::Error, rest)),
        ("warning" | "portability", rest) => Some((Severity::Warning, rest)),
        _ => None,
    }
}

type Place = (String, (u32, u32));

/// The `file:line:column` before the first `end` that has one, and the text after it.
fn place_of<'t>(text: &'t str, end: &str) -> Option<(Place, &'t str)> {
    text.match_indices(end).find_map(|(at, _)| {
        let (rest, column) = text[..at].rsplit_once(':')?;
        let (file, line) = rest.rsplit_once(':')?;
        let position = (line.parse().ok()?, column.parse().ok()?);
        Some(((file.trim_matches('"').into(), position), &text[at + end.len()..]))
    })
}
