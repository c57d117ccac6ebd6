//! Real SUM and DOT_PRODUCT as loops that round exactly as the runtime does. A vector kernel adds in
//! another order, which can change any digit of a sum whose terms cancel.

use fortlift::cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types::*};
use fortlift::target_lexicon::Architecture;
use fortlift::{ElementType, Index, View};

use super::fault::{Required, Result};
use super::function::Lowering;
use super::item::Item;
use super::layout::Form;
use crate::fir::Operation;

/// Takes the state so far and an element of each array to the next state.
type Step<'s, L> = &'s dyn Fn(&mut L, &[Value], &[Value]) -> Vec<Value>;

impl<'u> Lowering<'_, '_, 'u> {
    /// `other` is a mask or a second vector. `None` leaves the call to the runtime.
    pub fn reduce_in_order(
        &mut self,
        name: &str,
        array: &View,
        other: Option<&View>,
        call: &Operation<'_>,
    ) -> Result<Option<Item<'u>>> {
        // Release 19 compensates otherwise, and on other machines the runtime fuses its products.
        let codegen = self.source.codegen;
        let is_known = codegen.runtime().is_some_and(|runtime| runtime.version() == 22)
            && self.f.module().isa().triple().architecture == Architecture::X86_64;
        let ty = match (array.ty(), self.form_of(call.result()?)) {
            (ElementType::REAL4, Form::Scalar(F32)) if is_known => F32,
            (ElementType::REAL8, Form::Scalar(F64)) if is_known => F64,
            _ => return Ok(None),
        };
        let is_alike =
            |other: &View| (other.ty(), other.rank(), array.rank()) == (array.ty(), 1, 1);
        let (done, unusual) = match (name, other) {
            ("Sum", None) => self.compensated_sum(array, ty)?,
            ("DotProduct", Some(other)) if is_alike(other) => self.dot_product(array, other, ty)?,
            _ => return Ok(None),
        };
        let results = self.unless_unusual(unusual, call, |_| Ok(vec![done]))?;
        Ok(results.into_iter().next())
    }

    /// Kahan's sum, and whether it is NaN: an infinity on the way needs the runtime's care.
    fn compensated_sum(&mut self, array: &View, ty: Type) -> Result<(Value, Value)> {
        let zero = self.constant(ty, 0);
        let extents: Vec<_> = array.shape().collect();
        let state =
            self.fold(&[array], &extents, ty, &[zero, zero], &|this, state, elements| {
                let term = this.f.ins().fsub(elements[0], state[1]);
                let sum = this.f.ins().fadd(state[0], term);
                let added = this.f.ins().fsub(sum, state[0]);
                vec![sum, this.f.ins().fsub(added, term)]
            })?;
        Ok((state[0], self.f.ins().fcmp(FloatCC::Unordered, state[0], state[0])))
    }

    /// The product, accumulated in REAL(8), and whether the sizes differ.
    fn dot_product(&mut self, x: &View, y: &View, ty: Type) -> Result<(Value, Value)> {
        let [m, n] = [x, y].map(|vector| vector.shape().next().required());
        let (m, n) = (self.f.value(m?)?, self.f.value(n?)?);
        let (differ, count) = (self.f.ins().icmp(IntCC::NotEqual, m, n), self.f.ins().smin(m, n));
        let zero = self.constant(F64, 0);
        let state =
            self.fold(&[x, y], &[count.into()], ty, &[zero], &|this, state, elements| {
                let [x, y] = [elements[0], elements[1]]
                    .map(|x| if ty == F64 { x } else { this.f.ins().fpromote(F64, x) });
                let product = this.f.ins().fmul(x, y);
                vec![this.f.ins().fadd(state[0], product)]
            })?;
        Ok((if ty == F64 { state[0] } else { self.f.ins().fdemote(F32, state[0]) }, differ))
    }

    /// Goes through arrays in array element order.
    fn fold(
        &mut self,
        arrays: &[&View],
        extents: &[Index],
        ty: Type,
        state: &[Value],
        step: Step<'_, Self>,
    ) -> Result<Vec<Value>> {
        let starts = arrays.iter().map(|array| self.f.address(array));
        let starts = starts.collect::<fortlift::Result<Vec<_>>>()?;
        self.fold_from(arrays, extents, &starts, state, &|this, state, addresses| {
            let elements: Vec<_> = addresses.iter().map(|at| this.read(ty, (*at).into())).collect();
            step(this, state, &elements)
        })
    }

    /// The same over the first few dimensions, with a step that takes addresses.
    fn fold_from(
        &mut self,
        arrays: &[&View],
        extents: &[Index],
        starts: &[Value],
        state: &[Value],
        step: Step<'_, Self>,
    ) -> Result<Vec<Value>> {
        let Some((extent, inner)) = extents.split_last() else {
            return Ok(step(self, state, starts));
        };
        let first = [&[self.f.value(*extent)?], starts, state].concat();
        let more =
            |this: &mut Self, all: &[Value]| this.compare_with(IntCC::SignedGreaterThan, all[0], 0);
        let last = self.repeat(&first, more, |this, all| {
            let (addresses, state) = all[1..].split_at(starts.len());
            let state = this.fold_from(arrays, inner, addresses, state, step)?;
            let mut next = vec![this.f.ins().iadd_imm_s(all[0], -1)];
            for (array, address) in arrays.iter().zip(addresses) {
                let stride = this.f.value(array.dimensions()[inner.len()].stride)?;
                next.push(this.f.ins().iadd(*address, stride));
            }
            Ok([next, state].concat())
        })?;
        Ok(last[1 + starts.len()..].to_vec())
    }
}
