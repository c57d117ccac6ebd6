//! The operations that make boxes.

use cranelift_codegen::ir::{condcodes::IntCC, types::I64};

use super::addressing::Shape;
use super::boxes::{box_address, described_element, descriptor, shifted_view, sized_element};
use super::context::{Boxed, Context, Lowered};
use super::inquiry::{DynamicType, dynamic_type, is_present};
use super::labels::Label;
use super::numbers::compare_with;
use super::operands::{deferred, index, indices, scalar};
use super::paths::{follow, path};
use crate::clif::index::{add, materialize};
use crate::compiler::fir::{Operation, Type, TypeId, ValueId};
use crate::error::{Result, ensure, error};
use crate::{Category, Element, ElementType, Index, LowerBounds, Subscript, View};

/// `CFI_type_other`, the type code of a `CLASS(*)` that has no dynamic type.
const NO_TYPE: Index = Index::Constant(-1);

/// Makes a box. With `optional`, the box of an absent object is absent too.
pub fn optional_box(
    cx: &mut Context,
    operation: &Operation,
    make: fn(&mut Context, &Operation) -> Result<Lowered>,
) -> Result<Lowered> {
    let object = operation.first()?;
    if !operation.has("optional") || matches!(cx.get(object)?, Lowered::Registers(_)) {
        return make(cx, operation);
    }
    let Lowered::Scalar(is_present) = is_present(cx, object)? else { return make(cx, operation) };
    let is_absent = compare_with(cx.f, IntCC::Equal, is_present, 0);
    let (null, join) = (materialize(cx.f, 0.into()), Label::new(cx.f, &[I64]));
    join.jump_if(cx.f, is_absent, &[null])?;
    let (boxed, result) = (make(cx, operation)?, operation.result()?);
    cx.define(result, boxed)?;
    let address = box_address(cx, result)?;
    Ok(Lowered::descriptor(join.join(cx.f, &[address])?[0]))
}

pub fn embox(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (object, [_, shape, slice, lengths, mold]) = (operation.first()?, operation.groups()?);
    if let Lowered::Registers(_) = cx.get(object)? {
        return Ok(Lowered::Box(Boxed::Registers(object)));
    }
    let (types, ty) = (cx.types(), cx.fir().type_of(operation.result()?));
    let (mut shape, base) = (Shape::of(cx, shape)?, scalar(cx, object)?);
    let whole = types.pointee(cx.fir().type_of(object));
    if shape.extents.is_empty() && types.rank(types.object(ty)) != Some(0) {
        shape.extents =
            types.extents(whole).iter().map(|extent| extent.unwrap_or(0).into()).collect();
    }
    let (given, declared) = (types.element(whole), types.object_element(ty));
    let (element, code) = match (mold.first(), &types[given], &types[declared]) {
        (Some(mold), _, declared) if types.is_polymorphic(ty) => {
            let DynamicType { size, code, info } = dynamic_type(cx, *mold)?;
            (
                Element::derived(size, Some(materialize(cx.f, info))),
                (*declared == Type::None).then_some(code),
            )
        }
        (_, Type::None, Type::None) => (Element::derived(0, None), Some(NO_TYPE)),
        (_, given_type, declared_type) => {
            let is_given = match (given_type, declared_type) {
                (Type::None, _) => false,
                (Type::Character { length: None, .. }, Type::Character { .. }) => {
                    !lengths.is_empty()
                }
                (Type::Character { .. }, Type::Character { length: None, .. }) => true,
                _ => types.is_polymorphic(ty) || !slice.is_empty(),
            };
            (described_element(cx, if is_given { given } else { declared }, lengths)?, None)
        }
    };
    let mut view = cx.f.embox(base, element, shape.bounds())?;
    if let Some(code) = code {
        view = cx.f.with_type_code(&view, code)?;
    }
    if let Some(slice) = slice.first() {
        view = sliced(cx, operation, &view, given, *slice)?;
    } else if let Some(&Index::Value(extent)) = shape.extents.last() {
        // An internal procedure reads the extent of its host's assumed-size array from a box.
        let is_assumed = compare_with(cx.f, IntCC::Equal, extent, u128::MAX);
        view = cx.f.assume_size_if(&view, is_assumed)?;
    }
    as_declared(cx, view, ty).map(|view| Lowered::viewed(view, ty))
}

