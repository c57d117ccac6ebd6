//! One small case for each way in which an operation could half emit, or panic.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{Function, InstBuilder, Value, types};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_module::{Linkage, Module};
use fortlift::*;

use super::machines::{Machine, WINDOWS, X64};
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        data_named_like_an_import_is_refused_at_once,
        a_hook_may_be_declared_already,
        own_names_cannot_be_called,
        a_function_gets_one_entry_block,
        a_replaced_entry_must_take_the_same_arguments,
        a_kernel_returns_a_complex_number_on_windows,
    );
}

/// The outcome of `operation` in a JIT's kind of module, after `prepare`. It gets a value of the
/// pointer type, and a vector of `REAL(8)`.
fn outcome<T>(
    prepare: impl FnOnce(&mut Emitter) -> Outcome,
    operation: impl FnOnce(&mut Emitter, Value, &View) -> Result<T>,
) -> Outcome<Result<T, ErrorKind>> {
    outcome_with("", prepare, operation)
}

fn outcome_with<T>(
    table: &str,
    prepare: impl FnOnce(&mut Emitter) -> Outcome,
    operation: impl FnOnce(&mut Emitter, Value, &View) -> Result<T>,
) -> Outcome<Result<T, ErrorKind>> {
    let Machine { mut module, codegen, .. } = Machine::new(X64, &[], &[])?;
    let codegen =
        codegen.with_runtime(table::Runtime::new(22)?).with_table(table::Table::parse(table)?);
    let (mut function, mut scratch) = (Function::new(), FunctionBuilderContext::new());
    let mut builder = FunctionBuilder::new(&mut function, &mut scratch);
    let block = builder.create_block();
    let word = builder.append_block_param(block, types::I64);
    builder.switch_to_block(block);
    let mut f = codegen.emitter(&mut module, &mut builder);
    let vector = f.load(&Descriptor::new(word, ElementType::REAL8, 1))?;
    prepare(&mut f)?;
    let before = f.builder().func.clone();
    let outcome = operation(&mut f, word, &vector).map_err(|error| error.kind());
    assert!(outcome.is_ok() || function == before, "it emitted before it refused");
    Ok(outcome)
}

fn data(name: &str) -> impl FnOnce(&mut Emitter) -> Outcome {
    move |f| Ok(f.module().declare_data(name, Linkage::Import, true, false).map(drop)?)
}

fn data_named_like_an_import_is_refused_at_once() -> Outcome {
    let refused = Err(ErrorKind::Module);
    assert_eq!(outcome(data("malloc"), |f, _, a| f.copy_in(a, Intent::In).map(drop))?, refused);
    let section = |f: &mut Emitter, step, a: &View| f.section(a, [Subscript::triplet(1, 9, step)]);
    assert_eq!(outcome(data("strlen"), section)?.map(drop), refused);
    assert!(outcome(data("length"), section)?.is_ok());
    let write = |f: &mut Emitter, _, a: &View| f.write_to(6).item(a).emit();
    assert_eq!(outcome(data("_FortranAioEndIoStatement"), write)?, refused);
    Ok(())
}

fn a_hook_may_be_declared_already() -> Outcome {
    let function = |f: &mut Emitter| {
        let signature = f.module().make_signature();
        Ok(f.module().declare_function("fortlift_locate", Linkage::Import, &signature).map(drop)?)
    };
    assert_eq!(outcome(function, |f, code, _| f.stop(code).emit())?, Ok(()));
    assert_eq!(outcome(data("fortlift_locate"), |f, code, _| f.stop(code).emit())?, Ok(()));
    Ok(())
}

fn own_names_cannot_be_called() -> Outcome {
    let call = |f: &mut Emitter, _, _: &View| {
        f.call("fortlift.report.runtime", &f.codegen().plan(&Prototype::new([]))?, &[])
    };
    assert_eq!(outcome(|_| Ok(()), call)?, Err(ErrorKind::ArgumentValue));
    Ok(())
}

fn a_function_gets_one_entry_block() -> Outcome {
    let Machine { mut module, codegen, .. } = Machine::new(X64, &[], &[])?;
    let (plan, mut function) = (codegen.plan(&Prototype::new([]))?, module.make_context().func);
    for expected in [Ok(()), Err(ErrorKind::Builder)] {
        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut function, &mut scratch);
        let entered = codegen.emitter(&mut module, &mut builder).enter(&plan);
        assert_eq!(
            entered.map(|_| _ = builder.ins().return_(&[])).map_err(|it| it.kind()),
            expected
        );
        assert_eq!(function.dfg.num_blocks(), 1);
    }
    Ok(())
}

fn a_kernel_returns_a_complex_number_on_windows() -> Outcome {
    let mut object = host::Object::new(&Target::new(&WINDOWS.parse()?)?)?;
    let prototype = Prototype::new([CType::Pointer]).returning(CType::Complex(abi::Float::F64));
    object.define("total", &prototype, |f, arguments| {
        let a = f.embox(arguments[0].scalar()?, ElementType::COMPLEX8, [100])?;
        Ok(Some(f.sum(&a).emit()?.into()))
    })?;
    assert!(object.finish()?.windows(12).any(|name| name == b"fortlift.Sum"));
    Ok(())
}

fn a_replaced_entry_must_take_the_same_arguments() -> Outcome {
    let line = table::Runtime::new(22)?.entry("SumReal8")?.to_string();
    let refused = Err(ErrorKind::RuntimeVersion);
    for (old, new, expected) in [
        (") ->", ", added: i32 = 0) ->", Ok(())),
        ("array: box", "array: f64", refused),
        ("-> f64", "-> f32", refused),
    ] {
        let sum = |f: &mut Emitter, _, a: &View| f.sum(a).route(Route::Runtime).emit().map(drop);
        assert_eq!(outcome_with(&line.replace(old, new), |_| Ok(()), sum)?, expected, "{new}");
    }
    Ok(())
}
