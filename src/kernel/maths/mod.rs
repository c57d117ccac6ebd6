//! Elementary functions of reals as a kernel's nodes, within 2 ULP and with IEEE's special values.
//!
//! They use no table and almost no branch, so an element's value is the same at any vector width.
//! `tools/coefficients.py` derives their constants.

mod coefficients;
mod exponential;
pub(crate) mod formula;
mod logarithm;
mod trigonometric;

use super::ir::{Graph, Lane, NodeId};
use formula::with_formula;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Exp,
    Log,
    Log10,
    Power,
    Sin,
    Cos,
    Tanh,
    Atan2,
    Erf,
}

/// Gives the value. It may also give a mask of the lanes that are beyond the method, and the name of
/// the C function for those.
pub(super) fn apply(
    graph: &mut Graph,
    has_fma: bool,
    function: Function,
    operands: &[NodeId],
) -> (NodeId, Option<(NodeId, &'static str)>) {
    use Function::*;
    with_formula(graph, has_fma, |formula| {
        let lane = formula.number(operands[0]).lane();
        // In doubles these need no second word of precision, and the others no FMA.
        let widens = lane.bytes == 4 && (matches!(function, Log10 | Power) || !has_fma);
        let [x, y] = [operands[0], operands[operands.len() - 1]]
            .map(|it| formula.number(it).convert(if widens { Lane::F64 } else { lane }));
        let value = match function {
            Exp => exponential::exp(x),
            Log => logarithm::log(x),
            Log10 => logarithm::log10(x, widens),
            Power => exponential::power(x, y, widens),
            Sin | Cos => trigonometric::sine(x, function == Cos),
            Tanh => exponential::tanh(x),
            Atan2 => trigonometric::atan2(x, y),
            Erf => exponential::erf(x),
        };
        let name = [(Sin, "sin"), (Cos, "cos")].into_iter().find(|it| it.0 == function);
        (value.convert(lane).node, name.map(|it| (trigonometric::is_beyond(x).node, it.1)))
    })
}
