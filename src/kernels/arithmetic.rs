//! Operations on packs, alike for scalars and vectors.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use smallvec::smallvec;
use target_lexicon::Architecture;

use super::expression::Operation::{self, *};
use super::lanes::{Pack, Registers, VECTOR_BYTES, halves, is_floating, is_logical, parts};
use crate::clif::Emitter;
use crate::types::{Category, ElementType};

/// Whether every back end has vector code, worth using, for an operation from one type to another.
pub(super) fn has_vector_form(operation: Operation, from: ElementType, to: ElementType) -> bool {
    match operation {
        Multiply => is_floating(from) || matches!(from.kind(), 2 | 4),
        Divide => is_floating(from),
        Convert if is_floating(from) != is_floating(to) => from == ElementType::INTEGER4,
        Convert => is_logical(from) || from.kind() <= to.kind(),
        _ => true,
    }
}

impl Emitter<'_, '_> {
    /// Any operation but a conversion. `ty` is the first operand's.
    pub(super) fn operate(
        &mut self,
        operation: Operation,
        ty: ElementType,
        operands: &[&[Value]],
    ) -> Pack {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        match (operation, ty.real_part()) {
            (Merge, _) => (a.iter().zip(b).zip(operands[2].iter().cycle()))
                .map(|((yes, no), mask)| self.choose(*mask, *yes, *no))
                .collect(),
            (Multiply | Conjugate | Equal, Some(part)) => self.on_complex(operation, part, a, b),
            _ if is_floating(ty) => {
                a.iter().zip(b).map(|(a, b)| self.on_reals(operation, *a, *b)).collect()
            }
            _ => a.iter().zip(b).map(|(a, b)| self.on_integers(operation, ty, *a, *b)).collect(),
        }
    }

    fn on_complex(
        &mut self,
        operation: Operation,
        part: ElementType,
        x: &[Value],
        y: &[Value],
    ) -> Pack {
        let ((a, b), (c, d)) = (halves(x), halves(y));
        let mut real = |operation, x: &[Value], y: &[Value]| self.operate(operation, part, &[x, y]);
        let (first, second) = match operation {
            Conjugate => (a.into(), real(Negate, b, b)),
            Multiply => {
                let [ac, bd, ad, bc] =
                    [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| real(Multiply, x, y));
                (real(Subtract, &ac, &bd), real(Add, &ad, &bc))
            }
            _ => {
                let (first, second) = (real(Equal, a, c), real(Equal, b, d));
                return self.operate(And, ElementType::LOGICAL4, &[&first, &second]);
            }
        };
        first.into_iter().chain(second).collect()
    }

    fn on_reals(&mut self, operation: Operation, a: Value, b: Value) -> Value {
        match operation {
            Add => self.ins().fadd(a, b),
            Subtract => self.ins().fsub(a, b),
            Multiply => self.ins().fmul(a, b),
            Divide => self.ins().fdiv(a, b),
            Negate => self.ins().fneg(a),
            Abs => self.ins().fabs(a),
            Sqrt => self.ins().sqrt(a),
            Less => self.ins().fcmp(FloatCC::LessThan, a, b),
            LessOrEqual => self.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
            // In exactly this form they are one instruction on x86-64; `fmax` would spread NaN.
            Max | Min => {
                let (low, high) = if operation == Max { (a, b) } else { (b, a) };
                let better = self.ins().fcmp(FloatCC::LessThan, low, high);
                match self.type_of(a).is_vector() {
                    true => self.choose(better, b, a),
                    false => self.ins().select(better, b, a),
                }
            }
            _ => self.ins().fcmp(FloatCC::Equal, a, b),
        }
    }

