//! Each form of `procedures/forms.f90`, with its interface read from that file.
//!
//! Fortran calls a relay, which passes its arguments on to the Fortran procedure and its result back.
//! Both ends check the values. One relay is a closure; the other is generated from the `Interface`.

use fortlift::Program;
use fortlift::host::Jit;
use fortlift::program::{Closure, Variable};

use super::{SETTINGS, Setting, TOOLS, call};
use crate::procedures::{compiled::for_this_gfortran, forms, relay::hand_back};
use crate::support::{Outcome, Suite, jit};

pub fn register(suite: &mut Suite) {
    let common = forms::common().into_iter().flat_map(|form| SETTINGS.map(|it| (form.name, it)));
    let only = forms::flang_only()
        .into_iter()
        .flat_map(|form| [Setting::Ours, Setting::Flang].map(|it| (form.name, it)));
    for (name, setting) in common.chain(only) {
        let oldest =
            if setting == Setting::Gfortran && forms::needs_gfortran_12(name) { 12 } else { 8 };
        let test = move || {
            let source = match setting {
                Setting::Gfortran => for_this_gfortran(),
                _ => [
                    include_str!("../procedures/forms.f90"),
                    include_str!("../procedures/flang_forms.f90"),
                ]
                .concat(),
            };
            setting.with(&source, |program| relays(program, name))
        };
        suite.add_from_gfortran(
            oldest,
            module_path!(),
            &format!("{name}::{setting:?}").to_lowercase(),
            &TOOLS,
            test,
        );
    }
}

/// How many checks Fortran has made since the last time, if all held.
fn tally(program: &Program) -> Outcome<i32> {
    let mut counts = [0, 0];
    call!(program, "tally"(&mut counts))?;
    if counts[1] == 0 { Ok(counts[0]) } else { Err(format!("check {} failed", counts[1]).into()) }
}

fn relays(program: &Program, name: &str) -> Outcome {
    let (procedure, driver) =
        (program.procedure(name)?, program.procedure(&format!("drive_{name}"))?);
    _ = tally(program);
    // SAFETY: the drivers are sound for a procedure that does what their own does.
    unsafe { driver.call::<()>((&procedure,)) }?;
    let direct = tally(program)?;
    assert!(direct > 0);

    // SAFETY: as above.
    unsafe {
        driver.call::<()>((Closure::dynamic(|arguments| procedure.call::<Variable>(arguments)),))
    }?;
    assert_eq!(tally(program).map_err(|fault| format!("through a closure: {fault}"))?, direct);

    let (interface, form) = (procedure.interface()?, forms::named(name));
    let mut jit = Jit::new()?.with_runtime(&jit::runtime(22)?).configure(|it| it.with_checks(true));
    let code = procedure.address()?.expose_provenance() as i64;
    let relay = jit.define_procedure(&interface, |f, activation| {
        use fortlift::cranelift_codegen::ir::{InstBuilder, types::I64};
        let actuals = form.dummies.iter().map(|(name, _)| activation.actual(name));
        let (actuals, code) = (actuals.collect::<Result<Vec<_>, _>>()?, f.ins().iconst(I64, code));
        let returned = f.call_procedure_at(code, &interface, &actuals)?;
        hand_back(f, activation, returned)
    })?;
    let relay = jit.address(relay)?;
    // SAFETY: a driver takes the address of a procedure, and the length of a character result.
    unsafe {
        let driver: unsafe extern "C-unwind" fn(*const u8, usize) =
            std::mem::transmute(driver.address()?);
        fortlift::host::guard(|| driver(relay, 0))?;
    }
    assert_eq!(tally(program).map_err(|fault| format!("through its interface: {fault}"))?, direct);
    Ok(())
}
