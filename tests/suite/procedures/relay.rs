//! Every form, as callee and as caller at once: Fortran calls a generated procedure, which passes
//! its arguments on to Fortran and the result back.
//!
//! With one compiler on each side, a fault in receiving cannot cancel a fault in passing.

use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::procedure::{Activation, Compiler, Dummy, Interface, Returned};
use fortlift::{Attribute, Emitter, Intent, Scalar, View, abi::Prototype};

use super::compiled::{Counters, jit_for, library};
use super::forms::{self, Form};
use crate::support::{FLANG, GCC, GFORTRAN, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    use Compiler::{Flang, Gfortran};
    for form in forms::common() {
        let is_recent = forms::needs_gfortran_12(form.name);
        let (oldest, needs) = (if is_recent { 12 } else { 8 }, [FLANG, GFORTRAN, GCC, RUNTIME]);
        suite.add_from_gfortran(oldest, module_path!(), form.name, &needs, move || {
            round_trip(&form, &[Flang, Gfortran])
        });
    }
    for form in forms::flang_only() {
        suite.add(module_path!(), form.name, &[FLANG, GCC, RUNTIME], move || {
            round_trip(&form, &[Flang])
        });
    }
}

fn round_trip(form: &Form, compilers: &[Compiler]) -> Outcome {
    let counters = Counters::lock();
    for &caller in compilers {
        drive(form, caller, None, false)?;
        let direct = (counters.take(compilers))
            .map_err(|fault| format!("{caller:?} calling itself: {fault}"))?;
        assert!(direct > 0);
        for (&callee, checks) in compilers.iter().flat_map(|it| [(it, false), (it, true)]) {
            let route = format!("{caller:?} to {callee:?}, checks {checks}");
            drive(form, caller, Some(callee), checks)
                .map_err(|fault| format!("{route}: {fault}"))?;
            let relayed = counters.take(compilers).map_err(|fault| format!("{route}: {fault}"))?;
            assert_eq!(relayed, direct, "{route}");
        }
    }
    Ok(())
}

/// Runs the caller's `drive_x` on a relay to the callee's `x`, or else on its own `x`.
fn drive(form: &Form, caller: Compiler, callee: Option<Compiler>, checks: bool) -> Outcome {
    let mut jit = jit_for(caller, checks)?.with_library(&library(callee.unwrap_or(caller))?);
    let entry = form.interface(caller, if callee.is_some() { "relay" } else { form.name });
    if let Some(callee) = callee {
        jit.define_procedure(&entry, |f, activation| {
            let actuals = form.dummies.iter().map(|(name, _)| activation.actual(name));
            let actuals = actuals.collect::<Result<Vec<_>, _>>()?;
            let returned = f.call_procedure(&form.interface(callee, form.name), &actuals)?;
            hand_back(f, activation, returned)
        })?;
    }
    let driver = Interface::module(caller, form.module, &format!("drive_{}", form.name))
        .dummy(Dummy::procedure("p", &entry));
    let main = jit.define("main", &Prototype::new([]), |f, _| {
        let code = f.entry_point(&entry)?;
        f.call_procedure(&driver, &[code.into()]).map(|_| None)
    })?;
    // SAFETY: the interfaces are those of the Fortran source.
    Ok(unsafe { jit.function::<fn() -> ()>(main)?.try_call() }?)
}

pub fn hand_back(
    f: &mut Emitter,
    activation: &Activation,
    returned: Returned,
) -> fortlift::Result<Option<Scalar>> {
    match (returned, activation.result_descriptor()) {
        (Returned::Scalar(scalar), _) => return Ok(Some(scalar)),
        (Returned::View(view), _) => copy(f, &view, activation.result_view()?)?,
        (Returned::Temporary(memory), Ok(result)) => {
            f.store_at(&memory, Attribute::Allocatable, result.address())?;
        }
        (Returned::Temporary(memory), _) => {
            copy(f, &memory, activation.result_view()?)?;
            f.free(memory)?;
        }
        (Returned::Pointer(pointer), result) => {
            f.copy_descriptor(&pointer, result?.address())?;
        }
        _ => {}
    }
    Ok(None)
}

/// Copies by the size of `to`, so that a wrong one shows.
fn copy(f: &mut Emitter, from: &View, to: &View) -> fortlift::Result<()> {
    let (count, source) = (f.size(to)?, f.address(from)?);
    let (count, size) = (f.value(count)?, f.value(to.element_size())?);
    let (bytes, packed) = (f.ins().imul(count, size), f.copy_in(to, Intent::Out)?);
    let configuration = f.module().target_config();
    f.builder().call_memcpy(configuration, packed.data(), source, bytes);
    f.copy_out(packed)
}
