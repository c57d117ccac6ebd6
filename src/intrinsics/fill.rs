//! Copies into memory that nothing else refers to, with no help from the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};

use crate::clif::control::{counted_loop, either, when};
use crate::clif::index::{add, and, compare, divide, integer, materialize, min, subtract};
use crate::clif::memory::{copy_bytes, read, resolve, write};
use crate::clif::{Emitter, Flag, Index, integer_type, walk::Values};
use crate::descriptor::{View, elements::each_element, inquiry::contiguity};
use crate::error::Result;
use crate::types::Category;

/// Copies `SOURCE` into new memory of that many bytes.
pub(super) fn fill(f: &mut Emitter, fresh: &View, bytes: Index, source: &View) -> Result<()> {
    let (to, from) = (resolve(f, fresh.base), resolve(f, source.base));
    let same_size = compare(f, IntCC::Equal, fresh.element_size(), source.element_size());
    let alike = and(f, same_size, Flag::Known(fresh.rank() == source.rank()));
    let contiguous = contiguity(f, source);
    let in_one_piece = and(f, alike, contiguous);
    let whole = |f: &mut Emitter| copy_bytes(f, to, from, bytes);
    let each = |f: &mut Emitter| {
        each_element(f, &[fresh, source], &[], &mut |f, at| {
            let [to, from] = [0, 1].map(|which| resolve(f, at.addresses[which]));
            copy_element(f, fresh, to, (from, source.element_size())).map(|()| Values::new())
        })
        .map(drop)
    };
    // Elements of no bytes may be too many to count through.
    let populated = compare(f, IntCC::NotEqual, bytes, 0);
    when(f, populated, |f| either(f, in_one_piece, whole, each))
}

/// Copies that many bytes from an address to an element of `array`.
fn copy_element(f: &mut Emitter, array: &View, to: Value, from: (Value, Index)) -> Result<()> {
    let size = array.element_size();
    match size.constant().filter(|_| size == from.1) {
        Some(bytes @ (1 | 2 | 4 | 8)) => {
            let value = read(f, integer_type(bytes as u32), from.0);
            write(f, value, to);
            Ok(())
        }
        _ if array.category() == Category::Character => {
            copy_padded(f, (to, size), from, array.ty().kind())
        }
        _ => copy_bytes(f, to, from.0, size),
    }
}

/// Copies characters of a kind, cutting them or adding blanks. Sizes are in bytes.
pub(super) fn copy_padded(
    f: &mut Emitter,
    (to, room): (Value, Index),
    (from, bytes): (Value, Index),
    kind: u8,
) -> Result<()> {
    let copied = min(f, room, bytes);
    let any = compare(f, IntCC::SignedGreaterThan, copied, 0);
    when(f, any, |f| copy_bytes(f, to, from, copied))?;
    let (rest, start) = (subtract(f, room, copied), add(f, to, copied));
    let (blanks, start) = (divide(f, rest, i64::from(kind)), materialize(f, start));
    counted_loop(f, blanks, &[start], |f, _, at| {
        let blank = integer(f, i64::from(b' ').into(), integer_type(kind.into()));
        write(f, blank, at[0]);
        Ok(vec![f.ins().iadd_imm_u(at[0], i64::from(kind))])
    })
    .map(drop)
}
