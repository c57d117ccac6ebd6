//! Null descriptors, byte for byte, and absent ones.

use std::{fmt::Write, mem};

use fortlift::abi::{CType, Prototype};
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::{Attribute, Category, Descriptor, Element, ElementType};

use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, GCC, RUNTIME]: have_the_bytes_of_flang, are_null_or_absent_to_flang);
}

const FILLING: [i64; 50] = [0x5555_5555_5555_5555; 50];

/// Each type's declaration, and its element unless that needs type information.
fn types() -> Outcome<Vec<(String, Option<Element>)>> {
    use Category::*;
    let mut types = vec![("class(*)".into(), Some(ElementType::UNLIMITED.into()))];
    types.push(("type(t)".into(), None));
    for (category, kinds) in [
        (Integer, &[1, 2, 4, 8, 16][..]),
        (Logical, &[1, 2, 4, 8]),
        (Real, &[2, 3, 4, 8, 10]),
        (Complex, &[2, 3, 4, 8, 10]),
    ] {
        for kind in kinds {
            let ty = ElementType::new(category, *kind)?;
            types.push((ty.to_string(), Some(ty.into())));
        }
    }
    for kind in [1, 2, 4] {
        let ty = ElementType::new(Character, kind)?;
        types.push((format!("character(:, {kind})"), Some(ty.into())));
        types.push((format!("character(5, {kind})"), Some(Element::character(ty, 5))));
    }
    Ok(types)
}

fn have_the_bytes_of_flang() -> Outcome {
    let types = types()?;
    let cases = || types.iter().flat_map(|ty| [0, 1, 2, 15].map(|rank| (ty, rank))).enumerate();
    let mut source = String::from("module m\ntype t\ninteger :: i, j, k\nend type\ncontains\n");
    for (number, ((ty, _), rank)) in cases() {
        let shape =
            if rank == 0 { String::new() } else { format!("({})", vec![":"; rank].join(",")) };
        writeln!(source, "subroutine s{number}(p)\n{ty}, pointer :: p{shape}\nnullify(p)\nend")?;
    }
    let library = flang_library(&(source + "end\n"))?;
    let type_info = library.symbol("_QMmEXdtXt").ok_or("no type information")?;
    let mut jit = jit_on(None)?;
    for (number, ((ty, element), rank)) in cases() {
        let id = jit.define(&format!("s{number}"), &Prototype::new([CType::Pointer]), |f, x| {
            let derived = Element::derived(12, Some(f.value(type_info as i64)?));
            let pointer = Descriptor::new(x[0].scalar()?, element.unwrap_or(derived), rank);
            f.nullify(&pointer.with_attribute(Attribute::Pointer)).map(|()| None)
        })?;
        let (mut ours, mut theirs) = (FILLING, FILLING);
        let flang = library.symbol(&format!("_QMmPs{number}")).ok_or("no subroutine")?;
        // SAFETY: both take the address of a descriptor, and the largest has 50 words.
        unsafe {
            jit.function::<fn(*mut i64)>(id)?.call(ours.as_mut_ptr());
            mem::transmute::<*const u8, extern "C" fn(*mut i64)>(flang)(theirs.as_mut_ptr());
        }
        assert_eq!(ours, theirs, "{ty} of rank {rank}");
    }
    Ok(())
}

fn are_null_or_absent_to_flang() -> Outcome {
    let library = flang_library(
        "logical(1) function judge(p, a, o)
           real, pointer :: p(:)
           real, allocatable, optional :: a(:, :)
           real, optional :: o(:)
           judge = .not. associated(p) .and. present(a) .and. .not. present(o)
           if (judge) judge = .not. allocated(a)
           allocate(p(2))
         end",
    )?;
    let mut jit = jit_on(22)?.with_library(&library);
    let id = jit.define("ask", &Prototype::new([]).returning(CType::I8), |f, _| {
        let p = f.declare(ElementType::REAL4, 1, Attribute::Pointer)?;
        let a = f.declare(ElementType::REAL4, 2, Attribute::Allocatable)?;
        let o = f.absent(ElementType::REAL4, 1)?;
        let plan = f
            .codegen()
            .plan(&Prototype::new([const { CType::Pointer }; 3]).returning(CType::I8))?;
        let before = f.is_associated_with(&p, o)?;
        let judged = f.call("judge_", &plan, &[p, a, o].map(|it| it.address().into()))?;
        let any_rank = Descriptor::assumed_rank(p.address(), ElementType::REAL4)
            .with_attribute(Attribute::Pointer);
        let whole = f.load(&p)?;
        let first = f.section(&whole, [1])?;
        let truths = [
            judged.expect("a result").scalar()?,
            f.is_present(&a)?,
            f.is_present(&o)?,
            before,
            f.is_associated_with(&p, o)?,
            f.is_associated_with(&any_rank, any_rank)?,
            f.is_associated_with(&any_rank, &first)?,
        ];
        f.deallocate(&p).emit()?;
        let bits = truths.into_iter().reduce(|bits, truth| {
            let shifted = f.ins().iadd(bits, bits);
            f.ins().iadd(shifted, truth)
        });
        Ok(bits.map(Into::into))
    })?;
    // SAFETY: it takes nothing.
    assert_eq!(unsafe { jit.function::<fn() -> i8>(id)?.call() }, 0b110_0110);
    Ok(())
}
