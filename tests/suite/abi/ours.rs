//! Our side of each test: a caller and a callee, through the public API.

use cranelift_codegen::Context;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_module::{DataDescription, DataId, FuncId, Linkage, Module};
use fortlift::abi::{CType, CallPlan, Convention, Float, Prototype};
use fortlift::{Abi, CValue, Callee, Codegen, Emitter, Target};

use super::c::narrow_letter;
use super::signatures::{inputs, is_in_callers_memory, output};
use crate::support::Outcome;

const ANY: MemFlagsData = MemFlagsData::new();

/// Defines the table `ours`. A caller calls its symbol if it has one, or else the pointer it is given.
pub fn define(
    module: &mut dyn Module,
    plans: &[CallPlan],
    symbol: &dyn Fn(usize) -> Option<String>,
) -> Outcome<DataId> {
    let codegen = Codegen::new(module.isa())?;
    let given = module.declare_data("given", Linkage::Import, true, false)?;
    let seen = module.declare_data("seen", Linkage::Import, true, false)?;
    let copy = codegen.plan(&"(ptr, ptr, usize) -> ptr".parse()?)?;
    let mut functions = Functions {
        context: module.make_context(),
        scratch: FunctionBuilderContext::new(),
        module,
        codegen,
        tables: [given, seen],
        copy,
    };
    let mut table = DataDescription::new();
    table.define(vec![0; 16 * plans.len()].into());
    table.set_align(8);
    for (number, plan) in plans.iter().enumerate() {
        let (prototype, target) = (plan.prototype(), plan.target());
        // A value may be given in memory or in registers, and the two take different paths.
        let in_memory = |n: usize| (number + n).is_multiple_of(3);
        let last = inputs(prototype).count();
        let takes_callee = CallPlan::new(target, Convention::C, &Prototype::new([CType::Pointer]))?;
        let caller = functions.define(&takes_callee, |body, pointer| {
            let arguments =
                inputs(prototype).enumerate().map(|(n, ty)| body.give(n, ty, in_memory(n)));
            let arguments = arguments.collect::<Outcome<Vec<_>>>()?;
            let symbol = symbol(number);
            let callee =
                symbol.as_deref().map_or(Callee::Pointer(pointer[0].scalar()?), Callee::Symbol);
            let result = body.f.call(callee, plan, &arguments)?;
            output(prototype)
                .zip(result)
                .map(|(ty, result)| body.see(last, ty, result, true))
                .transpose()?;
            Ok(None)
        })?;
        let callee = functions.define(plan, |body, arguments| {
            for (n, (ty, argument)) in inputs(prototype).zip(arguments).enumerate() {
                let position = (n + prototype.parameters().len()).checked_sub(last);
                let is_ours = position.is_some_and(|at| !is_in_callers_memory(plan, at));
                body.see(n, ty, *argument, is_ours)?;
            }
            output(prototype).map(|ty| body.give(last, ty, in_memory(last))).transpose()
        })?;
        for (place, id) in [(0, caller), (8, callee)] {
            let function = functions.module.declare_func_in_data(id, &mut table);
            table.write_function_addr(16 * number as u32 + place, function);
        }
    }
    let id = functions.module.declare_data("ours", Linkage::Export, true, false)?;
    functions.module.define_data(id, &table)?;
    Ok(id)
}

struct Functions<'m> {
    module: &'m mut dyn Module,
    codegen: Codegen,
    context: Context,
    scratch: FunctionBuilderContext,
    tables: [DataId; 2],
    copy: CallPlan,
}

