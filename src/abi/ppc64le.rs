//! Little-endian 64-bit PowerPC: the ELFv2 ABI's "Parameter Passing in Registers".
//!
//! Every argument has a place in the parameter save area, whose first eight doublewords travel in
//! r3 to r10. So one that takes a floating-point register also skips a general one.

use super::planner::{Bank, Item, Planner, Stack};
use super::{Content, Extension, Location, Machine};
use crate::error::Result;
use crate::types::{CType, Float};

const GENERAL: &[&str] = &["r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10"];
const FLOATING: &[&str] =
    &["f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9", "f10", "f11", "f12", "f13"];
const VECTOR: &[&str] =
    &["v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13"];

/// For a real number or a homogeneous aggregate of at most eight registers, the bytes in each.
fn register_bytes(plan: &Planner, item: &Item) -> Result<Option<u32>> {
    let members = plan.homogeneous(item.ty, 8)?;
    let bytes = members.map(|it| if it.format == Float::DoubleDouble { 8 } else { it.size });
    Ok(bytes.filter(|bytes| item.layout.size <= 8 * bytes))
}

/// The general register or the memory that carries a doubleword of the save area.
fn home(offset: u32) -> Location {
    GENERAL
        .get(offset as usize / 8)
        .map_or(Location::Stack(offset), |name| Location::Register(name))
}

pub(super) fn classify(
    plan: &mut Planner,
    result: Option<&Item>,
    arguments: &[Item],
) -> Result<()> {
    let (mut floating, mut vector, mut area) = (Bank(FLOATING), Bank(VECTOR), Stack::default());
    if let Some(item) = result {
        classify_result(plan, item, &mut area)?;
    }
    for item in arguments {
        let bytes = register_bytes(plan, item)?;
        let aligned = item.is_struct() && item.layout.align >= 16;
        let quadword = bytes.map_or(aligned, |bytes| bytes == 16);
        if quadword && area.is_at_odd_word() {
            plan.pass(Content::Padding, Machine::Integer(8), Extension::None, home(area.0));
            area.0 += 8;
        }
        // The parts of a complex number are arguments of their own.
        let size = item.layout.size / if matches!(item.ty, CType::Complex(_)) { 2 } else { 1 };
        for start in (0..item.layout.size).step_by(size as usize) {
            let mut done = 0;
            // A variadic argument takes no floating-point or vector register.
            if let Some(bytes) = bytes.filter(|_| !item.is_variadic) {
                let bank = if bytes == 16 { &mut vector } else { &mut floating };
                while let Some(register) = (done < size).then(|| bank.take()).flatten() {
                    let content = item.piece(start + done, bytes);
                    plan.pass(content, Machine::Float(bytes), Extension::None, register);
                    done += bytes;
                }
            }
            // The rest goes in whole doublewords, even one whose first half is in a register.
            let mut offset = if done == size { size } else { done / 8 * 8 };
            while offset < size {
                let (rest, location) = (size - offset, home(area.0 + offset));
                let machine = match location {
                    Location::Stack(_) if rest > 8 => Machine::Block(rest.next_multiple_of(8)),
                    _ => Machine::Integer(rest.min(8).next_power_of_two()),
                };
                let content = item.piece(start + offset, rest.min(machine.size()));
                plan.pass(content, machine, item.extension_to(8), location);
                offset += machine.size();
            }
            area.0 += size.next_multiple_of(8);
        }
    }
    Ok(())
}

fn classify_result(plan: &mut Planner, item: &Item, area: &mut Stack) -> Result<()> {
    if let Some(bytes) = register_bytes(plan, item)? {
        let mut bank = Bank(if bytes == 16 { VECTOR } else { FLOATING });
        for offset in (0..item.layout.size).step_by(bytes as usize) {
            let content = item.piece(offset, bytes);
            plan.give_back(content, Machine::Float(bytes), Extension::None, &mut bank);
        }
    // Flang returns every other struct in memory.
    } else if item.layout.size <= 16 && !(plan.is_flang() && item.is_struct()) {
        let mut bank = Bank(GENERAL);
        for (content, machine) in item.words() {
            plan.give_back(content, machine, item.extension_to(8), &mut bank);
        }
    } else {
        plan.pass_result_address(&mut Bank(GENERAL));
        area.0 += 8;
    }
    Ok(())
}
