//! Object files, linked by each machine's C compiler and run.

use std::{fs, path::Path, process::Command};

use fortlift::cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, types};
use fortlift::cranelift_module::Linkage;
use fortlift::{ErrorKind, Target, host::Object, table::Runtime};

use super::{call_unary, guards::check_body, sum_body, sum_prototype, unary};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: what_cannot_be_written_is_an_error);
    tests!(suite, [GCC]: runs_here);
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: the_link_arguments_suffice);
    for (name, machine) in [("aarch64", AARCH64), ("riscv64", RISCV64), ("s390x", S390X)] {
        suite.add(
            module_path!(),
            &format!("runs_on_{name}"),
            &[machine.gcc, machine.qemu],
            move || runs(&machine.triple.parse()?, machine.gcc, |program| machine.command(program)),
        );
    }
}

fn runs_here() -> Outcome {
    runs(&Target::host()?, GCC, |program| Command::new(program))
}

const MAIN: &str = r#"
#include <stdio.h>
#include <unwind.h>
int main(void);
long entry(long), check(long);
static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *count) {
  *(long *)count += _Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main;
  return _URC_NO_REASON;
}
/* Adds 1 if libgcc's unwinder gets through the object's frames to `main`. */
long from_c(long x) { _Unwind_Backtrace(visit, &x); return x; }
long probe(long address) { return *(volatile char *)address = 0; }
int main(void) { printf("%ld\n", entry(-42)); fflush(stdout); return check(6); }
"#;

fn runs(target: &Target, gcc: Tool, command: impl Fn(&Path) -> Command) -> Outcome {
    let mut object = Object::new(target)?;
    object.define("check", &unary(), check_body)?;
    // A symbol that was declared with another signature is called through its address.
    let signature = object.module().make_signature();
    object.module().declare_function("from_c", Linkage::Import, &signature)?;
    object.define("inner", &unary(), |f, x| call_unary(f, "from_c", x[0]))?;
    object.define("entry", &unary(), |f, x| {
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 100_000, 3);
        let slot = f.builder().create_sized_stack_slot(slot);
        let address = f.ins().stack_addr(types::I64, slot, 0);
        call_unary(f, "probe", address.into())?;
        let x = call_unary(f, "labs", x[0])?.expect("a result");
        call_unary(f, "inner", x)
    })?;
    let libraries = object.link_arguments();
    assert_eq!(libraries, ["-lm"]);
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("case.o"), object.finish()?)?;
    fs::write(directory.path().join("main.c"), MAIN)?;

    // `-z text` refuses code that is not position-independent.
    let strict = "-Wl,-z,text,--warn-execstack,--fatal-warnings";
    let link = |arguments: &[&str]| {
        output(
            gcc.command()
                .current_dir(&directory)
                .arg("-funwind-tables")
                .args(arguments)
                .args(&libraries),
        )
    };
    link(&["-shared", strict, "case.o", "-o", "libcase.so"])?;
    link(&["-fPIE", "-pie", strict, "main.c", "case.o", "-o", "whole"])?;
    link(&["main.c", "-L.", "-lcase", "-Wl,-rpath,$ORIGIN", "-o", "shared"])?;
    for program in ["whole", "shared"] {
        let ended = command(&directory.path().join(program)).current_dir(&directory).output()?;
        let stderr = String::from_utf8(ended.stderr)?;
        assert_eq!(String::from_utf8(ended.stdout)?, "43\n", "{program}: {stderr}");
        assert!(stderr.contains("(check.f90:12): 6 is 100%s wrong"), "{program}: {stderr}");
    }
    Ok(())
}

fn the_link_arguments_suffice() -> Outcome {
    for (version, archive) in [(22, RUNTIME), (19, RUNTIME_19)] {
        let release = Runtime::new(version)?;
        let mut object =
            Object::new(&Target::host()?)?.configure(|codegen| codegen.with_runtime(release));
        object.define("sum", &sum_prototype(), sum_body)?;
        let (libraries, directory) = (object.link_arguments(), tempfile::tempdir()?);
        fs::write(directory.path().join("case.o"), object.finish()?)?;
        let main = "int sum(int *, int); int main(void) { return sum((int[]){1, 2, 3, 4}, 0); }";
        fs::write(directory.path().join("main.c"), main)?;
        let lib = Path::new(archive.path).parent().ok_or("a directory")?;
        output(
            GCC.command()
                .current_dir(&directory)
                .args(["main.c", "case.o", "-L"])
                .arg(lib)
                .args(libraries),
        )?;
        assert_eq!(Command::new(directory.path().join("a.out")).status()?.code(), Some(10));
    }
    Ok(())
}

fn what_cannot_be_written_is_an_error() -> Outcome {
    assert_eq!(Object::new(&I386.triple.parse()?).unwrap_err().kind(), ErrorKind::NoBackend);
    let mut object = Object::new(&Target::host()?)?;
    let signature = object.module().make_signature();
    object.module().declare_function("promised", Linkage::Export, &signature)?;
    assert_eq!(object.finish().unwrap_err().kind(), ErrorKind::UnresolvedSymbol);
    let mut object = Object::new(&Target::host()?)?;
    object.module().declare_data("promised", Linkage::Local, true, false)?;
    assert_eq!(object.finish().unwrap_err().kind(), ErrorKind::UnresolvedSymbol);
    Ok(())
}
