//! Evaluates a bound expression at one place in a loop nest.

use cranelift_codegen::ir::{MemFlagsData, Value};
use smallvec::{SmallVec, smallvec};

use super::arithmetic::{convert, has_vector_form, keep, operate};
use super::expression::{Expression, Operation, Term};
use super::lanes::{
    Pack, VECTOR_BYTES, as_in_memory, broadcast, bytes, constant_pack, is_logical, is_not_zero,
    load_pack,
};
use crate::clif::{Address, DATA, Emitter, Index};
use crate::descriptor::{Scalar, View};
use crate::error::Result;
use crate::target::Abi;
use crate::types::ElementType;

/// Where the operands' next elements are, and how many of them to take.
pub(super) struct Site<'s> {
    addresses: &'s [Address],
    strides: &'s [Index],
    lanes: usize,
    flags: MemFlagsData,
    loaded: SmallVec<[(usize, Pack); 2]>,
}

impl<'s> Site<'s> {
    pub fn one(addresses: &'s [Address]) -> Self {
        Self::new(addresses, &[], 1)
    }

    /// For more than one lane, each stride is the element's size, or the constant 0.
    pub fn new(addresses: &'s [Address], strides: &'s [Index], lanes: usize) -> Self {
        Self { addresses, strides, lanes, flags: DATA, loaded: SmallVec::new() }
    }

    /// Lets Cranelift put each load beside its use. Otherwise it keeps all of a body's loads ahead
    /// of the arithmetic, and spills. Sound only in a loop that stores nothing, and whose addresses
    /// change each time round, which keeps the loads inside it.
    pub fn movable(self, movable: bool) -> Self {
        Self { flags: if movable { DATA.with_readonly().with_can_move() } else { DATA }, ..self }
    }
}

/// The fewest lanes at which each value of an expression fills whole vectors.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub lanes: usize,
    /// How many vectors the widest value then takes.
    vectors: usize,
    size: usize,
}

impl Group {
    /// How many groups to take in one round of a loop, to have about this many vectors under way.
    pub fn repeats(self, vectors: usize) -> usize {
        // A long expression has parallel work enough, and costs more to compile.
        let wanted = vectors >> (self.size / 8).min(3);
        (wanted / self.vectors).max(1)
    }
}

/// The narrowest lane and the widest element, in bytes, if there is vector code for everything.
fn widths(expression: &Expression) -> Option<(usize, usize)> {
    let ty = expression.ty();
    let own = (ty.kind() < 16).then(|| (usize::from(ty.kind()), bytes(ty) as usize))?;
    match expression.term() {
        Term::Apply(operation, operands) if expression.varies() => {
            let own = has_vector_form(*operation, operands[0].ty(), ty).then_some(own)?;
            operands.iter().try_fold(own, |(narrowest, widest), operand| {
                widths(operand).map(|(narrow, wide)| (narrowest.min(narrow), widest.max(wide)))
            })
        }
        _ => Some(own),
    }
}

/// `None` if the expression, or the machine, needs a scalar loop.
pub(super) fn vector_group(f: &Emitter, expression: &Expression) -> Option<Group> {
    let (narrowest, widest) = widths(expression)?;
    let group = Group {
        lanes: VECTOR_BYTES / narrowest,
        vectors: widest / narrowest,
        size: expression.size(),
    };
    (f.target().abi() != Abi::Riscv64).then_some(group)
}

/// The value of an expression that has no operand in a nest.
pub(super) fn evaluate_scalar(f: &mut Emitter, expression: &Expression) -> Pack {
    evaluate(f, expression, &mut Site::one(&[]))
}

pub(super) fn evaluate(f: &mut Emitter, expression: &Expression, site: &mut Site) -> Pack {
    let (ty, lanes) = (expression.ty(), site.lanes);
    match expression.term() {
        Term::Constant(bits) => constant_pack(f, ty, *bits, lanes),
        _ if lanes > 1 && !expression.varies() => {
            let one = evaluate_scalar(f, expression);
            broadcast(f, ty, &one, lanes)
        }
        Term::Scalar(values) if is_logical(ty) => smallvec![is_not_zero(f, values[0])],
        Term::Scalar(values) => values.clone(),
        Term::Operand(place) => load_operand(f, expression, *place, site),
        Term::Apply(operation, operands) => {
            let packs: Vec<_> = operands.iter().map(|operand| evaluate(f, operand, site)).collect();
            let from = operands[0].ty();
            match operation {
                Operation::Convert => convert(f, &packs[0], [from, ty], lanes),
                Operation::Merge
                    if lanes > 1 && matches!(operands[1].term(), Term::Constant(0)) =>
                {
                    keep(f, &packs[0], &packs[2])
                }
                _ => {
                    let packs: SmallVec<[_; 3]> = packs.iter().map(Pack::as_slice).collect();
                    operate(f, *operation, from, &packs)
                }
            }
        }
        Term::View(_) | Term::Fault(..) => unreachable!("checked and bound before any loop"),
    }
}

fn load_operand(f: &mut Emitter, operand: &Expression, place: usize, site: &mut Site) -> Pack {
    if let Some((_, pack)) = site.loaded.iter().find(|(loaded, _)| *loaded == place) {
        return pack.clone();
    }
    let (ty, address) = (operand.ty(), site.addresses[place]);
    let pack = if site.strides.get(place) == Some(&0.into()) {
        let one = load_pack(f, ty, address, 1, DATA);
        if site.lanes > 1 { broadcast(f, ty, &one, site.lanes) } else { one }
    } else {
        load_pack(f, ty, address, site.lanes, site.flags)
    };
    site.loaded.push((place, pack.clone()));
    pack
}

/// The value of an expression of rank 0 that has been checked.
pub(super) fn scalar_value(f: &mut Emitter, value: &Expression, ty: ElementType) -> Result<Scalar> {
    let loaded = value.convert(ty).replace(&mut |leaf| match leaf.term() {
        Term::View(view) => loaded(f, view).map(Some),
        _ => Ok(None),
    })?;
    let pack = evaluate_scalar(f, &loaded);
    Ok(scalar_from(f, ty, &pack))
}

/// What a view of rank 0 holds now.
pub(super) fn loaded(f: &mut Emitter, view: &View) -> Result<Term> {
    let scalar = f.get(view)?;
    Ok(Term::Scalar(std::iter::once(scalar.value()).chain(scalar.imaginary()).collect()))
}

/// One lane as Fortran holds it.
pub(super) fn scalar_from(f: &mut Emitter, ty: ElementType, pack: &[Value]) -> Scalar {
    match as_in_memory(f, ty, pack)[..] {
        [real, imaginary] => Scalar::complex(ty, real, imaginary),
        ref only => Scalar::new(ty, only[0]),
    }
}
