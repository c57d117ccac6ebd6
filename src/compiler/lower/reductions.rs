//! With `-O`, generated kernels take the place of the runtime's total reductions.

use crate::{Actual, Category, ElementType, Expression, Fold, Route, View};
use cranelift_codegen::ir::{InstBuilder, condcodes::IntCC, types::F32};

use super::boxes::Boxed;
use super::fault::Result;
use super::function::Lowering;
use super::item::Item;
use crate::compiler::fir::{Operation, ValueId};

/// The intrinsic that a runtime entry computes, without the type and kind that follow its name.
fn intrinsic(entry: &str) -> Option<&str> {
    let name = entry.strip_prefix("_FortranA")?;
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    let types = ["Integer", "Unsigned", "Real", "Complex", "Logical"];
    Some(types.iter().find_map(|ty| name.strip_suffix(ty)).unwrap_or(name))
}

impl<'u> Lowering<'_, '_, 'u> {
    /// `None` leaves the call to the runtime: it is no total reduction, its mask may or may not be
    /// present, or there is no kernel for its type.
    pub fn reduction(&mut self, entry: &str, call: &'u Operation<'u>) -> Result<Option<Item<'u>>> {
        let (Some(name), [_]) = (intrinsic(entry), call.results.as_slice()) else {
            return Ok(None);
        };
        let Some(array) = call.operands.first().and_then(|array| self.original_view(*array)) else {
            return Ok(None);
        };
        let other = match (name, call.operands.as_slice()) {
            ("DotProduct", &[_, other, _, _]) => Some(other),
            (_, &[_, _, _, dim]) if self.is_total(dim) => None,
            (_, &[_, _, _, dim, mask]) if self.is_total(dim) => {
                (!matches!(self.item(mask)?, Item::Box(Boxed::Absent))).then_some(mask)
            }
            _ => return Ok(None),
        };
        let other = match other.map(|other| self.original_view(other)) {
            Some(None) => return Ok(None),
            other => other.flatten(),
        };
        let is_floating =
            |view: &View| matches!(view.ty().category(), Category::Real | Category::Complex);
        let rounds = matches!(name, "Sum" | "Product" | "DotProduct" | "Norm")
            && [&array].into_iter().chain(&other).any(|view| is_floating(view));
        if rounds && !self.options.reassociate {
            return self.reduce_in_order(name, &array, other.as_deref(), call);
        }
        let mask = other.as_deref().map_or(Actual::Absent, Actual::from);
        self.locate(call);
        if name == "Sum" && array.ty() == ElementType::REAL4 {
            return Ok(self.wide_sum(&array, other.as_deref()));
        }
        let reference = match (name, other.as_deref()) {
            ("DotProduct", Some(other)) => self.f.dot_product(&array, other),
            ("Sum", _) => self.f.sum(&array).mask(mask),
            ("Product", _) => self.f.product(&array).mask(mask),
            ("Maxval", _) => self.f.maxval(&array).mask(mask),
            ("Minval", _) => self.f.minval(&array).mask(mask),
            ("IAll", _) => self.f.iall(&array).mask(mask),
            ("IAny", _) => self.f.iany(&array).mask(mask),
            ("IParity", _) => self.f.iparity(&array).mask(mask),
            ("Norm", _) => self.f.norm2(&array),
            ("Count", _) => self.f.count(&array).kind(8),
            ("All", _) => self.f.all(&array),
            ("Any", _) => self.f.any(&array),
            ("Parity", _) => self.f.parity(&array),
            _ => return Ok(None),
        };
        // An error has emitted nothing.
        let Ok(result) = reference.route(Route::Kernel).emit() else { return Ok(None) };
        Ok(Some(match (result.ty().category(), result.imaginary()) {
            (Category::Logical, _) => {
                Item::Scalar(self.compare_with(IntCC::NotEqual, result.value(), 0))
            }
            (_, Some(imaginary)) => Item::Pair(result.value(), imaginary),
            (_, None) => Item::Scalar(result.value()),
        }))
    }

    /// Adding REAL(4) in REAL(8) makes up for the compensation that the runtime's SUM has.
    fn wide_sum(&mut self, array: &View, mask: Option<&View>) -> Option<Item<'u>> {
        let (terms, mask) =
            (Expression::from(array).convert(ElementType::REAL8), mask.map(Expression::from));
        let total = self.f.reduce_elements(Fold::Sum, &terms, mask.as_ref()).ok()?;
        Some(Item::Scalar(self.f.ins().fdemote(F32, total.value())))
    }

    /// Flang gives ALL and ANY a DIM of 1 for a whole array of any rank.
    fn is_total(&self, dim: ValueId) -> bool {
        matches!(self.item(dim), Ok(Item::Constant(0 | 1)))
    }
}