    fn on_integers(&mut self, operation: Operation, ty: ElementType, a: Value, b: Value) -> Value {
        let unsigned = ty.category() == Category::Unsigned;
        let less = if unsigned { IntCC::UnsignedLessThan } else { IntCC::SignedLessThan };
        let wide = ty.kind() == 16;
        match operation {
            Add => self.ins().iadd(a, b),
            Subtract => self.ins().isub(a, b),
            Multiply => self.ins().imul(a, b),
            Divide => self.quotient(a, b),
            Negate => self.ins().ineg(a),
            Abs => {
                let negated = self.ins().ineg(a);
                self.on_integers(Max, ty, a, negated)
            }
            Max | Min if wide => {
                let better = if operation == Max { less } else { less.swap_args() };
                let better = self.ins().icmp(better, a, b);
                self.choose(better, b, a)
            }
            Max if unsigned => self.ins().umax(a, b),
            Min if unsigned => self.ins().umin(a, b),
            Max => self.ins().smax(a, b),
            Min => self.ins().smin(a, b),
            And => self.ins().band(a, b),
            Or => self.ins().bor(a, b),
            Xor => self.ins().bxor(a, b),
            Not if is_logical(ty) && !self.type_of(a).is_vector() => self.ins().bxor_imm_u(a, 1),
            Not => self.ins().bnot(a),
            Less => self.ins().icmp(less, a, b),
            LessOrEqual => self.ins().icmp(less.complement().swap_args(), a, b),
            _ => self.ins().icmp(IntCC::Equal, a, b),
        }
    }

    /// `sdiv` can trap on a divisor of -1, where the product is what is wanted. It traps on 0 too,
    /// which is left only in elements whose quotient is not used.
    fn quotient(&mut self, a: Value, b: Value) -> Value {
        let one = self.pattern(self.type_of(a), 1);
        let next = self.ins().iadd(b, one);
        let traps = self.ins().icmp(IntCC::UnsignedLessThanOrEqual, next, one);
        let divisor = self.ins().select(traps, one, b);
        let (quotient, product) = (self.ins().sdiv(a, divisor), self.ins().imul(a, b));
        self.ins().select(traps, product, quotient)
    }

    /// Without a branch, which a mask in no order would mispredict.
    fn choose(&mut self, mask: Value, yes: Value, no: Value) -> Value {
        let ty = self.type_of(yes);
        if ty.is_vector() {
            let mask = self.bits_as(ty, mask);
            return self.ins().bitselect(mask, yes, no);
        }
        // Cranelift would turn a whole `select` into an `smax.i128`, which x86-64 cannot lower.
        if ty == types::I128 {
            let [yes, no] = [yes, no].map(|value| self.ins().isplit(value));
            let [low, high] =
                [(yes.0, no.0), (yes.1, no.1)].map(|(yes, no)| self.ins().select(mask, yes, no));
            return self.ins().iconcat(low, high);
        }
        if ty.is_float() && self.target().triple().architecture == Architecture::X86_64 {
            let [yes, no] = [yes, no].map(|value| self.bits_as(ty.as_int(), value));
            let chosen = self.ins().select(mask, yes, no);
            return self.bits_as(ty, chosen);
        }
        self.ins().select(mask, yes, no)
    }

    /// `MERGE(vectors, 0, mask)`, in one instruction for each.
    pub(super) fn keep(&mut self, vectors: &[Value], mask: &[Value]) -> Pack {
        let kept = vectors.iter().zip(mask.iter().cycle()).map(|(vector, mask)| {
            let mask = self.bits_as(self.type_of(*vector), *mask);
            self.ins().band(mask, *vector)
        });
        kept.collect()
    }

    /// Combines packs in pairs, so that the chain of dependent operations is short.
    pub(super) fn combine_all(
        &mut self,
        operation: Operation,
        ty: ElementType,
        packs: &[&[Value]],
    ) -> Pack {
        let [first, second] = match packs.split_at(packs.len() / 2) {
            ([], only) => return only[0].into(),
            (first, second) => [first, second].map(|half| self.combine_all(operation, ty, half)),
        };
        self.operate(operation, ty, &[&first, &second])
    }

