//! `fortlift sig`.

use std::{fs, process::Output};

use serde_json::{Value, json};

use crate::support::{Outcome, Suite, fortlift_command, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        prints_the_prototype_the_plan_and_the_signature,
        takes_a_name_with_or_without_its_prefix,
        explains_a_variadic_call,
        prints_json,
        lists_the_symbols_of_a_release,
        reads_a_table_of_the_users,
        names_the_cause_of_each_refusal,
    );
}

const X64: &str = "--target=x86_64-unknown-linux-gnu";

fn sig(arguments: &[&str]) -> Outcome<String> {
    output(fortlift_command().arg("sig").args(arguments))
}

/// What a failed command says. It must have printed nothing else.
fn refusal(arguments: &[&str]) -> Outcome<String> {
    let Output { status, stdout, stderr } =
        fortlift_command().arg("sig").args(arguments).output()?;
    assert!(matches!(status.code(), Some(1 | 2)) && stdout.is_empty(), "{arguments:?}: {status}");
    Ok(String::from_utf8(stderr)?)
}

/// The manual shows these very lines.
fn prints_the_prototype_the_plan_and_the_signature() -> Outcome {
    let text = sig(&["(i8, {f32, f32, i32}, character) -> complex(f64)", X64])?;
    assert!(
        text.ends_with("signature (i8 sext, f64, i32, i64, i64) -> f64, f64 system_v\n"),
        "{text}"
    );
    let manual = include_str!("../../../docs/command-line.md").replace('\r', "");
    assert!(manual.contains(&text), "{text}");

    let spilled = "f(f64, f64, f64, f64, f64, f64, f64, complex(f64))";
    assert!(sig(&[spilled, X64])?.contains("f64, i64 sarg(16)) system_v"));
    assert!(!sig(&[spilled, X64, "--convention", "flang"])?.contains("sarg"));
    Ok(())
}

fn explains_a_variadic_call() -> Outcome {
    let call = "printf(ptr, ..., f32, i8) -> i32";
    let text = sig(&[call, X64])?;
    assert!(include_str!("../../../docs/targets.md").replace('\r', "").contains(&text), "{text}");
    let json =
        |target| -> Outcome<Value> { Ok(serde_json::from_str(&sig(&[call, target, "--json"])?)?) };
    let (system_v, windows) = (json(X64)?, json("--target=x86_64-pc-windows-msvc")?);
    assert_eq!(system_v["named"], 1);
    assert_eq!(system_v["plan"]["extra_arguments"][0]["count"], 1);
    assert_eq!(windows["plan"]["extra_arguments"][0]["register"], "rdx");
    assert!(sig(&["(align(64) {i8})", X64])?.contains("the stack is aligned to 64 bytes"));
    Ok(())
}

fn takes_a_name_with_or_without_its_prefix() -> Outcome {
    let text = sig(&["SumReal8", "--target", "s390x-unknown-linux-gnu"])?;
    assert!(text.starts_with("_FortranASumReal8(array: box, "), "{text}");
    assert!(text.ends_with("(i64, i64, i32 sext, i32 sext, i64) -> f64 system_v\n"), "{text}");
    assert_eq!(sig(&["_FortranASumReal8"])?, sig(&["SumReal8"])?);
    assert_ne!(sig(&["AllocatableAllocate"])?, sig(&["AllocatableAllocate", "--runtime", "19"])?);
    Ok(())
}

fn prints_json() -> Outcome {
    let arguments =
        ["--json", "--target=x86_64-pc-windows-msvc", "(u8, {[i8; 3]}, i64, f32) -> {[f64; 2]}"];
    let value: Value = serde_json::from_str(&sig(&arguments)?)?;
    assert_eq!(value["signature"], "(i64 sret, i8 uext, i64, i64, f32) windows_fastcall");
    assert_eq!((&value["symbol"], &value["convention"]), (&Value::Null, &json!("c")));
    let slots = &value["plan"]["arguments"];
    assert_eq!(
        slots[0],
        json!({"carries": "address", "of": "result", "type": "i64", "extension": null, "register": "rcx"})
    );
    assert_eq!(slots[1]["extension"], "zero");
    assert_eq!(
        slots[4],
        json!({"carries": "piece", "of": 3, "offset": 0, "size": 4, "type": "f32", "extension": null, "stack": 32})
    );
    Ok(())
}

fn lists_the_symbols_of_a_release() -> Outcome {
    let has = |list: &str, symbol: &str| list.lines().any(|line| line == symbol);
    let (new, old) = (sig(&["--list"])?, sig(&["--list", "--runtime", "19"])?);
    assert!(new.lines().is_sorted() && new.lines().count() > 1600 && has(&new, "CFI_section"));
    assert!(has(&new, "_FortranAShallowCopy") && !has(&old, "_FortranAShallowCopy"));
    let arm = sig(&["--list", "--target", "aarch64-unknown-linux-gnu"])?;
    assert!(has(&new, "_FortranASumReal10") && !has(&arm, "_FortranASumReal10"));
    let json: Vec<String> = serde_json::from_str(&sig(&["--list", "--json"])?)?;
    assert!(json.iter().eq(new.lines()));
    Ok(())
}

fn reads_a_table_of_the_users() -> Outcome {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("my 'tábla'.sigs");
    let table = format!("--table={}", file.display());
    fs::write(&file, b"\xef\xbb\xbf# caf\xe9\r\ncbrt{f: f32, : f64}(x: $1) -> $1")?;
    assert!(sig(&["cbrtf", &table])?.starts_with("cbrtf(x: f32) -> f32\n"));
    assert_eq!(sig(&["--list", &table])?.lines().count(), sig(&["--list"])?.lines().count() + 2);
    assert!(refusal(&["cbrtt", &table])?.contains("cbrtf"));

    fs::write(&file, "\nf(x: real)")?;
    assert!(refusal(&["f", &table])?.contains("my 'tábla'.sigs:2:6: expected a type"));
    fs::remove_file(&file)?;
    assert!(refusal(&["f", &table])?.contains("my 'tábla'.sigs: No such file"));
    Ok(())
}

fn names_the_cause_of_each_refusal() -> Outcome {
    for (arguments, cause) in [
        (&["SumRael8"][..], "SumReal8"),
        (&["ShallowCopy", "--runtime", "19"], "Flang 19 has no ShallowCopy"),
        (&["SumReal8", "--runtime", "16"], "too old"),
        (&["SumReal10", "--target", "aarch64-unknown-linux-gnu"], "f80"),
        (&["(i32, double)"], "1:7: expected a type"),
        (&["printf(ptr, ...) -> i32", "--convention=flang", X64], "variadic"),
        (&["()", "--target", "wasm32-unknown-unknown"], "no ABI classifier"),
        (&["()", "--target", "nonsense"], "not a target triple"),
        (&["--list", "SumReal8"], "cannot be used with"),
        (&[], "NAME-OR-PROTOTYPE"),
    ] {
        let message = refusal(arguments)?;
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }
    Ok(())
}
