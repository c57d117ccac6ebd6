//! Reductions of a whole array to a scalar, as loops that give exactly what the runtime does.
//!
//! Where the runtime has a rule for a corner, the loop's result shows that it may apply. The
//! temporaries are then made after all, and the runtime is called.

use std::collections::HashMap;

use super::Scope;
use super::build::{self, Builder};
use super::producer::constant;
use super::source::{Source, unconverted};
use crate::compiler::fir::{
    Arithmetic, IntegerOperator, Math, Module, Opcode, OperationId, Real, Type, TypeId, ValueId,
};
use crate::table::Computes;

/// A kernel takes a longer array that is in memory as well as a loop would.
const FEW: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Sum,
    /// By Kahan's method, as the runtime adds reals.
    Compensated,
    Product,
    /// The root of the sum of the squares.
    Norm,
    Extremum {
        is_maximum: bool,
    },
    Count,
    Any,
    All,
}

struct Reduction {
    method: Method,
    array: Source,
    /// `DOT_PRODUCT`'s other vector.
    factor: Option<Source>,
    mask: Option<Source>,
    /// The type that it accumulates in.
    ty: TypeId,
}

pub fn rewrite(
    fir: &mut Module,
    scope: &Scope,
    recent: &[OperationId],
    call: OperationId,
) -> Option<Vec<OperationId>> {
    let (own, result) = (Reduction::of(fir, scope, recent, call)?, fir[call].result().ok()?);
    let (ty, to) = (fir.type_of(result), &mut Builder::new(fir, call));
    let extents = own.array.extents(to);
    let conditions =
        Vec::from_iter(own.sources().flat_map(|it| it.conditions(to, scope, &extents)));
    let fits = to.all(&conditions);
    let quick = |to: &mut Builder| {
        let start = own.start(to);
        let end =
            to.nest(&extents, &start, &mut |to, subscripts, state| own.step(to, subscripts, state));
        let (value, is_trusted) = own.finish(to, &end);
        vec![to.convert(value, ty), is_trusted]
    };
    let found = to.branch(fits, true, quick, |to| {
        vec![to.value(Opcode::Undefined, ty, &[], vec![]), to.truth(false)]
    });
    let producers = || own.sources().filter_map(|it| it.producer.as_ref());
    let slow = |to: &mut Builder| {
        let mut renamed = HashMap::new();
        producers()
            .flat_map(|it| it.making(recent))
            .chain([call])
            .for_each(|id| to.copy(id, &mut renamed));
        for block in
            Vec::from_iter(producers().map(|it| renamed[&to.fir[it.allocation].results[0]]))
        {
            to.statement(Opcode::FreeMem, &[block]);
        }
        vec![renamed[&result]]
    };
    let value = to.branch(found[1], true, |_| vec![found[0]], slow)[0];
    to.fir.replace_uses(result, value);
    to.fir.erase(call);
    producers().for_each(|it| it.erase(to.fir));
    Some(std::mem::take(&mut to.operations))
}

impl Reduction {
    fn of(
        fir: &mut Module,
        scope: &Scope,
        recent: &[OperationId],
        call: OperationId,
    ) -> Option<Self> {
        use Computes::*;
        let (intrinsic, result) =
            (Computes::of(fir[call].optional_text("callee")?)?, fir[call].result().ok()?);
        let source = |argument| Source::of(fir, scope, recent, call, argument);
        // Flang gives ALL and ANY a DIM of 1 for a whole array of any rank.
        let is_total = |dim| matches!(constant(fir, dim), Some(0 | 1));
        let is_absent = |mask| {
            fir.definition(unconverted(fir, mask)).is_some_and(|it| it.opcode == Opcode::Absent)
        };
        let (factor, mask) = match (intrinsic, &fir[call].operands[..]) {
            (DotProduct, &[_, other, _, _]) => (Some(source(other)?), None),
            (_, &[_, _, _, dim]) if is_total(dim) => (None, None),
            (_, &[_, _, _, dim, mask]) if is_total(dim) && is_absent(mask) => (None, None),
            (_, &[_, _, _, dim, mask]) if is_total(dim) => (None, Some(source(mask)?)),
            _ => return None,
        };
        let (array, mut ty) = (source(fir[call].first().ok()?)?, fir.type_of(result));
        let is_logical = |it: &Source| matches!(fir.types[it.element], Type::Logical { .. });
        let is_sound = array.rank > 0
            && factor.iter().chain(&mask).all(|it| it.rank == array.rank)
            && factor.iter().all(|it| it.element == array.element)
            && mask.iter().all(is_logical);
        let is_real = matches!(fir.types[ty], Type::Real(Real::Single | Real::Double));
        let is_integer = matches!(fir.types[ty], Type::Integer { bits: 8..=64, unsigned: false });
        let (reorders, is_exact) = (scope.options.reassociate, scope.knows_rounding);
        let method = match intrinsic {
            _ if !is_sound => return None,
            Count if is_logical(&array) && is_integer => Method::Count,
            Any if is_logical(&array) => Method::Any,
            All if is_logical(&array) => Method::All,
            _ if ty != array.element || !(is_real || is_integer) => return None,
            Sum | DotProduct if is_integer || reorders => Method::Sum,
            Sum if is_exact => Method::Compensated,
            DotProduct if is_exact => Method::Sum,
            Product if is_integer || reorders => Method::Product,
            Norm2 if is_real && reorders => Method::Norm,
            Maxval | Minval => Method::Extremum { is_maximum: intrinsic == Maxval },
            _ => return None,
        };
        // The runtime's DOT_PRODUCT accumulates in kind 8.
        let is_in_order = is_real && !reorders && matches!(intrinsic, Sum | DotProduct);
        if is_in_order && intrinsic == DotProduct {
            ty = fir.types.intern(Type::Real(Real::Double), false);
        }
        let own = Self { method, array, factor, mask, ty };
        let is_few = own.array.size(fir).is_some_and(|it| it <= FEW);
        // Its result would be cut down to the kind with no check that it fits.
        let may_not_fit = method == Method::Count
            && fir
                .uses(result)
                .flat_map(|it| &it.results)
                .any(|it| matches!(fir.kind_of(*it), Type::Integer { bits: ..32, .. }));
        let is_worth = is_in_order || is_few || own.sources().any(|it| it.producer.is_some());
        (is_worth && !may_not_fit).then_some(own)
    }

