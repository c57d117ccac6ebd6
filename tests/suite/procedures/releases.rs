//! What differs between releases of gfortran.

use std::{fs, process::Command};

use fortlift::abi::Prototype;
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fortlift::cranelift_module::{Module, default_libcall_names};
use fortlift::host::{self, Jit, Library};
use fortlift::procedure::{Compiler::Gfortran, Dummy, Interface};
use fortlift::{Codegen, ElementType as E, Emitter, ErrorKind, Scalar, Subscript};

use super::calls::{run, value_of};
use crate::support::{GCC, GFORTRAN, Outcome, Suite, gfortran_release, jit, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GFORTRAN, GCC]:
        this_release_is_right_or_refused,
        an_old_release_is_refused_on_every_route,
        an_old_release_is_reported_in_a_module_of_ones_own,
        a_stripped_library_is_known_by_its_imports,
    );
    suite.add_from_gfortran(
        12,
        module_path!(),
        "start_up_files_do_not_count",
        &[GFORTRAN, GCC],
        start_up_files_do_not_count,
    );
    suite.add_from_gfortran(15, module_path!(), "unsigned", &[GFORTRAN], unsigned);
}

const TOTALS: &str = "
integer function total(a) bind(c)
  integer :: a(:)
  total = sum(a)
end function
integer function plain(a)
  integer :: a(:)
  plain = sum(a)
end function
";

/// With `comment` in place of what the compilers recorded, if there is one.
fn build(source: &str, options: &[&str], comment: Option<&str>) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    let path = |name| directory.path().join(name);
    fs::write(path("case.f90"), source)?;
    let arguments = ["-shared", "-fPIC", "case.f90", "-o", "case.so"];
    output(GFORTRAN.command().current_dir(&directory).args(arguments).args(options))?;
    if let Some(comment) = comment {
        fs::write(path("comment"), comment)?;
        let arguments = ["--update-section", ".comment=comment", "case.so"];
        output(Command::new("objcopy").current_dir(&directory).args(arguments))?;
    }
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe { Library::open(path("case.so")) }?)
}

fn of_vector(interface: Interface) -> Interface {
    interface.dummy(Dummy::new("a", E::INTEGER4).assumed_shape(1)).returning(E::INTEGER4)
}

fn total() -> Interface {
    of_vector(Interface::bind_c(Gfortran, "total"))
}

/// Calls it on `[10, 20, 30]`, by its symbol or at an address.
fn sum_by(mut jit: Jit, interface: &Interface, address: Option<*const u8>) -> Outcome<i64> {
    let code = address.map_or(0, |address| address.addr() as i64);
    Ok(run(&mut jit, &mut [10, 0, 20, 0, 30], code, |f, data, code| {
        let all = f.embox(data, E::INTEGER4, [5])?;
        let a = f.section(&all, [Subscript::triplet(1, 5, 2)])?;
        let sum = match address {
            Some(_) => f.call_procedure_at(code, interface, &[(&a).into()]),
            None => f.call_procedure(interface, &[(&a).into()]),
        };
        Ok(Some(sum?.scalar()?.value()))
    })??)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Outcome<T>, release: &str) {
    let error = outcome.unwrap_err().downcast::<fortlift::Error>().unwrap();
    let text = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{text}");
    assert!(text.contains(&format!("gfortran {release} built /")), "{text}");
    assert!(text.contains("case.so") && text.contains("need gfortran 12 or later"), "{text}");
}

fn this_release_is_right_or_refused() -> Outcome {
    let library = build(TOTALS, &[], None)?;
    let sum = sum_by(Jit::new()?.with_library(&library), &total(), None);
    match gfortran_release().ok_or("no release")? {
        12.. => assert_eq!(sum?, 60),
        release => assert_refused(sum, &release.to_string()),
    }
    Ok(())
}

const OLD: Option<&str> = Some("GCC: (Debian 12.2.0-14) 12.2.0\0GCC: (GNU) 8.5.0 20210514\0");

fn an_old_release_is_refused_on_every_route() -> Outcome {
    let library = build(TOTALS, &[], OLD)?;
    let (jit, address) = (|| Jit::new().unwrap().with_library(&library), library.symbol("total"));
    assert_refused(sum_by(jit(), &total(), None), "8");
    assert_refused(sum_by(jit(), &total(), address), "8");
    let by_symbol = Jit::new()?.with_symbol("total", address.ok_or("no total")?);
    assert_refused(sum_by(by_symbol, &total(), None), "8");
    assert_eq!(sum_by(jit(), &of_vector(Interface::external(Gfortran, "plain")), None)?, 60);

    let any_rank = Dummy::new("a", E::INTEGER4).assumed_rank();
    for interface in [Interface::bind_c(Gfortran, "ours"), Interface::external(Gfortran, "ours")] {
        let mut jit = Jit::new()?;
        let id = jit.define_procedure(&interface.dummy(any_rank.clone()), |_, _| Ok(None))?;
        assert_refused(jit.with_library(&library).address(id).map_err(Into::into), "8");
    }

    // The JIT is given only a library that depends on the old one, which is loaded by now.
    let source = "int total(void *); int forward(void *a) { return total(a); }";
    let directory = tempfile::tempdir()?;
    let path = |name| directory.path().join(name);
    let named = build(TOTALS, &["-Wl,-soname,libold_totals.so"], OLD)?;
    fs::write(path("stub.c"), "int total;")?;
    fs::write(path("user.c"), source)?;
    let gcc = |arguments: &[&str]| {
        output(GCC.command().current_dir(&directory).args(["-shared", "-fPIC"]).args(arguments))
    };
    gcc(&["stub.c", "-Wl,-soname,libold_totals.so", "-o", "stub.so"])?;
    gcc(&["user.c", "stub.so", "-o", "user.so"])?;
    for name in [path("user.so"), "libold_totals.so".into()] {
        // SAFETY: neither has initialisers.
        let user = unsafe { Library::open(name) }?;
        assert_eq!(user.symbol("total"), named.symbol("total"));
        assert_refused(sum_by(Jit::new()?.with_library(&user), &total(), None), "8");
    }
    Ok(())
}

