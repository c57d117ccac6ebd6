//! `call_runtime`: each role and default, the entries that no header declares, and misuse.

use fortlift::cranelift_codegen::ir::{InstBuilder, types};
use fortlift::table::{Runtime, Table};
use fortlift::{
    Actual, Attribute, Bounds, CValue, Codegen, Descriptor, ElementType, ErrorKind, Scalar,
    Subscript, Target,
};

use super::calls::run;
use super::numbers::{Buffer, encode, scaled};
use crate::support::{GCC, Outcome, RUNTIME, RUNTIME_19, Suite, jit::jit_on};

const INTEGER: ElementType = ElementType::INTEGER4;

pub fn register(suite: &mut Suite) {
    let tests: [super::ReleaseTest; _] = [
        ("allocates_through_changed_entries", allocates),
        ("fills_in_result_descriptors", result_descriptors),
        ("passes_text_and_truth", text_and_truth),
        ("reports_the_source_position", source_position),
        ("calls_undeclared_entries", undeclared),
    ];
    super::on_each_release(suite, module_path!(), &tests);
    tests!(suite, []: calls_own_entries);
    tests!(suite, [GCC, RUNTIME]: misuse_emits_nothing);
    tests!(suite, [GCC, RUNTIME_19]: refuses_what_the_loaded_runtime_lacks);
}

fn integers(numbers: &[i128]) -> Buffer {
    Buffer::from_parts(INTEGER, numbers.iter().map(|number| encode(INTEGER, *number)))
}

/// The low four bytes of each result.
fn small(results: &[Buffer]) -> Vec<u128> {
    results.iter().map(|result| result.first(INTEGER)[0]).collect()
}

fn allocates(version: u32) -> Outcome {
    let results = run(&mut jit_on(version)?, &mut [Buffer::ZERO], |f, [place]| {
        let a =
            Descriptor::new(place, ElementType::REAL8, 1).with_attribute(Attribute::Allocatable);
        f.call_runtime("AllocatableInitIntrinsic", [a.into(), "real".into(), 8.into(), 1.into()])?;
        f.call_runtime("AllocatableSetBounds", [a.into(), 0.into(), (-2).into(), 4.into()])?;
        let first = f.call_runtime("AllocatableAllocate", [a.into()])?;
        // It checks that the descriptor has the type code of REAL(8).
        f.call_runtime("RandomNumber", [a.into()])?;
        f.call_runtime("SumReal8", [a.into()])?;
        let size = f.call_runtime("Size", [a.into()])?;
        let freed = f.call_runtime("AllocatableDeallocate", [a.into()])?;
        Ok(vec![
            first,
            size,
            freed,
            f.call_runtime("AllocatableDeallocate", [a.into(), true.into()])?,
        ])
    })?;
    // The last is CFI_ERROR_BASE_ADDR_NULL.
    assert_eq!(small(&results), [0, 7, 0, 11]);
    Ok(())
}

fn result_descriptors(version: u32) -> Outcome {
    let mut buffers = [integers(&[1, 2, 3, 40, 50, 60]), Buffer::ZERO];
    let results = run(&mut jit_on(version)?, &mut buffers, |f, [data, place]| {
        let array = f.embox(data, INTEGER, [3, 2])?;
        let allocatable =
            |address| Descriptor::new(address, INTEGER, 1).with_attribute(Attribute::Allocatable);
        let made = f.call_runtime("SumDim", [Actual::Absent, (&array).into(), 1.into()])?;
        let given =
            f.call_runtime("SumDim", [allocatable(place).into(), (&array).into(), 2.into()])?;
        assert_eq!(given, None);
        let mut results = Vec::new();
        for sums in [made.expect("an address").scalar()?, place].map(allocatable) {
            results.push(f.call_runtime("MaxvalInteger4", [sums.into()])?);
            results.push(f.call_runtime("AllocatableDeallocate", [sums.into()])?);
        }
        Ok(results)
    })?;
    assert_eq!(small(&results), [150, 0, 63, 0]);
    Ok(())
}

fn text_and_truth(version: u32) -> Outcome {
    let mut buffers = [Buffer::ZERO];
    let results = run(&mut jit_on(version)?, &mut buffers, |f, [line]| {
        // Only a high bit is set, so cutting the value to a byte would make it false.
        let truth = Scalar::new(ElementType::LOGICAL8, f.ins().iconst(types::I64, 1 << 40));
        let index = ["abcabc".into(), 6.into(), "b".into(), 1.into(), truth.into()];
        let (number, line) = (
            Scalar::new(INTEGER, f.ins().iconst(types::I32, 42)),
            f.embox(line, ElementType::INTEGER1, [8])?,
        );
        let begin = [(&line).into(), 8.into(), "(a,i3,i3)".into(), 9.into()];
        let cookie =
            f.call_runtime("ioBeginInternalFormattedOutput", begin)?.expect("a cookie").into();
        f.call_runtime("ioOutputDescriptor", [cookie, "n=".into()])?;
        f.call_runtime("ioOutputDescriptor", [cookie, number.into()])?;
        f.call_runtime("ioOutputInteger128", [cookie, (-7).into()])?;
        Ok(vec![
            f.call_runtime("ioEndIoStatement", [cookie])?,
            f.call_runtime("Index1", index[..4].to_vec())?,
            f.call_runtime("Index1", index)?,
        ])
    })?;
    assert_eq!(small(&results), [0, 2, 5]);
    assert_eq!(&buffers[0].0[..9], b"n= 42 -7\0");
    Ok(())
}

