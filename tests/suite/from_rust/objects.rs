//! Derived types as handles.

use fortlift::ErrorKind::{ArgumentType, ArgumentValue, Shape, UnresolvedSymbol};
use fortlift::host::ArrayElement;
use fortlift::program::{Argument, Closure, Procedure, Variable};
use fortlift::{ElementType, Program};
use ndarray::array;

use super::{Setting, call, in_each, refused};
use crate::support::{Outcome, Suite};

const SOURCE: &str = include_str!("objects.f90");

pub fn register(suite: &mut Suite) {
    in_each!(suite, SOURCE =>
        defaults, components_are_read, components_are_written, finalizers_run_once, bound_procedures,
        structs_are_plain_types, types_are_checked,
    );
}

fn create(program: &Program, name: &str) -> fortlift::Result<Variable> {
    // SAFETY: the finalizer only counts.
    unsafe { program.create(name) }
}

fn defaults(program: &Program, _: Setting) -> Outcome {
    let machine = create(program, "machine")?;
    assert_eq!(
        (machine.get("on")?, machine.get("code")?, machine.get("last")?),
        (true, "none".to_owned(), -1_i16)
    );
    assert_eq!((machine.get("main%id")?, machine.get("main%name")?), (7, None::<String>));
    assert!(
        machine.get::<Option<Procedure>>("rule")?.is_none()
            && machine.get::<Variable>("outline")?.shape().is_none()
    );
    let mut unused = create(program, "unused")?;
    unused.set("x", &[1.0_f32])?;
    assert_eq!(unused.get::<Variable>("")?.get::<i32>("k")?, 9);
    assert_eq!(
        create(program, "a_type_whose_name_is_long_enough_to_be_hashed")?.get::<i32>("k")?,
        8
    );
    Ok(())
}

fn components_are_read(program: &Program, _: Setting) -> Outcome {
    let mut machine = create(program, "machine")?;
    call!(program, "assemble"(&mut machine))?;
    let copy = machine.get::<Variable>("")?;
    call!(program, "assemble"(&mut machine))?;
    drop(machine);
    assert_eq!(
        (copy.get("main%name")?, copy.get("MAIN % weights")?),
        ("motor".to_owned(), vec![1.0, 2.0, 3.0])
    );
    assert_eq!((copy.get("count")?, copy.get("grid(-1, 2)")?), (4, 3));
    assert_eq!(copy.get::<Vec<String>>("labels")?, ["left ", "right"]);
    assert_eq!(
        (copy.get("spares%id")?, copy.get("spares(1)%name")?),
        (vec![7, 100], "belt".to_owned())
    );
    assert_eq!(copy.get::<Vec<f64>>("watched")?, [4.0, 2.0]);
    assert_eq!((copy.get("outline%hole")?, copy.get("outline%square%side")?), (0.5, 3.0));
    let mut outline: Variable = copy.get("outline")?;
    assert_eq!(outline.type_name(), Some("frame"));
    // SAFETY: both only compute.
    unsafe {
        assert_eq!(outline.call::<f64>("area", ())?, 8.75);
        assert_eq!(copy.get::<Procedure>("rule")?.call::<f64>((3.0,))?, 1.5);
    }
    refused(copy.get::<i32>("secret"), ArgumentValue, "secret is PRIVATE");
    refused(copy.get::<i32>("main%size"), ArgumentValue, "TYPE(part) has no component size");
    Ok(())
}

fn components_are_written(program: &Program, _: Setting) -> Outcome {
    let (mut machine, mut square, mut spares) =
        (create(program, "machine")?, create(program, "square")?, Variable::default());
    square.set("side", 10.0)?;
    call!(program, "remake"(&mut spares, 3))?;
    machine.set("main", call!(program, "made"(1) -> Variable)?)?;
    machine.set("main%weights", vec![1000.0, 2000.0])?;
    machine.set("main%name", "a longer one")?;
    machine.set("count", 20_000_usize)?;
    machine.set("grid", &array![[0, 300_000]])?;
    machine.set("outline", &create(program, "frame")?)?;
    machine.set("outline", &square)?;
    machine.set("spares", &spares)?;
    machine.set("rule", &program.procedure("halve")?)?;
    drop((square, spares));
    let sum = 3000.0 + 12.0 + 20_000.0 + 300_000.0 + 100.0 - 1.0 + 2.0;
    assert_eq!(call!(program, "inspect"(&machine) -> f64)?, sum / 2.0);

    let rule = Closure::new(|x: f64| -x);
    machine.set("rule", &rule)?;
    // SAFETY: this test has the program to itself.
    unsafe {
        program.set("current", &machine)?;
        assert_eq!(call!(program, "inspect"(program.get::<Variable>("current")?) -> f64)?, -sum);
        program.set("current", create(program, "machine")?)?;
    }
    drop(rule);
    refused(
        call!(program, "inspect"(&machine)),
        fortlift::ErrorKind::Failure,
        "the closure was called after it was dropped",
    );
    refused(
        machine.set("rule", &program.procedure("made")?),
        ArgumentType,
        "rule: made has another interface",
    );
    refused(
        machine.set("outline", create(program, "part")?),
        ArgumentType,
        "but the value is TYPE(part)",
    );
    refused(machine.set("watched", 1.0), ArgumentValue, "watched: the pointer is not associated");
    Ok(())
}

