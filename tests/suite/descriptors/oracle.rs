//! The same chains through Flang and through the library, byte for byte.

use std::{cell::RefCell, fs, mem, slice};

use fastrand::Rng;
use fortlift::abi::{CType::Pointer, Prototype};
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::host::{Jit, Library};
use fortlift::{Category, ElementType, Emitter};

use super::chain::*;
use super::emit::{Numbers, ROOM, Walk};
use super::fortran::{SHOWS, subroutine};
use super::{model, scalars};
use crate::support::{jit::runtime, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [FLANG, GCC, RUNTIME]: ten_thousand_cases_match_flang, kind_16_matches_fir);
}

const CHAINS: usize = 250;
const CASES_EACH: usize = 40;
/// No element is touched, so the arrays need no memory.
const BASE: usize = 1 << 44;

/// A descriptor's bytes.
type Words = Vec<i64>;

thread_local!(static SHOWN: RefCell<Vec<Words>> = RefCell::default());

/// # Safety
///
/// `descriptor` must be one.
unsafe fn words(descriptor: *const i64) -> Words {
    // SAFETY: the caller's promise; the header says how long the rest is.
    unsafe {
        let [.., rank, _, _, extra] = descriptor.add(2).read().to_le_bytes().map(usize::from);
        slice::from_raw_parts(descriptor, 3 + 3 * rank + 2 * (extra & 1)).to_vec()
    }
}

unsafe extern "C" fn show(descriptor: *const i64) {
    // SAFETY: each interface takes one descriptor.
    SHOWN.with_borrow_mut(|shown| shown.push(unsafe { words(descriptor) }));
}

fn compile(file: &str, source: &str, options: &[&str]) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join(file), source)?;
    output(FLANG.command().current_dir(&directory).args(options).args([file, "-o", "case.o"]))?;
    output(GCC.command().current_dir(&directory).args(["-shared", "case.o", "-o", "case.so"]))?;
    // SAFETY: Fortran has no initialisers.
    Ok(unsafe { runtime(22)?.load_library(directory.path().join("case.so")) }?)
}

fn from_flang(library: &Library, number: usize, numbers: &[i64]) -> Outcome<Vec<Words>> {
    type Show = unsafe extern "C" fn(*const i64);
    #[rustfmt::skip]
    type Subroutine = unsafe extern "C" fn(
        usize, *const i64, Show, Show, Show, Show, Show, Show, Show, Show, Show, Show, Show, Show,
        Show, usize,
    );
    let address = library.symbol(&format!("c{number}_")).ok_or("no subroutine")?;
    let s = show;
    // SAFETY: the subroutine's interface; a character array's hidden length is not used.
    unsafe {
        let call = mem::transmute::<*const u8, Subroutine>(address);
        call(BASE, numbers.as_ptr(), s, s, s, s, s, s, s, s, s, s, s, s, s, 0);
    }
    Ok(SHOWN.take())
}

fn ten_thousand_cases_match_flang() -> Outcome {
    // The front end of Debian's Flang 22 refuses REAL(16).
    let chains = chains(4, CHAINS, |ty| {
        ty.kind() != 16 || matches!(ty.category(), Category::Integer | Category::Unsigned)
    });
    let subroutines = chains.iter().enumerate().map(|(at, it)| subroutine(&format!("c{at}"), it));
    let source = include_str!("types.f90").to_owned() + &subroutines.collect::<String>();
    let library = compile("case.f90", &source, &["-O0", "-w", "-fPIC", "-funsigned", "-c"])?;
    let type_info = ["b", "t", "u"].map(|name| {
        library.symbol(&format!("_QMtypesEXdtX{name}")).expect("type information") as i64
    });
    let (mut rng, mut compared, mut dropped) = (Rng::with_seed(5), 0, 0);
    for (number, chain) in chains.iter().enumerate() {
        let cases: Vec<_> = (0..CASES_EACH).map(|_| model::case(chain, &mut rng).numbers).collect();
        let shown =
            |step: &Step| [step.flang_drops_bounds()].into_iter().chain(step.passed.map(|_| false));
        let drops: Vec<_> = [false].into_iter().chain(chain.steps.iter().flat_map(shown)).collect();
        let [variable, constant] = ours(chain, &cases, drops.len(), type_info)?;
        for ((numbers, mut expected), constant) in cases.iter().zip(variable).zip(constant) {
            assert_eq!(expected, constant, "{chain:?} with {numbers:?}");
            compared += expected.len();
            for (words, _) in expected.iter_mut().zip(&drops).filter(|(_, drops)| **drops) {
                let before = words.clone();
                words[3..].chunks_exact_mut(3).for_each(|dimension| dimension[0] = 1);
                dropped += usize::from(*words != before);
            }
            let flang = from_flang(&library, number, numbers)?;
            assert_eq!(flang, expected, "{}with {numbers:?}", subroutine("c", chain));
        }
    }
    assert!(compared > 5 * CHAINS * CASES_EACH && dropped > 0, "{compared}, {dropped}");
    Ok(())
}

