//! Writes an ELF shared library that has nothing in it but symbols and dependencies.

use std::{collections::HashMap, path::Path};

use elf::{abi::*, hash::sysv_hash};

const HEADER_BYTES: u16 = 64;
const SEGMENT_BYTES: u16 = 56;
const SYMBOL_BYTES: usize = 24;

/// The ABI's number for this machine, and its path for the system's loader.
const SYSTEM: (u16, &str) = cfg_select! {
    target_arch = "x86_64" => { (EM_X86_64, "/lib64/ld-linux-x86-64.so.2") }
    _ => { (EM_AARCH64, "/lib/ld-linux-aarch64.so.1") }
};
pub const LOADER: &str = SYSTEM.1;

/// A shared library whose symbols stand for these addresses, and which depends on those libraries.
/// glibc's loader has left an absolute symbol as it is since 2.28.
pub fn write(symbols: &HashMap<String, usize>, needed: &[&Path]) -> Vec<u8> {
    // Symbols count from 1. The hash table has two sizes, then as many buckets as chains.
    let count = symbols.len() + 1;
    let (mut table, mut names) = (vec![0; SYMBOL_BYTES], vec![0]);
    let mut hash = [vec![count as u32; 2], vec![0; 2 * count]].concat();
    for (number, (name, address)) in (1..).zip(symbols) {
        table.extend((names.len() as u32).to_le_bytes());
        table.extend([STB_GLOBAL << 4 | STT_NOTYPE, STV_DEFAULT]);
        table.extend(SHN_ABS.to_le_bytes());
        table.extend(words(&[*address, 0]));
        names.extend(name.bytes().chain([0]));
        let bucket = 2 + sysv_hash(name.as_bytes()) as usize % count;
        hash[2 + count + number] = std::mem::replace(&mut hash[bucket], number as u32);
    }
    let mut dynamic = Vec::new();
    for path in needed {
        dynamic.push((DT_NEEDED, names.len()));
        names.extend(path.as_os_str().as_encoded_bytes().iter().chain(&[0]));
    }

    let dynamic_at = usize::from(HEADER_BYTES + 3 * SEGMENT_BYTES);
    let table_at = dynamic_at + (needed.len() + 6) * 16;
    let hash_at = table_at + table.len();
    let names_at = hash_at + 4 * hash.len();
    let mut file = [&ELFMAGIC[..], &[ELFCLASS64, ELFDATA2LSB, EV_CURRENT], &[0; 9]].concat();
    file.extend([ET_DYN, SYSTEM.0, EV_CURRENT.into(), 0].into_iter().flat_map(u16::to_le_bytes));
    // No entry point, the segments next, no sections and no flags.
    file.extend(words(&[0, HEADER_BYTES.into(), 0]));
    file.extend(
        [0, 0, HEADER_BYTES, SEGMENT_BYTES, 3, 0, 0, 0].into_iter().flat_map(u16::to_le_bytes),
    );
    for (kind, at, size, align) in [
        (PT_LOAD, 0, names_at + names.len(), 1 << 16),
        (PT_DYNAMIC, dynamic_at, table_at - dynamic_at, 8),
        // Without it, the loader would make the stack executable.
        (PT_GNU_STACK, 0, 0, 16),
    ] {
        file.extend([kind, PF_R | PF_W].into_iter().flat_map(u32::to_le_bytes));
        file.extend(words(&[at, at, at, size, size, align]));
    }
    dynamic.extend([
        (DT_SYMTAB, table_at),
        (DT_SYMENT, SYMBOL_BYTES),
        (DT_HASH, hash_at),
        (DT_STRTAB, names_at),
        (DT_STRSZ, names.len()),
        (DT_NULL, 0),
    ]);
    for (tag, value) in dynamic {
        file.extend(words(&[tag as usize, value]));
    }
    file.extend(table.into_iter().chain(hash.into_iter().flat_map(u32::to_le_bytes)).chain(names));
    file
}

fn words(numbers: &[usize]) -> impl Iterator<Item = u8> {
    numbers.iter().flat_map(|number| (*number as u64).to_le_bytes())
}
