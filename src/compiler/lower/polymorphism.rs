//! Type information, type-bound calls and the guards of SELECT TYPE.

use crate::{Element, abi::CType};
use cranelift_codegen::ir::{InstBuilder, Value, condcodes::IntCC, types::I64};

use super::fault::{Required, Result, refuse};
use super::function::Lowering;
use super::inquiry::DynamicType;
use super::item::{Item, Place};
use super::signatures::Rules;
use super::{Source, names};
use crate::compiler::fir::{MAX_DEPTH, Operation, Type, TypeId, ValueId};

impl<'u> Source<'u> {
    /// The `fir.type_info` of a derived type.
    pub(super) fn declared(&self, ty: TypeId) -> Option<&'u Operation<'u>> {
        let Type::Record(name) = self.unit.types[ty] else { return None };
        self.definitions.get(name).copied()
    }

    pub(super) fn ancestor_count(&self, ty: TypeId) -> u32 {
        let lineage =
            std::iter::successors(Some(ty), |ty| self.declared(*ty)?.ty("parent_type").ok());
        lineage.take(MAX_DEPTH as usize).count() as u32
    }

    /// The offset and type of a component of one of the types that describe types.
    fn descriptive_field(&self, record: &'static str, field: &str) -> Result<(u64, TypeId)> {
        let (types, record) = (&self.unit.types, self.unit.types.record(record).required()?);
        let position = types.field_position(record, field).required()?;
        Ok((self.layout(record)?.offsets[position], types.fields(record)[position]))
    }
}

impl<'u> Lowering<'_, '_, 'u> {
    pub fn is_polymorphic(&self, boxed: TypeId) -> bool {
        let is_assumed_type =
            self.types[self.types.element(self.types.object(boxed))] == Type::None;
        is_assumed_type || matches!(self.types[boxed], Type::Box { polymorphic: true, .. })
    }

    /// The runtime's description of a derived type. The types that describe types have none.
    pub fn type_info(&mut self, ty: TypeId) -> Result<Option<Place>> {
        let Type::Record(record) = self.types[ty] else { return Ok(None) };
        let name =
            names::type_info(record).filter(|_| !record.starts_with("_QM__fortran_type_infoT"));
        name.map(|name| self.global(&name)).transpose()
    }

    /// `TYPE IS` if exact, or else `CLASS IS`.
    pub fn has_type(&mut self, selector: ValueId, ty: TypeId, exact: bool) -> Result<Value> {
        let DynamicType { code, info, .. } = self.dynamic_type(selector)?;
        let (actual, expected) = match self.type_info(ty)? {
            Some(expected) if exact => (info, self.address(expected)),
            Some(expected) => {
                let arguments = [self.box_address(selector)?, self.address(expected)]
                    .map(|at| (CType::Pointer, at));
                return self.call_c("_FortranAClassIs", &arguments, CType::Bool);
            }
            None if matches!(self.types[ty], Type::Record(_)) => {
                return refuse("a type guard's type has no description");
            }
            None => {
                let (element, null) = (self.source.element_type(ty)?, self.constant(I64, 0));
                let is_character = matches!(self.types[ty], Type::Character { .. });
                let element =
                    if is_character { Element::character(element, 0) } else { element.into() };
                let sample = self.f.embox_scalar(null, element)?;
                (code, self.f.value(sample.type_code())?)
            }
        };
        let actual = self.f.value(actual)?;
        Ok(self.f.ins().icmp(IntCC::Equal, actual, expected))
    }

    /// `fir.dispatch`: a binding has the same position in the table of every extension of a type.
    pub fn call_binding(&mut self, operation: &Operation<'_>) -> Result<Vec<Item<'u>>> {
        let (object, method) = (operation.first()?, operation.text("method")?);
        let declared =
            self.source.declared(self.types.element(self.types.object(self.type_of(object))));
        let position = declared
            .required()?
            .children()
            .position(|entry| entry.text("method").ok() == Some(method));

        let (offset, table_type) =
            self.source.descriptive_field("_QM__fortran_type_infoTderivedtype", "binding")?;
        let (code_offset, _) =
            self.source.descriptive_field("_QM__fortran_type_infoTbinding", "proc")?;
        let entry_size = self.source.size(self.types.element(self.types.object(table_type)))?;
        let type_info = self.dynamic_type(object)?.info;
        let table = Place::from(self.f.value(type_info)?).plus(offset);
        let table = self.address(table);
        let table = self.f.load(&self.descriptor_at(table, table_type)?)?;
        let entries = Place::from(self.f.address(&table)?);
        let entry = self.advance(entries, (position.required()? as i64).into(), entry_size);
        let code = self.read(I64, entry.plus(code_offset));
        self.call_with(operation, code.into(), Rules::new(operation.binds_c()))
    }
}
