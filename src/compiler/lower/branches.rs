//! The operations that end a block of a function.

use cranelift_codegen::ir::{InstBuilder, TrapCode, Value, condcodes::IntCC};
use cranelift_frontend::Switch;

use super::aggregates::store_at;
use super::context::{Context, Lowered};
use super::frame::release_to;
use super::labels::Label;
use super::numbers::{compare_with, wrap};
use super::operands::{condition, scalar};
use super::polymorphism::has_type;
use super::transfer::{argument, parts};
use crate::compiler::fir::{Attribute, Opcode, Operation, Type, ValueId, literals};
use crate::error::{Result, ensure, error};

const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

pub fn terminator(
    cx: &mut Context,
    operation: &Operation,
    targets: &[&Label],
    heads_loop: bool,
) -> Result<()> {
    match (operation.opcode, targets) {
        (Opcode::Return, []) => leave(cx, operation)?,
        (Opcode::Unreachable, []) => _ = cx.f.ins().trap(UNREACHABLE),
        (Opcode::Branch, [target]) => {
            parts(cx, &operation.operands).and_then(|it| target.jump(cx.f, &it))?
        }
        (Opcode::BranchIf, [yes, no]) => {
            let ([_, for_yes, for_no], mut holds) =
                (operation.groups()?, condition(cx, operation.first()?)?);
            let mut edge = |to: &Label, values| {
                Ok::<_, crate::Error>((
                    to.block,
                    parts(cx, values).and_then(|it| to.arguments(cx.f, &it))?,
                ))
            };
            let (mut yes, mut no) = (edge(yes, for_yes)?, edge(no, for_no)?);
            // Cranelift visits the second target first, and hoists only until it has left the loop.
            if heads_loop {
                (holds, yes, no) = (compare_with(cx.f, IntCC::Equal, holds, 0), no, yes);
            }
            cx.f.ins().brif(holds, yes.0, &yes.1, no.0, &no.1);
        }
        (Opcode::Select | Opcode::SelectCase, _) => select(cx, operation, targets)?,
        _ => return Err(error!(InvalidFir, "it cannot end this block")),
    }
    Ok(())
}

fn leave(cx: &mut Context, operation: &Operation) -> Result<()> {
    let signature =
        cx.frame.signature.clone().ok_or_else(|| error!(InvalidFir, "it is in no function"))?;
    let result = signature
        .plan
        .prototype()
        .result()
        .map(|ty| argument(cx, operation.first()?, ty))
        .transpose()?;
    if let Some(address) = cx.frame.result_address
        && !cx.facts.result.contains(&operation.first()?)
    {
        store_at(cx, operation.first()?, address.into())?;
    }
    let start = super::notes::mark(cx);
    super::holdings::end(cx);
    release_to(cx, cx.frame.automatics.map(|automatics| automatics.base));
    super::notes::as_scratch(cx, start);
    cx.frame.host.into_iter().try_for_each(|host| cx.f.leave_host(host))?;
    cx.f.leave(&signature.plan, result)
}

/// Computed GO TO, SELECT CASE, SELECT RANK and SELECT TYPE.
fn select(cx: &mut Context, operation: &Operation, targets: &[&Label]) -> Result<()> {
    let (selector, [_, bounds, arguments]) = (operation.first()?, operation.groups()?);
    let (tags, arguments) =
        (operation.list("case_tags")?, operation.split(arguments, "target_operand_offsets")?);
    let bounds = match operation.opcode {
        Opcode::SelectCase => operation.split(bounds, "compare_operand_offsets")?,
        _ => vec![&[][..]; tags.len()],
    };
    let agree = [targets.len(), arguments.len(), bounds.len()] == [tags.len(); 3];
    ensure!(agree && !tags.is_empty(), InvalidFir, "its cases and its targets differ in number");

    let mut cases: Vec<_> = (0..tags.len()).collect();
    cases.sort_by_cached_key(|case| match tags[*case] {
        Attribute::Unit => u32::MAX,
        // Of the CLASS IS guards that match, the most extended type wins (F2018 11.1.11.2).
        Attribute::TypeGuard { ty, exact: false } => u32::MAX - 1 - cx.unit.ancestor_count(ty),
        _ => 0,
    });
    let last = cases[tags.len() - 1];
    if let Some(switch) = jump_table(cx, operation, &cases[..tags.len() - 1], &bounds, targets) {
        let value = scalar(cx, selector)?;
        switch.emit(cx.f.builder, value, targets[last].block);
        return Ok(());
    }
    for &case in &cases[..tags.len() - 1] {
        let matches = match tags[case] {
            Attribute::TypeGuard { ty, exact } => has_type(cx, selector, ty, exact)?,
            _ => in_range(cx, selector, &tags[case], bounds[case])?,
        };
        let values = parts(cx, arguments[case])?;
        targets[case].jump_if(cx.f, matches, &values)?;
    }
    parts(cx, arguments[last]).and_then(|values| targets[last].jump(cx.f, &values))
}

