//! Compiles a Fortran solver in memory, and has it fit a model that is a Rust closure.

use fortlift::program::{Argument, Closure, Program};

pub(crate) fn main() -> Result<(), fortlift::Error> {
    let source = include_str!("least_squares.f90");
    let program = Program::builder().source("least_squares.f90", source).compile()?;
    let fit = program.procedure("fit")?;

    // Readings of a quantity that decays as `a * exp(-b * t)`.
    let readings = [(0.0, 5.02), (1.0, 3.01), (2.0, 1.85), (3.0, 1.13), (4.0, 0.66_f64)];
    let model = Closure::new(|x: &[f64], residuals: &mut [f64]| {
        for (residual, (time, value)) in residuals.iter_mut().zip(readings) {
            *residual = x[0] * (-x[1] * time).exp() - value;
        }
    });
    let (mut x, tolerance) = ([1.0, 1.0], Argument::named("tolerance", 1e-10));
    // SAFETY: `fit` keeps to its arguments.
    let norm: f64 = unsafe { fit.call((&model, &mut x, readings.len(), tolerance)) }?;
    println!("a = {:.3}, b = {:.3}, residual {norm:.3}", x[0], x[1]);

    // SAFETY: as above; this call never starts.
    let wrong = unsafe { fit.call::<f64>((&model, &mut [1.0_f32, 1.0], readings.len())) };
    wrong.inspect_err(|error| println!("{error}")).ok();
    Ok(())
}
