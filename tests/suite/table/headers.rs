//! The built-in tables against the headers, as clang compiles them, and against the archives.

use std::{collections::BTreeSet, collections::HashMap, fmt::Write, fs, path::Path};

use fortlift::Target;
use fortlift::abi::{CType, Float};
use fortlift::table::{Entry, Role, Runtime, Table};

use super::RELEASES;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    for (version, archive, text) in RELEASES {
        let mut add = |name: &str, needs: &[Tool], test: Box<dyn FnOnce() -> Outcome + Send>| {
            let needs = [needs, &[archive]].concat();
            suite.add(module_path!(), &format!("{name}_{version}"), &needs, test);
        };
        add("names_are_the_archives", &[GCC], Box::new(move || names(version, archive)));
        add("regenerates", &[CLANG, PYTHON], Box::new(move || regenerates(version, text)));
        add("types_and_defaults_x86_64", &[CLANG], Box::new(move || compare(version, None)));
    }
    // i386 tells `size_t` from `uint64_t`, s390x `int` from `unsigned`, and on AArch64 REAL(16) is
    // `long double` and REAL(10) is absent.
    for (version, machine) in [(22, I386), (22, S390X), (22, AARCH64), (19, I386), (19, S390X)] {
        let name = format!("types_and_defaults_{}_{version}", machine.triple);
        let needs = [CLANG, machine.gcc, if version == 19 { RUNTIME_19 } else { RUNTIME }];
        suite.add(module_path!(), &name, &needs, move || compare(version, Some(machine)));
    }
}

fn names(version: u32, archive: Tool) -> Outcome {
    let listing = output(std::process::Command::new("nm").args(["--defined-only", archive.path]))?;
    let exported: BTreeSet<_> = (listing.lines())
        .filter_map(|line| line.split_once(" T ").map(|(_, symbol)| symbol.to_owned()))
        .filter(|symbol| symbol.starts_with("_FortranA") || symbol.starts_with("CFI_"))
        .collect();
    let listed: Vec<_> = Runtime::new(version)?.entries().map(|e| e.symbol().to_owned()).collect();
    assert_eq!(listed.len(), 8 + if version == 22 { 1646 } else { 1297 });
    assert_eq!(listed, Vec::from_iter(exported));
    Ok(())
}

fn regenerates(version: u32, text: &str) -> Outcome {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("tools/generate-table");
    let mut generate = PYTHON.command();
    generate.arg(tool).arg(version.to_string()).args(["--clang", CLANG.path]);
    let mut again = output(&mut generate)?;
    let (whole, built_in) = (Table::parse(&again)?, Runtime::new(version)?);
    assert_eq!(whole.entries().count(), built_in.entries().count());
    built_in.entries().for_each(|entry| assert_eq!(whole.get(entry.symbol()), Some(&entry)));
    if version != 22 {
        again = output(generate.arg("--changes"))?;
    }
    again.lines().zip(text.lines()).for_each(|(new, old)| assert_eq!(new, old));
    assert_eq!(again.lines().count(), text.lines().count());
    Ok(())
}

/// Exported, but in no installed header: `by_name.rs` and `reductions.rs` call these.
fn is_undeclared(entry: &Entry) -> bool {
    let name = entry.symbol().trim_start_matches("_FortranA");
    let families = [
        "SumComplex",
        "ProductComplex",
        "DotProductComplex",
        "ReduceComplex",
        "IsFinite",
        "cpow",
        "zpow",
        "cqpow",
        "RegisterConfigureEnv",
    ];
    families.iter().any(|family| name.starts_with(family))
}

fn c_name(ty: &CType) -> String {
    match ty {
        CType::Bool => "bool".into(),
        CType::Pointer => "void *".into(),
        CType::Isize => "__PTRDIFF_TYPE__".into(),
        CType::Usize => "__SIZE_TYPE__".into(),
        CType::I128 => "__int128".into(),
        CType::U128 => "unsigned __int128".into(),
        CType::Float(Float::F32) => "float".into(),
        CType::Float(Float::F64) => "double".into(),
        CType::Float(Float::F80) => "long double".into(),
        CType::Float(Float::F128) => "CFloat128Type".into(),
        _ => format!("{}_t", ty.to_string().replace('i', "int").replace('u', "uint")),
    }
}

