//! Hands long contiguous lines to the host's widest vectors, which Cranelift cannot express.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, Value};
use target_lexicon::Architecture;

use super::expression::{Expression, Operation, Term};
use super::fold::Description;
use super::lanes::{bytes, load_pack};
use super::nest::{Nest, has_strides};
use crate::clif::control::{continue_in, jump, leave_on, leave_unless};
use crate::clif::index::{compare, materialize};
use crate::clif::memory::{resolve, stack};
use crate::clif::symbols::{call_address, hook, is_position_independent};
use crate::clif::{DATA, Emitter, Flag, Index, symbols, walk::Axis};
use crate::error::Result;
use crate::types::ElementType;

/// Below this the call costs more than the width saves.
const LEAST_BYTES: i64 = 256;

/// What one of the host's loops makes of its two operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leaf {
    Sum,
    Max,
    Min,
    MaskedSum,
    MaskedMax,
    MaskedMin,
    Dot,
    Squares,
    Count,
}

impl Leaf {
    pub const NAMES: [(Self, &str); 9] = [
        (Self::Sum, "sum"),
        (Self::Max, "max"),
        (Self::Min, "min"),
        (Self::MaskedSum, "masked_sum"),
        (Self::MaskedMax, "masked_max"),
        (Self::MaskedMin, "masked_min"),
        (Self::Dot, "dot"),
        (Self::Squares, "squares"),
        (Self::Count, "count"),
    ];

    /// The weak symbol by which generated code asks the host for this loop.
    pub fn symbol(self, ty: ElementType) -> String {
        format!(
            "fortlift_wide_{}_{}{}",
            Self::NAMES[self as usize].1,
            ty.category().name(),
            ty.kind()
        )
    }
}

fn operand(expression: &Expression) -> Option<usize> {
    if let Term::Operand(place) = expression.term() { Some(*place) } else { None }
}

/// The operand behind a mask of the default kind.
fn default_logical(mask: &Expression) -> Option<usize> {
    match mask.term() {
        Term::Apply(Operation::Convert, from) => default_logical(&from[0]),
        _ => operand(mask).filter(|_| mask.ty() == ElementType::LOGICAL4),
    }
}

/// The leaf for a fold, and its two operands.
fn leaf(description: &Description) -> Option<(Leaf, [usize; 2])> {
    use Operation::*;
    let (term, ty) = (&description.term, description.identity.ty());
    let numbers =
        [ElementType::REAL4, ElementType::REAL8, ElementType::INTEGER4, ElementType::INTEGER8];
    let is_number = numbers.contains(&ty);
    let (fold, masked) = match description.combine {
        Add => (Leaf::Sum, Leaf::MaskedSum),
        Max => (Leaf::Max, Leaf::MaskedMax),
        Min => (Leaf::Min, Leaf::MaskedMin),
        _ => return None,
    };
    Some(match term.term() {
        Term::Operand(only) if is_number || ty.real_part().is_some() => (fold, [*only; 2]),
        Term::Apply(Multiply, factors) if fold == Leaf::Sum && is_number => {
            let (a, b) = (operand(&factors[0])?, operand(&factors[1])?);
            (if a == b { Leaf::Squares } else { Leaf::Dot }, [a, b])
        }
        Term::Apply(Merge, choice) if is_number => {
            let mask = default_logical(&choice[2])?;
            match (choice[0].term(), choice[1].term(), description.identity.term()) {
                (_, Term::Constant(a), Term::Constant(b)) if a != b => return None,
                (Term::Operand(value), Term::Constant(_), _) => (masked, [*value, mask]),
                (Term::Constant(1), Term::Constant(0), _)
                    if fold == Leaf::Sum && numbers[2..].contains(&ty) =>
                {
                    (Leaf::Count, [mask; 2])
                }
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// Lets the host fold a contiguous line. Gives the block that then gets the result, and leaves
/// the builder where the host has declined.
pub(super) fn offer_line(
    f: &mut Emitter,
    description: &Description,
    line: &Nest,
    contiguous: Flag,
) -> Result<Option<Block>> {
    let (ty, strides) = (description.identity.ty(), line.axes[0].strides.iter());
    let once = Axis { extent: 1.into(), strides: strides.map(|_| 0.into()).collect() };
    let mut place = None;
    let result = |f: &mut Emitter| (*place.insert(stack(f, 16, 16)), 0.into());
    let declined = call_leaf(f, description, line, contiguous, &once, result)?;
    let Some((declined, place)) = declined.zip(place) else { return Ok(None) };
    let (total, finished) = (load_pack(f, ty, place.into(), 1, DATA), f.builder.create_block());
    for part in &total {
        f.builder.append_block_param(finished, f.type_of(*part));
    }
    jump(f, finished, &total);
    continue_in(f, declined);
    Ok(Some(finished))
}

/// The same for one line at each step of `row`, each into the last operand. The block takes nothing.
pub(super) fn offer_lines(
    f: &mut Emitter,
    description: &Description,
    line: &Nest,
    row: &Axis,
) -> Result<Option<Block>> {
    let sources = line.without_destination();
    let contiguous = has_strides(f, &sources.axes[0], &sources.adjacent_strides(1));
    let last = sources.types.len();
    let result = |f: &mut Emitter| (resolve(f, line.addresses[last]), row.strides[last]);
    let declined = call_leaf(f, description, &sources, contiguous, row, result)?;
    Ok(declined.map(|declined| {
        let finished = f.builder.create_block();
        jump(f, finished, &[]);
        continue_in(f, declined);
        finished
    }))
}

/// Calls the leaf if the lines are long and the host has one, and otherwise goes to the block that
/// it gives. With `None` it has emitted nothing. `result` gives an address and a stride.
fn call_leaf(
    f: &mut Emitter,
    description: &Description,
    line: &Nest,
    contiguous: Flag,
    row: &Axis,
    result: impl FnOnce(&mut Emitter) -> (Value, Index),
) -> Result<Option<Block>> {
    let (axis, ty) = (&line.axes[0], description.identity.ty());
    let wanted = cfg!(feature = "wide")
        && f.codegen.wide_vectors
        && !is_position_independent(f)
        && f.target().triple().architecture == Architecture::X86_64
        && axis.extent.constant().is_none()
        && !axis.strides.contains(&0.into());
    let Some((leaf, [a, b])) = leaf(description).filter(|_| wanted) else { return Ok(None) };
    let declined = f.builder.create_block();
    let short = compare(f, IntCC::SignedLessThan, axis.extent, LEAST_BYTES / bytes(ty));
    leave_on(f, short, declined);
    leave_unless(f, contiguous, declined);

    let signature = symbols::signature(f, &[f.pointer; 8], &[]);
    let leaf = hook(f, &leaf.symbol(ty), &signature)?.map_or(0.into(), Index::from);
    let absent = compare(f, IntCC::Equal, leaf, 0);
    leave_on(f, absent, declined);
    let (result, result_stride) = result(f);
    let addresses = [resolve(f, line.addresses[a]), resolve(f, line.addresses[b]), result];
    let numbers = [axis.extent, row.extent, row.strides[a], row.strides[b], result_stride];
    let arguments = [&addresses[..], &numbers.map(|number| materialize(f, number))].concat();
    let leaf = materialize(f, leaf);
    call_address(f, leaf, signature, &arguments);
    Ok(Some(declined))
}
