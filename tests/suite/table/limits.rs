//! Tables that are too large, and tables that are damaged.

use fortlift::ErrorKind;
use fortlift::table::{Entry, Runtime, Table};

use super::grammar::SAMPLE;
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: refuses_what_is_past_a_limit, reads_what_is_within_the_limits,
        damaged_tables_never_panic, odd_names_are_unknown);
}

fn nested(depth: usize) -> String {
    format!("f({}i8{})", "{".repeat(depth), "}".repeat(depth))
}

fn refuses_what_is_past_a_limit() -> Outcome {
    let digits = "{0,1,2,3,4,5,6,7,8,9}";
    let cases = [
        format!("f{}()", digits.repeat(16)),
        format!("f{}()\ng()", digits.repeat(5)),
        format!("f{}()", "{a}".repeat(17)),
        format!("f{}({})", digits.repeat(4), "i8, ".repeat(1000)),
        format!("prefix {}\nf{}()", "p".repeat(10_000), digits.repeat(4)),
        nested(65),
        nested(1_000_000),
        format!("f({}", "align(8) {[".repeat(100_000)),
        format!("f({{{}}})", "i8,".repeat(65_537)),
        "#".repeat((16 << 20) + 1),
    ];
    for text in cases {
        let error = Table::parse(&text).err().ok_or(format!("accepted {text:.60}"))?;
        assert_eq!(error.kind(), ErrorKind::Limit, "{text:.60}: {error}");
        assert!(error.position().is_some());
    }
    Ok(())
}

fn reads_what_is_within_the_limits() -> Outcome {
    assert_eq!(nested(64).parse::<Entry>()?.to_string(), nested(64));
    let table = Table::parse(&format!("f{}()", "{0,1,2,3,4,5,6,7,8,9}".repeat(5)))?;
    assert_eq!(table.entries().count(), 100_000);
    assert!(table.get("f31415").is_some());
    Ok(())
}

fn damaged_tables_never_panic() -> Outcome {
    let mut random = fastrand::Rng::with_seed(5);
    let lines: Vec<_> = SAMPLE.lines().chain(super::RELEASES[0].2.lines().step_by(9)).collect();
    let pieces = [
        "{",
        "}",
        "(",
        ")",
        "[",
        "]",
        ",",
        ":",
        ";",
        "$1",
        "$0",
        "=",
        "-",
        "->",
        "...",
        "@",
        "\"",
        "#",
        "\n",
        "\r",
        "\0",
        "é",
        "\u{feff}",
        "99999999999999999999999999999999999999999",
        "box",
    ];
    let mut accepted = 0;
    for _ in 0..10_000 {
        let mut text: Vec<char> = lines[random.usize(..lines.len())].chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=text.len());
            let end = text.len().min(start + random.usize(..4));
            let piece = if random.bool() { pieces[random.usize(..pieces.len())] } else { "" };
            text.splice(start..end, piece.chars());
        }
        let text = String::from_iter(text);
        match Table::parse(&text) {
            Ok(table) => {
                for entry in table.entries() {
                    assert_eq!(&entry.to_string().parse::<Entry>()?, entry, "{text:?}");
                    accepted += 1;
                }
            }
            Err(error) => {
                let (_, column) = error.position().ok_or(format!("{text:?}: {error}"))?;
                assert!(column as usize <= text.chars().count() + 1, "{text:?}: {error}");
            }
        }
    }
    assert!(accepted > 500, "only {accepted} entries survived");
    Ok(())
}

fn odd_names_are_unknown() -> Outcome {
    let long = "é".repeat(1 << 20);
    for name in ["", "_FortranA", "_FortranACFI_address", "SumReal8 ", "Sum{", "\0", &long] {
        let error = Runtime::new(22)?.entry(name).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnknownEntry);
        assert!(error.to_string().len() < 400);
    }
    Ok(())
}
