//! For arrays that turn out at run time to have a few elements, entering a kernel costs more than
//! the work. So a call site has one plain loop of its own, which leaves every corner case to the
//! kernel.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Type, Value};
use smallvec::smallvec;

use super::evaluate::Site;
use super::expression::Expression;
use super::fold::Fold;
use super::lanes::Pack;
use super::loops::{Body, Cursor};
use super::nest::{Axis, Nest};
use crate::clif::{Address, Emitter, Flag};
use crate::error::Result;
use crate::types::ElementType;

/// The longest axis that counts as short.
const FEW: i64 = 12;
/// A branch that is taken costs more than an element does.
const COPIES: usize = 4;

impl Nest {
    /// Whether it is just one array's elements. With more to do for each, vectors win at any length.
    pub fn is_plain(&self) -> bool {
        self.nodes() == 1 && self.value.ty().real_part().is_none()
    }
}

impl Emitter<'_, '_> {
    /// Takes the `short` way if every axis has 1 to [`FEW`] elements, else the `kernel`. The short
    /// way may still jump to the block that it is given, to go to the kernel.
    pub(super) fn shortcut(
        &mut self,
        nest: &Nest,
        applies: bool,
        results: &[Type],
        short: impl FnOnce(&mut Self, Block) -> Result<Pack>,
        kernel: impl FnOnce(&mut Self) -> Result<Pack>,
    ) -> Result<Pack> {
        let mut constants = nest.axes.iter().filter_map(|axis| axis.extent.constant());
        let is_open = constants.clone().count() < nest.axes.len();
        if !(applies && is_open && nest.is_plain() && constants.all(|n| (1..=FEW).contains(&n))) {
            return kernel(self);
        }
        let [long, done] = [(); 2].map(|()| self.builder.create_block());
        for axis in &nest.axes {
            let last = self.subtract(axis.extent, 1);
            let many = self.compare(IntCC::UnsignedGreaterThanOrEqual, last, FEW);
            self.leave_on(many, long);
        }
        let values = short(self, long)?;
        self.jump(done, &values);
        self.continue_in(long);
        let values = kernel(self)?;
        self.jump(done, &values);
        self.continue_in(done);
        Ok(results.iter().map(|ty| self.builder.append_block_param(done, *ty)).collect())
    }

    /// A loop over an axis that has elements, with that many copies of its body.
    pub(super) fn few_rounds(
        &mut self,
        axis: &Axis,
        addresses: &[Address],
        state: &[Value],
        copies: usize,
        body: Body<Self>,
    ) -> Result<Pack> {
        let start = Cursor::new(axis, addresses, state);
        let (top, cursor) = self.meeting(&start);
        self.go(top, &start);
        self.builder.switch_to_block(top);
        let (mut next, after) = (cursor, self.builder.create_block());
        for _ in 0..copies {
            next = self.round(&next, 1, &axis.strides, body)?;
            let state: Vec<_> = next.state.iter().map(|value| (*value).into()).collect();
            let done = self.compare(IntCC::Equal, next.left, 0);
            let done = self.truth(done);
            self.leave_if(done, after, &state);
        }
        self.go(top, &next);
        self.builder.seal_block(top);
        self.continue_in(after);
        Ok(state
            .iter()
            .map(|value| self.builder.append_block_param(after, self.type_of(*value)))
            .collect())
    }

    pub(super) fn fold_in_order(
        &mut self,
        fold: Fold,
        line: &Nest,
        result: ElementType,
        unsure: Block,
    ) -> Result<Pack> {
        let description = fold.describe(line, result);
        let start = self.evaluate_scalar(&description.identity);
        let quick =
            self.few_rounds(&line.axes[0], &line.addresses, &start, COPIES, &mut |f, cursor| {
                let next = description.step(&Expression::held(result, &cursor.state));
                Ok(f.evaluate(&next, &mut Site::one(&cursor.addresses)))
            })?;
        Ok(self.trust(fold, line, &Expression::held(result, &quick), unsure))
    }

    /// The position of the extremum, in one pass. It is unsure if no element beats the identity.
    pub(super) fn locate_in_order(
        &mut self,
        fold: Fold,
        line: &Nest,
        back: bool,
        unsure: Block,
    ) -> Result<Pack> {
        let (ty, mut axis, mut addresses) =
            (line.value.ty(), line.axes[0].clone(), line.addresses.clone());
        if back {
            self.reverse(&mut axis, &mut addresses);
        }
        let description = fold.describe(line, ty);
        let start = [self.evaluate_scalar(&description.identity)[0], self.materialize(0.into())];
        // The state is the best so far, and how many elements were left at it.
        let end = self.few_rounds(&axis, &addresses, &start, COPIES, &mut |f, cursor| {
            let mut site = Site::one(&cursor.addresses);
            let best = Expression::held(ty, &cursor.state[..1]);
            let (term, left) = (&description.term, f.materialize(cursor.left));
            let better = if fold == Fold::Maxval { term.greater(&best) } else { term.less(&best) };
            let better = f.evaluate(&better, &mut site)[0];
            let best = f.evaluate(&description.step(&best), &mut site)[0];
            Ok(smallvec![best, f.ins().select(better, left, cursor.state[1])])
        })?;
        self.leave_unless(Flag::Value(end[1]), unsure);
        let past = self.add(axis.extent, 1);
        let position = if back { end[1].into() } else { self.subtract(past, end[1]) };
        Ok(smallvec![self.materialize(position)])
    }
}