impl Functions<'_> {
    fn define(
        &mut self,
        plan: &CallPlan,
        build: impl FnOnce(&mut Body, &[CValue]) -> Outcome<Option<CValue>>,
    ) -> Outcome<FuncId> {
        self.module.clear_context(&mut self.context);
        self.context.func.signature = plan.signature();
        let id = self.module.declare_anonymous_function(&self.context.func.signature)?;
        let tables =
            self.tables.map(|id| self.module.declare_data_in_func(id, &mut self.context.func));
        let mut builder = FunctionBuilder::new(&mut self.context.func, &mut self.scratch);
        let mut f = self.codegen.emitter(self.module, &mut builder);
        let arguments = f.enter(plan)?;
        let [given, seen] = tables.map(|table| f.ins().symbol_value(types::I64, table));
        let mut body = Body { f, target: plan.target(), copy: &self.copy, given, seen };
        let result = build(&mut body, &arguments)?;
        body.f.leave(plan, result)?;
        builder.finalize(self.module.target_config());
        let defined = self.module.define_function(id, &mut self.context);
        defined.map_err(|error| format!("{error:?}\n{}", self.context.func))?;
        Ok(id)
    }
}

struct Body<'a, 'f> {
    f: Emitter<'a, 'f>,
    target: &'a Target,
    copy: &'a CallPlan,
    given: Value,
    seen: Value,
}

impl Body<'_, '_> {
    fn give(&mut self, n: usize, ty: &CType, in_memory: bool) -> Outcome<CValue> {
        let address = self.f.ins().load(types::I64, ANY, self.given, 8 * n as i32);
        let size = self.target.layout(ty)?.size;
        if in_memory || matches!(ty, CType::Struct(_)) {
            return Ok(CValue::Memory(address));
        }
        if matches!(ty, CType::Complex(_) | CType::Character) {
            let part = self.part_type(ty, size / 2)?;
            let first = self.f.ins().load(part, ANY, address, 0);
            return Ok(CValue::Pair(first, self.f.ins().load(part, ANY, address, size as i32 / 2)));
        }
        let part = self.part_type(ty, size)?;
        let mut value = self.f.ins().load(part, ANY, address, 0);
        if narrow_letter(ty).is_some() {
            // Leaves junk above the value in its register, where a load would have left zeros.
            let (wide, junk) = (self.f.ins().uextend(types::I64, value), 0x5a5a_5a5a << (8 * size));
            let dirty = self.f.ins().bor_imm_u(wide, junk);
            value = self.f.ins().ireduce(part, dirty);
        }
        Ok(value.into())
    }

    fn see(&mut self, n: usize, ty: &CType, value: CValue, is_ours: bool) -> Outcome {
        let address = self.f.ins().load(types::I64, ANY, self.seen, 8 * n as i32);
        let size = self.target.layout(ty)?.size;
        if let CValue::Memory(mut from) = value {
            if is_ours {
                // If our slot is not aligned, the wrong bytes are seen.
                let align = i64::from(self.target.layout(ty)?.align);
                let excess = self.f.ins().band_imm_u(from, align - 1);
                from = self.f.ins().iadd(from, excess);
            }
            let size = self.f.ins().iconst(types::I64, i64::from(size));
            self.f.call("memcpy", self.copy, &[address.into(), from.into(), size.into()])?;
        } else if let CValue::Pair(first, second) = value {
            self.f.ins().store(ANY, first, address, 0);
            self.f.ins().store(ANY, second, address, size as i32 / 2);
        } else {
            self.f.ins().store(ANY, value.scalar()?, address, 0);
        }
        Ok(())
    }

    fn part_type(&self, ty: &CType, size: u32) -> Outcome<Type> {
        let x87 = size > 8 && matches!(self.target.abi(), Abi::X64SystemV | Abi::X64Windows);
        Ok(match ty {
            CType::Float(Float::LongDouble) | CType::Complex(Float::LongDouble) if x87 => {
                types::I128
            }
            CType::Float(_) | CType::Complex(_) => {
                [types::F16, types::F32, types::F64, types::F128][size.ilog2() as usize - 1]
            }
            _ => Type::int_with_byte_size(size as u16).ok_or("no integer has that size")?,
        })
    }
}