    /// Combines all the lanes of a pack of vectors into one element.
    pub(super) fn combine_lanes(
        &mut self,
        operation: Operation,
        ty: ElementType,
        pack: &[Value],
    ) -> Pack {
        let count = pack.len() / parts(ty);
        let singles: Vec<Pack> = (0..count)
            .map(|first| pack[first..].iter().step_by(count).copied().collect())
            .collect();
        let singles: Vec<_> = singles.iter().map(Pack::as_slice).collect();
        let (mut pack, mut width) = (self.combine_all(operation, ty, &singles), VECTOR_BYTES / 2);
        while width >= ty.kind().into() {
            let next: Pack = pack.iter().map(|vector| self.next_bytes(*vector, width)).collect();
            (pack, width) = (self.operate(operation, ty, &[&pack, &next]), width / 2);
        }
        let first: Pack = pack.iter().map(|vector| self.ins().extractlane(*vector, 0)).collect();
        if is_logical(ty) { smallvec![self.is_not_zero(first[0])] } else { first }
    }

    pub(super) fn convert(
        &mut self,
        pack: &[Value],
        [from, to]: [ElementType; 2],
        lanes: usize,
    ) -> Pack {
        let Registers { ty, count } = Registers::of(to, lanes);
        let mut converted = Pack::new();
        for part in pack.chunks(pack.len() / parts(from)).take(parts(to)) {
            match lanes {
                1 => converted.push(self.convert_scalar(part[0], from, ty)),
                _ => converted.extend(self.convert_vectors(part.into(), from, ty)),
            }
        }
        if parts(to) > parts(from) {
            converted.resize(2 * count, self.pattern(ty, 0));
        }
        converted
    }

    fn convert_scalar(&mut self, value: Value, from: ElementType, to: Type) -> Value {
        let bits = self.type_of(value).bits();
        match (is_floating(from), to.is_float()) {
            _ if is_logical(from) || self.type_of(value) == to => value,
            (true, true) if bits < to.bits() => self.ins().fpromote(to, value),
            (true, true) => self.ins().fdemote(to, value),
            (true, false) => {
                // Cranelift saturates only to 32 and 64 bits.
                let wide = if to == types::I64 { to } else { types::I32 };
                let mut whole = self.ins().fcvt_to_sint_sat(wide, value);
                if to != wide {
                    let end = 1_i64 << (to.bits() - 1);
                    let [least, most] = [-end, end - 1].map(|end| self.integer(end.into(), wide));
                    whole = self.ins().smax(whole, least);
                    whole = self.ins().smin(whole, most);
                }
                self.integer(whole.into(), to)
            }
            (false, true) => {
                let whole = self.integer(value.into(), types::I64);
                self.ins().fcvt_from_sint(to, whole)
            }
            _ if from.category() == Category::Unsigned && bits < to.bits() => {
                self.ins().uextend(to, value)
            }
            _ => self.integer(value.into(), to),
        }
    }

    fn convert_vectors(&mut self, mut vectors: Pack, from: ElementType, to: Type) -> Pack {
        while self.type_of(vectors[0]).lane_bits() < to.lane_bits() {
            vectors = vectors.iter().flat_map(|vector| self.widen_lanes(*vector, from)).collect();
        }
        // Only logical lanes narrow, and any part of one is as good as the whole.
        while let Some(narrow) = (self.type_of(vectors[0]).split_lanes())
            .filter(|narrow| narrow.lane_bits() >= to.lane_bits())
        {
            let pairs = vectors.chunks(2).map(|pair| {
                let [low, high] = [0, 1].map(|half| self.bits_as(types::I16X8, pair[half]));
                let packed = self.ins().snarrow(low, high);
                self.bits_as(narrow, packed)
            });
            vectors = pairs.collect();
        }
        if !is_floating(from) && to.lane_type().is_float() {
            vectors = vectors.iter().map(|whole| self.ins().fcvt_from_sint(to, *whole)).collect();
        }
        vectors
    }

    fn widen_lanes(&mut self, vector: Value, from: ElementType) -> [Value; 2] {
        match from.category() {
            Category::Real | Category::Complex => {
                [vector, self.next_bytes(vector, 8)].map(|half| self.ins().fvpromote_low(half))
            }
            Category::Unsigned => [self.ins().uwiden_low(vector), self.ins().uwiden_high(vector)],
            _ => [self.ins().swiden_low(vector), self.ins().swiden_high(vector)],
        }
    }
}