fn finalizers_run_once(program: &Program, _: Setting) -> Outcome {
    // SAFETY: this test has the program to itself.
    let taken = || unsafe {
        program.get::<i32>("finalized").and_then(|it| program.set("finalized", 0).map(|()| it))
    };
    taken()?;
    let part = call!(program, "made"(5) -> Variable)?;
    let copy: Variable = part.get("")?;
    assert_eq!(taken()?, 0);
    drop((part, copy));
    assert_eq!(taken()?, 10);
    call!(program, "made"(3))?;
    assert_eq!(taken()?, 3);

    let mut all = Variable::default();
    call!(program, "remake"(&mut all, 3))?;
    call!(program, "remake"(&mut all, 4))?;
    assert_eq!(
        (taken()?, call!(program, "total"(&all) -> i32)?, all.get("(4)%name")?),
        (6, 10, "xxxx".to_owned())
    );
    all.set("(2)", create(program, "part")?)?;
    assert_eq!(taken()?, 2);
    all.clear()?;
    assert_eq!((taken()?, all.shape()), (8, None));
    Ok(())
}

fn bound_procedures(program: &Program, _: Setting) -> Outcome {
    let mut frame = create(program, "frame")?;
    // SAFETY: they only compute.
    unsafe {
        assert_eq!(frame.call::<f64>("area", ())?, 0.75);
        assert_eq!(frame.call::<f64>("between", (0.0, 0.8))?, 0.75);
        assert_eq!(
            frame.call::<f64>(
                "between",
                (Argument::named("high", 0.5), Argument::named("low", 0.0))
            )?,
            0.5
        );
        assert_eq!(frame.call::<i32>("dimensions", ())?, 2);
        frame.call::<()>("grow", (1,))?;
        refused(
            frame.call::<()>("grow", (&[1, 2],)),
            Shape,
            "by_list: by: the actual argument has 2 elements, but the dummy has 3",
        );
        frame.call::<()>("GROW", (&[1, 2, 3],))?;
        refused(
            frame.call::<()>("shrink", ()),
            UnresolvedSymbol,
            "TYPE(frame) has no type-bound procedure shrink",
        );
    }
    assert_eq!((frame.get("n")?, call!(program, "square_area"(&frame) -> f64)?), (6, 1.0));
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Pair(i32, f64);

// SAFETY: it is laid out as `pair`.
unsafe impl ArrayElement for Pair {
    const TYPE: ElementType = ElementType::DERIVED;
}

fn structs_are_plain_types(program: &Program, _: Setting) -> Outcome {
    let mut all = [Pair(1, 1.5), Pair(2, 2.5)];
    assert_eq!(call!(program, "swapped"(&Pair(3, 3.5), &mut all[..]) -> Pair)?, Pair(2, 2.5));
    assert_eq!(
        call!(program, "swapped"(create(program, "pair")?, &mut all[..]) -> Variable)?
            .get::<f64>("x")?,
        3.5
    );
    assert_eq!(all, [Pair(1, 1.5), Pair(0, 0.0)]);
    refused(
        call!(program, "total"(&all[..])),
        ArgumentType,
        "all: the actual argument is a struct of 16 bytes, but the dummy is TYPE(part)",
    );
    Ok(())
}

fn types_are_checked(program: &Program, setting: Setting) -> Outcome {
    refused(create(program, "shape"), ArgumentType, "TYPE(shape) is ABSTRACT");
    refused(
        call!(program, "inspect"(create(program, "part")?)),
        ArgumentType,
        "m: the actual argument is TYPE(part), but the dummy is TYPE(machine)",
    );
    refused(
        call!(program, "frame_area"(create(program, "square")?)),
        ArgumentType,
        "but the dummy is CLASS(frame)",
    );
    refused(
        call!(program, "inspect"(&Variable::default())),
        ArgumentValue,
        "m: it is not allocated",
    );
    let other =
        if setting == Setting::Ours { Setting::Gfortran } else { Setting::Ours }.build(SOURCE)?;
    refused(
        call!(program, "inspect"(create(&other, "machine")?)),
        ArgumentType,
        "a type of another program",
    );
    Ok(())
}
