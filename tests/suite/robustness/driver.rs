//! Builds one function from random operations, watches each of them, and compiles it.

use std::collections::HashMap;

use fortlift::cranelift_codegen::ir::{
    Block, Function, InstBuilder, MemFlagsData, TrapCode, Value, types::*,
};
use fortlift::cranelift_codegen::{Context, cursor::Cursor, cursor::FuncCursor};
use fortlift::cranelift_codegen::{settings, verify_function};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_module::{FuncId, Linkage, Module};
use fortlift::*;

use super::interfaces::own_interface;
use super::machines::{Machine, X64};
use super::operands::*;
use super::operations::{ALL, Operation};
use super::pool::{Items, Made, Pool, Procedure, boxed, chance, one_of};
use crate::support::Outcome;

const STEPS: usize = 40;
/// These have the most ways to go right, and so get more turns.
const INTRICATE: &[&str] =
    &["call_procedure", "call", "allocate", "assign_descriptor", "reduce_elements_into"];
const END: TrapCode = TrapCode::unwrap_user(1);
/// Names that generated code may need for itself.
const CLASHES: &[&str] = &[
    "malloc",
    "free",
    "memcpy",
    "memmove",
    "strlen",
    "write",
    "abort",
    "mmap",
    "fortlift_report",
    "fortlift_locate",
    "_FortranAReportFatalUserError",
];

#[derive(Default)]
pub struct Log {
    pub machine: String,
    /// The one in progress.
    pub operation: &'static str,
    /// How often each was refused, and how often it was emitted.
    pub counts: HashMap<&'static str, [u32; 2]>,
}

struct Driver<'d, 'f> {
    module: &'d mut dyn Module,
    builder: FunctionBuilder<'f>,
    pool: Pool<'d>,
    log: &'d mut Log,
}

pub fn run(seed: u64, foreign: &Items, log: &mut Log) -> Outcome {
    fastrand::seed(seed);
    let Machine { mut module, codegen, description } = Machine::of_seed(seed)?;
    log.machine = description;
    let (ty, rank) = (any_type(), one_of(&[1, 2, 2, 3, 3, 15]));
    let (interface, plan) = own_interface(codegen.target(), ty);
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature = plan.signature();
    let items = Items::default();
    let (codegen, wrong, extreme) = (&codegen, 0, 0);
    let pool = Pool { items, foreign, codegen, interface, plan, ty, rank, wrong, extreme };
    let builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    Driver { module: &mut module, builder, pool, log }.drive()?;

    log.operation = "compiling";
    if codegen.target().isa().is_err() {
        return verify(&context.func);
    }
    let id = module.declare_function("case", Linkage::Export, &context.func.signature)?;
    module.define_function(id, &mut context).map_err(Error::from)?;
    if module.isa().flags().is_pic() {
        module.finish().emit()?;
    }
    Ok(())
}

/// Things of a function whose values have higher numbers than any here. Cranelift's values do not
/// name their function, so nothing else can tell them apart.
pub fn foreign_pool() -> Outcome<Items> {
    let Machine { mut module, codegen, .. } = Machine::new(X64, &[], &[])?;
    let (mut function, mut scratch) = (Function::new(), FunctionBuilderContext::new());
    function.signature = codegen.plan(&abi::Prototype::new([abi::CType::Pointer]))?.signature();
    (0..1 << 18).for_each(|_| function.dfg.make_invalid_value_for_parser());
    let mut builder = FunctionBuilder::new(&mut function, &mut scratch);
    let block = builder.create_block();
    let address = builder.append_block_param(block, I64);
    builder.switch_to_block(block);
    let (mut f, mut items) = (codegen.emitter(&mut module, &mut builder), Items::default());
    let descriptor = Descriptor::new(address, ElementType::REAL8, 2);
    let (view, plan) = (f.load(&descriptor)?, codegen.plan(&Default::default())?);
    let made = [
        boxed(f.copy_in(&view, Intent::InOut))?,
        boxed(f.copy_in_descriptor(&descriptor, Intent::InOut))?,
        boxed(f.embox_scalar(address, Element::character(ElementType::CHARACTER1, 8)))?,
        boxed(f.sum(&view).emit())?,
        boxed(f.sum(&view).dim(1).emit())?,
        boxed(f.enter_host())?,
        boxed(
            f.enter_procedure(
                &procedure::Interface::external(procedure::Compiler::Flang, "s")
                    .dummy(procedure::Dummy::new("a", ElementType::REAL8)),
            ),
        )?,
        Box::new(Procedure(f.embox_procedure(address, &plan)?, plan.clone())),
    ];
    made.into_iter().for_each(|made| made.keep(&mut items));
    items.values.push((address, I64));
    items.functions.push((FuncId::from_u32(1 << 18), plan));
    Ok(items)
}

