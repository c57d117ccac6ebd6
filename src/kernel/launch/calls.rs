//! Lane functions: how a kernel calls what takes one element at a time.

use std::collections::hash_map::Entry;

use cranelift_codegen::ir::{InstBuilder, Signature, Value, types};
use cranelift_module::FuncId;

use super::job::{Given, Job};
use crate::abi::{CType, Float, Prototype};
use crate::call::{CValue, caller::call_as_planned};
use crate::clif::control::{counted_loop, when};
use crate::clif::memory::{read, write};
use crate::clif::symbols::{self, function_address, import_from_c};
use crate::clif::{Address, Emitter, Flag, define::helper};
use crate::error::{Result, ensure};
use crate::kernel::clif::scalar_type;
use crate::kernel::convention::Row;
use crate::kernel::ir::{Element, Lane, NodeId, Parts, Term};
use crate::kernel::maths::{self, Function};

pub fn signature(f: &Emitter) -> Signature {
    symbols::signature(f, &[f.pointer], &[])
}

/// The body of a lane function. `element` gets a value of each of these types, and gives one or two.
pub fn for_each_lane(
    f: &mut Emitter,
    rows: Value,
    operands: &[Lane],
    element: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let count = read(f, types::I64, Address::from(rows).plus(Row::Count.offset()));
    counted_loop(f, count.into(), &[], |f, lane, _| {
        let place = |f: &mut Emitter, row: Row, bytes: u32| {
            let offset = f.ins().ishl_imm_u(lane, i64::from(bytes.ilog2()));
            Address::from(f.ins().iadd(rows, offset)).plus(row.offset())
        };
        let flag = place(f, Row::Flags, 1);
        let is_wanted = Flag::Value(read(f, types::I8, flag));
        when(f, is_wanted, |f| {
            let given = Vec::from_iter(operands.iter().enumerate().map(|(number, it)| {
                let address = place(f, Row::Operand(number), it.bytes.into());
                read(f, scalar_type(*it), address)
            }));
            for (number, result) in element(f, &given)?.into_iter().enumerate() {
                let address = place(f, Row::Result(number), f.type_of(result).bytes());
                write(f, result, address);
            }
            Ok(())
        })?;
        Ok(Vec::new())
    })
}

fn c_type(element: Element) -> CType {
    let float = if element.lane().bytes == 4 { Float::F32 } else { Float::F64 };
    match element {
        Element::Pair(_) => CType::Complex(float),
        _ if element.lane().is_real() => CType::Float(float),
        _ => CType::I32,
    }
}

impl Job {
    /// Calls a lane function where the mask is true. Elsewhere the result is any value.
    pub fn call(
        &mut self,
        f: &mut Emitter,
        function: FuncId,
        result: Element,
        operands: &[NodeId],
        mask: Option<NodeId>,
    ) -> Result<Parts> {
        let address = match self.functions.entry(function) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(function_address(f, function)?),
        };
        Ok(self.call_at(address, result, operands, mask))
    }

    /// The same with the lane function at an address.
    pub fn call_at(
        &mut self,
        address: Value,
        result: Element,
        operands: &[NodeId],
        mask: Option<NodeId>,
    ) -> Parts {
        let argument = self.scalar(Lane::I64, Given::Value(address));
        let function =
            if let Term::Argument(number) = self.graph[argument].term { number } else { 0 };
        let operands = mask.into_iter().chain(operands.iter().copied()).collect();
        let call = Term::Call { function, operands };
        let mut parts = Parts::from_elem(self.graph.node(result.lane(), call), 1);
        if result.parts() == 2 {
            parts.push(self.graph.node(result.lane(), Term::Second(parts[0])));
        }
        parts
    }

    /// The same with a lane function of our own. The name must spell out all that `element` depends
    /// on, but for the operands' types.
    pub fn call_helper(
        &mut self,
        f: &mut Emitter,
        name: &str,
        result: Element,
        (operands, mask): (&[NodeId], Option<NodeId>),
        element: impl FnOnce(&mut Emitter, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Parts> {
        let lanes = Vec::from_iter(operands.iter().map(|it| self.graph[*it].lane));
        let name =
            lanes.iter().fold(format!("fortlift.lanes.{name}"), |name, it| format!("{name}.{it}"));
        let body = |f: &mut Emitter, given: &[Value]| for_each_lane(f, given[0], &lanes, element);
        let function = helper(f, &name, &signature(f), body)?;
        self.call(f, function, result, operands, mask)
    }

    /// The same with a function of C's `math.h` or `complex.h`, named as for `double`. Its operands
    /// are reals, complex numbers or `INTEGER(4)`.
    pub fn call_library(
        &mut self,
        f: &mut Emitter,
        name: &str,
        result: Element,
        operands: &[&[NodeId]],
        mask: Option<NodeId>,
    ) -> Result<Parts> {
        let name = format!("{name}{}", if result.lane().bytes == 4 { "f" } else { "" });
        let types = Vec::from_iter(operands.iter().map(|parts| {
            let lane = self.graph[parts[0]].lane;
            c_type(if parts.len() == 2 { Element::Pair(lane) } else { Element::Single(lane) })
        }));
        self.call_helper(f, &name, result, (&operands.concat(), mask), |f, mut given| {
            let plan = f.codegen.plan(&Prototype::new(types).returning(c_type(result)))?;
            let function = import_from_c(f, &name, &plan.signature())?;
            ensure!(
                !f.module.declarations().get_function_decl(function).linkage.is_definable(),
                Module,
                "generated code calls the C library's `{name}`, but the module has its own"
            );
            let arguments = operands.iter().map(|parts| match given.split_off(..parts.len()) {
                Some([real, imaginary]) => CValue::Pair(*real, *imaginary),
                one => CValue::Scalar(one.unwrap_or(given)[0]),
            });
            Ok(match call_as_planned(f, function, &plan, &Vec::from_iter(arguments))? {
                Some(CValue::Pair(real, imaginary)) => vec![real, imaginary],
                other => Vec::from_iter(other.map(CValue::scalar).transpose()?),
            })
        })
    }

    /// An elementary function of reals of one type, within 2 ULP.
    pub fn maths(
        &mut self,
        f: &mut Emitter,
        function: Function,
        operands: &[NodeId],
    ) -> Result<NodeId> {
        let has_fma = super::Level::of(f).has_fma;
        let (value, beyond) = maths::apply(&mut self.graph, has_fma, function, operands);
        let Some((is_beyond, name)) = beyond else { return Ok(value) };
        let result = Element::Single(self.graph[value].lane);
        let called = self.call_library(f, name, result, &[operands], Some(is_beyond))?;
        Ok(self.graph.select(is_beyond, called[0], value))
    }
}
