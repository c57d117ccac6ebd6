//! The product of two matrices in memory.

use super::expression::{Expression, Term};
use super::lanes::element_of;
use super::overlap::detach_one;
use super::settled::{Leaf, Settled};
use crate::clif::{Emitter, memory::resolve};
use crate::descriptor::View;
use crate::error::Result;
use crate::kernel::launch::product::{Matrix, product};

pub(super) fn store(
    f: &mut Emitter,
    settled: &mut Settled,
    destination: &View,
    operands: &[Expression],
    may_overlap: bool,
) -> Result<()> {
    let matrix = |f: &mut Emitter, view: &View| Matrix {
        base: resolve(f, view.base).into(),
        strides: [0, 1].map(|it| view.dimensions[it].stride),
    };
    let mut matrices = [matrix(f, destination); 3];
    for (operand, place) in operands.iter().zip(&mut matrices) {
        let is_transposed = matches!(operand.term(), Term::Move(_));
        let stored = if is_transposed { &operand.operands()[0] } else { operand };
        if may_overlap {
            detach_one(f, settled, stored, destination)?;
        }
        if let Some(Leaf::View(view)) = settled.leaf(stored) {
            *place = matrix(f, view);
            place.strides.rotate_left(is_transposed.into());
        }
    }
    let [m, n] = [0, 1].map(|it| destination.dimensions[it].extent);
    product(f, element_of(destination.ty()), matrices, [settled.extents(&operands[0])[1], m, n])
}