/// With `-O`, for many cases that are a few constants each, and pass nothing to their blocks.
fn jump_table(
    cx: &Context,
    operation: &Operation,
    cases: &[usize],
    bounds: &[&[ValueId]],
    targets: &[&Label],
) -> Option<Switch> {
    const LEAST_CASES: usize = 5;
    const LONGEST_RANGE: i128 = 64;
    let (tags, ty) = (operation.list("case_tags").ok()?, cx.fir().kind_of(operation.first().ok()?));
    let &Type::Integer { bits: bits @ 8..=64, unsigned: false } = ty else { return None };
    let is_plain = targets.iter().all(|it| it.is_bare())
        && operation.groups().is_ok_and(|[_, _, given]| given.is_empty());
    (cx.facts.is_optimised && cases.len() >= LEAST_CASES && is_plain).then_some(())?;
    let constant = |value| {
        if let Ok(Lowered::Constant(number)) = cx.get(value) { Some(*number) } else { None }
    };
    let mut switch = Switch::new();
    for &case in cases {
        let (low, high) = match (&tags[case], bounds[case]) {
            (Attribute::Dialect { name, .. }, &[point]) if &**name == "#fir.point" => {
                (point, point)
            }
            (Attribute::Dialect { name, .. }, &[low, high]) if &**name == "#fir.interval" => {
                (low, high)
            }
            _ => return None,
        };
        let (low, high) = constant(low)
            .zip(constant(high))
            .filter(|(low, high)| high.saturating_sub(*low) < LONGEST_RANGE)?;
        for key in (low..=high).map(|it| wrap(it, bits, true) as u128) {
            if !switch.entries().contains_key(&key) {
                switch.set_entry(key, targets[case].block);
            }
        }
    }
    Some(switch)
}

fn in_range(
    cx: &mut Context,
    selector: ValueId,
    tag: &Attribute,
    bounds: &[ValueId],
) -> Result<Value> {
    let fir = cx.fir();
    let at_least = match fir.kind_of(selector) {
        Type::Integer { unsigned: true, .. } => IntCC::UnsignedGreaterThanOrEqual,
        Type::Integer { .. } | Type::Logical { .. } => IntCC::SignedGreaterThanOrEqual,
        _ => return Err(cx.needs("an integer", selector)),
    };
    if let Some(bound) =
        bounds.iter().find(|it| fir.representation(**it) != fir.representation(selector))
    {
        return Err(cx.needs("a bound of the selector's type", *bound));
    }
    let (value, bounds, f) = (scalar(cx, selector)?, parts(cx, bounds)?, &mut *cx.f);
    let kind = if let Attribute::Dialect { name, .. } = tag { &**name } else { "" };
    Ok(match (tag, kind, &bounds[..]) {
        (Attribute::Number(text), _, []) if let Some(point) = literals::integer(text) => {
            compare_with(f, IntCC::Equal, value, point)
        }
        (_, "#fir.point", &[point]) => f.ins().icmp(IntCC::Equal, value, point),
        (_, "#fir.lower", &[low]) => f.ins().icmp(at_least, value, low),
        (_, "#fir.upper", &[high]) => f.ins().icmp(at_least, high, value),
        (_, "#fir.interval", &[low, high]) => {
            let (above, below) =
                (f.ins().icmp(at_least, value, low), f.ins().icmp(at_least, high, value));
            f.ins().band(above, below)
        }
        _ => return Err(error!(InvalidFir, "a case has bounds that its tag does not take")),
    })
}
