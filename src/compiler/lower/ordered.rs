//! Real SUM and DOT_PRODUCT as loops that round exactly as the runtime does. A vector kernel adds in
//! another order, which can change any digit of a sum whose terms cancel.

use crate::{ElementType, View};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value, types::*};
use target_lexicon::Architecture;

use super::control::Edge;
use super::fault::Result;
use super::function::Lowering;
use super::item::Item;
use super::stand_ins::Task;
use crate::compiler::fir::Operation;

/// Takes the state so far and an element of each array to the next state.
type Step<'s, L> = &'s dyn Fn(&mut L, &[Value], &[Value]) -> Vec<Value>;

fn machine_type(array: &View) -> Type {
    if array.ty() == ElementType::REAL4 { F32 } else { F64 }
}

impl<'u> Lowering<'_, '_, 'u> {
    /// `other` is a mask or a second vector. `None` leaves the call to the runtime.
    pub fn reduce_in_order(
        &mut self,
        name: &str,
        array: &View,
        other: Option<&View>,
        call: &'u Operation<'u>,
    ) -> Result<Option<Item<'u>>> {
        // Release 19 compensates otherwise, and on other machines the runtime fuses its products.
        let codegen = self.source.codegen;
        let is_known = codegen.runtime().is_some_and(|runtime| runtime.version() == 22)
            && self.f.module().isa().triple().architecture == Architecture::X86_64;
        let is_alike =
            |other: &View| (other.ty(), other.rank(), array.rank()) == (array.ty(), 1, 1);
        let task = match (name, other) {
            _ if !is_known || ![ElementType::REAL4, ElementType::REAL8].contains(&array.ty()) => {
                return Ok(None);
            }
            ("Sum", None) if array.rank() > 0 => Task::Sum,
            ("DotProduct", Some(other)) if is_alike(other) => Task::DotProduct,
            _ => return Ok(None),
        };
        Ok(self.call_stand_in(task, (array.ty(), array.rank()), call)?.pop())
    }

    /// Kahan's sum. An infinity on the way makes it NaN, and is unusual.
    pub fn compensated_sum(&mut self, array: &View, unusual: &Edge) -> Result<Value> {
        let zero = self.constant(machine_type(array), 0);
        let state = self.fold(&[array], &[zero, zero], &|this, state, elements| {
            let term = this.f.ins().fsub(elements[0], state[1]);
            let sum = this.f.ins().fadd(state[0], term);
            let added = this.f.ins().fsub(sum, state[0]);
            vec![sum, this.f.ins().fsub(added, term)]
        })?;
        let is_nan = self.f.ins().fcmp(FloatCC::Unordered, state[0], state[0]);
        self.follow_if(is_nan, unusual);
        Ok(state[0])
    }

    /// Of vectors of one size, accumulated in REAL(8).
    pub fn dot_product(&mut self, x: &View, y: &View) -> Result<Value> {
        let (is_wide, zero) = (machine_type(x) == F64, self.constant(F64, 0));
        let state = self.fold(&[x, y], &[zero], &|this, state, elements| {
            let [x, y] = [elements[0], elements[1]]
                .map(|x| if is_wide { x } else { this.f.ins().fpromote(F64, x) });
            let product = this.f.ins().fmul(x, y);
            vec![this.f.ins().fadd(state[0], product)]
        })?;
        Ok(if is_wide { state[0] } else { self.f.ins().fdemote(F32, state[0]) })
    }

    /// Goes through arrays of one shape in array element order.
    fn fold(
        &mut self,
        arrays: &[&View],
        state: &[Value],
        step: Step<'_, Self>,
    ) -> Result<Vec<Value>> {
        let starts = arrays.iter().map(|array| self.f.address(array));
        let starts = starts.collect::<crate::Result<Vec<_>>>()?;
        self.fold_from(arrays, arrays[0].rank(), &starts, state, step)
    }

    /// The same over the first few dimensions.
    fn fold_from(
        &mut self,
        arrays: &[&View],
        rank: usize,
        starts: &[Value],
        state: &[Value],
        step: Step<'_, Self>,
    ) -> Result<Vec<Value>> {
        let Some(outer) = rank.checked_sub(1) else {
            let ty = machine_type(arrays[0]);
            let elements: Vec<_> = starts.iter().map(|at| self.read(ty, (*at).into())).collect();
            return Ok(step(self, state, &elements));
        };
        let first =
            [&[self.f.value(arrays[0].dimensions()[outer].extent)?], starts, state].concat();
        let more =
            |this: &mut Self, all: &[Value]| this.compare_with(IntCC::SignedGreaterThan, all[0], 0);
        let last = self.repeat(&first, more, |this, all| {
            let (addresses, state) = all[1..].split_at(starts.len());
            let state = this.fold_from(arrays, outer, addresses, state, step)?;
            let mut next = vec![this.f.ins().iadd_imm_s(all[0], -1)];
            for (array, address) in arrays.iter().zip(addresses) {
                let stride = this.f.value(array.dimensions()[outer].stride)?;
                next.push(this.f.ins().iadd(*address, stride));
            }
            Ok([next, state].concat())
        })?;
        Ok(last[1 + starts.len()..].to_vec())
    }
}
