//! Faults that are visible while emitting: each is a typed error that emits nothing.

use fortlift::cranelift_codegen::ir::{InstBuilder, Value, types};
use fortlift::{
    Attribute, Bounds, CharacterBox, Codegen, Descriptor, Element, ElementType, Emitter,
    ErrorKind::{self, *},
    Intent, LowerBounds, Result, Subscript, Target,
    table::Runtime,
};

use super::function;
use crate::support::*;
use ElementType as E;

pub fn register(suite: &mut Suite) {
    tests!(suite, []: bad_requests, requests_that_the_target_lacks);
}

#[track_caller]
fn refused<T>(
    f: &mut Emitter,
    (kind, words): (ErrorKind, &str),
    request: impl FnOnce(&mut Emitter) -> Result<T>,
) {
    let before = f.builder().func.to_string();
    let Err(error) = request(f) else { panic!("accepted") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
    assert_eq!(f.builder().func.to_string(), before);
}

macro_rules! refuse {
    ($f:ident: $($kind:ident $words:literal => $request:expr;)*) => {$(
        refused($f, ($kind, $words), |$f| $request);
    )*};
}

fn bad_requests() -> Outcome {
    let codegen = Codegen::for_target(Target::host()?).with_checks(true);
    function(&codegen, &[types::I64; 2], &[], |f, arguments| {
        let (p, n, stranger) = (arguments[0], arguments[1], Value::from_u32(99_999));
        let (real, null) = (f.ins().f64const(1.0), f.value(0)?);
        let a = f.embox(p, E::REAL8, [Bounds::new(-2, 7), 3.into()])?;
        let rows = f.section(&a, [Subscript::triplet(0, 4, 2), Subscript::ALL])?;
        let assumed = f.embox(p, E::REAL8, [Bounds::assumed_size(0)])?;
        let text = f.embox(p, Element::character(E::CHARACTER1, 5), [2])?;
        let initials = f.substring(&text, 1, 1)?;
        let scattered = f.remap(&initials, [Bounds::assumed_size(1)])?;
        let derived = f.embox(p, Element::derived(16, None), [2])?;
        let (any, stored) = (Descriptor::assumed_rank(p, E::REAL8), f.store(&a, Attribute::Other)?);
        let (all, triplet) = (Subscript::ALL, Subscript::triplet);
        refuse! { f:
            Rank "above 15" => f.embox(p, E::REAL8, std::iter::repeat(1));
            Rank "above 15" => f.load(&any.with_rank(16));
            Rank "assumed-rank" => f.load(&any);
            Rank "rank 2" => f.get(&a);
            Limit "overflows" => f.embox(p, E::REAL8, [1_i64 << 40, 1 << 20]);
            Limit "overflows" => f.embox(p, E::INTEGER1, [Bounds::new(i64::MIN, i64::MAX)]);
            Limit "too large" => f.embox_scalar(p, Element::character(E::CHARACTER4, i64::MAX));
            Shape "only the last" => f.embox(p, E::REAL8, [Bounds::assumed_size(1), n.into()]);
            Shape "upper bound" => f.section(&assumed, [all]);
            Shape "SIZE" => f.size(&assumed);
            Shape "UBOUND" => f.upper_bound(&assumed, 1);
            Shape "needs 32 elements, but its target has 30" => f.remap(&a, [4, 8]);
            Shape "not contiguous" => f.remap(&rows, [n]);
            Shape "not contiguous" => f.character_box(&initials);
            Shape "cannot be copied" => f.copy_in(&scattered, Intent::In);
            ArgumentValue "null" => f.embox(null, E::REAL8, [1]);
            ArgumentValue "negative" => f.embox_scalar(p, Element::derived(-1, None));
            ArgumentValue "one signed byte" => f.with_type_code(&a, 300);
            ArgumentType "base address" => f.embox(real, E::REAL8, [n]);
            ArgumentType "an extent" => f.embox(p, E::REAL8, [n, real]);
            ArgumentType "Element::character" => f.embox(p, E::CHARACTER1, [n]);
            ArgumentType "Element::derived" => f.embox(p, E::DERIVED, [n]);
            ArgumentType "View::unlimited" => f.embox(p, E::UNLIMITED, [n]);
            ArgumentType "no length" => f.embox_scalar(p, Element::character(E::REAL8, n));
            ArgumentType "no length" => f.len(&a);
            ArgumentType "no components" => f.component(&a, 0, E::REAL4);
            ArgumentType "no substrings" => f.substring(&a, 1, n);
            ArgumentType "not complex" => f.real_part(&a);
            ArgumentType "cannot hold" => f.narrow(&a, E::REAL4);
            ArgumentType "dynamic type" => f.narrow(&a.unlimited(), E::REAL4);
            ArgumentType "cannot hold" => f.rebox(&any, E::REAL4, LowerBounds::Ones, Attribute::Other);
            ArgumentType "character box" => f.character_box(&a);
            ArgumentType "character box" => f.character_view(CharacterBox::new(E::REAL8, p, n));
            ArgumentType "address" => f.copy_descriptor(&any, real);
            ArgumentType "address" => f.store_at(&a, Attribute::Other, real);
            Builder "not a value" => f.section(&a, [n, stranger]);
            Builder "not a value" => f.header_of(&Descriptor::new(stranger, E::REAL8, 1));
            SubscriptCount "1 subscript was" => f.section(&a, [n]);
            SubscriptCount "3 lower bounds" => f.rebound(&a, [n; 3]);
            ZeroStep "dimension 2" => f.section(&a, [n.into(), Subscript::triplet(n, n, null)]);
            OutOfBounds "subscript 4 is outside the bounds 1:3" => f.section(&a, [n.into(), triplet(2, 5, 2)]);
            OutOfBounds "subscript -1 is outside the bounds 0:*" => f.element_address(&assumed, [-1]);
            OutOfBounds "substring 2:6" => f.substring(&text, 2, 6);
            OutOfBounds "bytes 12 to 20" => f.component(&derived, 12, E::REAL8);
            OutOfBounds "LBOUND: DIM=0" => f.lower_bound(&a, 0);
            OutOfBounds "UBOUND: DIM=3" => f.upper_bound(&a, 3);
            OutOfBounds "DIM=0" => f.dimension_of(&stored, 0);
            OutOfBounds "DIM=3" => f.dimension_of(&stored, 3);
            OutOfBounds "DIM=16" => f.dimension_of(&any, 16);
            OutOfBounds "bytes" => f.narrow(&derived, Element::derived(17, None));
            ArgumentCount "1 places for 0" => f.fail_if(n, "{}", &[]);
            Limit "400 bytes" => f.fail_if(n, &"x".repeat(401), &[]);
        }
        Ok(Vec::new())
    })?;
    Ok(())
}

fn requests_that_the_target_lacks() -> Outcome {
    function(&Codegen::for_target(I386.triple.parse()?), &[types::I32], &[], |f, arguments| {
        let p = arguments[0];
        let a = f.embox(p, E::REAL8, [9])?;
        let odd = f.section(&a, [Subscript::triplet(1, 9, 2)])?;
        refuse! { f:
            Limit "overflows" => f.embox(p, E::REAL8, [1 << 28]);
            Limit "too large" => f.rebound(&a, [1_i64 << 31]);
            NoBackend "i686" => f.copy_in(&odd, Intent::In);
        }
        Ok(Vec::new())
    })?;
    let old = Codegen::for_target(AARCH64.triple.parse()?).with_runtime(Runtime::new(19)?);
    function(&old, &[types::I64], &[], |f, arguments| {
        refuse! { f:
            UnsupportedType "REAL(10)" => f.embox_scalar(arguments[0], E::COMPLEX10);
            UnsupportedType "Flang 19" => f.embox_scalar(arguments[0], E::UNSIGNED4);
        }
        Ok(Vec::new())
    })?;
    Ok(())
}
