//! The operation of a `REDUCE`, which is a function of its own.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{
    InstBuilder, JumpTableData, MemFlagsData, StackSlotData, StackSlotKind, Value, types,
};
use fortlift::cranelift_module::Linkage;
use fortlift::{ElementType as E, Emitter, ErrorKind, Result, Scalar, View};

use crate::support::{GCC, Outcome, RUNTIME, Suite, jit::jit_on};

pub fn register(suite: &mut Suite) {
    tests!(suite, [RUNTIME, GCC]: nothing_of_the_outer_function_is_taken, many_in_one_function_are_right);
}

/// Runs `body` on `[1, 2, 3]` and 100.
fn evaluate(body: impl FnOnce(&mut Emitter, &View, Value) -> Result<Value>) -> Outcome<i64> {
    let mut jit = jit_on(22)?;
    let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::I64);
    let id = jit.define("outer", &prototype, |f, arguments| {
        let array = f.embox(arguments[0].scalar()?, E::INTEGER8, [3])?;
        body(f, &array, arguments[1].scalar()?).map(|value| Some(value.into()))
    })?;
    let outer = jit.function::<fn(*const i64, i64) -> i64>(id)?;
    // SAFETY: it reads the three numbers.
    Ok(unsafe { outer.try_call([1, 2, 3].as_ptr(), 100) }?)
}

fn fold(
    f: &mut Emitter,
    array: &View,
    step: impl FnOnce(&mut Emitter, Value, Value) -> Result<Value>,
) -> Result<Value> {
    let reduction = f.reduce(array, |f, x, y, result| {
        let (x, y) = (f.get(x)?.value(), f.get(y)?.value());
        let value = step(f, x, y)?;
        f.set(result, Scalar::new(E::INTEGER8, value))
    });
    reduction.emit().map(Scalar::value)
}

/// A sum that goes through one of each thing that a function can declare.
fn roundabout_sum(f: &mut Emitter, x: Value, y: Value) -> Result<Value> {
    let (sum, after) = (f.builder().declare_var(types::I64), f.builder().create_block());
    let spilled = f.spill(Scalar::new(E::INTEGER8, y))?;
    let y = f.get(&spilled)?.value();
    let zeros = f.builder().func.dfg.constants.insert([0; 16][..].into());
    let zeros = f.ins().vconst(types::I64X2, zeros);
    let zero = f.ins().extractlane(zeros, 0);
    f.fail_if(zero, "it is not zero", &[])?;
    let total = f.ins().iadd(x, y);
    f.builder().def_var(sum, total);
    let target = f.builder().func.dfg.block_call(after, &[]);
    let table = f.builder().create_jump_table(JumpTableData::new(target, &[]));
    let index = f.ins().ireduce(types::I32, zero);
    f.ins().br_table(index, table);
    f.builder().switch_to_block(after);
    Ok(f.builder().use_var(sum))
}

fn nothing_of_the_outer_function_is_taken() -> Outcome {
    let total = evaluate(|f, array, hundred| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3);
        let slot = f.builder().create_sized_stack_slot(slot);
        let (variable, block) = (f.builder().declare_var(types::I64), f.builder().create_block());
        let signature = f.codegen().plan(&Prototype::new([]).returning(CType::I64))?.signature();
        let clock = f.module().declare_function("clock", Linkage::Import, &signature)?;
        let mut function = f.builder().func.clone();
        let clock = f.module().declare_func_in_func(clock, &mut function);
        *f.builder().func = function;
        let first = f.section(array, [1])?;
        let late = (0..500).fold(hundred, |value, _| f.ins().ineg(value));

        type Step<'a> = &'a dyn Fn(&mut Emitter, Value) -> Result<Value>;
        let steps: [Step; 11] = [
            &|_, _| Ok(hundred),
            &|f, x| Ok(f.ins().iadd(x, hundred)),
            &|f, _| Ok(f.ins().iadd_imm_s(late, 1)),
            &|f, _| Ok(f.get(&first)?.value()),
            &|f, _| f.sum(array).emit().map(Scalar::value),
            &|f, _| {
                let address = f.ins().stack_addr(types::I64, slot, 0);
                Ok(f.ins().load(types::I64, MemFlagsData::new(), address, 0))
            },
            &|f, _| Ok(f.builder().use_var(variable)),
            &|f, _| {
                let value = f.builder().use_var(variable);
                let next = f.ins().iadd_imm_s(value, -1);
                Ok(f.ins().uextend(types::I64, next))
            },
            &|f, x| {
                let own = f.builder().create_block();
                f.ins().brif(x, block, &[], own, &[]);
                f.builder().switch_to_block(own);
                Ok(x)
            },
            &|f, _| {
                let call = f.ins().call(clock, &[]);
                Ok(f.builder().inst_results(call)[0])
            },
            &|f, x| {
                let one = f.spill(Scalar::new(E::INTEGER8, x))?;
                let address = f.address(&one)?;
                let one = f.embox(address, E::INTEGER8, [1])?;
                fold(f, &one, |_, _, _| Ok(hundred))
            },
        ];
        for (number, step) in steps.into_iter().enumerate() {
            let before = f.builder().func.clone();
            let error = fold(f, array, |f, x, y| {
                let x = roundabout_sum(f, x, y)?;
                step(f, x)
            });
            let error = error.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Builder, "{number}: {error}");
            assert!(error.to_string().contains("belongs to another function"), "{number}: {error}");
            assert!(*f.builder().func == before);
        }
        fold(f, array, roundabout_sum)
    })?;
    assert_eq!(total, 6);
    Ok(())
}

/// The outer function keeps gaining the numbers that earlier closures had.
fn many_in_one_function_are_right() -> Outcome {
    let total = evaluate(|f, array, mut total| {
        for _ in 0..100 {
            let sum = fold(f, array, roundabout_sum)?;
            total = roundabout_sum(f, total, sum)?;
        }
        Ok(total)
    })?;
    assert_eq!(total, 700);
    Ok(())
}
