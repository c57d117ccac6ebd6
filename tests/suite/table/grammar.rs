//! What the grammar accepts, and where it reports what it does not.

use fortlift::ErrorKind;
use fortlift::abi::{CType, Float, Prototype, StructType};
use fortlift::table::{Entry, Role, Table};

use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: reads_roles_and_defaults, expands_families, reads_prototypes,
        reads_unions_packing_and_variadic_arguments,
        displays_what_it_reads, locates_errors, refuses_later_formats, reads_files_as_people_save_them);
}

/// Every construct of format 1. Later releases must keep reading it.
pub const SAMPLE: &str = include_str!("format1.sigs");

fn reads_roles_and_defaults() -> Outcome {
    let table = Table::parse(SAMPLE)?;
    let entry = table.get("roles").ok_or("no entry")?;
    let read: Vec<_> =
        entry.parameters().iter().map(|p| (p.name(), p.role().clone(), p.default())).collect();
    let expected = [
        ("z", Role::ResultPointer(CType::Complex(Float::F80)), None),
        ("a", Role::Descriptor, None),
        ("b", Role::MutableDescriptor, None),
        ("c", Role::ResultDescriptor, None),
        ("file", Role::SourceFile, None),
        ("line", Role::SourceLine, None),
        ("mask", Role::OptionalDescriptor, Some(0)),
        ("dim", Role::Value(CType::I32), Some(-2)),
        ("back", Role::Value(CType::Bool), Some(1)),
        ("p", Role::Value(CType::Pointer), Some(0)),
        ("mode", Role::Value(CType::I32), Some(1)),
    ];
    assert_eq!(read, expected);
    assert_eq!(entry.parameters()[10].enumerator("down"), Some(1));
    assert_eq!(entry.parameters()[10].enumerator("sideways"), None);
    assert_eq!(table.runtime_version(), Some(22));
    assert!(table.get("halt").is_some_and(Entry::never_returns));
    assert_eq!(table.get("open").and_then(Entry::released_by), Some("close"));
    Ok(())
}

fn expands_families() -> Outcome {
    let table =
        Table::parse("prefix m_\nto{S: f32, D: f64}_{1: i8, 16: i128}x(complex($1)) -> $2")?;
    let lines: Vec<_> = table.entries().map(Entry::to_string).collect();
    let expected = [
        "m_toS_1x(complex(f32)) -> i8",
        "m_toS_16x(complex(f32)) -> i128",
        "m_toD_1x(complex(f64)) -> i8",
        "m_toD_16x(complex(f64)) -> i128",
    ];
    assert_eq!(lines, expected);
    assert_eq!(table.get("toD_16x"), table.entries().last());
    assert_eq!(table.get("m_toD_16x"), table.entries().last());
    assert_eq!(table.get("toD_16"), None);
    Ok(())
}

fn reads_prototypes() -> Outcome {
    let fields = StructType::new([(CType::I8, 1), (CType::F32, 3)])?;
    let parameters = [CType::F64, CType::Complex(Float::F32), fields.into()];
    let expected = Prototype::new(parameters).variadic().returning(CType::I128);
    let text = "f(a: f64, z: complex(f32), {i8, [f32; 3]}, ...) -> i128";
    assert_eq!(text.parse::<Prototype>()?, expected);
    assert_eq!(text.parse::<Entry>()?.prototype(), expected);
    assert_eq!(expected.to_string().parse::<Prototype>()?, expected);
    assert_eq!("() -> void".parse::<Prototype>()?, Prototype::default());
    for (text, position) in [("", (1, 1)), ("f()\ng()", (2, 1)), ("f{a}()", (1, 2))] {
        assert_eq!(text.parse::<Prototype>().unwrap_err().position(), Some(position), "{text}");
    }
    Ok(())
}

fn reads_unions_packing_and_variadic_arguments() -> Outcome {
    let fields = [(CType::I8, 1), (CType::F64, 2)];
    let packed = StructType::new(fields.clone())?.packed(1)?;
    let union = StructType::union(fields)?.packed(4)?.aligned(32)?;
    let expected = Prototype::new([packed.into()]).with_variadic_arguments([union.into()]);
    let text = "(packed {i8, [f64; 2]}, ..., align(32) packed(4) union {i8, [f64; 2]})";
    assert_eq!((text.parse::<Prototype>()?, expected.to_string()), (expected, text.into()));
    // The words are not reserved.
    let text = "union(packed: ptr, ..., union: union {i8}, align: i32 = 1)";
    assert_eq!(Table::parse(text)?.get("union").map(Entry::to_string).as_deref(), Some(text));
    Ok(())
}