/// `p1 => p0(first:last:step)%im` for `COMPLEX(16)`.
fn kind_16_matches_fir() -> Outcome {
    let options = ["-fc1", "-emit-obj", "-mrelocation-model", "pic", "-pic-level", "2"];
    let library = compile("case.fir", include_str!("kind_16.fir"), &options)?;
    let entity = |ty| Entity { ty: Type::Intrinsic(ty), class: Class::Exact, rank: 1 };
    let step = Step {
        narrowed: None,
        source_is_pointer: false,
        subscripts: Some(vec![Subscript::Triplet]),
        part: Some(Part::Imaginary),
        target: entity(ElementType::REAL16),
        binding: Binding::Plain,
        pointer: entity(ElementType::REAL16),
        passed: None,
    };
    let array = entity(ElementType::COMPLEX16);
    let (chain, mut rng) =
        (Chain { array, assumed_size: false, steps: vec![step] }, Rng::with_seed(6));
    let cases: Vec<_> = (0..100).map(|_| model::case(&chain, &mut rng).numbers).collect();
    let flang: Outcome<Vec<_>> = cases.iter().map(|it| from_flang(&library, 0, it)).collect();
    let flang = flang?;
    assert_eq!(ours(&chain, &cases, 2, [0; 3])?, [flang.clone(), flang]);
    Ok(())
}

/// The `count` descriptors of each case, from run-time numbers and from constants.
fn ours(
    chain: &Chain,
    cases: &[Vec<i64>],
    count: usize,
    type_info: [i64; 3],
) -> Outcome<[Vec<Vec<Words>>; 2]> {
    const CASE_WORDS: usize = SHOWS * ROOM / 8;
    let prototype = Prototype::new([Pointer, Pointer, Pointer]);
    let mut jit = Jit::with_flags(&[("opt_level", "none"), ("enable_verifier", "false")])?;
    let walk = |f: &mut Emitter, numbers, base, out| {
        Walk::new(f, numbers)
            .with_type_info(type_info)
            .showing(out)
            .chain(chain, base)
            .map(|_| None)
    };
    let variable = jit.define("variable", &prototype, |f, arguments| {
        let [base, numbers, out] = scalars(arguments);
        walk(f, Numbers::Memory(numbers), base, out)
    })?;
    let constant = jit.define("constant", &prototype, |f, arguments| {
        let [base, _, mut out] = scalars(arguments);
        for numbers in cases {
            walk(f, Numbers::Constant(numbers), base, out)?;
            out = f.ins().iadd_imm_u(out, 8 * CASE_WORDS as i64);
        }
        Ok(None)
    })?;
    type Function = fn(*const u8, *const i64, *mut i64);
    let (variable, constant) =
        (jit.function::<Function>(variable)?, jit.function::<Function>(constant)?);
    let base = std::ptr::without_provenance(BASE);
    let mut outs = [(); 2].map(|()| vec![0x55_i64; CASE_WORDS * cases.len()]);
    // SAFETY: they read the numbers, and write the descriptors of one case or of all.
    unsafe {
        for (numbers, out) in cases.iter().zip(outs[0].chunks_mut(CASE_WORDS)) {
            variable.call(base, numbers.as_ptr(), out.as_mut_ptr());
        }
        constant.call(base, std::ptr::null(), outs[1].as_mut_ptr());
    }
    let read = |case: &[i64]| {
        // SAFETY: that many descriptors were written.
        case.chunks(ROOM / 8).take(count).map(|it| unsafe { words(it.as_ptr()) }).collect()
    };
    Ok(outs.map(|out| out.chunks(CASE_WORDS).map(read).collect()))
}
