//! What a caller does with actual arguments that no Fortran caller would hand it ready-made.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::cranelift_module::Linkage;
use fortlift::host::{Failure, Jit};
use fortlift::procedure::{Compiler, Dummy, Extent, FunctionResult, Interface};
use fortlift::{
    Actual, Attribute, CValue, Descriptor, Dimension, Element, ElementType as E, Emitter, Index,
    Intent, Scalar, Subscript, View,
};

use super::compiled::{BOTH, Counters, jit_for};
use super::forms::{self, named};
use crate::support::{FLANG, GCC, GFORTRAN, Outcome, RUNTIME, Suite, in_child, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, GFORTRAN, GCC, RUNTIME]:
        sections_are_packed_and_copied_back,
        values_get_temporaries,
        an_extent_stands_for_a_default_integer,
        only_strides_that_gfortran_lacks_are_packed,
        a_target_stands_for_an_input_pointer,
        what_is_not_associated_is_absent,
        an_extended_type_lends_its_parent_part,
        faults_at_run_time_are_reported,
        temporaries_are_freed,
    );
    tests!(suite, [FLANG, GCC, RUNTIME]: anything_is_unlimited);
}

/// Compiles and runs `i64 main(data, n)`.
pub fn run<T>(
    jit: &mut Jit,
    data: &mut [T],
    n: i64,
    body: impl FnOnce(&mut Emitter, Value, Value) -> fortlift::Result<Option<Value>>,
) -> Outcome<Result<i64, Failure>> {
    let name = format!("main{}", jit.module().declarations().get_functions().count());
    let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::I64);
    let id = jit.define(&name, &prototype, |f, arguments| {
        let value = body(f, arguments[0].scalar()?, arguments[1].scalar()?)?;
        let value = match value {
            Some(real) if f.builder().func.dfg.value_type(real).is_float() => {
                f.ins().fcvt_to_sint(types::I64, real).into()
            }
            other => other.map_or(0.into(), Index::from),
        };
        Ok(Some(f.value(value)?.into()))
    })?;
    let main = jit.function::<fn(*mut T, i64) -> i64>(id)?;
    // SAFETY: each test keeps within its data.
    Ok(unsafe { main.try_call(data.as_mut_ptr(), n) })
}

pub fn value_of(
    f: &mut Emitter,
    interface: &Interface,
    actuals: &[Actual],
) -> fortlift::Result<Option<Value>> {
    Ok(Some(f.call_procedure(interface, actuals)?.scalar()?.value()))
}

/// `count` numbers of type `REAL(8)`, `stride` bytes apart.
fn strided(f: &mut Emitter, first: Value, count: i32, stride: Index) -> fortlift::Result<View> {
    let dimension = Dimension { lower_bound: 1.into(), extent: count.into(), stride };
    f.embox_strided(first, E::REAL8, &[dimension])
}

pub fn scale_all(compiler: Compiler) -> Interface {
    Interface::external(compiler, "Scale_All")
        .dummy(Dummy::new("n", E::INTEGER4).intent(Intent::In))
        .dummy(Dummy::new("x", E::REAL8).explicit_shape(["N"]))
        .dummy(Dummy::new("factor", E::REAL8).intent(Intent::In))
        .dummy(Dummy::new("label", E::CHARACTER1).intent(Intent::In))
}

pub fn of_one(compiler: Compiler, name: &str, dummy: Dummy, result: E) -> Interface {
    Interface::module(compiler, "forms", name).dummy(dummy).returning(result)
}

fn sections_are_packed_and_copied_back() -> Outcome {
    for compiler in BOTH {
        let mut data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        run(&mut jit_for(compiler, true)?, &mut data, -2, |f, data, step| {
            let matrix = f.embox(data, E::REAL8, [3, 2])?;
            let corners = f.section(&matrix, [Subscript::triplet(3, 1, step), Subscript::ALL])?;
            let ten = f.ins().f64const(10.0);
            let actuals = [3.into(), (&corners).into(), ten.into(), "ab".into()];
            f.call_procedure(&scale_all(compiler), &actuals)?;
            // An element stands for the rest of its array, and so does a bare address.
            let last = f.section(&matrix, [2, 2])?;
            f.call_procedure(
                &scale_all(compiler),
                &[2.into(), (&last).into(), ten.into(), "".into()],
            )?;
            let (first, three) = (CValue::Memory(data).into(), f.value(3)?);
            let label = CValue::Pair(f.text("xyz")?, three).into();
            f.call_procedure(&scale_all(compiler), &[1.into(), first, ten.into(), label])
                .map(|_| None)
        })??;
        assert_eq!(data, [123.0, 2.0, 32.0, 4.0, 50.0, 620.0], "{compiler:?}");
    }
    Ok(())
}

