//! The operations on elements, as a job's nodes.

use smallvec::smallvec;

use super::functions::{complex, wide};
use super::lanes::{by_formula, element_of, is_logical, lane_of};
use crate::clif::Emitter;
use crate::error::Result;
use crate::kernel::ir::{Operation, Parts};
use crate::kernel::launch::Job;
use crate::kernel::maths::{self, formula::Number};
use crate::types::ElementType;

#[derive(Clone, Copy, Debug)]
pub(super) enum Elemental {
    /// What a kernel has a node for, unless the operands are complex or very wide.
    Basic(Operation),
    /// Takes the mask, the value for true, and that for false.
    Merge,
    Convert,
    Function(Method),
}

/// How an intrinsic function is computed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    /// From the parts of all operands. Its value is converted to the result's type.
    Formula(for<'f> fn(&[Number<'f>]) -> Number<'f>),
    Maths(maths::Function),
    /// The C library's function of that name.
    Library(&'static str),
    Nodes(fn(&mut Emitter, &mut Job, &[&Parts]) -> Result<Parts>),
}

impl Elemental {
    /// `ty` is the result's.
    pub fn lower(
        self,
        f: &mut Emitter,
        job: &mut Job,
        ty: ElementType,
        operands: &[&Parts],
    ) -> Result<Parts> {
        use Operation::*;
        let (graph, a, b) = (&mut job.graph, operands[0], operands[operands.len() - 1]);
        let all = || Vec::from_iter(operands.iter().flat_map(|parts| parts.iter().copied()));
        Ok(match self {
            Self::Convert if is_logical(ty) => a.clone(),
            Self::Convert => {
                let (lane, zero) = (lane_of(ty), graph.constant(lane_of(ty), 0));
                let parts = a.iter().map(|part| wide::convert(graph, *part, lane)).chain([zero]);
                parts.take(element_of(ty).parts()).collect()
            }
            Self::Merge => {
                operands[1].iter().zip(b).map(|(yes, no)| graph.select(a[0], *yes, *no)).collect()
            }
            Self::Basic(Multiply) if a.len() == 2 => complex::product(graph, a, b),
            Self::Basic(Divide) if a.len() == 2 => complex::quotient(graph, a, b),
            Self::Basic(Divide) if ty.kind() == 16 => wide::quotient(f, job, a[0], b[0])?,
            Self::Basic(Equal) if a.len() == 2 => {
                let [real, imaginary] = [0, 1].map(|part| graph.binary(Equal, a[part], b[part]));
                smallvec![graph.binary(And, real, imaginary)]
            }
            Self::Basic(operation) if operands.len() == 1 => {
                a.iter().map(|part| graph.unary(operation, *part)).collect()
            }
            Self::Basic(operation) => {
                a.iter().zip(b).map(|(a, b)| graph.binary(operation, *a, *b)).collect()
            }
            Self::Function(Method::Formula(formula)) => {
                let value = by_formula(graph, &all(), formula);
                smallvec![if is_logical(ty) { value } else { graph.convert(value, lane_of(ty)) }]
            }
            Self::Function(Method::Maths(function)) => smallvec![job.maths(f, function, &all())?],
            Self::Function(Method::Library(name)) => {
                let operands = Vec::from_iter(operands.iter().map(|parts| &parts[..]));
                job.call_library(f, name, element_of(ty), &operands, None)?
            }
            Self::Function(Method::Nodes(nodes)) => nodes(f, job, operands)?,
        })
    }
}
