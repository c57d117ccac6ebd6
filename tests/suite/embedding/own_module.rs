//! A function with loops, branches, variables and unsealed blocks of its own, in its own `JITModule`.

use fortlift::cranelift_codegen::ir::{AbiParam, InstBuilder, condcodes::IntCC, types};
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_jit::{JITBuilder, JITModule};
use fortlift::cranelift_module::{Linkage, Module, default_libcall_names};
use fortlift::host::FlangRuntime;
use fortlift::{Codegen, ElementType, Route, Subscript};

use crate::support::{GCC, Outcome, RUNTIME, Suite, jit::runtime};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: with_kernels_and_nothing_installed);
    tests!(suite, [GCC, RUNTIME]: with_the_runtime);
}

fn with_kernels_and_nothing_installed() -> Outcome {
    ["none", "speed"].into_iter().try_for_each(|level| check(level, None, Route::Kernel))
}

fn with_the_runtime() -> Outcome {
    let runtime = runtime(22)?;
    for level in ["none", "speed"] {
        check(level, Some(&runtime), Route::Runtime)?;
        check(level, Some(&runtime), Route::Kernel)?;
    }
    Ok(())
}

fn check(level: &str, runtime: Option<&FlangRuntime>, route: Route) -> Outcome {
    let flags = [("opt_level", level), ("enable_verifier", "true")];
    let mut jit_builder = JITBuilder::with_flags(&flags, default_libcall_names())?;
    runtime.inspect(|runtime| runtime.install(&mut jit_builder));
    let mut module = JITModule::new(jit_builder);
    let codegen = Codegen::new(module.isa())?.with_checks(true).with_route(route);
    let codegen = runtime.into_iter().fold(codegen, Codegen::with_runtime);
    let address = compile(&codegen, &mut module)?;

    // SAFETY: `compile` gave the function this signature.
    let function: extern "C" fn(*const f64, i64, i64) -> f64 =
        unsafe { std::mem::transmute(address) };
    for (rows, columns) in [(1, 1), (7, 0), (5, 4), (130, 9)] {
        let a: Vec<f64> = (0..rows * columns).map(|i| (i * 29 % 101) as f64 - 50.0).collect();
        let expected = a.chunks(rows).zip(1..).fold(0.0, |total, (column, j)| match j % 2 {
            1 => total + column.iter().sum::<f64>(),
            _ => 2.0 * total + column.iter().rev().step_by(3).fold(f64::MIN, |a, b| a.max(*b)),
        });
        let actual = function(a.as_ptr(), rows as i64, columns as i64);
        assert_eq!(actual, expected, "{rows} by {columns}, at {level}, by {route:?}");
    }
    Ok(())
}

/// ```text
/// do j = 1, m
///   if (odd(j)) then; t = t + sum(a(:, j)); else; t = 2 * t + maxval(a(n:1:-3, j)); end if
/// end do
/// ```
fn compile(codegen: &Codegen, module: &mut JITModule) -> Outcome<*const u8> {
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    context.func.signature.params.extend([AbiParam::new(types::I64); 3]);
    context.func.signature.returns.push(AbiParam::new(types::F64));
    let id = module.declare_function("own", Linkage::Export, &context.func.signature)?;

    let mut b = FunctionBuilder::new(&mut context.func, &mut scratch);
    let [entry, header, body, odd, even, latch, exit] = [(); 7].map(|()| b.create_block());
    let (total, column) = (b.declare_var(types::F64), b.declare_var(types::I64));
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let [base, n, m] = b.block_params(entry).try_into()?;
    let a = codegen.emitter(module, &mut b).embox(base, ElementType::REAL8, [n, m])?;
    let (zero, one) = (b.ins().f64const(0.0), b.ins().iconst(types::I64, 1));
    b.def_var(total, zero);
    b.def_var(column, one);
    b.ins().jump(header, &[]);

    b.switch_to_block(header);
    let j = b.use_var(column);
    let more = b.ins().icmp(IntCC::SignedLessThanOrEqual, j, m);
    b.ins().brif(more, body, &[], exit, &[]);
    b.switch_to_block(body);
    let is_odd = b.ins().band_imm_u(j, 1);
    b.ins().brif(is_odd, odd, &[], even, &[]);

    for block in [odd, even] {
        b.switch_to_block(block);
        let mut f = codegen.emitter(module, &mut b);
        let rows = if block == odd { Subscript::ALL } else { Subscript::triplet(n, 1, -3) };
        let part = f.section(&a, [rows, j.into()])?;
        let reduction = if block == odd { f.sum(&part) } else { f.maxval(&part) };
        let reduced = reduction.emit()?.value();
        // Read after the library's own branches, so that the variable must flow through them.
        let before = b.use_var(total);
        let before = if block == odd { before } else { b.ins().fadd(before, before) };
        let after = b.ins().fadd(before, reduced);
        b.def_var(total, after);
        b.ins().jump(latch, &[]);
    }

    b.switch_to_block(latch);
    let next = b.ins().iadd_imm_s(j, 1);
    b.def_var(column, next);
    b.ins().jump(header, &[]);
    b.switch_to_block(exit);
    let result = b.use_var(total);
    b.ins().return_(&[result]);
    // Sealing a block twice panics, so this also shows that the library sealed none of ours.
    [entry, header, body, odd, even, latch, exit].into_iter().for_each(|block| b.seal_block(block));
    b.finalize(module.target_config());

    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    Ok(module.get_finalized_function(id))
}
