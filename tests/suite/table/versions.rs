//! Which form of an entry each release and each target gets.

use fortlift::abi::{CallPlan, Convention};
use fortlift::table::{Entry, Runtime, Table};
use fortlift::{Codegen, ErrorKind, Target};

use super::{CHANGES, RELEASES};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: lookups_agree_with_a_full_read, changed_entries_take_each_form,
        other_releases_get_what_did_not_change, a_generated_table_completes_a_release,
        own_entries_add_and_override, errors_name_the_remedy, kinds_follow_the_target,
        every_entry_lowers_or_says_why_not);
}

fn lookups_agree_with_a_full_read() -> Outcome {
    for (version, text) in CHANGES.into_iter().chain([(22, RELEASES[0].2)]) {
        let (entries, _) = text.split_once("\nwithout").unwrap_or((text, ""));
        let (runtime, table) = (Runtime::new(version)?, Table::parse(entries)?);
        assert_eq!(table.runtime_version(), Some(version));
        // The heading has the number of entries that the generator found in the archive.
        assert!(text.contains(&format!("`: {} entries.", runtime.entries().count())), "{version}");
        for entry in table.entries() {
            assert_eq!(&runtime.entry(entry.symbol().trim_start_matches("_FortranA"))?, entry);
            let unnamed = entry
                .parameters()
                .iter()
                .find(|p| p.name().starts_with("argument") && p.name() != "argument");
            assert_eq!(unnamed, None, "{entry}");
            entry.released_by().map(|name| runtime.entry(name)).transpose()?;
        }
    }
    Ok(())
}

fn changed_entries_take_each_form() -> Outcome {
    let (old, new) = (Runtime::new(19)?, Runtime::new(22)?);
    for (name, counts) in [
        ("AllocatableAllocate", [Some(5), Some(6), Some(7), Some(7)]),
        ("PointerAllocate", [Some(5), Some(5), Some(6), Some(6)]),
        ("InitArrayConstructorVector", [Some(6), Some(5), Some(5), Some(5)]),
        ("ShallowCopy", [None, Some(4), Some(4), Some(4)]),
        ("UPow4", [None, None, Some(2), Some(2)]),
        ("Split1", [None, None, None, Some(6)]),
    ] {
        let count =
            |version| Some(Runtime::new(version).ok()?.entry(name).ok()?.parameters().len());
        assert_eq!([19, 21, 22, 23].map(count), counts, "{name}");
    }
    let real = |entry: Entry| entry.parameters()[1].enumerator("real");
    let name = "AllocatableInitIntrinsic";
    assert_eq!([old.entry(name)?, new.entry(name)?].map(real), [Some(1), Some(2)]);
    assert_eq!(Runtime::new(18).unwrap_err().kind(), ErrorKind::RuntimeVersion);
    Ok(())
}

fn other_releases_get_what_did_not_change() -> Outcome {
    let changed = [
        "AllocatableAllocate",
        "AllocatableInitIntrinsic",
        "AllocatableInitIntrinsicForAllocate",
        "InitArrayConstructorVector",
        "MapException",
        "PointerAllocate",
        "PointerNullifyIntrinsic",
    ];
    let (old, other) = (Runtime::new(19)?, Runtime::new(20)?);
    let shared =
        Runtime::new(22)?.entries().filter(|e| old.entry(e.symbol()).is_ok()).collect::<Vec<_>>();
    let same =
        shared.iter().filter(|e| !changed.contains(&e.symbol().trim_start_matches("_FortranA")));
    assert!(same.cloned().eq(other.entries()));
    for version in [20, 24] {
        let runtime = Runtime::new(version)?;
        assert!(!runtime.has_table());
        for name in changed.into_iter().chain(["ShallowCopy", "SumComplex10"]) {
            let error = runtime.entry(name).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::RuntimeVersion);
            assert!(error.to_string().contains(&format!("generate-table {version}")), "{error}");
        }
    }
    Ok(())
}

fn a_generated_table_completes_a_release() -> Outcome {
    let table = Table::parse(&RELEASES[0].2.replace("runtime 22", "runtime 24"))?;
    let target: Target = "x86_64-unknown-linux-gnu".parse()?;
    let codegen =
        Codegen::for_target(target.clone()).with_table(table).with_runtime(Runtime::new(24)?);
    for entry in Runtime::new(22)?.entries().filter(|entry| entry.check(&target).is_ok()) {
        assert_eq!(codegen.entry(entry.symbol())?, entry);
    }
    let error = codegen.with_runtime(Runtime::new(19)?).entry("AllocatableAllocate").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RuntimeVersion);
    Ok(())
}

