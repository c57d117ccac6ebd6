//! The record in a procedure's frame from which a guard learns what the procedure holds: the record
//! before it, the number of cells, the entry that frees components or null, and the cells.

use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC, types::I64};

use super::boxes::{box_address, described_element};
use super::context::{Context, Record};
use super::frame::slot;
use super::operands::{address, storage_address};
use crate::clif::control::branch;
use crate::clif::index::{compare, materialize};
use crate::clif::memory::{read, resolve, write};
use crate::clif::symbols::{call_address, hook, signature};
use crate::clif::{Address, Emitter};
use crate::compiler::analysis::Held;
use crate::compiler::fir::{Operation, ValueId};
use crate::descriptor::temporary::component_destroyer;
use crate::host::guard::owned::{HOLDS_COMPONENTS, HOLDS_DATA};
use crate::{Attribute, Result};

const CELLS: i64 = 24;

/// Makes the record, with empty cells, and gives it to the host.
pub fn begin(cx: &mut Context) -> Result<()> {
    let (holdings, signature) = (&cx.facts.holdings, signature(cx.f, &[I64], &[I64]));
    let count = holdings.cell_count as i64;
    let Some(hold) =
        (count > 0).then(|| hook(cx.f, "fortlift_hold", &signature)).transpose()?.flatten()
    else {
        return Ok(());
    };
    let storage = slot(cx, (CELLS + 8 * count) as u64)?;
    let (start, f) = (storage_address(cx, storage), &mut *cx.f);
    let (null, number) = (materialize(f, 0.into()), materialize(f, count.into()));
    let destroy = if holdings.has_components { component_destroyer(f)? } else { null };
    let words = [null, number, destroy].into_iter().chain((0..count).map(|_| null));
    (0..).zip(words).for_each(|(at, word)| write(f, word, Address::from(start).plus(8 * at)));
    let is_there = compare(f, IntCC::NotEqual, hold, 0);
    let list = |f: &mut Emitter| Ok(call_address(f, hold, signature, &[start]));
    let list = branch(f, is_there, &[I64], list, |_| Ok(vec![start]))?[0];
    cx.frame.record = Some(Record { storage, list });
    Ok(())
}

/// Brings the record up to date, after an operation.
pub fn update(cx: &mut Context, operation: &Operation) -> Result<()> {
    let change = |record| Some((record, *cx.facts.holdings.changes.get(&operation.id)?));
    let Some((record, (cell, held))) = cx.frame.record.and_then(change) else { return Ok(()) };
    let place = |cx: &mut Context, value: ValueId| address(cx, value).map(|it| resolve(cx.f, it));
    let (word, holds) = match held {
        Held::Nothing => (materialize(cx.f, 0.into()), 0),
        Held::Block(block) => (place(cx, block)?, 0),
        Held::Allocatable { address, has_components } => {
            (place(cx, address)?, HOLDS_DATA | if has_components { HOLDS_COMPONENTS } else { 0 })
        }
        Held::Components(boxed) => (box_address(cx, boxed)?, HOLDS_COMPONENTS),
        Held::Record(variable) => {
            let ty = cx.types().pointee(cx.fir().type_of(variable));
            let (base, element) = (place(cx, variable)?, cx.types().element(ty));
            let count = cx.unit.variable_size(ty)? / cx.unit.size(element)?.max(1);
            let element = described_element(cx, element, &[])?;
            let view = cx.f.embox(base, element, [count as i64])?;
            (cx.f.store(&view, Attribute::Other)?.address, HOLDS_COMPONENTS)
        }
    };
    let word = if holds == 0 { word } else { cx.f.ins().iadd_imm_u(word, holds as i64) };
    let start = Address::from(storage_address(cx, record.storage));
    write(cx.f, word, start.plus(CELLS + 8 * cell as i64));
    Ok(())
}

/// Takes the record back. From here on, a function's result is its caller's.
pub fn end(cx: &mut Context) {
    if let Some(Record { storage, list }) = cx.frame.record {
        let start = storage_address(cx, storage);
        let outer = read(cx.f, I64, start);
        write(cx.f, outer, list);
    }
}
