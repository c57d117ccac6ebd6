//! Shapes, and the addresses of elements and components.

use super::boxes::{shifted_view, sized_element, view};
use super::context::{Context, Lowered};
use super::operands::{address, deferred, indices, integer_result, scalar};
use super::paths::{follow, path};
use super::vector_subscripts::through_slice;
use crate::clif::{Address, memory::advance};
use crate::compiler::analysis::Representation;
use crate::compiler::fir::{Opcode, Operation, TypeId, ValueId};
use crate::error::{Result, error};
use crate::{Bounds, Index};

/// What `fir.shape`, `fir.shift` or `fir.shape_shift` gives. Either list may be empty.
#[derive(Default)]
pub struct Shape {
    pub lower_bounds: Vec<Index>,
    pub extents: Vec<Index>,
}

/// In `field_indices`, this stands for the next operand.
const DYNAMIC: i64 = i32::MIN as i64;

impl Shape {
    /// From an operand that may be left out.
    pub fn of(cx: &mut Context, operand: &[ValueId]) -> Result<Self> {
        let Some(&value) = operand.first() else { return Ok(Self::default()) };
        let shape = deferred(cx, value)?.ok_or_else(|| cx.needs("a shape", value))?;
        let numbers = indices(cx, &shape.operands)?;
        let every_other = |from| numbers.iter().copied().skip(from).step_by(2).collect();
        match shape.opcode {
            Opcode::Shape => Ok(Self { extents: numbers, ..Self::default() }),
            Opcode::Shift => Ok(Self { lower_bounds: numbers, ..Self::default() }),
            Opcode::ShapeShift => {
                Ok(Self { lower_bounds: every_other(0), extents: every_other(1) })
            }
            _ => Err(cx.needs("a shape", value)),
        }
    }

    pub fn bounds(&self) -> impl Iterator<Item = Bounds> {
        self.extents.iter().enumerate().map(|(dimension, extent)| {
            let lower = self.lower_bounds.get(dimension).copied().unwrap_or(1.into());
            match dimension + 1 == self.extents.len() && extent.constant() == Some(-1) {
                true => Bounds::assumed_size(lower),
                false => Bounds::with_extent(lower, *extent),
            }
        })
    }
}

pub fn shape_extents(cx: &mut Context, operation: &Operation) -> Result<Vec<Lowered>> {
    let extents = Shape::of(cx, &operation.exactly::<1>()?)?.extents.into_iter();
    extents
        .zip(&operation.results)
        .map(|(extent, result)| integer_result(cx, extent, *result))
        .collect()
}

/// `fir.array_coor`.
pub fn array_element(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (array, [_, shape, slice, subscripts, lengths]) = (operation.first()?, operation.groups()?);
    let (shape, element) =
        (Shape::of(cx, shape)?, cx.types().object_element(cx.fir().type_of(array)));
    let view = if cx.fir().representation(array) == Representation::Box {
        shifted_view(cx, array, &shape.lower_bounds)?
    } else {
        let (base, element) = (scalar(cx, array)?, sized_element(cx, element, lengths, None)?);
        cx.f.embox(base, element, shape.bounds())?
    };
    let (subscripts, path) = match slice.first() {
        Some(slice) => through_slice(cx, *slice, subscripts, &shape.lower_bounds)?,
        None => (indices(cx, subscripts)?, Vec::new()),
    };
    let address = cx.f.element_address(&view, subscripts)?;
    part_at(cx, address.into(), element, &path)
}

pub fn coordinate_of(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (object, mut path) = (operation.first()?, path(cx, &operation.operands[1..])?);
    let too_short = || error!(InvalidFir, "it has too few subscripts");
    if operation.has("field_indices") {
        let mut dynamic = path.into_iter();
        let step =
            |number: &i64| if *number == DYNAMIC { dynamic.next() } else { Some(number.into()) };
        path = operation
            .integers("field_indices")?
            .iter()
            .map(step)
            .collect::<Option<_>>()
            .ok_or_else(too_short)?;
    }
    let (types, ty) = (cx.types(), cx.fir().type_of(object));
    match (cx.get(object)?, &path[..]) {
        (Lowered::Registers(parts), &[Index::Constant(at)])
            if let Some(part) = parts.get(at as usize) =>
        {
            Ok(Lowered::Registers(vec![*part]))
        }
        (&Lowered::Fixed(storage, start), _)
            if path.iter().all(|step| step.constant().is_some()) =>
        {
            Ok(Lowered::Fixed(storage, start.wrapping_add(follow(cx, types.pointee(ty), &path)?.1)))
        }
        (Lowered::Box(_), _) => {
            let view = view(cx, object)?;
            let view = cx.f.rebound(&view, vec![0; view.rank()])?;
            let (subscripts, rest) = path.split_at_checked(view.rank()).ok_or_else(too_short)?;
            let element = cx.f.element_address(&view, subscripts)?;
            part_at(cx, element.into(), types.object_element(ty), rest)
        }
        _ => address(cx, object).and_then(|start| part_at(cx, start, types.pointee(ty), &path)),
    }
}

fn part_at(cx: &mut Context, start: Address, ty: TypeId, path: &[Index]) -> Result<Lowered> {
    let (varying, fixed, _) = follow(cx, ty, path)?;
    Ok(Lowered::Address(advance(cx.f, start, varying).plus(fixed)))
}
