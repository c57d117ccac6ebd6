//! Variadic calls of the real C library, and what only the host can show.

use std::{ffi::CStr, fs, process::Command};

use cranelift_codegen::ir::{InstBuilder, types};
use cranelift_module::Linkage;
use fortlift::abi::{CType, CallPlan, Convention, Prototype};
use fortlift::host::{Jit, Object};
use fortlift::table::Table;
use fortlift::{Actual, CValue, ElementType, Emitter, ErrorKind, Scalar, Target};

use crate::support::{AARCH64, GCC, Machine, Outcome, RISCV64, S390X, Suite, jit::library, output};

pub fn register(suite: &mut Suite) {
    for (name, machine) in [("aarch64", AARCH64), ("riscv64", RISCV64), ("s390x", S390X)] {
        let (name, needs) = (format!("snprintf_on_{name}"), [machine.gcc, machine.qemu]);
        suite.add(module_path!(), &name, &needs, move || snprintf_in_a_program(Some(machine)));
    }
    tests!(suite, [GCC]: snprintf_on_x64, al_holds_the_number_of_vector_registers, a_page_is_aligned);
    tests!(suite, []: an_entry_takes_any_arguments, one_declaration_serves_every_call,
        a_trampoline_keeps_alignment_but_takes_no_dots);
}

/// Each type that C promotes, a `long double`, and more of each class than any ABI has registers.
const FORMAT: &str = "%d %d %d %d %d %u %s %.2f %Lg %g %g %g %g %g %g %g %g %lld %c";
const CALL: &str = "(ptr, usize, ptr, ..., bool, i8, u8, i16, u16, u32, ptr, f32, long_double, \
    f64, f64, f64, f64, f64, f64, f64, f64, i64, u8) -> i32";
const PRINTED: &str = "1 -2 254 -3 65533 4294967292 text 0.25 1.5 1 2 3 4 5 6 7 8 -5000000000 !";

/// Defines `int fill(char *buffer, size_t size, long double *number)`.
fn fill(f: &mut Emitter, given: &[CValue]) -> fortlift::Result<Option<CValue>> {
    use types::{I8, I16, I32, I64};
    let mut values = vec![f.text(FORMAT)?];
    let integers =
        [(I8, 1), (I8, 0xfe), (I8, 0xfe), (I16, 0xfffd), (I16, 0xfffd), (I32, 0xffff_fffc)];
    values.extend(integers.map(|(ty, bits)| f.ins().iconst(ty, bits)));
    values.extend([f.text("text")?, f.ins().f32const(0.25)]);
    let mut arguments = given[..2].to_vec();
    arguments.extend(values.into_iter().map(CValue::from));
    arguments.push(CValue::Memory(given[2].scalar()?));
    arguments.extend((1..=8).map(|n| CValue::from(f.ins().f64const(f64::from(n)))));
    let last = [f.ins().iconst(I64, -5_000_000_000), f.ins().iconst(I8, i64::from(b'!'))];
    arguments.extend(last.map(CValue::from));
    f.call("snprintf", &f.codegen().plan(&CALL.parse()?)?, &arguments)
}

fn snprintf_in_a_program(machine: Option<Machine>) -> Outcome {
    let target = machine.map_or_else(Target::host, |machine| machine.triple.parse())?;
    let (mut object, directory) = (Object::new(&target)?, tempfile::tempdir()?);
    object.define("fill", &"(ptr, usize, ptr) -> i32".parse()?, fill)?;
    fs::write(directory.path().join("fill.o"), object.finish()?)?;
    let main = r#"#include <stdio.h>
        int fill(char *, size_t, long double *);
        int main(void) {
          char text[100];
          int length = fill(text, sizeof text, &(long double){1.5});
          printf("%d: %s", length, text);
        }"#;
    fs::write(directory.path().join("main.c"), main)?;
    let mut gcc = machine.map_or(GCC, |machine| machine.gcc).command();
    output(gcc.current_dir(&directory).args(["main.c", "fill.o", "-o", "main"]))?;
    let program = directory.path().join("main");
    let mut command = machine.map_or_else(|| Command::new(&program), |it| it.command(&program));
    assert_eq!(output(&mut command)?, format!("{}: {PRINTED}", PRINTED.len()));
    Ok(())
}

fn snprintf_on_x64() -> Outcome {
    snprintf_in_a_program(None)
}

fn an_entry_takes_any_arguments() -> Outcome {
    let table = Table::parse("snprintf(buffer: ptr, size: usize, format: ptr, ..., first: u8)")?;
    let mut jit = Jit::new()?.configure(|codegen| codegen.with_table(table));
    let id = jit.define("fill", &"(ptr, i64)".parse()?, |f, given| {
        let (byte, real) = (f.ins().iconst(types::I8, 0xff), f.ins().f32const(2.5));
        let named = [given[0].into(), 80.into(), "%d %d %d %ld %ld %s %g %g %g %d".into()];
        let rest: [Actual; _] = [
            byte.into(),
            Scalar::new(ElementType::INTEGER1, byte).into(),
            (-7).into(),
            (-7).into(),
            given[1].into(),
            "text".into(),
            0.5_f32.into(),
            1e100.into(),
            real.into(),
            true.into(),
        ];
        f.call_runtime("snprintf", named.into_iter().chain(rest))
    })?;
    let mut text = [0_u8; 80];
    // SAFETY: it writes 80 bytes at most.
    unsafe { jit.function::<fn(*mut u8, i64)>(id)?.call(text.as_mut_ptr(), 1 << 40) };
    let text = CStr::from_bytes_until_nul(&text)?;
    assert_eq!(text, c"255 -1 -7 -7 1099511627776 text 0.5 1e+100 2.5 1");
    Ok(())
}

