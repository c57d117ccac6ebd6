//! The options that gfortran and flang users write.

use super::passes::checks::{Checks, Unset, UnsetReal};
use crate::error::{Error, Result, error};
use crate::host::traps::EXCEPTIONS;

pub enum Meaning<'a> {
    Optimise {
        is_on: bool,
        is_fast: bool,
    },
    FastMath(bool),
    /// As `flang -fc1` spells it.
    FrontEnd(String),
    Define(&'a str),
    Include(&'a str),
    Modules(&'a str),
    Check(Box<dyn FnOnce(&mut Checks)>),
    AllowMismatch,
    /// What it asks for is always so, or changes no result.
    Nothing,
}

/// Those that Flang's front end takes as they are.
const PASSED: &str = "-cpp -nocpp -w -pedantic -Werror -ffixed-form -ffree-form -fimplicit-none -fno-implicit-none \
    -fbackslash -fno-backslash -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8 -fno-automatic -funsigned \
    -fd-lines-as-code -fd-lines-as-comments -fxor-operator -flogical-abbreviations -fno-realloc-lhs -frealloc-lhs";

const IDLE: &str = "-fPIC -fpic -fPIE -fpie -fbacktrace -frecursive -fautomatic -funroll-loops -fwrapv -fcray-pointer \
    -fdollar-ok -fno-range-check -fno-omit-frame-pointer -ffp-contract=off \
    -march=native -mtune=native -m64 -pipe -std=gnu";

pub fn meaning(flag: &str) -> Result<Meaning<'_>> {
    let is_in = |list: &str| list.split_whitespace().any(|it| it == flag);
    let after = |prefix: &str| flag.strip_prefix(prefix).filter(|rest| !rest.is_empty());
    let is_length =
        |it: &&str| *it == "none" || it.parse::<u32>().is_ok_and(|it| it == 0 || it >= 7);
    let length =
        |form| after(&format!("-f{form}-line-length"))?.strip_prefix(['-', '=']).filter(is_length);
    Ok(match flag {
        "-O0" => Meaning::Optimise { is_on: false, is_fast: false },
        "-O" | "-O1" | "-O2" | "-O3" | "-Os" | "-Og" | "-Ofast" => {
            Meaning::Optimise { is_on: true, is_fast: flag == "-Ofast" }
        }
        "-ffast-math" | "-fno-fast-math" => Meaning::FastMath(flag == "-ffast-math"),
        // Flang knows only the latest standard, and warns of what goes beyond it.
        "-Wall" | "-Wextra" | "-Wpedantic" | "-std=f95" | "-std=f2003" | "-std=f2008"
        | "-std=f2018" | "-std=f2023" => Meaning::FrontEnd("-pedantic".into()),
        "-g" | "-g0" | "-g1" | "-g2" | "-g3" | "-ggdb" => Meaning::Nothing,
        "-fconvert=native"
        | "-fconvert=swap"
        | "-fconvert=big-endian"
        | "-fconvert=little-endian" => Meaning::FrontEnd(flag.into()),
        "-fallow-argument-mismatch" | "-std=legacy" => Meaning::AllowMismatch,
        "-fbounds-check" => return meaning("-fcheck=bounds"),
        "-finit-local-zero" => check(|it| {
            it.unset = Unset { real: Some(UnsetReal::Zero), integer: Some(0), logical: Some(false) }
        }),
        _ if let Some((option, value)) = flag.split_once('=')
            && let Some(meaning) = with_value(option, value)? =>
        {
            meaning
        }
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

fn check(change: impl FnOnce(&mut Checks) + 'static) -> Meaning<'static> {
    Meaning::Check(Box::new(change))
}

/// The options that ask for checks, traps and first values.
fn with_value(option: &str, value: &str) -> Result<Option<Meaning<'static>>> {
    use UnsetReal::*;
    Ok(Some(match option {
        "-fcheck" => {
            // The step of a loop and each allocation are always checked. gfortran has the last three.
            let kinds = [
                ("all", [true; 3]),
                ("bounds", [true, false, false]),
                ("pointer", [false, true, false]),
                ("calls", [false, false, true]),
            ];
            let idle =
                ["do", "mem", "array-temps", "bits", "recursion"].map(|name| (name, [false; 3]));
            let change = |word: &str| {
                let name = word.strip_prefix("no-");
                choose(option, name.unwrap_or(word), &[&kinds[..], &idle].concat())
                    .map(|it| (it, name.is_none()))
            };
            let changes = value.split(',').map(change).collect::<Result<Vec<_>>>()?;
            check(move |Checks { bounds, pointers, calls, .. }| {
                for (named, is_on) in changes {
                    let all = [&mut *bounds, &mut *pointers, &mut *calls].into_iter().zip(named);
                    all.filter(|(_, is_named)| *is_named).for_each(|(kind, _)| *kind = is_on);
                }
            })
        }
        "-ffpe-trap" => {
            let known = [EXCEPTIONS, &[("denormal", 0), ("none", 0)]].concat();
            let each = value
                .split(',')
                .map(|name| choose(option, name, &known).map(|bit| (bit, name == "none")));
            let each = each.collect::<Result<Vec<_>>>()?;
            check(|it| {
                each.into_iter()
                    .for_each(|(bit, clears)| it.traps = if clears { 0 } else { it.traps | bit })
            })
        }
        "-finit-real" => {
            let values = [
                ("zero", Zero),
                ("inf", Infinity),
                ("-inf", NegativeInfinity),
                ("nan", QuietNan),
                ("snan", SignallingNan),
            ];
            let real = choose(option, value, &values)?;
            check(move |it| it.unset.real = Some(real))
        }
        "-finit-logical" => {
            let logical = choose(option, value, &[("true", true), ("false", false)])?;
            check(move |it| it.unset.logical = Some(logical))
        }
        "-finit-integer" => {
            let integer = value.parse().map_err(|_| refusal(option, value, "an integer"))?;
            check(move |it| it.unset.integer = Some(integer))
        }
        _ => return Ok(None),
    }))
}

fn choose<T: Copy>(option: &str, word: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    let names = || Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
    chosen.map(|(_, it)| *it).ok_or_else(|| refusal(option, word, &format!("one of {}", names())))
}

fn refusal(option: &str, word: &str, wanted: &str) -> Error {
    error!(ArgumentValue, "{option}= takes {wanted}, not `{word}`")
}
