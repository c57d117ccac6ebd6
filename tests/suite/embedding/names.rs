//! A language's own functions may have the names of the C library's.

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::{InstBuilder, types};
use fortlift::cranelift_module::{Linkage, Module};
use fortlift::host::{Jit, Object};
use fortlift::{ElementType, Emitter, ErrorKind, Expression, Result, View, subscripts};

use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []:
        a_jit_keeps_them_apart, so_do_its_trampolines, another_module_refuses_a_clash,
        an_import_is_no_clash,
    );
}

/// The overlap takes a temporary, and so large a sine is the C library's.
fn reversed_tangents(f: &mut Emitter, b: &View) -> Result<()> {
    let reversed = Expression::from(&f.section(b, subscripts![9:1:-1])?);
    f.assign_elements(b, &(reversed.tan() + (&reversed * 1e12).sin()))
}

fn define_namesakes(jit: &mut Jit) -> Outcome {
    for name in ["tan", "sin", "malloc", "free", "memcpy", "memmove", "mmap", "mprotect"] {
        jit.define(name, &Prototype::new([]).returning(CType::I64), |f, _| {
            f.fail_if(1, "a namesake was called", &[])?;
            Ok(Some(f.ins().iconst(types::I64, 0).into()))
        })?;
    }
    Ok(())
}

fn a_jit_keeps_them_apart() -> Outcome {
    for (bits, is_earlier) in [(128, true), (128, false), (512, true), (512, false)] {
        let mut jit = Jit::new()?.configure(|codegen| codegen.with_vector_bits(bits));
        if is_earlier {
            define_namesakes(&mut jit)?;
        }
        let id = jit.define("own", &Prototype::new([CType::Pointer]), |f, given| {
            let b = f.embox(given[0].scalar()?, ElementType::REAL8, [9])?;
            reversed_tangents(f, &b).map(|()| None)
        })?;
        if !is_earlier {
            define_namesakes(&mut jit)?;
        }
        let mut b = Vec::from_iter((1..=9).map(f64::from));
        let expected = Vec::from_iter(b.iter().rev().map(|b| b.tan() + (b * 1e12).sin()));
        // SAFETY: it has that length.
        unsafe { jit.function::<fn(*mut f64)>(id)?.try_call(b.as_mut_ptr()) }?;
        assert_eq!(b, expected, "{bits} bits");
    }
    Ok(())
}

fn so_do_its_trampolines() -> Outcome {
    let mut jit = Jit::new()?;
    define_namesakes(&mut jit)?;
    let [full, visible] = [vec![CType::Pointer], vec![]]
        .map(|parameters| Prototype::new(parameters).returning(CType::I64));
    let internal = jit.define("internal", &full, |_, given| Ok(Some(given[0])))?;
    let [full, plan] = [jit.codegen().plan(&full)?, jit.codegen().plan(&visible)?];
    let id = jit.define("host", &visible, |f, _| {
        let (scope, link) = (f.enter_host()?, f.ins().iconst(types::I64, 42));
        let procedure = f.embox_procedure(internal, &full)?.with_host(link, scope);
        let address = f.procedure_argument(&procedure)?.scalar()?;
        let result = f.call(address, &plan, &[])?;
        f.leave_host(scope).map(|()| result)
    })?;
    // SAFETY: the link is only returned.
    assert_eq!(unsafe { jit.function::<fn() -> i64>(id)?.try_call() }?, 42);
    Ok(())
}

fn another_module_refuses_a_clash() -> Outcome {
    let mut object = Object::new(&"x86_64-unknown-linux-gnu".parse()?)?;
    object.define("tan", &Prototype::new([]), |_, _| Ok(None))?;
    let outcome = object.define("own", &Prototype::new([CType::Pointer]), |f, given| {
        let b = f.embox(given[0].scalar()?, ElementType::REAL8, [9])?;
        reversed_tangents(f, &b).map(|()| None)
    });
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Module && error.to_string().contains("`tan`"), "{error}");
    Ok(())
}

/// A language may import every name with one signature, and give each call its own.
fn an_import_is_no_clash() -> Outcome {
    let mut object = Object::new(&"x86_64-unknown-linux-gnu".parse()?)?;
    let empty = object.module().make_signature();
    object.module().declare_function("tan", Linkage::Import, &empty)?;
    let outcome = object.define("own", &Prototype::new([CType::Pointer]), |f, given| {
        let b = f.embox(given[0].scalar()?, ElementType::REAL8, [9])?;
        reversed_tangents(f, &b).map(|()| None)
    });
    assert!(outcome.is_ok(), "{outcome:?}");
    Ok(object.finish().map(drop)?)
}