fn an_old_release_is_reported_in_a_module_of_ones_own() -> Outcome {
    let mut symbols = fortlift::cranelift_jit::JITBuilder::new(default_libcall_names())?;
    host::install(&mut symbols);
    build(TOTALS, &[], OLD)?.install(&mut symbols);
    let mut module = fortlift::cranelift_jit::JITModule::new(symbols);
    let codegen = Codegen::new(module.isa())?;
    let plan = codegen.plan(&Prototype::new([]))?;
    let (mut context, mut scratch) = (module.make_context(), FunctionBuilderContext::new());
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let f: &mut Emitter = &mut codegen.emitter(&mut module, &mut builder);
    f.enter(&plan)?;
    let data = f.text([0; 4])?;
    let a = f.embox(data, E::INTEGER4, [1])?;
    f.call_procedure(&total(), &[(&a).into()])?;
    f.leave(&plan, None)?;
    builder.finalize(module.target_config());
    let id = module.declare_anonymous_function(&plan.signature())?;
    module.define_function(id, &mut context)?;
    module.finalize_definitions()?;
    let code = module.get_finalized_function(id);
    // SAFETY: the function takes nothing, and the closure owns nothing.
    let failure =
        unsafe { host::guard(|| std::mem::transmute::<*const u8, extern "C" fn()>(code)()) };
    assert!(failure.unwrap_err().message().contains("total: its descriptors need gfortran 12"));
    Ok(())
}

fn a_stripped_library_is_known_by_its_imports() -> Outcome {
    let converting = "
subroutine convert()
  interface
    subroutine converter() bind(c, name='_gfortran_cfi_desc_to_gfc_desc')
    end subroutine
  end interface
  call converter()
end subroutine
";
    // Releases 9 to 11 import it themselves, and 8 records its name nowhere else.
    let is_own = (9..12).contains(&gfortran_release().unwrap_or(0));
    let library =
        build(&[TOTALS, if is_own { "" } else { converting }].concat(), &["-s"], Some("\0"))?;
    assert_refused(sum_by(Jit::new()?.with_library(&library), &total(), None), "9, 10 or 11");
    Ok(())
}

fn start_up_files_do_not_count() -> Outcome {
    let library = build(TOTALS, &[], Some("GCC: (GNU) 8.5.0\0GCC: (GNU) 13.3.1 20240611\0"))?;
    let in_c = jit::library(GCC, "case.c", r#"__asm__(".ident \"GCC: (GNU) 9.4.0\"");"#)?;
    let jit = Jit::new()?.with_library(&library).with_library(&in_c);
    assert_eq!(sum_by(jit, &total(), library.symbol("total"))?, 60);
    Ok(())
}

/// Fortran calls a generated procedure, which calls Fortran.
fn unsigned() -> Outcome {
    let source = "
module m
contains
  unsigned(2) function largest(a, least, shift)
    unsigned(2) :: a(:)
    unsigned(2), value :: least
    unsigned(1), value :: shift
    largest = max(maxval(a), least) - uint(shift, 2)
  end function
  integer function drive(p)
    procedure(largest) :: p
    unsigned(2) :: a(3) = [1u_2, 65535u_2, 65000u_2]
    drive = int(p(a(::2), 40000u_2, 200u_1))
  end function
end module
";
    let mut jit = Jit::new()?.with_library(&build(source, &["-funsigned"], None)?);
    let named = |name| {
        Interface::module(Gfortran, "m", name)
            .dummy(Dummy::new("a", E::UNSIGNED2).assumed_shape(1))
            .dummy(Dummy::new("least", E::UNSIGNED2).value())
            .dummy(Dummy::new("shift", E::UNSIGNED1).value())
            .returning(E::UNSIGNED2)
    };
    jit.define_procedure(&named("ours"), |f, dummies| {
        let actuals = [dummies.actual("a")?, dummies.actual("least")?, dummies.actual("shift")?];
        let largest = f.call_procedure(&named("largest"), &actuals)?.scalar()?.value();
        Ok(Some(Scalar::new(E::UNSIGNED2, f.ins().iadd_imm_u(largest, 1))))
    })?;
    let drive = Interface::module(Gfortran, "m", "drive")
        .dummy(Dummy::procedure("p", &named("ours")))
        .returning(E::INTEGER4);
    let answer = run(&mut jit, &mut [0], 0, |f, _, _| {
        let code = f.entry_point(&named("ours"))?;
        value_of(f, &drive, &[code.into()])
    })??;
    assert_eq!(answer, 64801);
    Ok(())
}