fn own_entries_add_and_override() -> Outcome {
    let table = Table::parse("_FortranACpuTime() -> f32\ntime(ptr) -> i64")?;
    let alone = Codegen::for_target(Target::host()?).with_table(table);
    let with_runtime = alone.clone().with_runtime(Runtime::new(22)?);
    let line = |codegen: &Codegen, name| codegen.entry(name).map(|entry| entry.to_string());
    assert_eq!(line(&with_runtime, "CpuTime")?, "_FortranACpuTime() -> f32");
    assert_eq!(line(&with_runtime, "_FortranAtime")?, "_FortranAtime() -> i64");
    assert_eq!(line(&alone, "time")?, "time(ptr) -> i64");
    for name in ["CpuTime", "SumReal8", "CFI_address"] {
        assert_eq!(line(&alone, name).unwrap_err().kind(), ErrorKind::NoRuntime);
    }
    let own = alone.with_table(Table::parse("my_kernel()")?).entry("my_kernal").unwrap_err();
    assert!(own.to_string().contains("did you mean `my_kernel`?"), "{own}");
    Ok(())
}

fn errors_name_the_remedy() -> Outcome {
    let cases = [
        (22, "SumRael8", ErrorKind::UnknownEntry, "did you mean `SumReal8`"),
        (22, "_FortranAsumreal8", ErrorKind::UnknownEntry, "did you mean `SumReal8`"),
        (22, "EndIoStatement", ErrorKind::UnknownEntry, "did you mean `ioEndIoStatement`"),
        (22, "xyzzy", ErrorKind::UnknownEntry, "sig --list"),
        (22, "SumComplex10", ErrorKind::MissingEntry, "Flang 19 has"),
        (19, "ShallowCopy", ErrorKind::MissingEntry, "Flang 23 has"),
    ];
    for (version, name, kind, words) in cases {
        let error = Runtime::new(version)?.entry(name).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    }
    Ok(())
}

fn kinds_follow_the_target() -> Outcome {
    let names = ["SumReal8", "MaxlocReal10", "MatmulReal4Complex16", "MaxlocInteger16"];
    for (triple, expected) in [
        ("x86_64-unknown-linux-gnu", [true, true, true, true]),
        ("x86_64-pc-windows-msvc", [true, false, false, true]),
        ("aarch64-unknown-linux-gnu", [true, false, true, true]),
        ("aarch64-apple-darwin", [true, false, false, true]),
        ("i686-unknown-linux-gnu", [true, true, false, false]),
    ] {
        let target: Target = triple.parse()?;
        for (name, expected) in names.into_iter().zip(expected) {
            let refusal = Runtime::new(22)?.entry(name)?.check(&target).err().map(|e| e.kind());
            assert_eq!(
                refusal,
                (!expected).then_some(ErrorKind::UnsupportedType),
                "{name} {triple}"
            );
        }
    }
    Ok(())
}

fn every_entry_lowers_or_says_why_not() -> Outcome {
    // Each target, and the kinds that its runtime is built without.
    let targets = [
        ("x86_64-unknown-linux-gnu", ""),
        ("x86_64-pc-windows-msvc", "f80 f128"),
        ("aarch64-unknown-linux-gnu", "f80"),
        ("aarch64-apple-darwin", "f80 f128"),
        ("aarch64-pc-windows-msvc", "f80 f128"),
        ("riscv64gc-unknown-linux-gnu", "f80"),
        ("s390x-unknown-linux-gnu", "f80"),
        ("i686-unknown-linux-gnu", "f128 i128 u128"),
        ("powerpc64le-unknown-linux-gnu", "f80"),
    ];
    for version in [19, 21, 22, 23] {
        let entries: Vec<_> =
            Runtime::new(version)?.entries().map(|e| (e.to_string(), e)).collect();
        for (triple, lacking) in targets {
            let target: Target = triple.parse()?;
            for (line, entry) in &entries {
                let plan = || CallPlan::new(&target, Convention::C, &entry.prototype());
                let outcome = entry.check(&target).and_then(|()| plan());
                let expected = match lacking.split_whitespace().any(|ty| line.contains(ty)) {
                    _ if line.contains("@refuse") => Some(ErrorKind::Unsupported),
                    lacks => lacks.then_some(ErrorKind::UnsupportedType),
                };
                let refusal = outcome.as_ref().err();
                assert_eq!(
                    refusal.map(|error| error.kind()),
                    expected,
                    "{triple} {line}: {refusal:?}"
                );
            }
        }
    }
    Ok(())
}