fn one_declaration_serves_every_call() -> Outcome {
    let mut jit = Jit::new()?;
    let named = jit.codegen().plan(&"(ptr, usize, ptr, ...) -> i32".parse()?)?;
    let snprintf =
        jit.module().declare_function("snprintf", Linkage::Import, &named.signature())?;
    let id = jit.define("length", &"(f64) -> i32".parse()?, |f, real| {
        let call = named.prototype().clone().with_variadic_arguments([CType::F64]);
        let (zero, format) = (f.ins().iconst(types::I64, 0).into(), f.text("%.0f")?.into());
        f.call(snprintf, &f.codegen().plan(&call)?, &[zero, zero, format, real[0]])
    })?;
    // SAFETY: it writes nothing.
    assert_eq!(unsafe { jit.function::<fn(f64) -> i32>(id)?.call(1e12) }, 13);
    Ok(())
}

fn a_trampoline_keeps_alignment_but_takes_no_dots() -> Outcome {
    let mut jit = Jit::new()?;
    let plan = |text: &str| CallPlan::new(&Target::host()?, Convention::C, &text.parse()?);
    let (full, visible) =
        (plan("(align(256) {i64}, ptr) -> i64")?, plan("(align(256) {i64}) -> i64")?);
    // The link, and the low bits of the struct's address.
    let inner = jit.define_planned("inner", &full, |f, given| {
        let CValue::Memory(address) = given[0] else { panic!("{given:?}") };
        let excess = f.ins().band_imm_u(address, 255);
        Ok(Some(f.ins().iadd(excess, given[1].scalar()?).into()))
    })?;
    let id = jit.define("host", &"(ptr, i64) -> i64".parse()?, |f, given| {
        let (scope, link) = (f.enter_host()?, given[1].scalar()?);
        let variadic =
            f.embox_procedure("printf", &plan("(ptr, ..., ptr)")?)?.with_host(link, scope);
        assert_eq!(f.procedure_argument(&variadic).unwrap_err().kind(), ErrorKind::Unsupported);
        let inner = f.embox_procedure(inner, &full)?.with_host(link, scope);
        let address = f.procedure_argument(&inner)?.scalar()?;
        let result = f.call(address, &visible, &[CValue::Memory(given[0].scalar()?)])?;
        f.leave_host(scope).map(|()| result)
    })?;
    let host = jit.function::<fn(*const u8, i64) -> i64>(id)?;
    // SAFETY: it reads 256 bytes.
    assert_eq!(unsafe { host.call([0; 256].as_ptr(), 1000) }, 1000);
    Ok(())
}

/// A compiled callee only tests it for zero, and would take most junk.
fn al_holds_the_number_of_vector_registers() -> Outcome {
    let source = r#"__asm__(".globl al; al: movzbl %al, %eax; ret");"#;
    let mut jit = Jit::new()?.with_library(&library(GCC, "case.c", source)?);
    for count in 0..=10 {
        let call = Prototype::default().with_variadic_arguments(vec![CType::F64; count]);
        let plan = CallPlan::new(&Target::host()?, Convention::C, &call.returning(CType::I32))?;
        let id = jit.define(&format!("with{count}"), &"() -> i32".parse()?, |f, _| {
            let zero = f.ins().f64const(0.0);
            f.call("al", &plan, &vec![zero.into(); count])
        })?;
        // SAFETY: it only reads a register.
        assert_eq!(unsafe { jit.function::<fn() -> i32>(id)?.call() }, count.min(8) as i32);
    }
    Ok(())
}

/// The largest alignment. `va_arg` rounds the address up, and so misses a value that lacks it.
fn a_page_is_aligned() -> Outcome {
    let source = "#include <stdarg.h>
        struct __attribute__((aligned(4096))) page { long first; };
        long add(long double before, ...) {
          va_list list;
          va_start(list, before);
          long first = va_arg(list, struct page).first;
          return before + first + va_arg(list, double);
        }";
    let mut jit = Jit::new()?.with_library(&library(GCC, "case.c", source)?);
    let plan = jit.codegen().plan(&"(long_double, ..., align(4096) {i64}, f64) -> i64".parse()?)?;
    assert_eq!(plan.stack_alignment(), Some(4096));
    let id = jit.define("relay", &"(ptr, ptr, f64) -> i64".parse()?, |f, given| {
        let [zero, page] = [given[0].scalar()?, given[1].scalar()?].map(CValue::Memory);
        f.call("add", &plan, &[zero, page, given[2]])
    })?;
    let relay = jit.function::<fn(*const u8, *const i64, f64) -> i64>(id)?;
    // SAFETY: it reads a `long double` and a page.
    assert_eq!(unsafe { relay.call([0; 16].as_ptr(), [40; 512].as_ptr(), 2.0) }, 42);
    Ok(())
}
