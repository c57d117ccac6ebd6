//! Copies into memory that nothing else refers to, with no help from the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};

use crate::clif::control::{branch, counted_loop, when};
use crate::clif::index::{add, and, compare, divide, integer, materialize, min, subtract};
use crate::clif::memory::{read, resolve, write};
use crate::clif::{Emitter, Flag, Index, integer_type, symbols::call_libc};
use crate::descriptor::{View, inquiry::contiguity};
use crate::error::Result;
use crate::types::Category;

/// Copies `SOURCE` into new memory of that many bytes.
pub(super) fn fill(f: &mut Emitter, fresh: &View, bytes: Index, source: &View) -> Result<()> {
    let (to, from) = (resolve(f, fresh.base), resolve(f, source.base));
    let same_size = compare(f, IntCC::Equal, fresh.element_size(), source.element_size());
    let alike = and(f, same_size, Flag::Known(fresh.rank() == source.rank()));
    let contiguous = contiguity(f, source);
    let in_one_piece = and(f, alike, contiguous);
    let whole = |f: &mut Emitter| {
        let bytes = materialize(f, bytes);
        call_libc(f, "memcpy", &[to, from, bytes], 1).map(|_| Vec::new())
    };
    let each = |f: &mut Emitter| fill_each(f, fresh, source, fresh.rank(), [to, from]);
    // Elements of no bytes may be too many to count through.
    let populated = compare(f, IntCC::NotEqual, bytes, 0);
    when(f, populated, |f| {
        branch(f, in_one_piece, &[], whole, |f| each(f).map(|()| Vec::new())).map(drop)
    })
}

/// The loops over the first `rank` dimensions.
fn fill_each(
    f: &mut Emitter,
    fresh: &View,
    source: &View,
    rank: usize,
    at: [Value; 2],
) -> Result<()> {
    let ([to, from], size) = (at, fresh.element_size());
    let Some(last) = rank.checked_sub(1) else {
        return match (size == source.element_size(), size.constant()) {
            (true, Some(bytes @ (1 | 2 | 4 | 8))) => {
                let value = read(f, integer_type(bytes as u32), from);
                write(f, value, to);
                Ok(())
            }
            _ if fresh.category() == Category::Character => {
                copy_padded(f, (to, size), (from, source.element_size()), fresh.ty().kind())
            }
            _ => {
                let size = materialize(f, size);
                call_libc(f, "memcpy", &[to, from, size], 1).map(drop)
            }
        };
    };
    let ours = fresh.dimensions[last];
    let theirs = source.dimensions.get(last).map_or(0.into(), |it| it.stride);
    counted_loop(f, ours.extent, &at, |f, _, at| {
        fill_each(f, fresh, source, last, [at[0], at[1]])?;
        let next = [add(f, at[0], ours.stride), add(f, at[1], theirs)];
        Ok(next.map(|address| materialize(f, address)).into())
    })
    .map(drop)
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
    when(f, any, |f| {
        let copied = materialize(f, copied);
        call_libc(f, "memcpy", &[to, from, copied], 1).map(drop)
    })?;
    let (rest, start) = (subtract(f, room, copied), add(f, to, copied));
    let (blanks, start) = (divide(f, rest, i64::from(kind)), materialize(f, start));
    counted_loop(f, blanks, &[start], |f, _, at| {
        let blank = integer(f, i64::from(b' ').into(), integer_type(kind.into()));
        write(f, blank, at[0]);
        Ok(vec![f.ins().iadd_imm_u(at[0], i64::from(kind))])
    })
    .map(drop)
}