fn values_get_temporaries() -> Outcome {
    let counters = Counters::lock();
    for compiler in BOTH {
        let interface = named("optionals").interface(compiler, "optionals");
        let present = run(&mut jit_for(compiler, false)?, &mut [0], 0, |f, _, _| {
            let [real, imaginary] = [5.0, 6.0].map(|part| f.ins().f64const(part));
            let z = Scalar::complex(E::COMPLEX8, real, imaginary);
            value_of(f, &interface, &[1.into(), z.into(), 2.into(), "three".into()])
        })??;
        assert_eq!((present, counters.take(&BOTH)?), (4, 4), "{compiler:?}");
    }
    Ok(())
}

fn only_strides_that_gfortran_lacks_are_packed() -> Outcome {
    for (compiler, stride, is_constant) in BOTH
        .into_iter()
        .flat_map(|c| [16, 12, -12, -8].map(|s| [(c, s, false), (c, s, true)]))
        .flatten()
    {
        let locate =
            of_one(compiler, "locate", Dummy::new("a", E::REAL8).assumed_shape(1), E::INTEGER8);
        let mut data = [0_u8; 80];
        let place = |position: i64| (32 + position * stride) as usize;
        for position in 0..3 {
            data[place(position)..][..8].copy_from_slice(&(position as f64).to_ne_bytes());
        }
        let seen =
            run(&mut jit_for(compiler, false)?, &mut data[32..], stride, |f, first, given| {
                let view =
                    strided(f, first, 3, if is_constant { stride.into() } else { given.into() })?;
                value_of(f, &locate, &[(&view).into()])
            })??;
        let case = format!("{compiler:?}, stride {stride}");
        let in_place = seen as usize == data[32..].as_ptr().addr();
        assert_eq!(in_place, compiler == Compiler::Flang || stride % 8 == 0, "{case}");
        for position in 0..3 {
            let expected = (100.0 + position as f64).to_ne_bytes();
            assert_eq!(data[place(position)..][..8], expected, "{case}");
        }
    }
    // gfortran would read a first stride of 0 as 1, and so touch the neighbours.
    let mut data = [1.0, 2.0, 3.0];
    let a = Dummy::new("a", E::REAL8).assumed_shape(1);
    run(&mut jit_for(Compiler::Gfortran, false)?, &mut data, 0, |f, first, stride| {
        let view = strided(f, first, 3, stride.into())?;
        value_of(f, &of_one(Compiler::Gfortran, "locate", a, E::INTEGER8), &[(&view).into()])
    })??;
    assert_eq!(data, [101.0, 2.0, 3.0]);
    Ok(())
}

fn sum_through(compiler: Compiler) -> Interface {
    let a = Dummy::new("a", E::REAL8).pointer(1).intent(Intent::In);
    of_one(compiler, "sum_through", a, E::REAL8)
}

fn a_target_stands_for_an_input_pointer() -> Outcome {
    for compiler in BOTH {
        let total =
            run(&mut jit_for(compiler, true)?, &mut [1.0, 2.0, 4.0], 16, |f, data, stride| {
                let view = strided(f, data, 2, stride.into())?;
                let view = f.rebound(&view, [7])?;
                value_of(f, &sum_through(compiler), &[(&view).into()])
            })??;
        assert_eq!(total, 7005, "{compiler:?}");
    }
    Ok(())
}

fn what_is_not_associated_is_absent() -> Outcome {
    let counters = Counters::lock();
    for (compiler, is_associated) in BOTH.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
        let interface = named("optionals").interface(compiler, "optionals");
        let mut jit = jit_for(compiler, false)?;
        let present = run(&mut jit, &mut [1, 2, 8, 0, 9], is_associated, |f, data, factor| {
            let all = f.embox(data, E::INTEGER4, [5])?;
            let mut pointer_to = |subscript: Subscript| {
                let target = f.section(&all, [subscript])?;
                let pointer = f.store(&target, Attribute::Pointer)?;
                let base = f.address(&target)?;
                let base = f.ins().imul(base, factor);
                let flags = fortlift::cranelift_codegen::ir::MemFlagsData::trusted();
                f.ins().store(flags, base, pointer.address(), 0);
                Ok::<_, fortlift::Error>(Actual::from(pointer))
            };
            let (v, i) = (pointer_to(1.into())?, pointer_to(2.into())?);
            let (b, none) = (pointer_to(Subscript::triplet(3, 5, 2))?, Actual::Absent);
            value_of(f, &interface, &[v, none, i, none, none, b])
        })??;
        assert_eq!(present, 3 * is_associated, "{compiler:?}");
        assert_eq!(i64::from(counters.take(&BOTH)?), present);
    }
    Ok(())
}

