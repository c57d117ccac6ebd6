//! Integer division by zero. A search for zero divisors runs before the loop that divides, so the
//! report comes before anything is stored, and the loop itself has no way out.

use cranelift_codegen::ir::condcodes::IntCC;

use super::expression::{Expression, Operation, Term};
use super::{evaluate::scalar_value, lanes::is_floating, nest::bind, request::locate};
use crate::call::failure::report;
use crate::clif::index::{and, compare, constant_behind};
use crate::clif::{Emitter, Flag};
use crate::descriptor::View;
use crate::error::{Result, ensure};
use crate::types::ElementType;

const MESSAGE: &str = "integer division by zero";

/// An integer division, and the masks that select the elements at which its quotient is used.
struct Division<'e> {
    divisor: &'e Expression,
    masks: Vec<Expression>,
}

/// Inner divisions come first, since their quotients may be an outer one's divisor or mask.
fn collect<'e>(value: &'e Expression, masks: &[Expression], found: &mut Vec<Division<'e>>) {
    let Term::Apply(operation, operands) = value.term() else { return };
    match (operation, &operands[..]) {
        (Operation::Merge, [yes, no, mask]) => {
            collect(mask, masks, found);
            collect(yes, &[masks, std::slice::from_ref(mask)].concat(), found);
            collect(no, &[masks, &[!mask]].concat(), found);
        }
        _ => operands.iter().for_each(|operand| collect(operand, masks, found)),
    }
    if *operation == Operation::Divide && !is_floating(value.ty()) {
        found.push(Division { divisor: &operands[1], masks: masks.to_vec() });
    }
}

fn divisions<'e>(value: &'e Expression, mask: Option<&'e Expression>) -> Vec<Division<'e>> {
    let mut found = Vec::new();
    mask.iter().for_each(|mask| collect(mask, &[], &mut found));
    collect(value, mask.cloned().as_slice(), &mut found);
    found
}

/// Whether an integer is zero, if that is known now.
fn is_zero(f: &Emitter, number: &Expression) -> Option<bool> {
    let widens =
        |from: &Expression| !is_floating(from.ty()) && from.ty().kind() <= number.ty().kind();
    match number.term() {
        Term::Constant(bits) => Some(*bits == 0),
        Term::Scalar(values) => constant_behind(f, values[0]).map(|constant| constant == 0),
        Term::Apply(Operation::Convert | Operation::Negate, from) if widens(&from[0]) => {
            is_zero(f, &from[0])
        }
        _ => None,
    }
}

/// Refuses a divisor that is the constant zero. Emits nothing.
pub(super) fn require_divisors(f: &Emitter, value: &Expression) -> Result<()> {
    let by_zero = |division: &Division| is_zero(f, division.divisor) == Some(true);
    ensure!(!divisions(value, None).iter().any(by_zero), ArgumentValue, "{MESSAGE}");
    Ok(())
}

/// Reports a zero divisor at any element that counts. The expressions have the shape of `like`, or
/// are scalars if there is none.
pub(super) fn check_divisors(
    f: &mut Emitter,
    like: Option<&View>,
    value: &Expression,
    mask: Option<&Expression>,
) -> Result<()> {
    for Division { divisor, masks } in divisions(value, mask) {
        if is_zero(f, divisor).is_some() {
            continue;
        }
        let zero = divisor.equal(Expression::whole(divisor.ty(), 0));
        let fails = masks.iter().fold(zero, |fails, mask| fails & mask);
        match like {
            Some(like) if fails.varies() => {
                let nest = bind(f, like, &fails, None)?;
                let position = locate(f, nest, None, Flag::Known(false))?;
                let found = compare(f, IntCC::NotEqual, position, 0);
                report(f, found, &format!("{MESSAGE} in element {{}}"), &[position])?;
            }
            _ => {
                let fails = scalar_value(f, &fails, ElementType::LOGICAL1)?.value();
                let mut fails = Flag::Value(fails);
                for extent in like.iter().flat_map(|like| like.shape()) {
                    let has_elements = compare(f, IntCC::SignedGreaterThan, extent, 0);
                    fails = and(f, fails, has_elements);
                }
                report(f, fails, MESSAGE, &[])?;
            }
        }
    }
    Ok(())
}
