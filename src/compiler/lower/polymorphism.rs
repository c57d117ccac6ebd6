//! Type-bound calls, and the guards of SELECT TYPE.

use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::I64};

use super::boxes::{box_address, descriptor_at, type_info};
use super::context::Context;
use super::external::call_c;
use super::inquiry::{DynamicType, dynamic_type};
use crate::abi::CType;
use crate::clif::index::{add, materialize};
use crate::clif::memory::read;
use crate::compiler::fir::{Operation, TypeId, ValueId};
use crate::error::{Result, ensure, error};
use crate::{ElementType, layout::type_code};

/// `TYPE IS` if exact, or else `CLASS IS`.
pub fn has_type(cx: &mut Context, selector: ValueId, ty: TypeId, exact: bool) -> Result<Value> {
    let DynamicType { code, info, .. } = dynamic_type(cx, selector)?;
    let (actual, expected) = match type_info(cx, ty)? {
        Some(expected) if exact => (info, expected.into()),
        Some(expected) => {
            let arguments = [box_address(cx, selector)?, expected].map(|at| (CType::Pointer, at));
            return call_c(cx, "_FortranAClassIs", &arguments, CType::Bool);
        }
        None => {
            let element = cx.types().element_type(ty)?;
            ensure!(
                element != ElementType::DERIVED,
                Unsupported,
                "a type guard's type has no description"
            );
            (code, i32::from(type_code(element)).into())
        }
    };
    let [actual, expected] = [actual, expected].map(|it| materialize(cx.f, it));
    Ok(cx.f.ins().icmp(IntCC::Equal, actual, expected))
}

/// The code that a `fir.dispatch` calls. A binding has the same position in the table of every
/// extension of a type.
pub fn binding(cx: &mut Context, operation: &Operation) -> Result<Value> {
    let (object, method, types) = (operation.first()?, operation.text("method")?, cx.types());
    let mut members = cx.unit.type_members(types.object_element(cx.fir().type_of(object)));
    let position = members.position(|entry| entry.optional_text("method") == Some(method));
    let position = position
        .ok_or_else(|| error!(InvalidFir, "its object's type has no binding `{method}`"))?;

    let (offset, table_type) =
        descriptive_field(cx, "_QM__fortran_type_infoTderivedtype", "binding")?;
    let (code_offset, _) = descriptive_field(cx, "_QM__fortran_type_infoTbinding", "proc")?;
    let entry = position as u64 * cx.unit.size(types.object_element(table_type))? + code_offset;
    let table = dynamic_type(cx, object).map(|dynamic| add(cx.f, dynamic.info, offset))?;
    let table = materialize(cx.f, table);
    let entries = cx.f.load(&descriptor_at(cx, table, table_type)?)?;
    Ok(read(cx.f, I64, entries.base.plus(entry as i64)))
}

/// The offset and type of a component of one of the types that describe types.
fn descriptive_field(cx: &Context, record: &str, field: &str) -> Result<(u64, TypeId)> {
    let found =
        cx.types().record(record).and_then(|ty| Some((ty, cx.types().field_position(ty, field)?)));
    let (ty, position) =
        found.ok_or_else(|| error!(InvalidFir, "the file lacks the type `{record}`"))?;
    Ok((cx.unit.layout(ty)?.offsets[position], cx.types().fields(ty)[position]))
}
