//! What generated code holds is freed when a call fails or panics, and what it has given away is not.

use std::{ffi::c_void, fs, panic, ptr, slice, thread};

use fortlift::abi::{CType, Prototype};
use fortlift::compiler::{Build, Executable};
use fortlift::cranelift_codegen::ir::{InstBuilder, MemFlagsData, Value};
use fortlift::host::{Callable, FailureKind, Jit, guard};
use fortlift::{ElementType, Emitter, Expression, Intent, Subscript};

use super::{add_alone, outcome, refuse};
use crate::support::{jit::jit_on, *};

pub fn register(suite: &mut Suite) {
    let mut add = |name, test: fn() -> Outcome| {
        add_alone(suite, module_path!(), name, &[GCC, FLANG, RUNTIME], test);
    };
    add("compiled_code_leaves_nothing", || compiled_code_leaves_nothing(false));
    add("optimised_code_leaves_nothing", || compiled_code_leaves_nothing(true));
    add("emitted_code_leaves_nothing", emitted_code_leaves_nothing);
    add("a_temporary_that_is_kept_is_spared", a_temporary_that_is_kept_is_spared);
}

/// Bytes in use from `malloc`, mappings, and descriptors.
pub fn footprint() -> Outcome<[usize; 3]> {
    let mappings = fs::read_to_string("/proc/self/maps")?.lines().count();
    let descriptors = fs::read_dir("/proc/self/fd")?.count();
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo2() };
    Ok([heap.uordblks + heap.hblkhd, mappings, descriptors])
}

/// A leak of the least block in each step would be 640 bytes.
fn require_flat(what: &str, step: &dyn Fn()) -> Outcome {
    (0..2).for_each(|_| step());
    let before = footprint()?;
    (0..20).for_each(|_| step());
    let after = footprint()?;
    let is_flat = after[0] < before[0] + 320 && after[1..] == before[1..];
    is_flat.then_some(()).ok_or_else(|| format!("{what}: {before:?} became {after:?}").into())
}

/// holdings.f90, compiled by us.
pub struct Holdings {
    hold: Callable<fn(i32, i32, *const u8)>,
    program: Executable,
}

/// What each `how` of holdings.f90 comes to, from 1. `None` is a panic.
const ENDS: [Option<FailureKind>; 5] = [
    Some(FailureKind::Stop),
    // Compiled code checks its divisors.
    Some(FailureKind::Error),
    Some(FailureKind::InvalidAddress),
    Some(FailureKind::StackOverflow),
    None,
];

impl Holdings {
    pub const WAYS: i32 = 22;

    pub fn new(optimise: bool) -> Outcome<Self> {
        fs::write("holdings.f90", include_str!("holdings.f90"))?;
        let program = Build::new().file("holdings.f90").optimise(optimise).compile()?.output;
        // SAFETY: that is its type, and the program is kept.
        Ok(Self { hold: unsafe { program.function("hold") }?, program })
    }

    pub fn check(&self, way: i32, how: i32) {
        // SAFETY: the callback takes no argument.
        let ended = outcome(|| unsafe { self.hold.try_call(way, how, refuse as *const u8) });
        assert_eq!(ended, (how as usize).checked_sub(1).map(|it| ENDS[it]), "{way}, {how}");
    }
}

/// A small stack makes an overflow quick.
pub fn small_thread() -> thread::Builder {
    thread::Builder::new().stack_size(192 << 10)
}

fn compiled_code_leaves_nothing(optimise: bool) -> Outcome {
    let holdings = Holdings::new(optimise)?;
    let check = move || {
        let all = (0..Holdings::WAYS).flat_map(|way| (0..=5).map(move |how| (way, how)));
        let leaks = all.filter_map(|(way, how)| {
            require_flat(&format!("way {way}, how {how}"), &|| holdings.check(way, how)).err()
        });
        assert_eq!(leaks.map(|leak| leak.to_string()).collect::<Vec<_>>(), [""; 0]);
        // Trampolines come 64 KiB at a time, and automatic objects are not from `malloc`.
        let (before, resident) = (footprint()?, resident_pages()?);
        (0..3000)
            .for_each(|round| holdings.check(13 + round % 2, [1, 1, 5, 5][round as usize % 4]));
        (0..3000).for_each(|_| holdings.check(14, 2));
        assert_eq!(footprint()?[1], before[1]);
        assert!(resident_pages()? < resident + 256);

        // SAFETY: that is its type.
        unsafe {
            let keep = holdings.program.function::<fn(i32, *const u8) -> i32>("keep")?;
            for how in 1..=5 {
                require_flat("keep", &|| {
                    let ended = outcome(|| keep.try_call(how, refuse as *const u8));
                    assert_eq!(ended, Some(ENDS[how as usize - 1]));
                    assert_eq!(keep.try_call(0, ptr::null()), Ok(100));
                })?;
            }
        }
        Outcome::Ok(())
    };
    small_thread().spawn(check)?.join().map_err(|_| "it panicked")?
}