fn source_position(version: u32) -> Outcome {
    let failure = run(&mut jit_on(version)?, &mut [], |f, []| {
        Ok(vec![f.at("model.f90", 42).call_runtime("ModInteger4", [7.into(), 0.into()])?])
    });
    let message = failure.err().ok_or("MOD by zero went unnoticed")?.to_string();
    assert!(message.contains("model.f90:42") && message.contains("MOD with P==0"), "{message}");
    Ok(())
}

/// The reductions among them are in `reductions.rs`.
fn undeclared(version: u32) -> Outcome {
    use ElementType as T;
    let mut jit = jit_on(version)?;
    for (stem, ty) in [("c", T::COMPLEX4), ("z", T::COMPLEX8), ("cq", T::COMPLEX16)] {
        let mut buffers = [Buffer::of(ty, &[(2, 1)]), Buffer::of(ty, &[(0, 1)])];
        let results = run(&mut jit, &mut buffers, |f, [base, unit]| {
            Ok(vec![
                f.call_runtime(&format!("{stem}powi"), [CValue::Memory(base).into(), 3.into()])?,
                f.call_runtime(&format!("{stem}powk"), [CValue::Memory(base).into(), 5.into()])?,
                f.call_runtime(
                    &format!("{stem}powk"),
                    [CValue::Memory(unit).into(), (1_i64 << 40).into()],
                )?,
            ])
        })?;
        assert_eq!(results[0].first(ty), Buffer::of(ty, &[(2, 11)]).first(ty), "{stem}powi");
        assert_eq!(results[1].first(ty), Buffer::of(ty, &[(-38, 41)]).first(ty), "{stem}powk");
        assert_eq!(results[2].first(ty)[0], encode(ty, 1), "{stem}powk");
    }
    for (ty, overflow) in [(T::REAL4, 128), (T::REAL8, 1024), (T::REAL10, 16384)] {
        let mut buffers =
            [overflow - 1, overflow].map(|power| Buffer::from_parts(ty, [scaled(ty, 1, power)]));
        let results = run(&mut jit, &mut buffers, |f, addresses| {
            let call = |address| {
                let view = f.embox_scalar(address, ty)?;
                let number = f.get(&view)?;
                f.call_runtime(&format!("IsFinite{}", ty.kind()), [number.into()])
            };
            addresses.into_iter().map(call).collect()
        })?;
        assert_eq!(small(&results), [1, 0], "{ty}");
    }
    if version == 22 {
        let results = run(&mut jit, &mut [], |f, []| {
            Ok(vec![f.call_runtime("RegisterConfigureEnv", [0.into(), 0.into()])?])
        })?;
        assert_eq!(small(&results), [1]);
    }
    Ok(())
}

fn calls_own_entries() -> Outcome {
    let table = Table::parse(
        "strtol(text: ptr, end: ptr = null, base: i32 = 16) -> i64\nfrexp(f64, out(i32))",
    )?;
    let mut jit = jit_on(None)?.configure(|codegen| codegen.with_table(table));
    let results = run(&mut jit, &mut [], |f, []| {
        let number = f.ins().f64const(1024.0);
        Ok(vec![
            f.call_runtime("strtol", ["11".into()])?,
            f.call_runtime("strtol", ["11".into(), Actual::Absent, 2.into()])?,
            f.call_runtime("frexp", [number.into()])?,
        ])
    })?;
    assert_eq!(small(&results), [17, 3, 11]);
    Ok(())
}

