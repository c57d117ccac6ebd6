//! Every operation that is supported, and where it is lowered.

use cranelift_codegen::ir::types::I64;

use super::fault::{Required, Result, refuse};
use super::function::Lowering;
use super::item::Item;
use super::reals::Operator::*;
use crate::compiler::fir::Operation;

impl<'u> Lowering<'_, '_, 'u> {
    pub fn operations(&mut self, mut operations: &'u [Operation<'u>]) -> Result<()> {
        while let Some(first) = operations.first() {
            let count = match self.record_assignment(operations)? {
                Some(count) => count,
                None => self.operation(first).map(|()| 1)?,
            };
            operations = &operations[count..];
        }
        Ok(())
    }

    pub fn operation(&mut self, operation: &'u Operation<'u>) -> Result<()> {
        let lowered = self.statement(operation);
        self.conclude(operation, lowered)
    }

    pub fn conclude(&mut self, operation: &Operation<'_>, lowered: Result<()>) -> Result<()> {
        self.symbols
            .fault
            .take()
            .map_or(lowered, Err)
            .map_err(|fault| self.source.place(operation, fault))
    }

    /// Operations with regions, or with other than one result.
    fn statement(&mut self, operation: &'u Operation<'u>) -> Result<()> {
        let results = match operation.name {
            "fir.if" => return self.if_else(operation),
            "fir.do_loop" => return self.do_loop(operation),
            "fir.iterate_while" => return self.iterate_while(operation),
            "fir.do_concurrent" => {
                return self.inline(operation.regions.first().required()?).map(drop);
            }
            "fir.do_concurrent.loop" => return self.concurrent_loop(operation, 0),
            "fir.store" => {
                return operation.exactly().and_then(|[value, address]| self.store(value, address));
            }
            "fir.copy" => return self.copy_object(operation),
            "llvm.intr.memmove" | "llvm.intr.memcpy" => return self.copy_bytes(operation),
            "fir.char_convert" => return self.convert_characters(operation),
            "fir.save_result" => return self.save_result(operation),
            "fir.freemem" => {
                return self.scalar(operation.first()?).and_then(|address| self.free(address));
            }
            "llvm.intr.stackrestore" => return self.stack_restore(operation),
            // A hint, and notes for a debugger.
            "fir.prefetch" | "fir.use_stmt" | "fir.fake_use" | "fir.declare_value" => return Ok(()),
            "fir.shape_extents" => self.shape_extents(operation)?,
            "fir.call" | "func.call" => self.call(operation)?,
            "fir.dispatch" => self.call_binding(operation)?,
            "fir.box_dims" => self.box_dimension(operation)?,
            "fir.unboxchar" => self.unbox_character(operation)?,
            _ => {
                let item = self.expression(operation)?;
                return self.define(operation.result()?, item);
            }
        };
        self.define_all(&operation.results, results)
    }

    fn expression(&mut self, operation: &'u Operation<'u>) -> Result<Item<'u>> {
        match operation.name {
            "arith.constant" => self.literal(operation),
            "fir.undefined" | "fir.dummy_scope" => Ok(Item::Undefined),
            "fir.zero_bits" | "fir.absent" => self.zero(operation),
            "fir.assumed_size_extent" => Ok(Item::Constant(-1)),
            "fir.string_lit" => self.string(operation),
            "fir.shape" | "fir.shape_shift" | "fir.shift" | "fir.slice" | "fir.field_index" => {
                Ok(Item::Deferred(operation))
            }
            "fir.no_reassoc" | "fir.volatile_cast" => self.item(operation.first()?).cloned(),
            "fir.declare" => self.declare(operation),

            "fir.alloca" => self.alloca(operation),
            "fir.allocmem" => self.allocmem(operation),
            "llvm.intr.stacksave" => {
                Ok(Item::Scalar(self.mark().unwrap_or_else(|| self.constant(I64, 0))))
            }
            "fir.load" => self.load(operation),
            "fir.address_of" => self.address_of(operation.text("symbol")?),
            "fir.array_coor" => self.array_element(operation),
            "fir.coordinate_of" => self.coordinate_of(operation),
            "fir.insert_value" | "fir.insert_on_range" => self.insert(operation),
            "fir.extract_value" => self.extract(operation),

            "fir.embox" => self.optional_box(operation, Self::embox),
            "fir.rebox" => self.optional_box(operation, Self::rebox),
            "fir.rebox_assumed_rank" => self.optional_box(operation, Self::rebox_assumed_rank),
            "fir.emboxchar" => self.embox_character(operation),
            "fir.boxchar_len" => Ok(Item::Scalar(self.pair(operation.first()?)?.1)),
            "fir.emboxproc" => self.embox_procedure(operation),
            "fir.box_addr" => self.base_address(operation),
            "fir.is_present" => self.is_present(operation),
            "fir.box_elesize"
            | "fir.box_rank"
            | "fir.box_typecode"
            | "fir.box_tdesc"
            | "fir.is_assumed_size"
            | "fir.is_contiguous_box" => self.inquire(operation),
            "fir.is_assumed_size_extent" => self.is_assumed_size_extent(operation),
            "fir.type_desc" => self
                .type_info(operation.ty("in_type")?)
                .map(|at| at.map_or(Item::Constant(0), Item::Address)),

            "fir.convert" | "arith.extsi" | "arith.extui" | "arith.trunci" | "arith.index_cast"
            | "arith.extf" | "arith.truncf" | "arith.sitofp" | "arith.uitofp" | "arith.fptosi" => {
                self.convert(operation)
            }
            "arith.bitcast" | "fir.bitcast" => self.bitcast(operation),
            "arith.select" => self.choose(operation),

            "arith.addi" | "arith.subi" | "arith.muli" | "arith.divsi" | "arith.divui"
            | "arith.remsi" | "arith.remui" | "arith.andi" | "arith.ori" | "arith.xori"
            | "arith.shli" | "arith.shrsi" | "arith.shrui" | "arith.maxsi" | "arith.maxui"
            | "arith.minsi" | "arith.minui" | "arith.cmpi" => self.integer_binary(operation),
            "fir.logical_and" | "fir.logical_or" | "fir.eqv" | "fir.neqv" => {
                self.logical_binary(operation)
            }
            "math.absi" | "math.ctlz" | "math.cttz" | "math.ctpop" => self.integer_unary(operation),
            "math.ipowi" => self.integer_power(operation),

            "arith.addf" => self.real_binary(operation, Add),
            "arith.subf" => self.real_binary(operation, Subtract),
            "arith.mulf" => self.real_binary(operation, Multiply),
            "arith.divf" => self.real_binary(operation, Divide),
            "arith.cmpf" => {
                let (format, x, y) = self.two_reals(operation)?;
                self.compare_reals(operation, format, x, y).map(Item::Scalar)
            }
            "math.fpowi" => self.real_power(operation),
            "llvm.intr.is.fpclass" => self.classify(operation),

            "fir.addc" => self.complex_binary(operation, Add),
            "fir.subc" => self.complex_binary(operation, Subtract),
            "fir.mulc" => self.complex_binary(operation, Multiply),
            "fir.divc" => self.complex_binary(operation, Divide),
            "complex.div" => self.complex_quotient(operation),
            "fir.negc" => self.complex_negate(operation),
            "fir.cmpc" => self.compare_complexes(operation),
            "complex.pow" | "complex.powi" => self.complex_power(operation),

            name => {
                let function = ["math.", "arith.", "llvm.intr."]
                    .iter()
                    .find_map(|dialect| name.strip_prefix(dialect));
                let item = function.map_or(Ok(None), |function| self.math(function, operation))?;
                item.map_or_else(|| refuse(format!("the operation `{name}` is not supported")), Ok)
            }
        }
    }
}