pub fn rebox(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (source, [_, shape, slice]) = (operation.first()?, operation.groups()?);
    let (shape, ty) = (Shape::of(cx, shape)?, cx.fir().type_of(operation.result()?));
    let is_remapped = slice.is_empty() && !shape.extents.is_empty();
    let mut view = shifted_view(cx, source, if is_remapped { &[] } else { &shape.lower_bounds })?;
    if let Some(slice) = slice.first() {
        let given = cx.types().object_element(cx.fir().type_of(source));
        view = sliced(cx, operation, &view, given, *slice)?;
    } else if is_remapped {
        view = cx.f.remap(&view, shape.bounds())?;
    }
    view = as_declared(cx, view, ty)?;
    // Unless the box is polymorphic, it has the declared type's part of each element.
    if view.ty() == ElementType::DERIVED && !cx.types().is_polymorphic(ty) {
        let element = described_element(cx, cx.types().object_element(ty), &[])?;
        let part = cx.f.component(&view, 0, element)?;
        view = cx.f.rebound(&part, view.dimensions().iter().map(|own| own.lower_bound))?;
    }
    Ok(Lowered::viewed(view, ty))
}

pub fn rebox_assumed_rank(cx: &mut Context, operation: &Operation) -> Result<Lowered> {
    let (source, types) = (descriptor(cx, operation.first()?)?, cx.types());
    let ty = cx.fir().type_of(operation.result()?);
    let element = match types.declaration(ty)?.0 {
        ElementType::DERIVED if !types.is_polymorphic(ty) => {
            described_element(cx, types.object_element(ty), &[])?
        }
        declared => declared.into(),
    };
    let lower_bounds = match operation.integer("lbs_modifier")? {
        0 => LowerBounds::Kept,
        1 => LowerBounds::Ones,
        2 => LowerBounds::Zeros,
        other => return Err(error!(InvalidFir, "it has no `lbs_modifier` {other}")),
    };
    Ok(Lowered::descriptor(
        cx.f.rebox(&source, element, lower_bounds, types.attribute(ty))?.address,
    ))
}

/// Applies a `fir.slice`: subscripts, a component, a substring.
fn sliced(
    cx: &mut Context,
    user: &Operation,
    view: &View,
    element: TypeId,
    slice: ValueId,
) -> Result<View> {
    let [triplets, steps, substring] =
        deferred(cx, slice)?.ok_or_else(|| cx.needs("a slice", slice))?.groups()?;
    ensure!(triplets.len() % 3 == 0, InvalidFir, "its slice has a part of a triplet");
    let mut subscripts = Vec::new();
    for &[first, last, step] in triplets.as_chunks().0 {
        subscripts.push(match cx.get(last)? {
            Lowered::Undefined => Subscript::index(index(cx, first)?),
            _ => Subscript::triplet(index(cx, first)?, index(cx, last)?, index(cx, step)?),
        });
    }
    cx.locate(user);
    let (view, path) = (cx.f.section(view, subscripts)?, path(cx, steps)?);
    let view = match (view.ty().category(), &path[..]) {
        (_, []) => view,
        (Category::Complex, [Index::Constant(0)]) => cx.f.real_part(&view)?,
        (Category::Complex, _) => cx.f.imaginary_part(&view)?,
        _ => {
            let (varying, fixed, part) = follow(cx, element, &path)?;
            let (offset, part) = (add(cx.f, varying, fixed), described_element(cx, part, &[])?);
            cx.f.component(&view, offset, part)?
        }
    };
    let [skipped, length] = indices(cx, substring)?[..] else { return Ok(view) };
    let (first, last) = (add(cx.f, skipped, 1), add(cx.f, skipped, length));
    cx.f.substring(&view, first, last)
}

/// Gives a view the element type of the box that it becomes.
fn as_declared(cx: &mut Context, view: View, ty: TypeId) -> Result<View> {
    let ((declared, rank), element) = (cx.types().declaration(ty)?, cx.types().object_element(ty));
    let actual = view.rank();
    ensure!(
        rank.is_none_or(|rank| rank == actual),
        InvalidFir,
        "its result should have rank {actual}"
    );
    match cx.types()[element] {
        _ if declared == ElementType::UNLIMITED => Ok(view.unlimited()),
        Type::Character { length: Some(_), .. } => {
            sized_element(cx, element, &[], None).and_then(|element| cx.f.narrow(&view, element))
        }
        _ if view.ty() != declared => cx.f.narrow(&view, declared),
        _ => Ok(view),
    }
}