fn displays_what_it_reads() -> Outcome {
    let changes = super::CHANGES.iter().filter_map(|(_, text)| text.split("\nwithout").next());
    for text in changes.chain([super::RELEASES[0].2, SAMPLE]) {
        for entry in Table::parse(text)?.entries() {
            assert_eq!(&entry.to_string().parse::<Entry>()?, entry);
        }
    }
    Ok(())
}

fn locates_errors() -> Outcome {
    let cases = [
        ("f(x: real)", 1, 6, "expected a type"),
        ("# note\n\n\tf(x: f64", 3, 10, "expected `,` or `)`, found the end of the line"),
        ("f(x f64)", 1, 3, "found `x`"),
        ("f", 1, 2, "expected `(`"),
        ("(f64)", 1, 1, "name"),
        ("f() ->", 1, 7, "expected a type"),
        ("f() f64", 1, 5, "the end of the line"),
        ("f(x: f64, x: f32)", 1, 11, "two parameters are named `x`"),
        ("f(..., i32, ...)", 1, 13, "one `...`"),
        ("f(packed(3) {i8})", 1, 3, "not 1, 2, 4, 8 or 16"),
        ("f(union packed {i8})", 1, 9, "expected `{`"),
        ("f(union i8)", 1, 9, "expected `{`"),
        ("f(x: u8 = 256)", 1, 11, "found `256`"),
        ("f(x: u64 = -1)", 1, 12, "found `-1`"),
        ("f(x: bool = 1)", 1, 13, "`false` or `true`"),
        ("f(x: f64 = 0)", 1, 12, "cannot have a default"),
        ("f(x: box = absent)", 1, 12, "cannot have a default"),
        ("f(x: mut i32)", 1, 10, "`box`"),
        ("f(out(f32), out(f32))", 1, 13, "one result"),
        ("f(out(f32)) -> i32", 1, 16, "one result"),
        ("f(complex(i32))", 1, 11, "a floating type"),
        ("f({})", 1, 3, "no fields"),
        ("f({[i8; 0]})", 1, 3, "no elements"),
        ("f(align(3) {i8})", 1, 3, "power of two"),
        ("f{4: f32, 8}($1)", 1, 14, "a type for each member"),
        ("f{4: f32}($2)", 1, 11, "group 2"),
        ("f{a b}()", 1, 5, "`,` or `}`"),
        ("{, a}()", 1, 1, "empty name"),
        ("f {a}()\nf a()", 2, 3, "expected `(`"),
        ("f{a, b}()\nfb()", 2, 1, "`fb` is already on line 1"),
        ("f() @pure", 1, 6, "`needs(`"),
        ("f() @refuse(\"é\") é", 1, 18, "found `é`"),
        ("f(x: real)\nruntime x", 1, 6, "expected a type"),
        ("f()\nformat 1", 2, 1, "comes first"),
        ("runtime 22\nruntime 19", 2, 1, "one `runtime` line"),
        ("prefix a b", 1, 10, "the end of the line"),
    ];
    for (text, line, column, words) in cases {
        let error = Table::parse(text).err().ok_or(format!("accepted {text:?}"))?;
        assert_eq!(error.position(), Some((line, column)), "{text:?}: {error}");
        let message = error.to_string();
        assert!(message.starts_with(&format!("{line}:{column}: ")), "{message}");
        assert!(message.contains(words), "{text:?}: {message}");
    }
    Ok(())
}

fn refuses_later_formats() -> Outcome {
    let error = Table::parse("# new\nformat 2 with more\n<<anything>>").unwrap_err();
    assert_eq!((error.kind(), error.position()), (ErrorKind::Unsupported, Some((2, 1))));
    assert!(error.to_string().contains("format 2"), "{error}");
    // The directives' words are not reserved.
    assert_eq!(Table::parse("format(ptr)\nprefix (ptr)\nruntime{1, 2}()")?.entries().count(), 4);
    Ok(())
}

fn reads_files_as_people_save_them() -> Outcome {
    let clean: Vec<_> = Table::parse(SAMPLE)?.entries().cloned().collect();
    let variants = [
        SAMPLE.replace('\n', "\r\n"),
        SAMPLE.replace('\n', "\r"),
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace(", ", ",\t").replace("format ", "format\t").replace('\n', "\t\n\t"),
        SAMPLE.replace(": ", ":\u{a0}"),
        SAMPLE.replace(", ", ",").replace(": ", ":").replace(" -> ", "->"),
        SAMPLE.replace('\n', "\n\n  \n"),
        SAMPLE.trim_end().to_owned(),
    ];
    for text in variants {
        assert!(Table::parse(&text)?.entries().eq(&clean), "{text:?}");
    }
    let error = Table::parse("\u{feff}f()\r\n\r\ng(x)\r\n").unwrap_err();
    assert_eq!(error.position(), Some((3, 3)));
    Ok(())
}
