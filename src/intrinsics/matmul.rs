//! `MATMUL`, for which the runtime has an entry for nearly every pair of types.

use cranelift_codegen::ir::InstBuilder;

use super::builder::Intrinsic;
use super::check::Range;
use super::invoke::Argument;
use super::planner::{Form, Outcome, Planned, Planner, product_type};
use crate::clif::{Emitter, Index, integer_type};
use crate::descriptor::{Contents, Temporary, View};
use crate::error::{ErrorKind, Result, ensure};
use crate::types::{Category, ElementType};

impl<'a, 'f> Emitter<'a, 'f> {
    /// `MATMUL(MATRIX_A, MATRIX_B)`, of any two numeric types or two logical ones.
    pub fn matmul<'e>(&'e mut self, a: &'e View, b: &'e View) -> Intrinsic<'e, 'a, 'f, Temporary> {
        static FORM: Form =
            Form { name: "MATMUL", keywords: &["MATRIX_A", "MATRIX_B"], plan: matmul };
        self.intrinsic(&FORM, &[a.into(), b.into()])
    }

    /// A matrix or vector as integers of `ty`, which is no narrower. A copy goes in `copies`.
    pub(super) fn widened(
        &mut self,
        view: &View,
        ty: ElementType,
        copies: &mut Vec<Temporary>,
    ) -> Result<View> {
        if view.ty().kind() == ty.kind() {
            return Ok(View { contents: Contents { ty, ..view.contents }, ..view.clone() });
        }
        let (from, to) = (integer_type(view.ty().kind().into()), integer_type(ty.kind().into()));
        let contents = self.contents(&ty.into());
        let copy = self.new_temporary("MATMUL", contents, &view.shape().collect::<Vec<_>>())?;
        let [rows, columns] = [0, 1].map(|position| {
            view.dimensions.get(position).map_or((1.into(), 0.into()), |d| (d.extent, d.stride))
        });
        self.repeat(columns.0, &[copy.base.base], |f, column, next| {
            let skipped = f.multiply(column, columns.1);
            let start = f.advance(view.base, skipped);
            f.repeat(rows.0, next, |f, row, next| {
                let skipped = f.multiply(row, rows.1);
                let address = f.advance(start, skipped);
                let narrow = f.read(from, address);
                let wide = match view.category() {
                    Category::Unsigned => f.ins().uextend(to, narrow),
                    _ => f.ins().sextend(to, narrow),
                };
                f.write(wide, next[0]);
                Ok(vec![f.ins().iadd_imm_u(next[0], i64::from(ty.kind()))])
            })
        })?;
        let widened = View::clone(&copy);
        copies.push(copy);
        Ok(widened)
    }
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
    let ty = product_type(x.ty(), y.ty())?;
    let mut shape: Vec<Index> = x.shape().chain(y.shape()).collect();
    if let [columns, rows] = shape.drain(x.rank() - 1..=x.rank()).as_slice() {
        let message = "MATRIX_A has {} columns, but MATRIX_B has {} rows";
        p.check(ErrorKind::Shape, Range::equal(*columns, *rows, message.into()).in_runtime(true))?;
    }
    let [a, b] = entry_types(x.ty(), y.ty(), ty)?;
    let entry = format!("Matmul{:?}{}{:?}{}", a.category(), a.kind(), b.category(), b.kind());
    let arguments = [("x", Some(Argument::Widened(x, a))), ("y", Some(Argument::Widened(y, b)))];
    let work = p.runtime(&entry, format_args!("{} and {}", x.ty(), y.ty()), &arguments)?;
    Ok((work, Outcome::of(ty, shape)))
}
