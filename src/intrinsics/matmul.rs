//! `MATMUL`, for which the runtime has an entry for nearly every pair of types.

use super::builder::{Intrinsic, intrinsics};
use super::planner::{Outcome, Planned, Planner, Work};
use super::{check::Range, invoke::Argument};
use crate::array::{Expression, compute_elements_as};
use crate::clif::Index;
use crate::descriptor::{Temporary, View};
use crate::error::{ErrorKind, Result, ensure};
use crate::table::Computes;
use crate::types::{Category, ElementType};

intrinsics! {
    /// `MATMUL(MATRIX_A, MATRIX_B)`, of any two numeric types or two logical ones.
    matmul(a: &'e View, b: &'e View) -> Temporary = "MATMUL" ["MATRIX_A", "MATRIX_B"], matmul;
}

/// The types of the entry that computes a pair. Where the runtime lacks the pair's own, wider or
/// signed integers give the same result.
fn entry_types(x: ElementType, y: ElementType, result: ElementType) -> Result<[ElementType; 2]> {
    let for_kind_16 = |ty: ElementType| match ty.category() {
        Category::Unsigned if result.kind() == 16 => ElementType::UNSIGNED16,
        _ => ty,
    };
    Ok(match result.category() {
        Category::Unsigned => [ElementType::new(Category::Integer, result.kind())?; 2],
        Category::Integer if y.kind() == 16 => [y, y],
        _ => [x, y].map(for_kind_16),
    })
}

fn matmul<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let (x, y) = (p.view("MATRIX_A", 1..=2)?, p.view("MATRIX_B", 1..=2)?);
    ensure!(x.rank() + y.rank() > 2, Rank, "one operand must have rank 2; use DOT_PRODUCT");
    let ty = x.ty().combined_with(y.ty())?;
    let mut shape: Vec<Index> = x.shape().chain(y.shape()).collect();
    if let [columns, rows] = shape.drain(x.rank() - 1..=x.rank()).as_slice() {
        let message = "MATRIX_A has {} columns, but MATRIX_B has {} rows";
        p.check(ErrorKind::Shape, Range::equal(*columns, *rows, message.into()).in_runtime(true))?;
    }
    let [a, b] = entry_types(x.ty(), y.ty(), ty)?;
    let entry = Computes::Matmul.entry_for(&[a, b]);
    // The runtime is many times as fast on contiguous operands. But it sums the others in kind 8
    // at least, so a copy would cost a narrower result its digits.
    let is_narrow = matches!(ty.category(), Category::Real | Category::Complex) && ty.kind() < 8;
    let pass = if is_narrow { Argument::Widened } else { Argument::Packed };
    let arguments = [("x", Some(pass(x, a))), ("y", Some(pass(y, b)))];
    let (name, product) = (p.request.name, Expression::from(x).matmul(y));
    let kernel = product
        .require_sound()
        .ok()
        .map(|()| Work::loops(move |f| compute_elements_as(f, name, &product, ty)));
    let work = p.choose(kernel, || {
        p.runtime(&entry, format_args!("{} and {}", x.ty(), y.ty()), &arguments)
    })?;
    Ok((work, Outcome::of(ty, shape)))
}
