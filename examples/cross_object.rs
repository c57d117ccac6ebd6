//! An object file for another machine. Needs the `object` and `cross` features.
//!
//! ```sh
//! cargo run --example cross_object -- s390x-unknown-linux-gnu
//! ```

use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::host::Object;
use fortlift::procedure::{Compiler, Dummy, Interface};
use fortlift::{ElementType as E, Scalar, Target};

/// Writes `phase.o`, with `double complex phase(int n, double angles[n], int k)`, for the target
/// that the argument names, or for AArch64.
pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let triple = std::env::args().nth(1).unwrap_or("aarch64-unknown-linux-gnu".into());
    let target: Target = triple.parse()?;
    let phase = Interface::bind_c(Compiler::C, "phase")
        .dummy(Dummy::new("n", E::INTEGER4).value())
        .dummy(Dummy::new("angles", E::REAL8).explicit_shape(["n"]))
        .dummy(Dummy::new("k", E::INTEGER4).value())
        .returning(E::COMPLEX8);
    let cexp = Interface::bind_c(Compiler::C, "cexp")
        .dummy(Dummy::new("z", E::COMPLEX8).value())
        .returning(E::COMPLEX8);

    // phase = exp(cmplx(0, angles(k))), with the subscript checked.
    let mut object = Object::new(&target)?.configure(|codegen| codegen.with_checks(true));
    object.define_procedure(&phase, |f, dummies| {
        let angle = f.section(dummies.view("angles")?, [dummies.scalar("k")?.value()])?;
        let z = Scalar::complex(E::COMPLEX8, f.ins().f64const(0.0), f.get(&angle)?.value());
        f.call_procedure(&cexp, &[z.into()])?.scalar().map(Some)
    })?;

    let libraries = object.link_arguments().join(" ");
    std::fs::write("phase.o", object.finish()?)?;
    println!("wrote phase.o for {triple}; link it with {libraries}");
    Ok(())
}