fn verify(function: &Function) -> Outcome {
    Ok(verify_function(function, &settings::Flags::new(settings::builder()))?)
}

/// As a user would after an error, ends the open block.
fn verify_ended(mut function: Function, open: Option<Block>) -> Outcome {
    if let Some(block) = open {
        if !function.layout.is_block_inserted(block) {
            function.layout.append_block(block);
        }
        FuncCursor::new(&mut function).at_bottom(block).ins().trap(END);
        verify(&function)?;
    }
    Ok(())
}

fn named(name: &str) -> (&'static str, Operation) {
    *ALL.iter().find(|(it, _)| *it == name).unwrap()
}

impl Driver<'_, '_> {
    fn drive(mut self) -> Outcome {
        let sink = self.begin()?;
        if chance(12) {
            self.clash();
        }
        self.stock()?;
        (self.pool.wrong, self.pool.extreme) = (one_of(&[0, 2, 8]), one_of(&[0, 5, 30]));
        // A variable of the user's must find its way through the library's blocks.
        let (variable, start) = (self.builder.declare_var(I64), self.builder.ins().iconst(I64, 1));
        self.builder.def_var(variable, start);
        for _ in 0..STEPS {
            let value = self.builder.use_var(variable);
            self.pool.items.new_values.push(value);
            self.sink(sink);
            match fastrand::u32(..10) {
                0 => self.misplace(one_of(ALL))?,
                1 => self.step(named(one_of(INTRICATE)))?,
                _ => self.step(one_of(ALL))?,
            }
            if self.open_block().is_none() {
                break;
            }
        }
        if self.open_block().is_some() {
            let is_fortran = self.pool.interface.is_some();
            self.step(named(if is_fortran { "leave_procedure" } else { "leave" }))?;
        }
        if self.open_block().is_some() {
            self.builder.ins().trap(END);
        }
        self.builder.finalize(self.module.target_config());
        Ok(())
    }

    /// Makes the entry block and values of every type, and gives an address to store results at.
    fn begin(&mut self) -> Outcome<Value> {
        self.step(named(if self.pool.interface.is_some() { "enter_procedure" } else { "enter" }))?;
        if self.builder.current_block().is_none() {
            let entry = self.builder.create_block();
            self.builder.append_block_params_for_function_params(entry);
            self.builder.seal_block(entry);
            self.builder.switch_to_block(entry);
        }
        let mut f = self.pool.codegen.emitter(self.module, &mut self.builder);
        let (sink, items) = (f.value(4096)?, &mut self.pool.items);
        for (offset, ty) in (0..).zip([I8, I16, I32, I64, I128, F16, F32, F64, F128].repeat(2)) {
            items.values.push((f.ins().load(ty, MemFlagsData::trusted(), sink, 16 * offset), ty));
        }
        for ty in [I8, I32, I64] {
            let bits = one_of(EXTREMES) as u64 & u64::MAX >> (64 - ty.bits());
            items.values.push((f.builder().ins().iconst(ty, bits as i64), ty));
        }
        if f.codegen().target().abi() != Abi::Riscv64 {
            items.values.push((f.ins().load(I32X4, MemFlagsData::trusted(), sink, 0), I32X4));
        }
        f.module().declare_data("variable", Linkage::Import, true, false)?;
        let plan = any_plan(f.codegen().target());
        let id = f.module().declare_function("declared", Linkage::Import, &plan.signature())?;
        items.functions.push((id, plan));
        Ok(sink)
    }

