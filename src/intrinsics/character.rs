//! The character intrinsics. All but `TRIM` and `REPEAT` are elemental.

use super::builder::{Intrinsic, intrinsic, intrinsics};
use super::invoke::{Argument, object};
use super::planner::{ANY_RANK, Outcome, Planned, Planner, SCALAR, Work, require_type};
use super::{check::Range, elementwise::compared, elementwise::comparison, operand::DataObject};
use crate::clif::{Emitter, Index};
use crate::descriptor::{Actual, Scalar, Temporary};
use crate::error::{ErrorKind, Result, ensure};
use crate::types::{Category, ElementType};

intrinsics! {
    /// `TRIM(STRING)`.
    trim(string: impl Into<Actual<'e>>) -> Temporary = "TRIM" ["STRING"], trim;
    /// `ADJUSTL(STRING)`.
    adjustl(string: impl Into<Actual<'e>>) -> Temporary =
        "ADJUSTL" ["STRING"], |p| adjust(p, "Adjustl");
    /// `ADJUSTR(STRING)`.
    adjustr(string: impl Into<Actual<'e>>) -> Temporary =
        "ADJUSTR" ["STRING"], |p| adjust(p, "Adjustr");
    /// `LEN_TRIM(STRING [, KIND])`. For an array, ask for a [`temporary`](Intrinsic::temporary).
    len_trim(string: impl Into<Actual<'e>>) -> Scalar =
        "LEN_TRIM" ["STRING", "KIND"], |p| search(p, "LenTrim", None);
    /// `INDEX(STRING, SUBSTRING [, BACK, KIND])`. For arrays, ask for a
    /// [`temporary`](Intrinsic::temporary).
    index(string: impl Into<Actual<'e>>, substring: impl Into<Actual<'e>>) -> Scalar =
        "INDEX" ["STRING", "SUBSTRING", "BACK", "KIND"], |p| search(p, "Index", Some("substring"));
    /// `SCAN(STRING, SET [, BACK, KIND])`. For arrays, ask for a
    /// [`temporary`](Intrinsic::temporary).
    scan(string: impl Into<Actual<'e>>, set: impl Into<Actual<'e>>) -> Scalar =
        "SCAN" ["STRING", "SET", "BACK", "KIND"], |p| search(p, "Scan", Some("set"));
    /// `VERIFY(STRING, SET [, BACK, KIND])`. For arrays, ask for a
    /// [`temporary`](Intrinsic::temporary).
    verify(string: impl Into<Actual<'e>>, set: impl Into<Actual<'e>>) -> Scalar =
        "VERIFY" ["STRING", "SET", "BACK", "KIND"], |p| search(p, "Verify", Some("set"));
    /// An `INTEGER(1)` that is -1 if `x < y`, 0 if `x == y` and 1 if `x > y`, with the shorter padded
    /// by blanks. For arrays, ask for a [`temporary`](Intrinsic::temporary).
    compare_strings(x: impl Into<Actual<'e>>, y: impl Into<Actual<'e>>) -> Scalar =
        "character comparison" ["X", "Y"], compare;
}

impl<'a, 'f> Emitter<'a, 'f> {
    /// `REPEAT(STRING, NCOPIES)`.
    pub fn repeat<'e>(
        &'e mut self,
        string: impl Into<Actual<'e>>,
        ncopies: impl Into<Index>,
    ) -> Intrinsic<'e, 'a, 'f, Temporary> {
        intrinsic(
            self,
            "REPEAT",
            &["STRING", "NCOPIES"],
            repeat,
            &[string.into(), ncopies.into().into()],
        )
    }
}

impl<'v> Planner<'v, '_, '_, '_> {
    fn string(
        &mut self,
        keyword: &str,
        ranks: std::ops::RangeInclusive<usize>,
    ) -> Result<DataObject<'v>> {
        let string = self.required(keyword, ElementType::INTEGER4, ranks)?;
        require_type(keyword, string.ty(), &[Category::Character]).map(|()| string)
    }

    /// The second argument, which is of the first one's kind.
    fn other_string(&mut self, first: DataObject) -> Result<DataObject<'v>> {
        let keyword = self.request.keywords[1];
        let (second, ty) = (self.string(keyword, ANY_RANK)?, first.ty());
        ensure!(second.ty() == ty, ArgumentType, "{keyword} is of {}, not {ty}", second.ty());
        Ok(second)
    }

    /// The shape of the arrays among the first arguments. The runtime would read past the smaller.
    fn elemental(&mut self, operands: &[Option<DataObject>]) -> Result<Vec<Index>> {
        let mut shape = Vec::new();
        for (keyword, operand) in self.request.keywords.iter().zip(operands) {
            match operand {
                Some(operand) if shape.is_empty() => shape = operand.shape(),
                Some(operand) => self.conform(keyword, *operand, shape.clone(), false)?,
                None => {}
            }
        }
        Ok(shape)
    }
}

fn trim<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let string = p.string("STRING", SCALAR)?;
    let work = p.runtime("Trim", string.ty(), &[("string", object(string))])?;
    Ok((work, Outcome::of(string.ty(), string.shape())))
}

fn repeat<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let (string, copies) = (p.string("STRING", SCALAR)?, p.index("NCOPIES")?.unwrap_or(0.into()));
    p.check(ErrorKind::ArgumentValue, Range::at_least(copies, 0, "NCOPIES={} is negative"))?;
    p.require_size(&[Some(copies)], string)?;
    let arguments = [("string", object(string)), ("ncopies", object(DataObject::integer(copies)))];
    Ok((p.runtime("Repeat", string.ty(), &arguments)?, Outcome::of(string.ty(), string.shape())))
}

fn adjust<'v>(p: &mut Planner<'v, '_, '_, '_>, entry: &str) -> Planned<'v> {
    let string = p.string("STRING", ANY_RANK)?;
    let work = p.runtime(entry, string.ty(), &[("string", object(string))])?;
    Ok((work, Outcome::like(string, string.shape())))
}

/// `other` names the entry's parameter for a second string.
fn search<'v>(
    p: &mut Planner<'v, '_, '_, '_>,
    entry: &str,
    other: Option<&'static str>,
) -> Planned<'v> {
    let string = p.string("STRING", ANY_RANK)?;
    let second = other.map(|_| p.other_string(string)).transpose()?;
    let (back, result) = (p.logical("BACK", ANY_RANK)?, p.kind()?);
    let shape = p.elemental(&[Some(string), second, back])?;
    let mut arguments = vec![("string", object(string)), ("back", object(back))];
    arguments.extend(other.map(|name| (name, object(second))));
    let entry = if shape.is_empty() {
        arguments.push(("length", Some(Argument::Length(string))));
        arguments.push(("other_length", second.map(Argument::Length)));
        &format!("{entry}{}", string.ty().kind())
    } else {
        arguments.push(("kind", object(DataObject::integer(i64::from(result.kind())))));
        entry
    };
    Ok((p.runtime(entry, string.ty(), &arguments)?, Outcome::of(result, shape)))
}

fn compare<'v>(p: &mut Planner<'v, '_, '_, '_>) -> Planned<'v> {
    let x = p.string("X", ANY_RANK)?;
    let y = p.other_string(x)?;
    let shape = p.elemental(&[Some(x), Some(y)])?;
    let (entry, arguments) = comparison(x, y);
    let call = p.runtime(&entry, x.ty(), &arguments)?;
    let work = if shape.is_empty() { call } else { Work::loops(move |f| compared(f, x, y)) };
    Ok((work, Outcome::of(ElementType::INTEGER1, shape)))
}