fn an_extended_type_lends_its_parent_part() -> Outcome {
    for (compiler, size) in BOTH.into_iter().flat_map(|it| [(it, 16), (it, 24)]) {
        let a = Dummy::new("a", forms::pair()).explicit_shape([2]).intent(Intent::In);
        let mut words: Vec<i32> = (0..12).collect();
        let second = run(&mut jit_for(compiler, true)?, &mut words, size, |f, data, size| {
            let array = f.embox(data, Element::derived(size, None), [2])?;
            value_of(f, &of_one(compiler, "second_of", a, E::INTEGER4), &[(&array).into()])
        })??;
        assert_eq!(second, size / 4, "{compiler:?}");
    }
    Ok(())
}

fn anything_is_unlimited() -> Outcome {
    let classify = Interface::module(Compiler::Flang, "flang_forms", "classify")
        .dummy(Dummy::new("anything", E::UNLIMITED).intent(Intent::In))
        .returning(E::INTEGER4);
    let jit = &mut jit_for(Compiler::Flang, true)?;
    let number = run(jit, &mut [0], 0, |f, _, _| {
        let seven = f.ins().iconst(types::I16, 7);
        value_of(f, &classify, &[Scalar::new(E::INTEGER2, seven).into()])
    })??;
    let text = run(jit, &mut [0], 0, |f, _, _| value_of(f, &classify, &["four".into()]))??;
    let child =
        jit.module().declare_data("_QMflang_formsEXdtXchild", Linkage::Import, false, false)?;
    let child = jit.data_address(child)?.addr() as i64;
    let derived = run(jit, &mut [5, 0, 0, 0], child, |f, data, child| {
        let object = f.embox_scalar(data, Element::derived(16, Some(child)))?;
        value_of(f, &classify, &[(&object).into()])
    })??;
    assert_eq!([number, text, derived], [7, 4, 105]);
    Ok(())
}

fn an_extent_stands_for_a_default_integer() -> Outcome {
    for compiler in BOTH {
        let (mut jit, mut data) = (jit_for(compiler, false)?, [1.0; 4]);
        let mut scale = |n| {
            run(&mut jit, &mut data, n, |f, data, n| {
                let x = f.embox(data, E::REAL8, [n])?;
                let actuals = [f.size(&x)?.into(), (&x).into(), 2.0.into(), "".into()];
                f.call_procedure(&scale_all(compiler), &actuals).map(|_| None)
            })
        };
        scale(3)??;
        let failure = scale((1 << 32) + 1)?.err().ok_or("the call was made")?;
        assert_eq!(failure.message(), "scale_all: n: INTEGER(4) cannot hold 4294967297");
        assert_eq!(data, [2.0, 2.0, 2.0, 1.0]);
    }
    Ok(())
}

