//! Where a nest's code goes: in line if it is small and constant, else in a function that the
//! module has once.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use cranelift_codegen::isa::CallConv;

use super::expression::{Expression, Term};
use super::lanes::{Pack, bytes};
use super::nest::Nest;
use crate::clif::index::materialize;
use crate::clif::memory::resolve;
use crate::clif::{Emitter, Index, define::helper, symbols, symbols::call_function};
use crate::error::Result;

const MAX_INLINE_ELEMENTS: i64 = 16;
const MAX_INLINE_NODES: i64 = 256;

impl Nest {
    pub fn nodes(&self) -> usize {
        self.expressions().map(Expression::size).sum()
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        std::iter::once(&self.value).chain(&self.mask)
    }

    fn is_small(&self) -> bool {
        let nodes = self.nodes();
        let rounds = (self.axes.iter())
            .try_fold(1_i64, |rounds, axis| rounds.checked_mul(axis.extent.constant()?.max(1)));
        rounds.is_some_and(|rounds| {
            rounds <= MAX_INLINE_ELEMENTS.min(MAX_INLINE_NODES / nodes as i64)
        })
    }

    /// Whether a stride is part of the kernel and not an argument: it is, if that saves a loop.
    fn is_fixed(&self, axis: usize, operand: usize) -> bool {
        let stride = self.axes[axis].strides[operand];
        stride == 0.into() || axis < 2 && stride == bytes(self.types[operand]).into()
    }

    /// The nest with each of a kernel's arguments replaced, always in the same order.
    fn with_arguments(&self, replace: &mut dyn FnMut(Index) -> Value) -> Result<Self> {
        let mut nest = self.clone();
        for address in &mut nest.addresses {
            *address = replace(address.base.into()).into();
        }
        for (position, axis) in nest.axes.iter_mut().enumerate() {
            axis.extent = replace(axis.extent).into();
            for (operand, stride) in axis.strides.iter_mut().enumerate() {
                if !self.is_fixed(position, operand) {
                    *stride = replace(*stride).into();
                }
            }
        }
        for expression in std::iter::once(&mut nest.value).chain(&mut nest.mask) {
            *expression = expression.replace(&mut |leaf| {
                let Term::Scalar(values) = leaf.term() else { return Ok(None) };
                Ok(Some(Term::Scalar(
                    values.iter().map(|value| replace((*value).into())).collect(),
                )))
            })?;
        }
        Ok(nest)
    }

    /// Two hashes of all that the code depends on.
    fn digest(&self, settings: impl Hash) -> [u64; 2] {
        let mut hasher = DefaultHasher::new();
        (settings, &self.types, self.axes.len(), self.mask.is_some()).hash(&mut hasher);
        for (position, axis) in self.axes.iter().enumerate() {
            for (operand, stride) in axis.strides.iter().enumerate() {
                self.is_fixed(position, operand).then_some(stride).hash(&mut hasher);
            }
        }
        self.expressions().for_each(|expression| expression.hash_structure(&mut hasher));
        [0, 1].map(|round| {
            hasher.write_u8(round);
            hasher.finish()
        })
    }
}

/// Runs `body` on the nest. `name` must tell apart all bodies, and all that they capture.
pub(super) fn kernel(
    f: &mut Emitter,
    name: std::fmt::Arguments,
    nest: &Nest,
    results: &[Type],
    body: impl FnOnce(&mut Emitter, &Nest) -> Result<Pack>,
) -> Result<Pack> {
    if nest.is_small() {
        return body(f, nest);
    }
    let (mut nest, mut arguments) = (nest.clone(), Pack::new());
    nest.addresses.iter_mut().for_each(|address| *address = resolve(f, *address).into());
    nest.with_arguments(&mut |index| {
        let value = if let Index::Value(value) = index { value } else { materialize(f, index) };
        arguments.push(value);
        value
    })?;
    let types: Vec<_> = arguments.iter().map(|value| f.type_of(*value)).collect();
    let [high, low] = nest.digest((f.codegen.wide_vectors, &types));
    let name = format!("fortlift.{name}.{high:016x}{low:016x}");
    let mut signature = symbols::signature(f, &in_words(&types), &in_words(results));
    if signature.call_conv == CallConv::WindowsFastcall && results.len() > 1 {
        // Windows returns one real at most. Only generated code calls a kernel.
        signature.call_conv = CallConv::SystemV;
    }
    let function = helper(f, &name, &signature, |f, parameters| {
        let (parameters, mut next) = (join_words(f, parameters, &types), 0..);
        let nest = nest.with_arguments(&mut |_| parameters[next.next().unwrap_or_default()])?;
        let results = body(f, &nest)?;
        Ok(split_words(f, &results))
    })?;
    let arguments = split_words(f, &arguments);
    let words = call_function(f, function, &arguments);
    Ok(join_words(f, &words, results))
}

fn split_words(f: &mut Emitter, values: &[Value]) -> Vec<Value> {
    let mut words = Vec::with_capacity(values.len());
    for value in values {
        match f.type_of(*value) {
            types::I128 => words.extend(<[Value; 2]>::from(f.ins().isplit(*value))),
            _ => words.push(*value),
        }
    }
    words
}

fn join_words(f: &mut Emitter, mut words: &[Value], types: &[Type]) -> Pack {
    let joined = types.iter().map(|ty| {
        let (value, used) = match *ty {
            types::I128 => (f.ins().iconcat(words[0], words[1]), 2),
            _ => (words[0], 1),
        };
        words = &words[used..];
        value
    });
    joined.collect()
}

/// An `i128` in a signature would need an ISA flag on x86-64.
fn in_words(types: &[Type]) -> Vec<Type> {
    let words = |ty: &Type| match *ty {
        types::I128 => std::iter::repeat_n(types::I64, 2),
        other => std::iter::repeat_n(other, 1),
    };
    types.iter().flat_map(words).collect()
}