    fn sources(&self) -> impl Iterator<Item = &Source> {
        [&self.array].into_iter().chain(&self.factor).chain(&self.mask)
    }

    fn is_real(&self, to: &Builder) -> bool {
        matches!(to.fir.types[self.ty], Type::Real(_))
    }

    fn start(&self, to: &mut Builder) -> Vec<ValueId> {
        match self.method {
            Method::Compensated => vec![to.number(self.ty, 0.0); 2],
            Method::Product => vec![to.number(self.ty, 1.0)],
            Method::Extremum { is_maximum: true } => vec![to.number(self.ty, f64::NEG_INFINITY)],
            Method::Extremum { .. } => vec![to.number(self.ty, f64::INFINITY)],
            Method::Any | Method::All => vec![to.truth(false)],
            _ => vec![to.number(self.ty, 0.0)],
        }
    }

    fn step(&self, to: &mut Builder, subscripts: &[ValueId], state: &[ValueId]) -> Vec<ValueId> {
        // As in Flang's own code, an element that the mask leaves out is computed all the same.
        let is_logical = matches!(self.method, Method::Count | Method::Any | Method::All);
        let (element, ty) = (
            self.array.compute(to, subscripts),
            if is_logical { to.truth_type() } else { self.ty },
        );
        let mut term = to.convert(element, ty);
        if let Some(factor) = &self.factor {
            let factor = factor.compute(to, subscripts);
            let factor = to.convert(factor, ty);
            term = to.arithmetic(Arithmetic::Multiply, term, factor);
        }
        let Some(mask) = &self.mask else { return self.take(to, term, state) };
        let (mask, ty) = (mask.compute(to, subscripts), to.truth_type());
        let mask = to.convert(mask, ty);
        to.branch(mask, false, |to| self.take(to, term, state), |_| state.to_vec())
    }

    fn take(&self, to: &mut Builder, term: ValueId, state: &[ValueId]) -> Vec<ValueId> {
        use Arithmetic::*;
        let total = state[0];
        vec![match self.method {
            Method::Sum => to.arithmetic(Add, total, term),
            Method::Product => to.arithmetic(Multiply, total, term),
            Method::Norm => {
                let square = to.arithmetic(Multiply, term, term);
                to.arithmetic(Add, total, square)
            }
            Method::Compensated => return to.add_compensated([total, state[1]], term),
            Method::Extremum { is_maximum } => {
                let predicates =
                    [[build::LESS, build::GREATER], [build::REAL_LESS, build::REAL_GREATER]];
                let is_beyond = to.compare(
                    predicates[usize::from(self.is_real(to))][usize::from(is_maximum)],
                    term,
                    total,
                );
                to.choose(is_beyond, term, total)
            }
            Method::Count => {
                let one = to.value(Opcode::ConvertUnsigned, self.ty, &[term], vec![]);
                to.arithmetic(Add, total, one)
            }
            Method::Any => to.integer(IntegerOperator::Or, total, term),
            Method::All => {
                let is_false = to.not(term);
                to.integer(IntegerOperator::Or, total, is_false)
            }
        }]
    }

    /// The result, and whether it can be trusted.
    fn finish(&self, to: &mut Builder, state: &[ValueId]) -> (ValueId, ValueId) {
        let total = state[0];
        let is_single = to.fir.types[self.ty] == Type::Real(Real::Single);
        let tiny = if is_single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let least = match self.method {
            Method::All => return (to.not(total), to.truth(true)),
            Method::Count => {
                let most = to.constant(self.ty, &i32::MAX.to_string());
                return (total, to.compare(build::LESS, total, most));
            }
            _ if !self.is_real(to) => return (total, to.truth(true)),
            Method::Product => tiny,
            // Squares that underflowed count for nothing in a sum this far above them.
            Method::Norm => tiny * 2_f64.powi(if is_single { 40 } else { 64 }),
            _ => 0.0,
        };
        let mut tests = vec![to.is_finite(total)];
        if least > 0.0 {
            let (size, least) = (
                to.value(Opcode::Math(Math::Abs), self.ty, &[total], vec![]),
                to.number(self.ty, least),
            );
            tests.push(to.compare(build::REAL_GREATER, size, least));
        }
        let value = match self.method {
            Method::Norm => to.value(Opcode::Math(Math::Sqrt), self.ty, &[total], vec![]),
            _ => total,
        };
        (value, to.all(&tests))
    }
}
