//! The loops along one line: each version's, and the scalar loop that takes what they leave.

use super::code::Code;
use super::line::{Line, Task, stride_of};
use super::machine::{Relation::*, Test, Value, Values, Word};
use super::site::Site;
use super::walk::{Axis, Cursor, Junction, each, unless_short};
use crate::kernel::schedule::{Access, Version};

/// Gives the state after the line. `start` is for reductions that go in order, which have no versions.
pub fn sweep(
    code: &mut Code,
    task: &Task,
    axis: &Axis,
    addresses: &[Word],
    start: &[Value],
) -> Values {
    let axis = axis.only(&task.plan.uses);
    let start = Cursor::new(&axis, addresses, start);
    let mut versions = Vec::new();
    for version in &task.plan.versions {
        let misfits = misfits(task, version, &axis);
        let (is_sure, is_ruled_out) =
            (misfits.is_empty(), misfits.iter().any(|it| it.answer() == Some(true)));
        versions.extend((!is_ruled_out).then_some((version, misfits)));
        if is_sure && !version.accesses.contains(&Access::SameOrAdjacent) {
            break;
        }
    }
    let Some(first) = versions.first() else {
        return scalar_loop(code, task, start, &axis.strides);
    };

    let (done, total) = code.label_like(&start.state);
    let rest = Junction::new(code, &start, &axis.strides);
    let is_rest_usual = !first.0.masks_tail;
    let mut is_rest_reached = task.retreats;
    let mut attempt = |code: &mut Code, version: Option<&(&Version, Vec<Test>)>| {
        let Some((version, misfits)) = version else {
            is_rest_reached = true;
            rest.go(code, start.clone());
            return None;
        };
        let next = code.new_label();
        code.jump_if_any(misfits, next, &[]);
        let line = Line::new(task, version, &axis);
        let start = line.stand_still(code, start.clone(), next);
        let end = line.run(code, start, &rest);
        is_rest_reached |= !version.masks_tail;
        if version.masks_tail {
            code.jump(done, &end.state)
        } else {
            rest.go(code, end)
        }
        (!misfits.is_empty() || version.accesses.contains(&Access::SameOrAdjacent)).then_some(next)
    };
    let (mut next, mut others) = (attempt(code, Some(first)), versions[1..].iter());
    while let Some(label) = next {
        next = code.aside(label, |code| attempt(code, others.next()));
    }

    let finish = |code: &mut Code| {
        code.jump_if(Less.of(rest.cursor.left, 1), done, &rest.cursor.state);
        let start = rest.cursor.with(task.tally.identity(code, 1));
        let end = Line::scalar(task, &axis.strides).rounds(code, start, 1, 1.into(), None);
        let total = task.tally.merged(code, &rest.cursor.state, &end.state);
        code.jump(done, &total);
    };
    if is_rest_usual {
        code.resume_at(rest.label);
        finish(code);
    } else if is_rest_reached {
        code.aside(rest.label, finish);
    }
    code.resume_at(done);
    total
}

fn scalar_loop(code: &mut Code, task: &Task, start: Cursor, strides: &[Word]) -> Values {
    let line = Line::scalar(task, strides);
    if start.left.constant().is_some() {
        let site = Site::one(task.scope, &start.addresses);
        return each(code, start, strides, &mut |code, at| line.round(code, &site, at, 1, None));
    }
    unless_short(code, start, strides, 1, |code, start| line.rounds(code, start, 1, 1.into(), None))
        .state
}

/// The tests that show that a version is not for these strides.
fn misfits(task: &Task, version: &Version, axis: &Axis) -> Vec<Test> {
    let operands = task.scope.kernel.operands.iter().zip(&version.accesses).zip(&axis.strides);
    let tests = operands.filter_map(|((operand, access), stride)| {
        Some(NotEqual.of(*stride, stride_of(*access, operand.element)?))
    });
    tests.filter(|test| test.answer() != Some(false)).collect()
}
