//! `STOP` and `RANDOM_NUMBER`, which have no result.

use super::builder::{Intrinsic, intrinsics};
use super::invoke::{Argument, object};
use super::operand::DataObject;
use super::planner::{ANY_RANK, Outcome, Planned, Planner, SCALAR, Work, require_type};
use crate::descriptor::{Actual, View};
use crate::error::ensure;
use crate::types::{Category, ElementType};

intrinsics! {
    /// `CALL RANDOM_NUMBER(HARVEST)`.
    random_number(harvest: &'e View) -> () = "RANDOM_NUMBER" ["HARVEST"], random_number;
    /// `STOP [code] [, QUIET=]`, where the code is an integer, a character or [`Actual::Absent`].
    ///
    /// It ends the process, or a guarded call. The block stays open, so end it as you would any other.
    stop(code: impl Into<Actual<'e>>) -> () = "STOP" ["CODE", "QUIET"], |p| stop(p, false);
    /// `ERROR STOP`, which is otherwise like [`stop`](Self::stop).
    error_stop(code: impl Into<Actual<'e>>) -> () =
        "ERROR STOP" ["CODE", "QUIET"], |p| stop(p, true);
}

fn nothing(work: Work) -> (Work, Outcome) {
    (work, Outcome::of(ElementType::INTEGER4, [None; 0]))
}

fn random_number<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let harvest = DataObject::View(p.view("HARVEST", ANY_RANK)?);
    let ty = harvest.ty();
    require_type("HARVEST", ty, &[Category::Real, Category::Unsigned])?;
    ensure!(
        ty.category() == Category::Unsigned || matches!(ty.kind(), 4 | 8 | 10),
        UnsupportedType,
        "Flang's runtime does not compute it for {ty}"
    );
    p.runtime("RandomNumber", ty, &[("harvest", object(harvest))]).map(nothing)
}

fn stop<'v>(p: &mut Planner<'v, '_, '_, '_>, is_error: bool) -> Planned<'v> {
    let code = p.optional("CODE", ElementType::INTEGER4, SCALAR)?;
    // With no code, `ERROR STOP` exits with 1, as Flang's does.
    let code = code.unwrap_or(DataObject::integer(i64::from(is_error)));
    let mut arguments = vec![
        (
            "is_error_stop",
            object(DataObject::Index(ElementType::LOGICAL1, i64::from(is_error).into())),
        ),
        ("quiet", object(p.logical("QUIET", SCALAR)?)),
    ];
    let (ty, is_text) = (code.ty(), code.ty() == ElementType::CHARACTER1);
    ensure!(
        is_text || ty.category() == Category::Integer,
        ArgumentType,
        "the code must be an integer or a default character, but is of {ty}"
    );
    let entry = if is_text {
        arguments.extend([("text", object(code)), ("length", Some(Argument::Length(code)))]);
        "StopStatementText"
    } else {
        arguments.push(("code", object(code)));
        "StopStatement"
    };
    p.runtime(entry, ty, &arguments).map(nothing)
}