    /// Enough things that suit each other for most operations to succeed.
    fn stock(&mut self) -> Outcome {
        let Pool { ty, rank, .. } = self.pool;
        let extents: Vec<_> = (0..rank).map(|_| self.pool.near(one_of(&[1, 2, 2, 5]))).collect();
        let others = [type_of(Category::Logical), ElementType::CHARACTER1, any_type(), any_type()];
        let ranks = [rank, 0, 1, 2.min(rank), rank - 1].map(|rank| (ty, rank));
        for (ty, rank) in ranks.into_iter().chain(others.into_iter().zip([rank, 0, rank, 1])) {
            let shape = extents[..rank].iter().copied();
            self.attempt(|f, p| match chance(70) && ty != ElementType::UNLIMITED {
                true => boxed(f.embox(p.address(), p.element(ty), shape)),
                false => boxed(f.load(&Descriptor::new(p.address(), p.declared(ty), rank))),
            })?;
        }
        for attribute in [Attribute::Other, Attribute::Pointer, Attribute::Allocatable] {
            let p = &self.pool;
            let any = Descriptor::assumed_rank(p.address(), p.declared(p.ty()));
            let ranked = Descriptor::new(p.address(), p.declared(ty), one_of(&[rank, 1, 0]));
            let all = [any, ranked, ranked].map(|it| it.with_attribute(attribute));
            self.pool.items.descriptors.extend(all);
        }
        ["enter_host", "embox_procedure"].iter().try_for_each(|name| self.step(named(name)))
    }

    fn open_block(&self) -> Option<Block> {
        let (function, block) = (&self.builder.func, self.builder.current_block()?);
        let last = function.layout.last_inst(block).map(|last| function.dfg.insts[last].opcode());
        (!last.is_some_and(|last| last.is_terminator())).then_some(block)
    }

    /// Stores new values, or Cranelift would drop their instructions and never lower them.
    fn sink(&mut self, address: Value) {
        for value in std::mem::take(&mut self.pool.items.new_values) {
            self.pool.items.values.push((value, self.builder.func.dfg.value_type(value)));
            self.builder.ins().store(MemFlagsData::trusted(), value, address, 0);
        }
    }

    /// Takes some of those names, unless the library has done so already.
    fn clash(&mut self) {
        let (as_data, signature) = (chance(50), self.pool.plan().signature());
        let (of_runtime, one) = (chance(60), one_of(CLASHES));
        let entries =
            table::Runtime::new(22).into_iter().flat_map(|it| Vec::from_iter(it.entries()));
        let entries = entries.filter(|it| of_runtime && !it.never_returns() && chance(30));
        for name in
            entries.map(|it| it.symbol().to_owned()).chain((!of_runtime).then(|| one.into()))
        {
            let _ = match as_data {
                true => self.module.declare_data(&name, Linkage::Import, true, false).is_ok(),
                false => self.module.declare_function(&name, Linkage::Import, &signature).is_ok(),
            };
        }
    }

    /// An operation that is refused is tried again, so that those with many conditions succeed too.
    fn step(&mut self, (name, operation): (&'static str, Operation)) -> Outcome {
        self.log.operation = name;
        for _ in 0..3 {
            let emitted = self.attempt(operation)?;
            self.log.counts.entry(name).or_default()[usize::from(emitted)] += 1;
            if emitted {
                break;
            }
        }
        self.log.operation = "preparing";
        Ok(())
    }

    /// Whether the operation was emitted.
    fn attempt(
        &mut self,
        operation: impl FnOnce(&mut Emitter, &Pool) -> Result<Box<dyn Made>>,
    ) -> Outcome<bool> {
        let before = (self.builder.func.clone(), self.builder.current_block());
        let mut f = self.pool.codegen.emitter(self.module, &mut self.builder);
        match operation(&mut f, &self.pool) {
            Ok(made) => made.keep(&mut self.pool.items),
            Err(error)
                if (&*self.builder.func, self.builder.current_block()) != (&before.0, before.1) =>
            {
                return Err(format!("it emitted before it refused: {error}").into());
            }
            Err(_) => return verify_ended(before.0, self.open_block()).map(|()| false),
        }
        Ok(true)
    }

    /// Tries an operation on a copy of the function, in no block or in one that has ended.
    fn misplace(&mut self, (name, operation): (&'static str, Operation)) -> Outcome {
        self.log.operation = name;
        let (mut copy, mut scratch) = (self.builder.func.clone(), FunctionBuilderContext::new());
        let mut builder = FunctionBuilder::new(&mut copy, &mut scratch);
        if chance(50) {
            let block = builder.create_block();
            builder.switch_to_block(block);
            builder.ins().trap(END);
        }
        let before = builder.func.clone();
        let outcome =
            operation(&mut self.pool.codegen.emitter(self.module, &mut builder), &self.pool);
        if outcome.is_ok() || copy != before {
            return Err("it needs no open block".into());
        }
        self.log.counts.entry(name).or_default()[0] += 1;
        Ok(())
    }
}
