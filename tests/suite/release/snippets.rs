//! The manual's Rust snippets, each in a function that declares what it takes for granted. Nothing
//! calls them: that they compile is the check, and a test holds them to the manual's text.
#![allow(dead_code, unused_variables, clippy::undocumented_unsafe_blocks)]

use std::fs;

use fortlift::cranelift_codegen::ir::{InstBuilder, Value};
use fortlift::{abi::*, host::*, procedure::*, table::*, *};
use fortlift::{cranelift_frontend::*, cranelift_jit::*, cranelift_module::*};
use ndarray::s;

use crate::support::Outcome;

#[rustfmt::skip]
fn reboxes(f: &mut Emitter, [base, n, m, i]: [Value; 4]) -> Outcome {
    let a = f.embox(base, ElementType::COMPLEX8, shape![0:n, m])?;
    let row = f.section(&a, subscripts![i, m:1:-2])?;
    let parts = f.imaginary_part(&row)?;                    // a(i, m:1:-2)%im
    let descriptor = f.store(&parts, Attribute::Other)?;    // the only stores
    Ok(())
}

#[rustfmt::skip]
fn allocatables(f: &mut Emitter, [x, y, errmsg]: [View; 3], n: Value) -> Outcome {
    let a = f.declare(ElementType::REAL8, 1, Attribute::Allocatable)?;      // real(8), allocatable :: a(:)
    f.allocate(&a).shape(shape![0:n]).source(&x).emit()?;                   // allocate(a(0:n), source=x)
    f.assign(a, &y)?;                                                       // a = y
    let stat = f.deallocate(&a).emit_with_stat(Some(&errmsg))?;
    Ok(())
}

#[rustfmt::skip]
fn copies(f: &mut Emitter, view: View, plan: CallPlan) -> Outcome {
    let packed = f.copy_in(&view, Intent::InOut)?;      // derefs to a contiguous view
    f.call("callee_", &plan, &[packed.data().into()])?;
    f.copy_out(packed)?;
    Ok(())
}

#[rustfmt::skip]
fn host_links(f: &mut Emitter, id: FuncId, [plan, integrate]: [CallPlan; 2], [link, x]: [Value; 2]) -> Outcome {
    let scope = f.enter_host()?;                                        // once, on entry
    let inner = f.embox_procedure(id, &plan)?.with_host(link, scope);
    f.call_boxed(&inner, &[x.into()])?;                                 // direct: appends the link
    let address = f.procedure_argument(&inner)?;                        // a plain code address
    f.call("integrate_", &integrate, &[address])?;
    f.leave_host(scope)?;                                               // before each return
    Ok(())
}

#[rustfmt::skip]
fn own_module(mut jit_builder: JITBuilder, mut builder: FunctionBuilder, base: Value, n: Value) -> Outcome {
    let runtime = FlangRuntime::discover()?;
    runtime.install(&mut jit_builder);          // with no runtime: host::install(&mut jit_builder)
    let mut module = JITModule::new(jit_builder);
    let codegen = Codegen::new(module.isa())?.with_runtime(&runtime);

    // Anywhere in a function that you are building:
    let mut f = codegen.emitter(&mut module, &mut builder);
    let a = f.at("model.f90", 42).embox(base, ElementType::REAL8, [n])?;
    let total = f.sum(&a).emit()?;
    Ok(())
}

#[rustfmt::skip]
fn with_jit(runtime: FlangRuntime, numbers: [f64; 3]) -> Outcome {
    let mut jit = Jit::new()?.with_runtime(&runtime).configure(|codegen| codegen.with_checks(true));
    let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::F64);
    let id = jit.define("total", &prototype, |f, arguments| {
        let a = f.embox(arguments[0].scalar()?, ElementType::REAL8, [arguments[1].scalar()?])?;
        Ok(Some(f.sum(&a).emit()?.into()))
    })?;
    let total = jit.function::<fn(*const f64, i64) -> f64>(id)?;
    let sum = unsafe { total.try_call(numbers.as_ptr(), 3) }?;
    Ok(())
}

#[rustfmt::skip]
fn libraries(runtime: FlangRuntime) -> Outcome {
    let solver = unsafe { runtime.load_library("libsolver.so") }?;
    let jit = Jit::new()?.with_runtime(&runtime).with_library(&solver);   // or solver.install(&mut jit_builder)
    Ok(())
}

