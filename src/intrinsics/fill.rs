//! Copies into memory that nothing else refers to, with no help from the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};

use crate::clif::{Emitter, Flag, Index, integer_type};
use crate::descriptor::View;
use crate::error::Result;
use crate::types::Category;

impl Emitter<'_, '_> {
    /// Copies `SOURCE` into new memory of that many bytes.
    pub(super) fn fill(&mut self, fresh: &View, bytes: Index, source: &View) -> Result<()> {
        let (to, from) = (self.resolve(fresh.base), self.resolve(source.base));
        let same_size = self.compare(IntCC::Equal, fresh.element_size(), source.element_size());
        let alike = self.and(same_size, Flag::Known(fresh.rank() == source.rank()));
        let contiguous = self.contiguity(source);
        let in_one_piece = self.and(alike, contiguous);
        let whole = |f: &mut Self| {
            let bytes = f.materialize(bytes);
            f.call_libc("memcpy", &[to, from, bytes], 1).map(|_| Vec::new())
        };
        let each = |f: &mut Self| f.fill_each(fresh, source, fresh.rank(), [to, from]);
        // Elements of no bytes may be too many to count through.
        let populated = self.compare(IntCC::NotEqual, bytes, 0);
        self.when(populated, |f| {
            f.branch(in_one_piece, &[], whole, |f| each(f).map(|()| Vec::new())).map(drop)
        })
    }

    /// The loops over the first `rank` dimensions.
    fn fill_each(
        &mut self,
        fresh: &View,
        source: &View,
        rank: usize,
        at: [Value; 2],
    ) -> Result<()> {
        let ([to, from], size) = (at, fresh.element_size());
        let Some(last) = rank.checked_sub(1) else {
            return match (size == source.element_size(), size.constant()) {
                (true, Some(bytes @ (1 | 2 | 4 | 8))) => {
                    let value = self.read(integer_type(bytes as u32), from);
                    self.write(value, to);
                    Ok(())
                }
                _ if fresh.category() == Category::Character => {
                    self.copy_padded((to, size), (from, source.element_size()), fresh.ty().kind())
                }
                _ => {
                    let size = self.materialize(size);
                    self.call_libc("memcpy", &[to, from, size], 1).map(drop)
                }
            };
        };
        let ours = fresh.dimensions[last];
        let theirs = source.dimensions.get(last).map_or(0.into(), |it| it.stride);
        self.counted_loop(ours.extent, &at, |f, _, at| {
            f.fill_each(fresh, source, last, [at[0], at[1]])?;
            let next = [f.add(at[0], ours.stride), f.add(at[1], theirs)];
            Ok(next.map(|address| f.materialize(address)).into())
        })
        .map(drop)
    }

    /// Copies characters of a kind, cutting them or adding blanks. Sizes are in bytes.
    pub(super) fn copy_padded(
        &mut self,
        (to, room): (Value, Index),
        (from, bytes): (Value, Index),
        kind: u8,
    ) -> Result<()> {
        let copied = self.min(room, bytes);
        let any = self.compare(IntCC::SignedGreaterThan, copied, 0);
        self.when(any, |f| {
            let copied = f.materialize(copied);
            f.call_libc("memcpy", &[to, from, copied], 1).map(drop)
        })?;
        let (rest, start) = (self.subtract(room, copied), self.add(to, copied));
        let (blanks, start) = (self.divide(rest, i64::from(kind)), self.materialize(start));
        self.counted_loop(blanks, &[start], |f, _, at| {
            let blank = f.integer(i64::from(b' ').into(), integer_type(kind.into()));
            f.write(blank, at[0]);
            Ok(vec![f.ins().iadd_imm_u(at[0], i64::from(kind))])
        })
        .map(drop)
    }
}
