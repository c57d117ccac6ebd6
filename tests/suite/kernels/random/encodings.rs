//! The x86-64 encoder against GNU objdump, on each distinct instruction of many kernels.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use fastrand::Rng;
use fortlift::internals::{Lane, Listed, listing};

use super::generate;
use crate::support::{OBJDUMP, Outcome, Suite, output, seeds};

pub fn register(suite: &mut Suite) {
    tests!(suite, [OBJDUMP]: objdump_reads_what_was_meant);
}

const WORDS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];

/// A register's bank, its number, and its bytes if it is a vector.
fn register_named(name: &str) -> Option<(char, u8, u8)> {
    let (letters, rest) = name.split_at_checked(1)?;
    match (letters, rest.strip_prefix("mm")) {
        ("x" | "y" | "z", Some(number)) => {
            Some(('v', number.parse().ok()?, 16 << "xyz".find(letters)?))
        }
        ("k", _) => Some(('k', rest.parse().ok()?, 0)),
        ("r" | "e", _) => {
            let named = WORDS.iter().position(|word| *word == rest).map(|it| it as u8);
            Some(('r', named.or(rest.trim_end_matches('d').parse().ok())?, 0))
        }
        _ => None,
    }
}

fn hexadecimal(text: &str) -> Option<i32> {
    let magnitude = u64::from_str_radix(text.trim_start_matches(['+', '-']).strip_prefix("0x")?, 16)
        .ok()? as i32;
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

/// objdump folds a comparison's immediate into its name, and names some forms by their operands.
fn expected_name(it: &Listed) -> String {
    let predicates = [
        (0, "eq"),
        (1, "lt"),
        (2, "le"),
        (4, "neq"),
        (5, "nlt"),
        (6, "nle"),
        (17, "lt_oq"),
        (18, "le_oq"),
        (21, "nlt_uq"),
        (22, "nle_uq"),
    ];
    let predicate =
        predicates.iter().find(|(number, _)| Some(*number) == it.immediate).map_or("", |it| it.1);
    match it.name {
        name if let Some((stem, suffix)) = name.split_once("cmp")
            && stem.starts_with('v') =>
        {
            format!("{stem}cmp{predicate}{suffix}")
        }
        "vmovlhps" if it.memory.is_some() => "vmovhps".into(),
        name => name.into(),
    }
}

fn agrees(it: &Listed, text: &str) -> bool {
    let text = text.split('#').next().unwrap_or_default().trim().trim_start_matches("{evex} ");
    let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
    let (mut registers, mut widest, mut memory, mut immediate) = (Vec::new(), 0, None, None);
    for operand in operands.split([',', '{', '}']).map(str::trim) {
        if let Some((_, address)) = operand.trim_end_matches(']').split_once('[') {
            let (terms, offset) = address.split_once("*1").unwrap_or(("", address));
            let (base, index) = terms.split_once('+').unwrap_or(("", terms));
            let (address, mut added) = (base.to_owned() + offset, register_named(index));
            if let Some((bank, number, bytes)) = added.take_if(|it| it.0 == 'v') {
                registers.push((bank, number));
                widest = bytes;
            }
            if added.map(|it| it.1) != it.index {
                return false;
            }
            let (base, offset) =
                address.split_at(address.find(['+', '-']).unwrap_or(address.len()));
            memory = Some((register_named(base).map(|it| it.1), hexadecimal(offset).unwrap_or(0)));
        } else if let Some((bank, number, bytes)) = register_named(operand) {
            registers.push((bank, number));
            widest = widest.max(bytes);
        } else {
            immediate = immediate.or(hexadecimal(operand));
        }
    }
    // Intel's syntax has the mask beside the destination, or before the value that is stored.
    let mut meant = it.registers.clone();
    let is_masked = operands.contains("{k") || name.starts_with("vmaskmov");
    if let Some(mask) = meant.pop_if(|_| is_masked) {
        let is_store = operands.split(',').next().is_some_and(|first| first.contains('['));
        meant.insert(usize::from(!is_store), mask);
    }
    // The displacement of a constant is still to be completed.
    let is_same_memory = memory.map(|it| (it.0, it.0.map(|_| it.1)))
        == it.memory.map(|it| (it.0, it.0.map(|_| it.1)));
    let is_narrowed = it.memory.is_some() && name.contains("2ps")
        || it.memory.is_some() && name.contains("pd2dq");
    let is_same_name =
        name.replace("f32x4", "f128").replace("rndscale", "round") == expected_name(it);
    is_same_name
        && registers == meant
        && is_same_memory
        && (widest == 0 || widest == it.width || is_narrowed)
        && (immediate == it.immediate || name.starts_with('v') && name.contains("cmp"))
}

fn objdump_reads_what_was_meant() -> Outcome {
    let mut distinct = HashSet::new();
    for seed in seeds(0..300)? {
        let mut kernel = generate::kernel(&mut Rng::with_seed(seed), true);
        // These are not run, so any number will do as an address.
        for store in kernel.stages[0].stores.iter_mut().filter(|_| seed % 5 == 0) {
            let address = kernel.graph.convert(store.parts[0], Lane::I64);
            store.parts =
                kernel.graph.gather(kernel.operands[store.operand].element, address, store.mask);
        }
        distinct.extend([256, 512].into_iter().filter_map(|bits| listing(&kernel, bits)).flatten());
    }
    let (all, file) = (Vec::from_iter(distinct), tempfile::NamedTempFile::new()?);
    fs::write(&file, Vec::from_iter(all.iter().flat_map(|it| it.bytes.clone())))?;
    let options = ["-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--insn-width=15"];
    let text = output(OBJDUMP.command().args(options).arg(file.path()))?;
    let lines =
        Vec::from_iter(text.lines().filter_map(|line| line.split_once(":\t")?.1.split_once('\t')));
    for (it, (bytes, text)) in all.iter().zip(&lines) {
        assert!(
            bytes.split_whitespace().count() == it.bytes.len() && agrees(it, text),
            "{it:x?} is read as {text}"
        );
    }
    let names = BTreeSet::from_iter(all.iter().map(|it| it.name));
    assert!(
        lines.len() == all.len() && names.len() > 190 && names.contains("vpgatherqd"),
        "{} lines; {} names: {names:?}",
        lines.len(),
        names.len()
    );
    Ok(())
}