fn faults_at_run_time_are_reported() -> Outcome {
    type Body<'a> = &'a dyn Fn(&mut Emitter, Value, Value) -> fortlift::Result<Option<Value>>;
    let compiler = Compiler::Gfortran;
    let fault = |checks, n, body: Body| -> Outcome<String> {
        let outcome = run(&mut jit_for(compiler, checks)?, &mut [0.0; 8], n, body)?;
        Ok(outcome.err().ok_or("the call was made")?.message().to_owned())
    };
    let short = fault(true, 2, &|f, data, n| {
        let x = f.embox(data, E::REAL8, [n])?;
        let actuals = [3.into(), (&x).into(), 1.0.into(), "".into()];
        f.call_procedure(&scale_all(compiler), &actuals).map(|_| None)
    })?;
    assert_eq!(short, "scale_all: x: the actual argument has 16 bytes, but the dummy has 24");
    let null = fault(true, 0, &|f, _, null| {
        f.call_procedure_at(null, &Interface::external(compiler, "p"), &[]).map(|_| None)
    })?;
    assert_eq!(null, "p: the procedure is absent or not associated");
    let absent = fault(true, 0, &|f, _, null| {
        let pointer = Descriptor::new(null, E::REAL8, 1).with_attribute(Attribute::Pointer);
        value_of(f, &sum_through(compiler), &[pointer.into()])
    })?;
    assert_eq!(absent, "sum_through: a: it is absent, but is not OPTIONAL");
    let undescribed = fault(true, 0, &|f, data, null| {
        let object = f.embox_scalar(data, Element::derived(16, Some(null)))?;
        let class = Dummy::new("t", forms::pair().polymorphic());
        let interface = Interface::external(Compiler::Flang, "p").dummy(class);
        f.call_procedure_at(data, &interface, &[(&object).into()]).map(|_| None)
    })?;
    assert_eq!(undescribed, "p: t: a polymorphic dummy needs the type's description");

    // These would be wrong calls, so they are reported with checks off too.
    let pointer = fault(false, 12, &|f, data, stride| {
        let view = strided(f, data, 2, stride.into())?;
        value_of(f, &sum_through(compiler), &[(&view).into()])
    })?;
    assert_eq!(pointer, "gfortran cannot take a pointer whose stride is not whole elements");
    let smaller = fault(false, 8, &|f, data, size| {
        let object = f.embox_scalar(data, Element::derived(size, None))?;
        let interface =
            Interface::module(compiler, "forms", "check").dummy(Dummy::new("t", forms::pair()));
        f.call_procedure(&interface, &[(&object).into()]).map(|_| None)
    })?;
    assert_eq!(smaller, "check: t: the actual argument's type has 8 bytes, but the dummy's has 16");
    for (extent, message) in [
        (&(|n| Extent::from(n) * 4) as &dyn Fn(Value) -> Extent, "no memory for the result"),
        (&|n| Extent::from(1) / (Extent::from(n) - n), "divided by zero"),
    ] {
        let report = fault(false, 1 << 59, &|f, _, n| {
            let result = FunctionResult::array(E::REAL8, [extent(n)]);
            let interface = Interface::module(compiler, "forms", "check").returning(result);
            f.call_procedure(&interface, &[]).map(|_| None)
        })?;
        assert!(report.contains(message), "{report}");
    }
    Ok(())
}

/// In a process of its own, where nothing else allocates.
fn temporaries_are_freed() -> Outcome {
    if let Some(mut child) = in_child("procedures::calls::temporaries_are_freed")? {
        return output(&mut child).map(|printed| assert!(printed.contains("1 passed")));
    }
    for compiler in BOTH {
        let mut jit = jit_for(compiler, false)?;
        let id = jit.define("all", &Prototype::new([CType::Pointer]), |f, arguments| {
            let odd = strided(f, arguments[0].scalar()?, 3, 12.into())?;
            let one = f.ins().f64const(1.0);
            f.call_procedure(
                &scale_all(compiler),
                &[3.into(), (&odd).into(), one.into(), "".into()],
            )?;
            let results: [(_, &[Actual]); 3] = [
                ("array_result", &[(&odd).into(), 4.into()]),
                ("text_result", &["ab".into(), 2.into()]),
                ("allocatable_result", &[2.into()]),
            ];
            for (name, actuals) in results {
                let result = f.call_procedure(&named(name).interface(compiler, name), actuals)?;
                f.free(result.temporary()?)?;
            }
            if compiler == Compiler::Flang {
                let interface = named("arrays_by_value").interface(compiler, "arrays_by_value");
                let count = f.size(&odd)?;
                let count = f.value(count)?;
                let count = f.ins().iadd_imm_u(count, 1);
                let four = f.embox(arguments[0].scalar()?, E::REAL8, [count])?;
                f.call_procedure(&interface, &[(&odd).into(), (&four).into(), "abc".into()])?;
            }
            Ok(None)
        })?;
        let (all, mut data) = (jit.function::<fn(*mut f64) -> ()>(id)?, [0.0; 8]);
        // SAFETY: the function keeps within the data, and `mallinfo2` has no precondition.
        let [before, after] = [100, 2000].map(|calls| unsafe {
            (0..calls).for_each(|_| all.call(data.as_mut_ptr()));
            libc::mallinfo2().uordblks
        });
        assert_eq!(before, after, "{compiler:?}");
    }
    Ok(())
}