fn misuse_emits_nothing() -> Outcome {
    use ErrorKind::*;
    let table =
        Table::parse("printf(ptr, ...) -> i32\nname() -> character\nboth(result_box) -> i32")?;
    let mut jit = jit_on(22)?.configure(|codegen| codegen.with_table(table));
    let results = run(&mut jit, &mut [integers(&[1, 2, 3])], |f, [data]| {
        let (whole, reals) =
            (f.embox(data, INTEGER, [3])?, f.embox(data, ElementType::REAL8, [1])?);
        let gapped = f.section(&whole, [Subscript::triplet(1, 3, 2)])?;
        let endless = f.embox(data, INTEGER, [Bounds::assumed_size(1)])?;
        let (plain, real) = (Descriptor::new(data, INTEGER, 1), f.ins().f64const(1.0));
        let (a, r, none) = (Actual::from(&whole), Actual::from(&reals), Actual::Absent);
        let nullify = "PointerNullifyIntrinsic";
        let minus = f.ins().iconst(fortlift::cranelift_codegen::ir::types::I32, 0xffff_ffff);
        let cases: &[(&str, &[Actual], ErrorKind, &str)] = &[
            ("SumInteger", &[a], UnknownEntry, "did you mean"),
            ("SumComplex10", &[a], MissingEntry, "Flang 22 has no"),
            ("SumInteger4", &[], ArgumentCount, "array"),
            ("SumInteger4", &[a, none, none, none], ArgumentCount, "takes 3"),
            ("SumInteger4", &[a, real.into()], ArgumentType, "dim"),
            ("SumInteger4", &[a, (1_i64 << 31).into()], ArgumentValue, "i32 cannot hold"),
            ("SumInteger4", &[a, none, a], ArgumentType, "must be LOGICAL"),
            ("SumInteger4", &[0.into()], ArgumentType, "the constant 0"),
            ("SumInteger4", &[(&endless).into()], Shape, "assumed-size"),
            ("SumReal8", &[a], ArgumentType, "must be REAL(8), not INTEGER(4)"),
            ("IAll8", &[a], ArgumentType, "INTEGER(8)"),
            ("Norm2_4", &[r], ArgumentType, "REAL(4)"),
            ("DotProductReal4", &[a, r], ArgumentType, "product"),
            ("MatmulInteger4Real4", &[none, a, r], ArgumentType, "`y` must be REAL(4)"),
            ("SumDim", &[plain.into(), a, 1.into()], ArgumentType, "allocatable"),
            ("Assign", &[a, a], ArgumentType, "`Emitter::store`"),
            ("LenTrim1", &[(&gapped).into(), 2.into()], ArgumentType, "contiguous"),
            ("LenTrim1", &["a".into(), (-1).into()], ArgumentValue, "usize cannot hold"),
            ("RandomInit", &[2.into(), 0.into()], ArgumentValue, "bool cannot hold"),
            ("IsNaN4", &[Scalar::new(ElementType::REAL8, real).into()], ArgumentType, "REAL(8)"),
            (nullify, &[plain.into(), "reel".into(), 4.into()], ArgumentType, "enum("),
            (nullify, &[plain.into(), 7.into(), 4.into()], ArgumentValue, "7 is not from 0 to 6"),
            (nullify, &[plain.into(), minus.into(), 4.into()], ArgumentValue, "-1 is not from 0"),
            ("SumInteger4", &[a, true.into()], ArgumentType, "the constant true"),
            ("IsNaN4", &[0.5.into()], ArgumentType, "a constant of type REAL(8)"),
            ("ReduceComplex8Ref", &[], Unsupported, "CppReduceComplex"),
            ("printf", &["a".into(), none], ArgumentType, "argument 2: Absent has no one C type"),
            ("name", &[], Unsupported, "buffer"),
            ("both", &[], ArgumentCount, "another result"),
        ];
        let before = f.builder().func.to_string();
        for (name, arguments, kind, words) in cases {
            let error = f.call_runtime(name, arguments.iter().copied()).unwrap_err();
            assert!(
                error.kind() == *kind && error.to_string().contains(words),
                "{name}: {error:?}"
            );
            assert_eq!(f.builder().func.to_string(), before, "{name}");
        }
        assert_eq!(f.call_runtime("Size", std::iter::repeat(a)).unwrap_err().kind(), ArgumentCount);
        assert_eq!(f.call_runtime("printf", std::iter::repeat(a)).unwrap_err().kind(), Limit);
        let inquiry = f.call_runtime("IsAssumedSize", [(&endless).into()])?;
        Ok(vec![
            f.call_runtime("SumInteger4", [a])?,
            inquiry,
            f.call_runtime("SumInteger4", [a, none, false.into()])?,
            f.call_runtime("IsNaN4", [f32::NAN.into()])?,
            f.call_runtime("Exponent8_4", [1024.0.into()])?,
        ])
    })?;
    assert_eq!(small(&results), [6, 1, 0, 1, 11]);
    Ok(())
}

fn refuses_what_the_loaded_runtime_lacks() -> Outcome {
    let table = Table::parse("_FortranAShallowCopy(result_box, box, source_file, source_line)")?;
    let loaded = Runtime::from(&crate::support::jit::runtime(19)?);
    let codegen = Codegen::for_target(Target::host()?).with_table(table);
    let error = codegen.with_runtime(loaded.clone()).entry("ShallowCopy").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::MissingEntry);
    assert!(error.to_string().contains("built without _FortranAShallowCopy"), "{error}");
    assert_eq!(loaded.entries().count(), Runtime::new(19)?.entries().count());
    Ok(())
}
