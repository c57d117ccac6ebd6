//! The options that gfortran and flang users write.

use crate::error::{Result, error};

pub enum Meaning<'a> {
    Optimise {
        is_on: bool,
        reassociates: bool,
    },
    Reassociate,
    /// As `flang -fc1` spells it.
    FrontEnd(String),
    Define(&'a str),
    Include(&'a str),
    Modules(&'a str),
    /// What it asks for is always so, or changes no result.
    Nothing,
}

/// Those that Flang's front end takes as they are.
const PASSED: &str = "-cpp -nocpp -w -pedantic -Werror -ffixed-form -ffree-form -fimplicit-none -fno-implicit-none \
    -fbackslash -fno-backslash -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8 -fno-automatic -funsigned \
    -fd-lines-as-code -fd-lines-as-comments -fxor-operator -flogical-abbreviations -fno-realloc-lhs -frealloc-lhs";

const IDLE: &str = "-fPIC -fpic -fPIE -fpie -fbacktrace -frecursive -fautomatic -funroll-loops -fwrapv -fcray-pointer \
    -fdollar-ok -fno-range-check -fallow-argument-mismatch -fno-omit-frame-pointer -fno-fast-math -ffp-contract=off \
    -march=native -mtune=native -m64 -pipe -std=gnu -std=legacy";

pub fn meaning(flag: &str) -> Result<Meaning<'_>> {
    let is_in = |list: &str| list.split_whitespace().any(|it| it == flag);
    let after = |prefix: &str| flag.strip_prefix(prefix).filter(|rest| !rest.is_empty());
    let is_length =
        |it: &&str| *it == "none" || it.parse::<u32>().is_ok_and(|it| it == 0 || it >= 7);
    let length =
        |form| after(&format!("-f{form}-line-length"))?.strip_prefix(['-', '=']).filter(is_length);
    Ok(match flag {
        "-O0" => Meaning::Optimise { is_on: false, reassociates: false },
        "-O" | "-O1" | "-O2" | "-O3" | "-Os" | "-Og" | "-Ofast" => {
            Meaning::Optimise { is_on: true, reassociates: flag == "-Ofast" }
        }
        "-ffast-math" => Meaning::Reassociate,
        // Flang knows only the latest standard, and warns of what goes beyond it.
        "-Wall" | "-Wextra" | "-Wpedantic" | "-std=f95" | "-std=f2003" | "-std=f2008"
        | "-std=f2018" | "-std=f2023" => Meaning::FrontEnd("-pedantic".into()),
        "-g" | "-g0" | "-g1" | "-g2" | "-g3" | "-ggdb" => Meaning::Nothing,
        "-fconvert=native"
        | "-fconvert=swap"
        | "-fconvert=big-endian"
        | "-fconvert=little-endian" => Meaning::FrontEnd(flag.into()),
        _ if is_in(PASSED) || after("-U").is_some() => Meaning::FrontEnd(flag.into()),
        _ if is_in(IDLE) || length("free").is_some() => Meaning::Nothing,
        // The names of warnings differ between the compilers. A comma passes options to a tool.
        _ if after("-W").is_some_and(|name| !name.contains(',')) => Meaning::Nothing,
        _ if let Some(length) = length("fixed") => {
            Meaning::FrontEnd(format!("-ffixed-line-length={length}"))
        }
        _ if let Some(definition) = after("-D") => Meaning::Define(definition),
        _ if let Some(folder) = after("-I") => Meaning::Include(folder),
        _ if let Some(folder) = after("-J") => Meaning::Modules(folder),
        _ if flag.starts_with("-fopenmp") || flag == "-fopenacc" => {
            let extension = if flag == "-fopenacc" { "OpenACC" } else { "OpenMP" };
            return Err(error!(
                Unsupported,
                "{extension} is not supported. Without {flag} its directives are comments, and the program runs serially"
            ));
        }
        _ => {
            let known = PASSED.split_whitespace().chain(IDLE.split_whitespace());
            let close = known.map(|it| (strsim::damerau_levenshtein(it, flag), it)).min();
            let advice = close
                .filter(|it| it.0 <= 2 && flag.len() > 5)
                .map(|it| format!("; did you mean {}?", it.1));
            return Err(error!(
                ArgumentValue,
                "there is no option {flag}{}",
                advice.unwrap_or_default()
            ));
        }
    })
}
