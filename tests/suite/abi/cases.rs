//! Calls on the host that the generator does not make.

use std::mem::transmute;

use cranelift_codegen::ir::{InstBuilder, MemFlagsData, types};
use fortlift::abi::{CallPlan, Convention};
use fortlift::host::{Jit, Library};
use fortlift::{CValue, Target};

use crate::support::jit::{flang_library, library};
use crate::support::{CLANG, FLANG, GCC, Outcome, RUNTIME, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, CLANG]: spilled_arguments_reach_c);
    tests!(suite, [GCC]: unused_x87_results_are_popped, a_large_struct_goes_there_and_back);
    tests!(suite, [FLANG, GCC, RUNTIME]:
        spilled_arguments_reach_flang,
        character_functions_return_their_buffer_as_flang_does,
    );
}

fn plan(convention: Convention, prototype: &str) -> Outcome<CallPlan> {
    Ok(CallPlan::new(&Target::host()?, convention, &prototype.parse()?)?)
}

/// Calls the two functions of `spilled_arguments.c`, in each of which a pair finds one register left.
fn spilled(library: &Library, convention: Convention) -> Outcome<(f64, i64)> {
    let complex = plan(convention, &format!("({}complex(f64), f64) -> f64", "f64, ".repeat(7)))?;
    let wide = plan(convention, &format!("({}i128, i64) -> i64", "i64, ".repeat(5)))?;
    let mut jit = Jit::new()?.with_library(library);
    let first = jit.define("first", &"() -> f64".parse()?, |f, _| {
        let [zero, one, two, three] = [0.0, 1.0, 2.0, 3.0].map(|x: f64| f.ins().f64const(x));
        let arguments = [&[zero.into(); 7][..], &[CValue::Pair(one, two), three.into()]].concat();
        f.call("after_complex", &complex, &arguments)
    })?;
    let second = jit.define("second", &"() -> i64".parse()?, |f, _| {
        let [zero, one, two, three] = [0, 1, 2, 3].map(|n: i64| f.ins().iconst(types::I64, n));
        let both = f.ins().iconcat(two, one);
        f.call("after_wide", &wide, &[zero, zero, zero, zero, zero, both, three].map(CValue::from))
    })?;
    let (first, second) =
        (jit.function::<fn() -> f64>(first)?, jit.function::<fn() -> i64>(second)?);
    // SAFETY: both do nothing but arithmetic.
    Ok(unsafe { (first.call(), second.call()) })
}

fn spilled_arguments_reach_c() -> Outcome {
    for compiler in [GCC, CLANG] {
        let library = library(compiler, "case.c", include_str!("spilled_arguments.c"))?;
        assert_eq!(spilled(&library, Convention::C)?, (123.0, 123));
        // What a program built by Flang prints, and the reason for two conventions.
        assert_eq!(spilled(&library, Convention::Flang)?, (231.0, 123));
    }
    Ok(())
}

fn spilled_arguments_reach_flang() -> Outcome {
    let library = flang_library(
        "real(8) function after_complex(a, b, c, d, e, f, g, z, t) bind(c)
           real(8), value :: a, b, c, d, e, f, g, t
           complex(8), value :: z
           after_complex = 100 * z%re + 10 * z%im + t
         end
         integer(8) function after_wide(a, b, c, d, e, w, t) bind(c)
           integer(8), value :: a, b, c, d, e, t
           integer(16), value :: w
           after_wide = 100 * int(shifta(w, 64), 8) + 10 * int(w, 8) + t
         end",
    )?;
    assert_eq!(spilled(&library, Convention::Flang)?, (123.0, 123));
    Ok(())
}

/// The x87 stack has eight registers, and once they are full every result is a NaN.
fn unused_x87_results_are_popped() -> Outcome {
    let source = "_Complex long double unused(void) { return 1; }
                  double used(void) { volatile long double x = 3; return x / 2; }";
    let mut jit = Jit::new()?.with_library(&library(GCC, "case.c", source)?);
    let unused = plan(Convention::C, "() -> complex(long_double)")?;
    let used = plan(Convention::C, "() -> f64")?;
    let id = jit.define("many", used.prototype(), |f, _| {
        (0..9).try_for_each(|_| f.call("unused", &unused, &[]).map(drop))?;
        f.call("used", &used, &[])
    })?;
    // SAFETY: it does nothing but arithmetic.
    assert_eq!(unsafe { jit.function::<fn() -> f64>(id)?.call() }, 1.5);
    Ok(())
}

/// It spans many pages, and its size is no multiple of eight.
fn a_large_struct_goes_there_and_back() -> Outcome {
    const SIZE: usize = 50_001;
    let source = format!(
        "struct large {{ char bytes[{SIZE}]; }};
         struct large bump(struct large value) {{ value.bytes[{SIZE} - 1]++; return value; }}"
    );
    let mut jit = Jit::new()?.with_library(&library(GCC, "case.c", &source)?);
    let large = plan(Convention::C, &format!("({{[i8; {SIZE}]}}) -> {{[i8; {SIZE}]}}"))?;
    let relay = jit.define_planned("relay", &large, |f, value| f.call("bump", &large, value))?;
    let id = jit.define("last", &"(ptr) -> u8".parse()?, |f, address| {
        let result = f.call(relay, &large, &[CValue::Memory(address[0].scalar()?)])?;
        let Some(CValue::Memory(result)) = result else { panic!("{result:?}") };
        Ok(Some(f.ins().load(types::I8, MemFlagsData::new(), result, SIZE as i32 - 1).into()))
    })?;
    let bytes = vec![41_u8; SIZE];
    // SAFETY: it reads `SIZE` bytes.
    assert_eq!(unsafe { jit.function::<fn(*const u8) -> u8>(id)?.call(bytes.as_ptr()) }, 42);
    assert_eq!(bytes[SIZE - 1], 41);
    Ok(())
}

/// Flang calls our function, which has Flang's fill the buffer. Then each is asked what it returns.
fn character_functions_return_their_buffer_as_flang_does() -> Outcome {
    let library = flang_library(
        "function theirs()
           character(*) theirs
           theirs = 'abcdef'
         end
         subroutine ask(ours, answer)
           character(3), external :: ours
           character answer(5)
           answer = transfer(ours() // '..', answer)
         end",
    )?;
    let character = plan(Convention::Flang, "() -> character")?;
    let mut jit = Jit::new()?.with_library(&library);
    let ours =
        jit.define_planned("ours", &character, |f, buffer| f.call("theirs_", &character, buffer))?;
    let (ours, symbol) = (jit.address(ours)?, |name| library.symbol(name).ok_or("no such symbol"));

    #[repr(C)]
    #[derive(Debug, PartialEq)]
    struct Pair(*mut u8, usize);
    let mut text = [0_u8; 5];
    // SAFETY: these are the types of the procedures, which write five characters at most.
    unsafe {
        let ask: extern "C" fn(*const u8, *mut u8, usize, usize) = transmute(symbol("ask_")?);
        ask(ours, text.as_mut_ptr(), 3, 1);
        assert_eq!(&text, b"abc..");
        for function in [ours, symbol("theirs_")?] {
            let function: extern "C" fn(*mut u8, usize) -> Pair = transmute(function);
            assert_eq!(function(text.as_mut_ptr(), 4), Pair(text.as_mut_ptr(), 4));
        }
    }
    assert_eq!(&text, b"abcd.");
    Ok(())
}
