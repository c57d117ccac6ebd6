//! The largest things that can be asked for compile, and larger ones are refused.

use fortlift::abi::{CType, Prototype, StructType};
use fortlift::cranelift_codegen::ir::Value;
use fortlift::host::Object;
use fortlift::procedure::{Compiler, Dummy, Extent, Interface};
use fortlift::*;

use super::machines::X64;
use crate::support::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: deep_expressions, many_arrays, deep_extents, huge_frames);
}

fn compile(body: impl FnOnce(&mut Emitter, Value) -> Result<()>) -> Outcome<Result<(), ErrorKind>> {
    let mut object = Object::new(&Target::new(&X64.parse()?)?)?;
    let defined = object.define("case", &Prototype::new([CType::Pointer]), |f, arguments| {
        body(f, arguments[0].scalar()?).map(|()| None)
    });
    Ok(defined.map(drop).map_err(|error| error.kind()))
}

/// On a test's thread, whose stack is that of any thread that Rust starts.
fn deep_expressions() -> Outcome {
    let refused = Err(ErrorKind::Limit);
    for (depth, expected) in [(19_998, Ok(())), (20_000, refused), (500_000, refused)] {
        let outcome = compile(|f, address| {
            let a = f.embox(address, ElementType::REAL8, [address])?;
            let deep = (0..depth).fold(Expression::from(&a), |below, _| below.sqrt());
            assert!(!format!("{deep:?}").is_empty());
            f.assign_elements(&a, &deep)?;
            f.reduce_elements(Fold::Maxval, &deep, None).map(drop)
        });
        assert_eq!(outcome?, expected, "at depth {depth}");
    }
    Ok(())
}

fn many_arrays() -> Outcome {
    let outcome = compile(|f, address| {
        let (mut total, mut last) = (Expression::from(0.0), address);
        for _ in 0..249 {
            let a = f.load(&Descriptor::new(last, ElementType::REAL8, 3))?;
            (total, last) = (total + &a, f.address(&a)?);
        }
        let destination = f.load(&Descriptor::new(last, ElementType::REAL8, 3))?;
        f.assign_elements(&destination, &total)
    });
    assert_eq!(outcome?, Ok(()));
    Ok(())
}

fn deep_extents() -> Outcome {
    let outcome = compile(|f, address| {
        let extent = (0..50_000).fold(Extent::from(1), |below, _| below * 1);
        let dummy = Dummy::new("a", ElementType::REAL8).explicit_shape([extent]);
        let a = f.embox(address, ElementType::REAL8, [1])?;
        let interface = Interface::external(Compiler::Flang, "p").dummy(dummy);
        f.call_procedure(&interface, &[(&a).into()]).map(drop)
    });
    assert_eq!(outcome?, Ok(()));
    Ok(())
}

/// Each call has a stack slot of its own for its result.
fn huge_frames() -> Outcome {
    for (calls, expected) in [(1, Ok(())), (70, Err(ErrorKind::Limit))] {
        let outcome = compile(|f, _| {
            let large = CType::from(StructType::new([(CType::U8, 1 << 25)])?);
            let plan = f.codegen().plan(&Prototype::new([]).returning(large))?;
            (0..calls).try_for_each(|_| f.call("large", &plan, &[]).map(drop))
        });
        assert_eq!(outcome?, expected);
    }
    Ok(())
}