/// Declares each entry again from the table, and has clang lower both declarations, and a call
/// that leaves out the defaults. An entry that the table offers on a target whose headers lack it
/// fails to compile.
fn compare(version: u32, machine: Option<Machine>) -> Outcome {
    let triple = machine.map_or("x86_64-unknown-linux-gnu", |machine| machine.triple);
    let target: Target = triple.parse()?;
    let all = Runtime::new(version)?;
    let entries: Vec<_> =
        all.entries().filter(|e| !is_undeclared(e) && e.check(&target).is_ok()).collect();
    let mut source = includes(version)?;
    for entry in &entries {
        let (symbol, prototype) = (entry.symbol(), entry.prototype());
        let result = prototype.result().map_or("void".into(), c_name);
        let parameters: Vec<_> = prototype.parameters().iter().map(c_name).collect();
        writeln!(source, "extern \"C\" {result} table{symbol}({});", parameters.join(", "))?;
        writeln!(source, "void *use{symbol}[] = {{(void *)&{symbol}, (void *)&table{symbol}}};")?;
        writeln!(source, "void call{symbol}() {{ {symbol}({}); }}", required(entry).join(", "))?;
    }
    let module = compile(&source, version, triple, machine)?;

    let (mut declared, mut called) = (HashMap::new(), HashMap::new());
    for line in module.lines() {
        let Some((before, rest)) = line.split_once(" @") else { continue };
        let Some((symbol, rest)) = rest.split_once('(') else { continue };
        let arguments = rest.rsplit_once(')').map_or("", |(arguments, _)| arguments);
        if let Some(result) = before.strip_prefix("declare ") {
            declared.insert(symbol, (machine_types(result), machine_types(arguments)));
        } else if before.contains("call ") {
            called.insert(symbol, arguments);
        }
    }
    for entry in &entries {
        let symbol = entry.symbol();
        assert_eq!(declared[&*format!("table{symbol}")], declared[symbol], "{entry}");
        let passed: Vec<_> = called[symbol].split(", ").collect();
        let hidden = usize::from(called[symbol].contains("sret("));
        for (parameter, argument) in entry.parameters().iter().zip(&passed[hidden..]) {
            let Some(default) = parameter.default() else { continue };
            let number = match argument.rsplit(' ').next().unwrap_or_default() {
                "null" | "false" | "@memcpy" => 0,
                "true" => 1,
                digits => digits.parse()?,
            };
            assert_eq!(number, default, "{} of {entry}", parameter.name());
        }
    }
    assert!(entries.len() > 700, "only {} entries were compared", entries.len());
    Ok(())
}

/// Arguments of any type, up to the first default: C++ fills in the rest.
fn required(entry: &Entry) -> Vec<&'static str> {
    let parameters = entry.parameters();
    let first_default = parameters.iter().position(|p| p.default().is_some());
    let is_place = |role: &Role| matches!(role, Role::SourceFile | Role::SourceLine);
    let count = first_default.unwrap_or(parameters.len());
    assert!(parameters[count..].iter().all(|p| p.default().is_some() || is_place(p.role())));
    vec!["Any{}"; count]
}

fn includes(version: u32) -> Outcome<String> {
    let folder = format!("/usr/lib/llvm-{version}/include/flang/Runtime");
    let mut source = format!("#include \"{folder}/cpp-type.h\"\n");
    for file in fs::read_dir(folder)? {
        let path = file?.path();
        let text = fs::read_to_string(&path).unwrap_or_default();
        let declares = ["RTNAME(", "RTDECL(", "IODECL("].iter().any(|mark| text.contains(mark));
        if !declares || path.extension().is_none_or(|extension| extension != "h") {
            continue;
        }
        // This header declares Assign again, with another type.
        let again = if path.ends_with("derived-api.h") { "Again" } else { "" };
        writeln!(source, "#define _FortranAAssign _FortranAAssign{again}")?;
        writeln!(source, "#include {path:?}\n#undef _FortranAAssign")?;
    }
    Ok(source
        + "using namespace Fortran::runtime;\nusing namespace Fortran::runtime::io;\n\
           using namespace Fortran::ISO;\nstruct Any { template <class T> operator T &(); };\n")
}

fn compile(source: &str, version: u32, triple: &str, machine: Option<Machine>) -> Outcome<String> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("entries.cpp");
    fs::write(&file, source)?;
    let mut clang = CLANG.command();
    clang.args(["-std=c++17", "-w", "-S", "-emit-llvm", "-o", "-", "-DFLANG_LITTLE_ENDIAN=1"]);
    clang.arg(format!("-I/usr/lib/llvm-{version}/include")).arg(format!("--target={triple}"));
    if let Some(machine) = machine {
        // The host's C++ library headers serve on top of the machine's C library.
        let release = output(GCC.command().arg("-dumpversion"))?;
        let (release, prefix) = (release.trim(), machine.gcc.path.trim_end_matches("-gcc"));
        clang.arg(format!("-isystem/usr/include/c++/{release}"));
        clang.arg(format!("-isystem/usr/include/x86_64-linux-gnu/c++/{release}"));
        clang.arg(format!("-idirafter/usr/{prefix}/include"));
    }
    output(clang.arg(file))
}

/// The words of an LLVM signature that a call depends on.
fn machine_types(text: &str) -> String {
    let hint = |word: &&str| {
        ["noundef", "nonnull", "dso_local", "align", "dead_on_unwind", "dead_on_return", "writable"]
            .contains(word)
            || word.starts_with("dereferenceable")
            || word.parse::<u32>().is_ok()
    };
    text.split([' ', ','])
        .filter(|word| !word.is_empty() && !hint(word))
        .collect::<Vec<_>>()
        .join(" ")
}
