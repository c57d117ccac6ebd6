//! `BIND(C)` procedures written in C, against each compiler's own header.

use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::host::{Jit, OwnedArray};
use fortlift::procedure::{Compiler, Dummy, Interface};
use fortlift::{Actual, Attribute, CValue, Descriptor, ElementType as E, Subscript};

use super::calls::{run, value_of};
use crate::support::{GCC, GFORTRAN, Outcome, RUNTIME, Suite, jit};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, RUNTIME]: with_flangs_header);
    tests!(suite, [GCC, GFORTRAN]: with_gccs_header);
}

fn with_flangs_header() -> Outcome {
    calls_and_is_called(Compiler::C, "\"/usr/lib/llvm-22/include/flang/ISO_Fortran_binding.h\"")
}

fn with_gccs_header() -> Outcome {
    calls_and_is_called(Compiler::Gfortran, "<ISO_Fortran_binding.h>")
}

fn calls_and_is_called(compiler: Compiler, header: &str) -> Outcome {
    let source = format!("#include {header}\n{}", include_str!("binding.c"));
    let jit = &mut Jit::new()?.with_library(&jit::library(GCC, "case.c", &source)?);

    let inspect = Interface::bind_c(compiler, "inspect")
        .dummy(Dummy::new("a", E::REAL8).assumed_shape(2))
        .dummy(Dummy::new("word", E::CHARACTER1))
        .dummy(Dummy::new("p", E::REAL8).pointer(1))
        .dummy(Dummy::new("made", E::COMPLEX8).allocatable(1))
        .returning(E::INTEGER4);
    let mut made = OwnedArray::<num_complex::Complex64>::unallocated(1)?;
    let address = made.as_mut_ptr().expose_provenance() as i64;
    let wrong = run(jit, &mut [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], address, |f, data, made| {
        let whole = f.embox(data, E::REAL8, [2, 3])?;
        let a = f.section(&whole, [Subscript::triplet(2, 1, -1), Subscript::ALL])?;
        let target = f.embox(data, E::REAL8, [fortlift::Bounds::new(-4, 1)])?;
        let p = f.store(&target, Attribute::Pointer)?;
        let made = Descriptor::new(made, E::COMPLEX8, 1).with_attribute(Attribute::Allocatable);
        value_of(f, &inspect, &[(&a).into(), "word".into(), p.into(), made.into()])
    })??;
    assert_eq!(wrong, 0, "{wrong:b}");
    assert_eq!((made.shape(), made.lower_bounds()), (vec![3], vec![5]));

    let mut spilled = super::forms::named("spilled");
    spilled.name = "c_spilled";
    let total = run(jit, &mut [0], 0, |f, _, _| {
        let [one, two, three, four] = [1.0, 2.0, 3.0, 4.0].map(|it| f.ins().f64const(it));
        let [a, d] = [CValue::Pair(one, one), CValue::Pair(one, three)].map(Actual::from);
        value_of(
            f,
            &spilled.interface(compiler, "c_spilled"),
            &[a, a, a, two.into(), d, four.into()],
        )
    })??;
    assert_eq!(total, 4323);

    // C packs nothing, even for CONTIGUOUS.
    let pick = Interface::bind_c(compiler, "pick")
        .dummy(Dummy::new("a", E::REAL8).assumed_shape(1).contiguous())
        .returning(E::REAL8);
    jit.define_procedure(&pick, |f, dummies| {
        let packed = f.copy_in(dummies.view("a")?, fortlift::Intent::In)?;
        let adjacent = f.embox(packed.data(), E::REAL8, [3])?;
        let second = f.section(&adjacent, [2])?;
        let second = f.get(&second)?;
        f.copy_out(packed).map(|()| Some(second))
    })?;
    let call_back = Interface::bind_c(compiler, "call_back")
        .dummy(Dummy::procedure("pick", &pick))
        .returning(E::REAL8);
    let picked = run(jit, &mut [0], 0, |f, _, _| {
        let code = f.entry_point(&pick)?;
        value_of(f, &call_back, &[code.into()])
    })??;
    assert_eq!(picked, 3);
    Ok(())
}
