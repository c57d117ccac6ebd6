//! The Fortran side of these tests, compiled once by each compiler.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use fortlift::host::{Jit, Library};
use fortlift::procedure::Compiler;

use crate::support::{GFORTRAN, Outcome, gfortran_release, jit};

const FORMS: &str = include_str!("forms.f90");

pub const BOTH: [Compiler; 2] = [Compiler::Flang, Compiler::Gfortran];

/// The forms, without those that an older gfortran cannot compile or gets wrong.
pub fn for_this_gfortran() -> String {
    let step = if gfortran_release() < Some(12) { 2 } else { 1 };
    FORMS.split("! gfortran 12").step_by(step).collect::<Vec<_>>().join("!")
}

pub fn library(compiler: Compiler) -> Outcome<Library> {
    static LIBRARIES: [OnceLock<Result<Library, String>>; 2] = [const { OnceLock::new() }; 2];
    let is_flang = compiler == Compiler::Flang;
    let library = LIBRARIES[usize::from(is_flang)].get_or_init(|| {
        let built = match is_flang {
            true => jit::flang_library(&[FORMS, include_str!("flang_forms.f90")].concat()),
            false => jit::library(GFORTRAN, "case.f90", &for_this_gfortran()),
        };
        built.map_err(|error| error.to_string())
    });
    Ok(library.clone()?)
}

/// A JIT that finds symbols in that compiler's library first.
pub fn jit_for(compiler: Compiler, checks: bool) -> Outcome<Jit> {
    let flags = [("opt_level", if checks { "none" } else { "speed" })];
    let jit = Jit::with_flags(&flags)?.with_runtime(&jit::runtime(22)?);
    Ok(jit.configure(|codegen| codegen.with_checks(checks)).with_library(&library(compiler)?))
}

/// The right to run Fortran that calls `check`, whose counters are global.
pub struct Counters(#[expect(dead_code)] MutexGuard<'static, ()>);

impl Counters {
    pub fn lock() -> Self {
        static LOCK: Mutex<()> = Mutex::new(());
        Self(LOCK.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// How many checks these compilers' code has made since the last time, if all of them held.
    pub fn take(&self, compilers: &[Compiler]) -> Outcome<i32> {
        let (mut checks, mut fault) = (0, None);
        for compiler in compilers {
            let tally = library(*compiler)?.symbol("tally").ok_or("no tally")?;
            let mut counts = [0; 2];
            // SAFETY: `tally` is BIND(C), and writes two integers.
            unsafe {
                std::mem::transmute::<*const u8, extern "C" fn(*mut i32)>(tally)(
                    counts.as_mut_ptr(),
                )
            };
            checks += counts[0];
            fault = fault.or((counts[1] != 0).then_some((compiler, counts[1])));
        }
        match fault {
            Some((compiler, number)) => {
                Err(format!("check {number} in {compiler:?}'s code").into())
            }
            None => Ok(checks),
        }
    }
}