#[rustfmt::skip]
fn borrowed_arrays(mut numbers: [f64; 6], matrix: ndarray::Array2<f64>) -> Outcome {
    BorrowedArray::from(&numbers[..]).reshaped(&[2, 3], Order::RowMajor)?;
    BorrowedArray::from(&mut numbers[..]).strided(5, &[(3, -2)])?;    // positions 5, 3, 1
    BorrowedArray::try_from(matrix.slice(s![..;2, ..]))?;             // any ndarray view
    Ok(())
}

#[rustfmt::skip]
fn object_files(prototype: Prototype, body: fn(&mut Emitter, &[CValue]) -> Result<Option<CValue>>) -> Outcome {
    let release = Runtime::new(22)?;
    let mut object = Object::new(&"aarch64-linux-gnu".parse()?)?.configure(|codegen| codegen.with_runtime(release));
    object.define("total", &prototype, body)?;
    let libraries = object.link_arguments();       // ["-lflang_rt.runtime", "-lm"]
    fs::write("total.o", object.finish()?)?;
    Ok(())
}

#[rustfmt::skip]
fn intrinsics(f: &mut Emitter, [a, keep]: [View; 2]) -> Outcome {
    let total = f.sum(&a).mask(&keep).emit()?;                   // a Scalar
    let columns = f.sum(&a).dim(1).emit()?;                      // a Temporary
    let at = f.maxloc(&columns).kind(8).back(true).emit()?;      // results chain
    f.write_to(6).format("(A, I3)").item("column").item(&at).emit()?;
    f.free(at)?;
    f.free(columns)?;
    Ok(())
}

#[rustfmt::skip]
fn expressions(f: &mut Emitter, [a, b, c]: [View; 3]) -> Outcome {
    let (x, y) = (Expression::from(&a), Expression::from(&b));
    let total = f.reduce_elements(Fold::Sum, &(&x * &y + &c), Some(&x.greater(0)))?;  // SUM(a*b + c, MASK=a > 0)
    f.assign_elements(&c, &(&x / total))?;                                            // c = a / total
    let both = f.compute_elements(&(x + y))?;                                         // MATMUL(a + b, c)
    let product = f.matmul(&both, &c).emit()?;
    f.free(both)?;
    Ok(())
}

#[rustfmt::skip]
fn reduce(f: &mut Emitter, a: View) -> Outcome {
    let largest = f.reduce(&a, |f, x, y, result| {
        let (x, y) = (f.get(x)?.value(), f.get(y)?.value());
        let larger = f.ins().umax(x, y);
        f.set(result, Scalar::new(result.ty(), larger))
    }).identity(0).emit()?;
    Ok(())
}

#[rustfmt::skip]
fn input_and_output(f: &mut Emitter, [x, line, why]: [View; 3], unit: Value) -> Outcome {
    f.write_to(6).item("x =").item(&x).emit()?;                           // WRITE(6, *) 'x =', x
    f.write_to(&line).format("(3F8.2)").item(&x).emit()?;                 // an internal file
    let status = f.read_from(unit).item(&x).iomsg(&why).iostat().emit()?; // an INTEGER(4)
    Ok(())
}

#[rustfmt::skip]
fn calling(f: &mut Emitter, row: View) -> Outcome {
    // module charts: integer function label(title, x, width)
    let label = Interface::module(Compiler::Gfortran, "charts", "label")
        .dummy(Dummy::new("title", ElementType::CHARACTER1).intent(Intent::In))
        .dummy(Dummy::new("x", ElementType::REAL8).assumed_shape(1))
        .dummy(Dummy::new("width", ElementType::INTEGER4).optional())
        .returning(ElementType::INTEGER4);

    let count = f.call_procedure(&label, &["Pressure".into(), (&row).into()])?.scalar()?;
    Ok(())
}

#[rustfmt::skip]
fn being_called(jit: &mut Jit, cube: Interface) -> Outcome {
    jit.define_procedure(&cube, |f, dummies| {
        let x = dummies.scalar("x")?.value();
        let square = f.ins().fmul(x, x);
        Ok(Some(Scalar::new(ElementType::REAL8, f.ins().fmul(square, x))))
    })?;
    Ok(())
}

#[rustfmt::skip]
fn compiling() -> Outcome {
    let built = fortlift::compiler::Build::new().file("twice.f90").optimise(true).compile()?;
    // SAFETY: `twice` is a BIND(C) function of this type, and `built` outlives the call.
    let six = unsafe { built.output.function::<fn(i32) -> i32>("twice")?.try_call(3) };
    Ok(())
}