/// Without those of files, which come in as code first runs.
pub fn resident_pages() -> Outcome<usize> {
    let counts = fs::read_to_string("/proc/self/statm")?;
    let count = |at| Outcome::Ok(counts.split(' ').nth(at).ok_or("statm")?.parse::<usize>()?);
    Ok(count(1)? - count(2)?)
}

type Emitted = Callable<fn(*const f64, i64, *mut *mut f64)>;

fn define(
    jit: Jit,
    body: impl FnOnce(&mut Emitter, [Value; 3]) -> fortlift::Result<()>,
) -> Outcome<Emitted> {
    let mut jit = jit.with_symbol("refuse", refuse as *const u8);
    let prototype = Prototype::new([CType::Pointer, CType::I64, CType::Pointer]);
    let id = jit.define("it", &prototype, |f, x| {
        body(f, [x[0].scalar()?, x[1].scalar()?, x[2].scalar()?]).map(|()| None)
    })?;
    Ok(jit.function(id)?)
}

/// Fails a check if `how` is 1, and panics if it is 2.
fn interrupt(f: &mut Emitter, how: Value) -> fortlift::Result<()> {
    let (fails, panics) = (f.ins().band_imm_u(how, 1), f.ins().band_imm_u(how, 2));
    f.fail_if(fails, "it fails", &[])?;
    let [inside, after] = [(); 2].map(|()| f.builder().create_block());
    f.ins().brif(panics, inside, &[], after, &[]);
    f.builder().switch_to_block(inside);
    f.call("refuse", &f.codegen().plan(&Prototype::new([]))?, &[])?;
    f.ins().jump(after, &[]);
    f.builder().switch_to_block(after);
    Ok(())
}

/// Code that holds computed elements, a result of the runtime's and packed copies.
pub fn emitted() -> Outcome<impl Fn(i64) + Sync> {
    let code = define(jit_on(22)?, |f, [data, how, _]| {
        let square = f.embox(data, ElementType::REAL8, [8, 8])?;
        let row = f.section(&square, [Subscript::index(1), Subscript::ALL])?;
        let stored = f.store(&row, fortlift::Attribute::Other)?;
        let (packed, again) =
            (f.copy_in(&row, Intent::In)?, f.copy_in_descriptor(&stored, Intent::In)?);
        // These are more than a guard has room for in its own frame.
        let doubled = (0..6).map(|_| f.compute_elements(&(Expression::from(&square) * 2)));
        let doubled = doubled.collect::<fortlift::Result<Vec<_>>>()?;
        let shifted = f.cshift(&square, 1).emit()?;
        interrupt(f, how)?;
        doubled.into_iter().chain([shifted]).try_for_each(|temporary| f.free(temporary))?;
        f.copy_out(packed).and_then(|()| f.copy_out(again))
    })?;
    Ok(move |how| {
        // SAFETY: it reads 64 numbers.
        let ended = outcome(|| unsafe { code.try_call([1.0; 64].as_ptr(), how, ptr::null_mut()) });
        assert_eq!(ended, [None, Some(Some(FailureKind::Error)), Some(None)][how as usize]);
    })
}

fn emitted_code_leaves_nothing() -> Outcome {
    let code = emitted()?;
    (0..3).try_for_each(|how| require_flat(&format!("how {how}"), &|| code(how)))
}

fn a_temporary_that_is_kept_is_spared() -> Outcome {
    // It is freed on one path only, and the failure comes after the other.
    let code = define(jit_on(None)?, |f, [data, how, kept]| {
        let array = f.embox(data, ElementType::REAL8, [64])?;
        let doubled = f.compute_elements(&(Expression::from(&array) * 2))?;
        let [frees, keeps] = [(); 2].map(|()| f.builder().create_block());
        f.ins().brif(kept, keeps, &[], frees, &[]);
        f.builder().switch_to_block(frees);
        f.free(doubled.clone())?;
        f.ins().return_(&[]);
        f.builder().switch_to_block(keeps);
        let address = f.address(&doubled)?;
        f.ins().store(MemFlagsData::trusted(), address, kept, 0);
        interrupt(f, how)
    })?;
    for how in 0..3 {
        let (data, mut kept) = ([1.0; 64], ptr::null_mut());
        // SAFETY: it reads 64 numbers, and leaves as many in a block from `malloc`.
        unsafe {
            let mut call = || {
                code.call(data.as_ptr(), how, &mut kept);
                refuse();
            };
            assert!(!matches!(
                panic::catch_unwind(panic::AssertUnwindSafe(|| guard(&mut call))),
                Ok(Ok(()))
            ));
            assert_eq!(slice::from_raw_parts(kept, 64), [2.0; 64]);
            libc::free(kept.cast::<c_void>());
        }
    }
    Ok(())
}
